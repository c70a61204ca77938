package freetext

import (
	"context"
	"flag"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/internal/search"
)

// runner makes a panic or a hang in try into an outcome. It calls try for one
// input at a time, on a goroutine that it abandons if a call does not return.
func (s *settings) runner(try func(search.Input, *search.Outcome)) search.Runner {
	return func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		const abandoned = -1
		var finished atomic.Int64 // how many outcomes are final
		outcomes, returned := make([]search.Outcome, len(inputs)), make(chan bool, 1)
		go func() {
			normally := false
			defer func() { returned <- normally }()
			for i := int64(0); i < int64(len(inputs)) && ctx.Err() == nil; i++ {
				if recovering(try, inputs[i], &outcomes[i]); !finished.CompareAndSwap(i, i+1) {
					break
				}
			}
			normally = true
		}()

		const looks = 10 // in one timeout
		ticker := time.NewTicker(max(s.timeout/looks, time.Microsecond))
		defer ticker.Stop()
		for last, stalled := int64(0), 0; ; {
			select {
			case normally := <-returned:
				if !normally {
					runtime.Goexit() // try called Fatal or Skip
				}
				return outcomes[:finished.Load()], ctx.Err()
			case <-ticker.C:
			}
			if n := finished.Load(); n != last || n == int64(len(inputs)) {
				last, stalled = n, 0
			} else if stalled++; stalled >= looks*patience(inputs[n]) && finished.CompareAndSwap(n, abandoned) {
				waited := s.timeout * time.Duration(patience(inputs[n]))
				hung := search.Outcome{Verdict: search.Hung, Message: fmt.Sprintf("no answer within %v", waited)}
				return append(outcomes[:n:n], hung), nil
			}
		}
	}
}

// patience returns how many timeouts in may take. Sound code is often quadratic,
// and on a busy machine would seem to hang on long text.
func patience(in search.Input) int { return 1 + len(strings.Join(in.Parts, ""))/(4<<10) }

func recovering(try func(search.Input, *search.Outcome), in search.Input, o *search.Outcome) {
	defer func() {
		if p := recover(); p != nil {
			stack := ownFrames(string(debug.Stack()))
			o.Verdict, o.Message, o.Site = search.Crashed, fmt.Sprintf("%q\n%s", fmt.Sprint(p), stack), site(stack)
		}
	}()
	try(in, o)
}

// ownFrames cuts a stack down to the frames between the panic and this package.
func ownFrames(stack string) string {
	if _, rest, ok := strings.Cut(stack, "\npanic("); ok {
		stack = strings.SplitN(rest, "\n", 3)[2]
	}
	stack, _, _ = strings.Cut(stack, reflect.TypeFor[settings]().PkgPath()+".")
	return stack
}

// site returns the files and lines of a stack's first frames, without its arguments.
func site(stack string) (where string) {
	for i, line := range strings.SplitN(stack, "\n", 5) {
		if i%2 == 1 {
			where += line
		}
	}
	return where
}

// check searches, and fails tb unless that is a pass.
func (s *settings) check(tb testing.TB, p search.Property, run search.Runner) {
	tb.Helper()
	// A fuzzing worker runs the target afresh, after its parent has searched.
	if flagValue("test.fuzzworker") == "true" {
		return
	}
	s.SourceWords = sourceWords()
	result, _ := p.Search(context.Background(), s.Options, run) // run has no errors, and Known is checked
	report, ok := result.Report(p)
	if checks := flagValue("rapid.checks"); !ok && (s.Seed != 0 || checks != strconv.Itoa(defaultChecks)) {
		report += fmt.Sprintf("\nTo repeat this search, pass -rapid.seed=%d -rapid.checks=%s.", s.Seed, checks)
	}
	switch _, isTarget := tb.(*testing.F); {
	case ok:
		tb.Logf("freetext: %s", report)
	case isTarget && result.Findings == nil && flagValue("test.fuzz") == "":
		// A target that has failed replays no failure file, and one may show what the search could not.
		tb.Cleanup(func() { tb.Errorf("freetext: %s", report) })
	default:
		tb.Fatalf("freetext: %s", report)
	}
}

// fuzz gives the fuzzer the index and the parts themselves to mutate, so that
// coverage can lead it to bytes that only the decoder knows. An input costs one
// run and draws nothing: the fuzzer would take the coverage of our moves for the
// codec's, and spend its time on that. Failure files hold these same arguments,
// so they must never change.
func (s *settings) fuzz(f *testing.F, p search.Property, run search.Runner, seeds []search.Input) {
	f.Helper()
	limitMinimising()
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
	try := run
	if d, ok := p.(search.Distinct); ok {
		try = d.Pairs(run)
	}
	f.Fuzz(reflect.MakeFunc(reflect.FuncOf(params, nil, false), func(args []reflect.Value) []reflect.Value {
		t, in := args[0].Interface().(*testing.T), search.Input{Index: int(args[1].Uint())} //nolint:gosec // a byte
		for _, arg := range args[2:] {
			in.Parts = append(in.Parts, arg.String())
		}
		if !s.Allows(in) {
			return nil
		}
		if outcomes, _ := try(context.Background(), []search.Input{in}); outcomes[0].Failed() {
			failure := &search.Finding{Input: in, Outcome: outcomes[0]}
			examine := search.Options{Allow: s.Allow, Known: s.Known, Failure: failure}
			if result, _ := p.Search(context.Background(), examine, run); result.Findings != nil {
				t.Fatalf("freetext: %s", p.Describe(&result.Findings[0]))
			}
		}
		return nil
	}).Interface())
}

// limitMinimising keeps "go test -fuzz" from spending up to a minute on each input
// that adds coverage, unless the user has asked for that. A report shrinks its
// own finding.
func limitMinimising() {
	const name = "test.fuzzminimizetime"
	chosen := false
	flag.Visit(func(f *flag.Flag) { chosen = chosen || f.Name == name })
	if !chosen && flagValue("test.fuzz") != "" {
		_ = flag.Set(name, "0s") // the flag exists wherever test.fuzz does
	}
}
