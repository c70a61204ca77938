package freetext

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"reflect"
	"runtime/debug"
	"strconv"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/grantwire/grantwire/internal/search"
)

// defaultChecks is the default of -rapid.checks, which scales the budget.
const defaultChecks = 100

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// newOptions applies rapid's flags.
func newOptions(tries int, words []string) search.Options {
	seed, _ := strconv.ParseUint(flagValue("rapid.seed"), 10, 64)
	checks, _ := strconv.ParseInt(flagValue("rapid.checks"), 10, 64)
	return search.Options{Seed: seed, Tries: max(int(int64(cmp.Or(tries, search.DefaultTries))*checks/defaultChecks), 1), Words: words}
}

// runner makes a panic in try into an outcome.
func runner(try func(search.Input, *search.Outcome)) search.Runner {
	one := func(in search.Input, o *search.Outcome) {
		defer func() {
			if p := recover(); p != nil {
				o.Verdict, o.Message = search.Crashed, fmt.Sprintf("%q\n%s", fmt.Sprint(p), debug.Stack())
			}
		}()
		try(in, o)
	}
	return func(_ context.Context, inputs []search.Input) ([]search.Outcome, error) {
		outcomes := make([]search.Outcome, len(inputs))
		for i, in := range inputs {
			if one(in, &outcomes[i]); outcomes[i].Verdict == search.Crashed {
				return outcomes[:i+1], nil
			}
		}
		return outcomes, nil
	}
}

func check(tb testing.TB, p search.Property, o search.Options, run search.Runner) {
	tb.Helper()
	// A fuzzing worker runs the target afresh, after its parent has searched.
	if flagValue("test.fuzzworker") == "true" {
		return
	}
	o.SourceWords = sourceWords()
	result, _ := p.Search(context.Background(), o, run) // run has no errors
	report, ok := result.Report(p)
	switch checks := flagValue("rapid.checks"); {
	case ok:
		tb.Logf("freetext: %s", report)
	case o.Seed != 0 || checks != strconv.Itoa(defaultChecks):
		tb.Fatalf("freetext: %s\nTo repeat this search, pass -rapid.seed=%d -rapid.checks=%s.", report, o.Seed, checks)
	default:
		tb.Fatalf("freetext: %s", report)
	}
}

// fuzz gives the fuzzer the index and the parts themselves to mutate, so that
// coverage can lead it to bytes that only the decoder knows. An input costs one
// run and draws nothing: the fuzzer would take the coverage of our moves for the
// codec's, and spend its time on that.
func fuzz(f *testing.F, p search.Property, run search.Runner, seeds []search.Input) {
	f.Helper()
	for _, in := range seeds {
		args := []any{byte(in.Index)} //nolint:gosec // there are few seeds
		for _, part := range in.Parts {
			args = append(args, part)
		}
		f.Add(args...)
	}
	params := []reflect.Type{reflect.TypeFor[*testing.T](), reflect.TypeFor[byte]()}
	for range seeds[0].Parts {
		params = append(params, reflect.TypeFor[string]())
	}
	f.Fuzz(reflect.MakeFunc(reflect.FuncOf(params, nil, false), func(args []reflect.Value) []reflect.Value {
		t, in := args[0].Interface().(*testing.T), search.Input{Index: int(args[1].Uint())} //nolint:gosec // a byte
		for _, arg := range args[2:] {
			in.Parts = append(in.Parts, arg.String())
		}
		if outcomes, _ := run(context.Background(), []search.Input{in}); outcomes[0].Failed() {
			finding := &search.Finding{Input: in, Outcome: outcomes[0]}
			_ = finding.Shrink(context.Background(), run) // run has no errors
			t.Fatalf("freetext: %s", p.Describe(finding))
		}
		return nil
	}).Interface())
}

var byValue = []gocmp.Option{gocmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()}

// equal asks DeepEqual first, which gives the usual answer many times faster.
func equal[A any](a, b A) bool { return reflect.DeepEqual(a, b) || gocmp.Equal(a, b, byValue...) }

func printed[A any](authorities []A) []string {
	lines := make([]string, len(authorities))
	for i, a := range authorities {
		lines[i] = fmt.Sprintf("%+v", a)
	}
	return lines
}
