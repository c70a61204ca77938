package freetext_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/readers"
)

// queryCodec writes a role and a label, which goes through escape.
func queryCodec(escape func(string) string) freetext.Codec[string] {
	return freetext.Codec[string]{
		Authority: rapid.SampledFrom([]string{"viewer", "admin"}),
		Encode: func(role, label string) ([]byte, error) {
			return []byte("label=" + escape(label) + "&role=" + role), nil
		},
		Decode: func(wire []byte) []string {
			query, _ := url.ParseQuery(string(wire))
			return []string{query.Get("role")}
		},
		Tries: 10_000,
	}
}

func unescapedLabel(s string) string { return s }

// idsOf returns the ids of what the check finds.
func idsOf(t *testing.T, c freetext.Codec[string], options ...freetext.Option) (ids []string) {
	t.Helper()
	report := recall.Report(t, func(tb testing.TB) { freetext.Check(tb, c, options...) })
	if ids = idsIn(report); ids == nil && report != "" {
		t.Fatal(report)
	}
	return ids
}

func idsIn(report string) (ids []string) {
	for _, m := range regexp.MustCompile(`(?m)^id: +(\S+)$`).FindAllStringSubmatch(report, -1) {
		ids = append(ids, m[1])
	}
	return ids
}

func wantIDs(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestAPanicHidesNothing(t *testing.T) {
	c := queryCodec(func(s string) string { return s[:1] + s[1:] })
	wantIDs(t, idsOf(t, c), "forged:ampersand+equals", "panic:empty")
	wantIDs(t, idsOf(t, c, freetext.Known("panic:empty")), "forged:ampersand+equals")
	wantIDs(t, idsOf(t, c, freetext.Known("forged:ampersand+equals")), "panic:empty")
	wantIDs(t, idsOf(t, c, freetext.Known("forged:ampersand+equals", "panic:empty")))
	wantIDs(t, idsOf(t, c, freetext.Only(func(s string) bool { return s != "" })), "forged:ampersand+equals")
}

func TestKnownHidesNoGreaterHarm(t *testing.T) {
	known := freetext.Known("emptied:ampersand", "panic:ampersand")
	wantIDs(t, idsOf(t, queryCodec(unescapedLabel), known), "forged:ampersand+equals")
}

func TestTwoPanicsAreTwoFindings(t *testing.T) {
	c := queryCodec(func(s string) string {
		if strings.Contains(s, "|") {
			panic("a bar")
		}
		return url.QueryEscape(s[:1] + s[1:])
	})
	wantIDs(t, idsOf(t, c), "panic:empty", "panic:bar")
}

func TestNoiseHidesNothing(t *testing.T) {
	j := joiner(func(f []string) string { return strings.ToValidUTF8(strings.Join(f, "|"), "\ufffd") })
	report := failure(t, func(tb testing.TB) { freetext.Distinct(tb, j) })
	if !strings.Contains(report, "collision:bar") || !strings.Contains(report, "collision:invalid-utf8") {
		t.Error("want both faults")
	}
	report = failure(t, func(tb testing.TB) { freetext.Distinct(tb, j, freetext.Only(utf8.ValidString)) })
	if strings.Contains(report, "Also") {
		t.Error("want only the fault within the domain")
	}
}

// A bare apostrophe can be followed by any of the shell's syntax.
func TestFormsOfOneFaultHideNothing(t *testing.T) {
	write := func(text string) string {
		if text == "@" {
			return "echo 'a' 'b'"
		}
		return "echo '" + text + "'"
	}
	report := recall.Report(t, func(tb testing.TB) { freetext.Inert(tb, readers.Shell, write) })
	wantIDs(t, idsIn(report), "altered:at", "altered:apostrophe")
	freetext.Inert(t, readers.Shell, write, freetext.Known(idsIn(report)...))
}

func TestHang(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	hanging := func(s string) string {
		if strings.Contains(s, "~") {
			<-release
		}
		return s
	}
	timeout := freetext.Timeout(time.Second)
	wantIDs(t, idsOf(t, queryCodec(hanging), timeout), "forged:ampersand+equals", "hang:tilde")
	wantIDs(t, idsOf(t, queryCodec(hanging), freetext.Known("hang:tilde")), "forged:ampersand+equals")

	// Every later call hangs too, and none of them is to blame.
	var mu sync.Mutex
	locking := queryCodec(func(s string) string {
		mu.Lock()
		defer mu.Unlock()
		return url.QueryEscape(hanging(s))
	})
	wantIDs(t, idsOf(t, locking, timeout), "hang:tilde")
}

func TestBudget(t *testing.T) {
	calls := 0
	slow := func(escape func(string) string) freetext.Codec[string] {
		c := queryCodec(func(s string) string { calls++; time.Sleep(time.Millisecond); return escape(s) })
		c.Tries = 0
		return c
	}
	wantIDs(t, idsOf(t, slow(url.QueryEscape), freetext.Budget(time.Second)))
	if calls > 1000 {
		t.Errorf("%d calls of a millisecond do not fit in a second", calls)
	}
}

func TestPassesThatProveNothing(t *testing.T) {
	calls := 0
	tired := queryCodec(url.QueryEscape)
	decode := tired.Decode
	tired.Decode = func(wire []byte) []string {
		if calls++; calls > 300 {
			return nil
		}
		return decode(wire)
	}
	oneOfTwo := queryCodec(url.QueryEscape)
	encode := oneOfTwo.Encode
	oneOfTwo.Encode, oneOfTwo.Texts = nil, 2
	oneOfTwo.EncodeTexts = func(role string, texts []string) ([]byte, error) { return encode(role, texts[0]) }
	nonce := 0
	onlyNonce := queryCodec(func(string) string { nonce++; return fmt.Sprint(nonce) })
	for name, test := range map[string]struct {
		codec freetext.Codec[string]
		want  string
	}{
		"the decoder stops":    {tired, "stopped working"},
		"the text is ignored":  {queryCodec(func(string) string { return "" }), "no text changed the output"},
		"only a nonce changes": {onlyNonce, "no text changed"},
		"one text is ignored":  {oneOfTwo, "text 2 of 2 never changed"},
	} {
		t.Run(name, func(t *testing.T) {
			if report := mustFail(t, test.codec); !strings.Contains(report, test.want) {
				t.Errorf("the report lacks %q", test.want)
			}
		})
	}
}

type logRecorder struct {
	testing.TB
	log string
}

func (r *logRecorder) Logf(format string, args ...any) { r.log += fmt.Sprintf(format, args...) }

func TestAPassShowsWhatWasNotRead(t *testing.T) {
	c := queryCodec(strings.NewReplacer("&", "%26").Replace)
	c.Decode = func(wire []byte) []string {
		if query, err := url.ParseQuery(string(wire)); err == nil {
			return query["role"]
		}
		return nil
	}
	r := &logRecorder{TB: t}
	if freetext.Check(r, c); !regexp.MustCompile(`could not be read back:\ntext:  "[%;]"\nwire: `).MatchString(r.log) {
		t.Error(r.log)
	}
}

func TestAPassShowsWhatWasLeftOut(t *testing.T) {
	c := queryCodec(url.QueryEscape)
	encode := c.Encode
	c.Encode = func(role, label string) ([]byte, error) {
		if strings.Contains(label, "&") {
			return nil, errors.New("not today")
		}
		return encode(role, label)
	}
	r := &logRecorder{TB: t}
	freetext.Check(r, c, freetext.Known("hang:less"))
	for _, want := range []string{"known: hang:less", "was refused:\ntext:  \"&\"\nerror: \"not today\""} {
		if !strings.Contains(r.log, want) {
			t.Errorf("no %q in\n%s", want, r.log)
		}
	}
}

func TestReportsShowValues(t *testing.T) {
	type request struct{ role *string }
	viewer, admin, plain := "viewer", "admin", queryCodec(unescapedLabel)
	report := mustFail(t, freetext.Codec[request]{
		Authority: rapid.SampledFrom([]request{{&viewer}, {&admin}}),
		Encode:    func(r request, label string) ([]byte, error) { return plain.Encode(*r.role, label) },
		Decode:    func(wire []byte) []request { return []request{{&plain.Decode(wire)[0]}} },
		Tries:     10_000,
	})
	if !strings.Contains(report, "{role:&viewer}") || !strings.Contains(report, "{role:&admin}") {
		t.Error("the report does not show what the pointers hold")
	}

	digest := joiner(func(f []string) string { sum := sha256.Sum256([]byte(f[0] + ":" + f[1])); return string(sum[:]) })
	report = failure(t, func(tb testing.TB) { freetext.Distinct(tb, digest) })
	if !strings.Contains(report, fmt.Sprintf("%x", sha256.Sum256([]byte("::")))) {
		t.Error("the report does not show the digest in hex")
	}
}

func TestBadOptions(t *testing.T) {
	for _, option := range []freetext.Option{freetext.Known("panic"), freetext.Known("x:empty"), freetext.Timeout(0)} {
		failure(t, func(tb testing.TB) { freetext.Check(tb, queryCodec(url.QueryEscape), option) })
	}
}
