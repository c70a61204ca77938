package fuzz

import (
	"encoding/hex"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/stricttools"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/internal/model"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/strict"
)

// A reading is what a language makes of a wire. It is zero for a refusal.
type reading struct{ Encoded, SignedBytes string }

// A language reads one declared message through an adapter.
type language struct {
	process     *adapter.Process
	message     *strict.Message[typedRecord]
	description string
}

func newLanguage(process *adapter.Process, d model.Declaration) language {
	m := declare(d)
	return language{process, m, string(m.Describe())}
}

// read returns Go's reading and the other language's.
func (l language) read(t *testing.T, wire string) (ours, theirs reading) {
	if v, err := l.message.Decode([]byte(wire)); err == nil {
		ours = reading{string(must.Get(l.message.Encode(v))), hex.EncodeToString(must.Get(l.message.SignedBytes(v)))}
	}
	in := corpus.Values{}
	in.SetText("description", l.description)
	in.SetText("wire", wire)
	answers := must.Get(l.process.Ask(t.Context(), time.Minute,
		adapter.Request{Op: "strict.encode", In: in}, adapter.Request{Op: "strict.decode", In: in}))
	return ours, reading{answers[0].Out.Text("wire"), answers[1].Out.Text("signed_bytes")}
}

func inEachLanguage(t *testing.T, test func(*testing.T, *adapter.Process)) {
	for name, command := range map[string]func(testing.TB) string{
		"JavaScript": stricttools.JavaScriptAdapter, "Python": stricttools.PythonAdapter,
	} {
		t.Run(name, func(t *testing.T) {
			process := must.Get(adapter.Start(command(t)))
			defer process.Stop()
			test(t, process)
		})
	}
}

func TestStrictInOtherLanguages(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, process *adapter.Process) {
		property(t, 3, func(rt *rapid.T) {
			d := drawDeclaration(rt)
			l := newLanguage(process, d)
			for range 4 {
				wire := drawWire(rt, d, drawRecord(rt, d))
				ours, theirs := l.read(t, wire)
				same(rt, fmt.Sprintf("the reading of %q", wire), theirs, ours)
			}
		})
	})
}

type sampled struct {
	declaration model.Declaration
	wires       []string
}

// withSamples draws a declaration with several different messages.
var withSamples = rapid.Custom(func(t *rapid.T) sampled {
	s, seen := sampled{declaration: drawDeclaration(t)}, map[string]bool{}
	for range 12 {
		r := drawRecord(t, s.declaration)
		if wire, ok := s.declaration.Encode(r[:]); ok && !seen[wire] {
			s.wires, seen[wire] = append(s.wires, wire), true
		}
	}
	return s
}).Filter(func(s sampled) bool { return len(s.declaration.Fields) >= 3 && len(s.wires) >= 3 })

// The kit searches for a wire that one language takes and the other refuses, or reads otherwise.
func TestStrictAgreesWithOtherLanguages(t *testing.T) {
	declarations := 1
	if os.Getenv("CI") == "true" && !testing.Short() {
		declarations = 24
	}
	inEachLanguage(t, func(t *testing.T, process *adapter.Process) {
		for seed := range declarations {
			s := withSamples.Example(seed)
			first, second := sides(t, newLanguage(process, s.declaration))
			freetext.Agree(t, freetext.Readers[reading]{Samples: s.wires, First: first, Second: second, Tries: 2000})
			if t.Failed() {
				t.Fatalf("of %s", declare(s.declaration).Describe())
			}
		}
	})
}

// sides reports a refusal by one side alone as a reading, since the kit takes a refusal for safe.
func sides(t *testing.T, l language) (first, second func([]byte) []reading) {
	var mu sync.Mutex
	var last *string
	var readings [2]reading
	side := func(n int) func([]byte) []reading {
		return func(data []byte) []reading {
			mu.Lock()
			defer mu.Unlock()
			if wire := string(data); last == nil || *last != wire {
				last = &wire
				readings[0], readings[1] = l.read(t, wire)
			}
			if readings == [2]reading{} {
				return nil
			}
			return []reading{readings[n]}
		}
	}
	return side(0), side(1)
}
