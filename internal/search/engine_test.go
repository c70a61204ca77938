package search

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// A small tree is enumerated: each case comes once before any comes again.
func TestChoicesEnumerate(t *testing.T) {
	for seed := range uint64(8) {
		seen := map[string]bool{}
		for turn := range uint64(3 * 10) {
			c := choices{turn: turn, path: seed}
			c.sample(100)
			if c.weighted(1, 2) == 0 {
				seen[fmt.Sprint("a", c.below(10))] = true
			} else {
				seen[fmt.Sprint("b", c.below(4), c.below(5))] = true
			}
		}
		if len(seen) != 30 {
			t.Errorf("seed %d: 30 tries gave %d of the 30 cases", seed, len(seen))
		}
	}
}

// raw is a codec that does not escape its note, and whose process exits on a bar.
func raw(_ context.Context, inputs []Input) (outcomes []Outcome, _ error) {
	for _, in := range inputs {
		asked := []string{"viewer", "admin"}[in.Index]
		o := Outcome{Verdict: Carried, Wire: "role=" + asked + ";note=" + in.Parts[0]}
		if strings.Contains(o.Wire, "|") {
			return append(outcomes, Outcome{Verdict: Crashed, Exited: true}), nil
		}
		for field := range strings.SplitSeq(o.Wire, ";") {
			if role, ok := strings.CutPrefix(field, "role="); ok && role != asked {
				o.Verdict, o.Got = Violated, []string{role}
			}
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

var roleAndNote = Text{Authorities: []string{"viewer", "admin"}, Texts: 1}

func TestParallelChangesNothing(t *testing.T) {
	alone, _ := roleAndNote.Search(t.Context(), Options{Tries: 8000}, raw)
	var ids []string
	for _, f := range alone.Findings {
		ids = append(ids, f.ID)
	}
	if want := []string{"forged:semicolon+equals", "crash:bar"}; !slices.Equal(ids, want) {
		t.Errorf("found %q, want %q", ids, want)
	}
	for _, n := range []int{2, 7} {
		shared, _ := roleAndNote.Search(t.Context(), Options{Tries: 8000}, Parallel(slices.Repeat([]Runner{raw}, n)...))
		if !reflect.DeepEqual(alone, shared) {
			t.Errorf("%d runners gave\n%+v, and one gave\n%+v", n, shared, alone)
		}
	}
}

func TestOnlyTheUsersBudgetMayCutAPass(t *testing.T) {
	for _, o := range []Options{{Budget: time.Second}, {Limit: time.Second}} {
		calls := 0
		result, err := roleAndNote.Search(t.Context(), o, func(ctx context.Context, inputs []Input) ([]Outcome, error) {
			if calls += len(inputs); calls > 200 {
				<-ctx.Done()
				return nil, ctx.Err()
			}
			return slices.Repeat([]Outcome{{Verdict: Carried}}, len(inputs)), nil
		})
		if _, ok := result.Report(roleAndNote); err != nil || !result.CutShort || ok != (o.Budget > 0) {
			t.Errorf("%+v: %+v, %v", o, result, err)
		}
	}
}

func FuzzID(f *testing.F) {
	f.Add("forged:ampersand+equals")
	f.Add("panic:")
	f.Fuzz(func(t *testing.T, id string) {
		if s, err := parseID(id); err == nil {
			if again, err := parseID(s.id()); err != nil || again != s {
				t.Errorf("%q became %q", id, s.id())
			}
		}
	})
}
