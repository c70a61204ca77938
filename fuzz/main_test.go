package fuzz

import (
	"errors"
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/internal/corpus"
)

// TestMain makes a plain run repeatable. RAPID_SEED=0 asks for a random seed.
func TestMain(m *testing.M) {
	if os.Getenv("RAPID_SEED") == "" {
		setFlag("rapid.seed", "1")
	}
	setFlag("rapid.nofailfile", "true") // a failure prints its seed
	os.Exit(m.Run())
}

func setFlag(name, value string) {
	if err := flag.Set(name, value); err != nil {
		panic(err)
	}
}

// property runs a check weight times as often as RAPID_CHECKS says, so that
// cheap ones get more tries.
func property(t *testing.T, weight int, check func(*rapid.T)) {
	t.Helper()
	base := flag.Lookup("rapid.checks").Value.String()
	defer setFlag("rapid.checks", base)
	setFlag("rapid.checks", strconv.Itoa(weight*must.Get(strconv.Atoi(base))))
	rapid.Check(t, check)
}

// inputs returns the inputs of the operations' cases, and fails if one has none.
func inputs(f *testing.F, ops ...corpus.Op) []corpus.Values {
	f.Helper()
	var all []corpus.Values
	for _, op := range ops {
		cases, err := corpus.Builtin(op)
		if err != nil {
			f.Fatalf("no seeds: %v", err)
		}
		for _, c := range cases {
			all = append(all, c.In)
		}
	}
	return all
}

// agree fails unless the product and the model both accept, which it reports,
// or both refuse. A refusal must be of one of the classes.
func agree(t rapid.TB, input string, err error, accepts bool, classes []error) bool {
	t.Helper()
	switch {
	case err == nil && !accepts:
		t.Fatalf("accepted what the model refuses: %q", input)
	case err != nil && accepts:
		t.Fatalf("refused what the model accepts: %q: %v", input, err)
	case err != nil && !slices.ContainsFunc(classes, func(class error) bool { return errors.Is(err, class) }):
		t.Fatalf("the refusal of %q is of none of the classes %q: %v", input, classes, err)
	}
	return accepts
}

func same[T any](t rapid.TB, what string, got, want T) {
	t.Helper()
	if !cmp.Equal(got, want, cmpopts.EquateEmpty()) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}
