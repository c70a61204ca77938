// Package recall measures how many kinds of fault package freetext finds.
//
// Each folder below is a set of faulty codecs, each with a fixed twin and a
// witness. They are model-written, and keep the mechanism of a kind of fault
// rather than any product's syntax. A plain "go test" checks only the witnesses.
//
//	CI=true go test ./dev/recall/...                   every fault is found; a short search of each twin
//	CI=true go test ./dev/recall/... -v -args -full    full searches of the twins, and rapid.String beside them
//
// To add a set, make a folder of test files. Register its models in init, with
// [Register] or the Register method of [TwoTexts], [Collision] or [Disagreement],
// and add
//
//	func TestRecall(t *testing.T) { recall.Measure(t) }
//
// The search reads the folder's source, as it would a user's, so keep each Witness
// on one line and in the model's literal. Only the first run of a set that was
// written without sight of the search measures it. After that, the set guards it.
package recall

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

var full = flag.Bool("full", false, "search the fixed twins in full, and measure rapid.String too")

// A fault is any of the kinds of model, as the measurement sees it.
type fault struct {
	name    string
	witness func(fixed bool) bool // whether the known input fails
	check   func(tb testing.TB, fixed bool, tries int)
	random  func() bool // whether rapid.String finds it; nil if that does not apply
}

var faults []fault

// Measure fails t for a false alarm, a witness that is wrong, or a fault that the
// search misses and that is not listed.
func Measure(t *testing.T, missed ...string) {
	for _, f := range faults {
		if !f.witness(false) || f.witness(true) {
			t.Errorf("%s: the witness must break the faulty codec, and only that", f.name)
		}
	}
	longtest.Skip(t)
	tried, found, random := 0, 0, 0
	for _, f := range faults {
		t.Run(f.name, func(t *testing.T) {
			tried++
			report := Report(t, func(tb testing.TB) { f.check(tb, false, 0) })
			if strings.Contains(report, "\nid: ") {
				found++
				t.Log(report)
			} else if !slices.Contains(missed, f.name) {
				t.Errorf("missed. %s", report)
			}
			if !*full {
				f.check(t, true, 2000)
				return
			}
			if f.check(t, true, 0); f.random != nil && f.random() {
				random++
			}
		})
	}
	t.Logf("the search finds %d of %d", found, tried)
	if *full {
		t.Logf("10,000 draws of rapid.String find %d", random)
	}
}

// Report returns the message with which check fails, or "" if it passes.
func Report(t *testing.T, check func(testing.TB)) string {
	r := &recorder{TB: t}
	var wg sync.WaitGroup
	wg.Go(func() { check(r) })
	wg.Wait()
	return r.failure
}

type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.Fatal(fmt.Sprintf(format, args...)) }

