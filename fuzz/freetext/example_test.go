package freetext_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// The label goes into a query string without being escaped.
func ExampleCheck() {
	runTest(func(t testing.TB) {
		freetext.Check(t, freetext.Codec[string]{
			Authority: rapid.SampledFrom([]string{"viewer", "admin"}),
			Encode: func(role, label string) ([]byte, error) {
				return []byte("label=" + label + "&role=" + role), nil
			},
			Decode: func(wire []byte) []string {
				query, _ := url.ParseQuery(string(wire))
				return []string{query.Get("role")}
			},
			Widens: func(_, got string) bool { return got == "admin" },
		})
	})
	// Output:
	// freetext: free text widened authority
	// text:  "&role=admin"
	// asked: viewer
	// got:   admin
	// wire:  "label=&role=admin&role=viewer"
	// id:    widened:ampersand+equals
}

// A signature over these bytes would cover two different lists.
func ExampleDistinct() {
	runTest(func(t testing.TB) {
		freetext.Distinct(t, freetext.Joiner{
			Fields: []string{"ann", "admin"},
			Join:   func(fields []string) ([]byte, error) { return []byte(strings.Join(fields, ":")), nil },
		})
	})
	// Unordered output:
	// freetext: two lists of fields gave the same bytes
	// fields: ":", ""
	// fields: "", ":"
	// wire:  "::"
	// id:    collision:colon
}

// A gateway checks the first role, and the server grants any that is listed.
func ExampleAgree() {
	reader := func(isAdmin func(roles []string) bool) func([]byte) []string {
		return func(wire []byte) []string {
			query, _ := url.ParseQuery(string(wire))
			roles := query["role"]
			switch {
			case roles == nil || roles[0] != "viewer" && roles[0] != "admin":
				return nil
			case isAdmin(roles):
				return []string{"admin"}
			}
			return []string{"viewer"}
		}
	}
	runTest(func(t testing.TB) {
		freetext.Agree(t, freetext.Readers[string]{
			Samples: []string{"role=viewer", "role=admin"},
			First:   reader(func(roles []string) bool { return roles[0] == "admin" }),
			Second:  reader(func(roles []string) bool { return slices.Contains(roles, "admin") }),
		})
	})
	// Output:
	// freetext: two readers found different authority in one wire
	// wire:  "role=viewer&role=admin"
	// first: viewer
	// second: admin
	// id:    disagreement:ampersand
}

// JSON turns every invalid byte into U+FFFD, which does no harm if fields are always UTF-8.
func ExampleOnly() {
	runTest(func(t testing.TB) {
		freetext.Distinct(t, freetext.Joiner{
			Fields: []string{"ann", "admin"},
			Join:   func(fields []string) ([]byte, error) { return json.Marshal(fields) },
			Tries:  20_000,
		}, freetext.Only(utf8.ValidString))
	})
	// Output: PASS
}

// Join panics on an empty name. Until that is fixed, the check looks for other faults.
func ExampleKnown() {
	runTest(func(t testing.TB) {
		freetext.Distinct(t, freetext.Joiner{
			Fields: []string{"ann"},
			Join:   func(f []string) ([]byte, error) { return fmt.Appendf(nil, "%c/%q", f[0][0], f), nil },
			Tries:  20_000,
		}, freetext.Known("panic:empty"))
	})
	// Output: PASS
}

// runTest stands in for "go test". It prints the first finding, without its moves and seed.
func runTest(test func(testing.TB)) {
	var wg sync.WaitGroup
	wg.Go(func() {
		test(printingTB{})
		fmt.Println("PASS")
	})
	wg.Wait()
}

type printingTB struct{ testing.TB }

func (printingTB) Helper()             {}
func (printingTB) Logf(string, ...any) {}

func (printingTB) Fatalf(format string, args ...any) {
	first, _, _ := strings.Cut(fmt.Sprintf(format, args...), "\n\n")
	for line := range strings.Lines(first) {
		if !strings.HasPrefix(line, "move:") && !strings.HasPrefix(line, "To repeat") {
			fmt.Print(line)
		}
	}
	runtime.Goexit()
}
