package inert_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/internal/inert"
	"github.com/grantwire/grantwire/internal/search"
)

func TestWhatMayVanishOrMove(t *testing.T) {
	const valued, keyed = `{"a":%q,"b":1}`, `{"b":1,"c":2,%q:1}`
	for _, c := range []struct {
		reader         readers.Reader
		format, output string
		changed        bool
	}{
		{readers.JSON, valued, `{"a":"","b":1}`, false},
		{readers.JSON, valued, `{"b":1}`, false},
		{readers.JSON, valued, `{"a":""}`, true},
		{readers.JSON, valued, `{"a":null,"b":1}`, true},
		{readers.JSON, valued, `{"a":"","b":2}`, true},
		{readers.JSON, valued, `{"b":1,"a":""}`, true},
		{readers.JSON, keyed, `{"a":1,"b":1,"c":2}`, false},
		{readers.JSON, keyed, `{"b":1,"c":2}`, false},
		{readers.JSON, keyed, `{"b":1,"c":1}`, true},
		{readers.JSON, keyed, `{"a":1,"b":1,"c":2,"d":1}`, true},
		{readers.JSON, `{"a":{"b":%q,"c":1}}`, `{}`, true},
		{readers.URL, `/?a=%s&a=b`, `/?a=b`, false},
		{readers.Shell, `a %s b`, `a b`, true},
		{readers.CSV, "a\n%s\n", "a\n\n", true},
		{readers.Path, "/a/%s/b", "/a//b", true},
	} {
		judge, err := inert.NewJudge(c.reader, fmt.Sprintf(c.format, "one"))
		must.Succeed(t, err)
		must.Succeed(t, judge.Learn(fmt.Sprintf(c.format, "two")))
		if change, err := judge.Compare(c.output); err != nil || c.changed != (change != nil) {
			t.Errorf("%s as %s: got %+v, %v", c.format, c.output, change, err)
		}
	}
}

func TestTheTimeIsNoFinding(t *testing.T) {
	for tick := range 4 {
		calls := 0
		run := inert.Runner(
			readers.Logfmt,
			nil,
			func(_ context.Context, inputs []search.Input) (o []search.Outcome, _ error) {
				for _, in := range inputs {
					wire := fmt.Sprintf("late=%t text=%s", calls >= tick, in.Parts[0])
					o = append(o, search.Outcome{Verdict: search.Carried, Wire: wire})
				}
				calls++
				return o, nil
			},
		)
		for range 3 {
			if o, err := run(t.Context(), []search.Input{{Parts: []string{"a"}}}); err != nil || o[0].Failed() {
				t.Errorf("with a tick at call %d: %+v, %v", tick, o, err)
			}
		}
	}
}