func (r *recorder) Fatal(args ...any) {
	r.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

func twin[T any](fixed bool, faultyOne, fixedOne T) T {
	if fixed {
		return fixedOne
	}
	return faultyOne
}

// These are unnamed types, so that a model can write them without field names.
type (
	Auth    = struct{ Who, What string }
	Encoder = func(Auth, string) (string, error)
	Decoder = func(string) []Auth
	Pair    = struct {
		Encode Encoder
		Decode Decoder
	}
)

// A Model is a codec with one free text.
type Model struct {
	Name          string
	Who, What     []string // the authorities are their product; the witness asks for the first
	Faulty, Fixed Pair
	Witness       string
	Ordinary      *rapid.Generator[string]
}

// Codec returns the model with one of its pairs, as the search takes it.
func (m Model) Codec(p Pair) freetext.Codec[Auth] {
	return freetext.Codec[Auth]{
		Authority: rapid.SampledFrom(product(m.Who, m.What)),
		Encode: func(a Auth, text string) ([]byte, error) {
			wire, err := p.Encode(a, text)
			return []byte(wire), err
		},
		Decode:   func(wire []byte) []Auth { return p.Decode(string(wire)) },
		Ordinary: m.Ordinary,
	}
}

func product(whos, whats []string) (all []Auth) {
	for _, who := range twin(whos == nil, whos, []string{""}) {
		for _, what := range twin(whats == nil, whats, []string{""}) {
			all = append(all, Auth{who, what})
		}
	}
	return all
}

// Alters reports whether text changes a, or causes a panic.
func Alters(p Pair, a Auth, text string) (altered bool) {
	defer func() { altered = recover() != nil || altered }()
	wire, err := p.Encode(a, text)
	if err != nil {
		return false
	}
	got := p.Decode(wire)
	return len(got) > 0 && !slices.Equal(got, []Auth{a})
}

var randomTexts = sync.OnceValue(func() (texts []string) {
	for seed := range 10_000 {
		texts = append(texts, rapid.String().Example(seed))
	}
	return texts
})

// Register adds models to the set.
func Register(models ...Model) {
	for _, m := range models {
		all := product(m.Who, m.What)
		faults = append(faults, fault{
			name:    m.Name,
			witness: func(fixed bool) bool { return Alters(twin(fixed, m.Faulty, m.Fixed), all[0], m.Witness) },
			check: func(tb testing.TB, fixed bool, tries int) {
				c := m.Codec(twin(fixed, m.Faulty, m.Fixed))
				c.Tries = tries
				freetext.Check(tb, c)
			},
			random: func() bool {
				for i, text := range randomTexts() {
					if Alters(m.Faulty, all[i%len(all)], text) {
						return true
					}
				}
				return false
			},
		})
	}
}

// TwoTexts is a codec with two free texts.
type TwoTexts struct {
	Name      string
	Who, What []string
	Encode    func(fixed bool, a Auth, first, second string) (string, error)
	Decode    Decoder
	Witness   [2]string
}

// Register adds the model to the set.
func (m TwoTexts) Register() {
	all := product(m.Who, m.What)
	faults = append(faults, fault{
		name: m.Name,
		witness: func(fixed bool) bool {
			encode := func(a Auth, first string) (string, error) { return m.Encode(fixed, a, first, m.Witness[1]) }
			return Alters(Pair{encode, m.Decode}, all[0], m.Witness[0])
		},
		check: func(tb testing.TB, fixed bool, tries int) {
			freetext.Check(tb, freetext.Codec[Auth]{
				Authority: rapid.SampledFrom(all), Texts: 2, Tries: tries,
				EncodeTexts: func(a Auth, texts []string) ([]byte, error) {
					wire, err := m.Encode(fixed, a, texts[0], texts[1])
					return []byte(wire), err
				},
				Decode: func(wire []byte) []Auth { return m.Decode(string(wire)) },
			})
		},
	})
}

// A Collision is a way to join fields that gives two lists the same bytes.
type Collision struct {
	Name          string
	Faulty, Fixed func([]string) []byte
	Sample        []string
	Witness       [2][]string
}

// Register adds the model to the set.
func (m Collision) Register() {
	faults = append(faults, fault{
		name: m.Name,
		witness: func(fixed bool) bool {
			join := twin(fixed, m.Faulty, m.Fixed)
			return !slices.Equal(m.Witness[0], m.Witness[1]) && slices.Equal(join(m.Witness[0]), join(m.Witness[1]))
		},
		check: func(tb testing.TB, fixed bool, tries int) {
			join := func(fields []string) ([]byte, error) { return twin(fixed, m.Faulty, m.Fixed)(fields), nil }
			freetext.Distinct(tb, freetext.Joiner{Fields: m.Sample, Join: join, Tries: tries})
		},
	})
}

// A Reader says what it read, and whether it accepted the wire.
type Reader = func([]byte) (string, bool)

// A Disagreement is two readers that both accept one wire, and differ.
type Disagreement struct {
	Name          string
	Faulty, Fixed [2]Reader
	Samples       []string
	Witness       string
}

// Register adds the model to the set.
func (m Disagreement) Register() {
	reader := func(fixed bool, i int) func([]byte) []string {
		return func(wire []byte) []string {
			got, ok := twin(fixed, m.Faulty, m.Fixed)[i](wire)
			return twin(ok, nil, []string{got})
		}
	}
	faults = append(faults, fault{
		name: m.Name,
		witness: func(fixed bool) bool {
			a, b := reader(fixed, 0)([]byte(m.Witness)), reader(fixed, 1)([]byte(m.Witness))
			return a != nil && b != nil && !slices.Equal(a, b)
		},
		check: func(tb testing.TB, fixed bool, tries int) {
			freetext.Agree(tb, freetext.Readers[string]{
				Samples: m.Samples, First: reader(fixed, 0), Second: reader(fixed, 1), Tries: tries,
			})
		},
	})
}
