package replay_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/strict"
)

// The command's transcripts test the reports, and adapters that misbehave.

func builtin(t *testing.T, ops ...corpus.Op) []corpus.Case {
	cases, err := corpus.Builtin(ops...)
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func run(t *testing.T, table adapter.Table, cases []corpus.Case) replay.Report {
	report, err := replay.Run(t.Context(), replay.Config{Table: table}, cases)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestCorpus(t *testing.T) {
	table := coreops.Table()
	ids, ops, classes := map[string]bool{}, map[corpus.Op]bool{}, map[corpus.Class]bool{}
	for _, r := range run(t, table, builtin(t)) {
		c := r.Case
		if r.Status != replay.Passed {
			t.Errorf("%s; see grantwire replay --run '^%s$'", r.Status, c.ID)
		}
		if ids[c.ID] || c.Tag == "" || c.Why == "" || !strings.HasPrefix(c.ID, string(c.Op)+"/") {
			t.Errorf("%s needs a tag, a reason, and an id of its own that starts with its operation", c.ID)
		}
		ids[c.ID], ops[c.Op], classes[c.Reject] = true, true, true
		results, _ := corpus.Get[[]string](c.Want, "results")
		for _, result := range results {
			classes[corpus.Class(result)] = true
		}
	}
	// The operations on declared messages get their cases from a description.
	note := strict.Define("note-v1", strict.Required("text", func(s *string) *string { return s }, strict.Text(1, 8)))
	for _, r := range run(t, table, must.Get(described.Cases(note.Describe()))) {
		if r.Status != replay.Passed {
			t.Errorf("%s: %s", r.Case.ID, r.Status)
		}
		ops[r.Case.Op], classes[r.Case.Reject] = true, true
	}
	for op := range table.Operations {
		if !ops[op] {
			t.Errorf("no case has the operation %s", op)
		}
	}
	for _, refusal := range table.Refusals {
		if !classes[refusal.Class] {
			t.Errorf("no case has the class %s", refusal.Class)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := replay.Run(ctx, replay.Config{Table: coreops.Table()}, builtin(t)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSealIsJudgedByOpeningIt(t *testing.T) {
	table := coreops.Table()
	op := table.Operations["seal.seal"]
	op.Run = func(in *adapter.Inputs, out corpus.Values) error { // drops the request from the binding
		if in.Has("request") {
			in.Text("request")
		}
		vault := corpus.Values{}
		for _, name := range []string{"recipient", "session", "requester", "secret"} {
			vault.SetText(name, in.Text(name))
		}
		out["delivery"] = coreops.Table().Answer(adapter.Request{Op: "seal.seal", In: vault}).Out["delivery"]
		return nil
	}
	table.Operations["seal.seal"] = op
	for _, r := range run(t, table, builtin(t, "seal.seal")) {
		if r.Case.Want != nil && (r.Status == replay.WrongOutput) != r.Case.In.Has("request") {
			t.Errorf("%s: %s", r.Case.ID, r.Status)
		}
	}
}

func TestStepsAreJudgedOneByOne(t *testing.T) {
	results := func(text string) corpus.Values {
		v := corpus.Values{}
		corpus.Set(v, "results", strings.Fields(text))
		return v
	}
	for _, c := range []struct {
		got                     string
		foreign, same, accepted bool
	}{
		{"accepted replay", false, true, false},
		{"accepted no", false, false, false},
		{"accepted no", true, true, false},
		{"accepted accepted", true, false, true},
		{"no no", true, false, false},
		{"accepted", true, false, false},
	} {
		sides := coreops.Table().Operations["envelope.steps"].Judge(corpus.Case{Want: results("accepted replay")},
			results(c.got), c.foreign)
		if sides.Want.Equal(sides.Got) != c.same || sides.Accepted != c.accepted {
			t.Errorf("%+v: got %s", c, sides.Got)
		}
	}
}

func TestAnotherTable(t *testing.T) {
	errZero := errors.New("zero")
	table := adapter.Table{
		Refusals: []adapter.Refusal{{Err: errZero, Class: "zero"}},
		Operations: map[corpus.Op]adapter.Operation{"share": {Run: func(in *adapter.Inputs, out corpus.Values) error {
			if in.Int("n") == 0 {
				return errZero
			}
			adapter.SetInt(out, "each", 60/(in.Int("n")+1))
			return nil
		}}},
	}
	cases, err := corpus.Load(fstest.MapFS{"a/b.jsonl": {Data: []byte(`
{"id":"passed","op":"share","in":{"n":"2"},"want":{"each":"20"}}
{"id":"wrong-output","op":"share","in":{"n":"2"},"want":{"each":20}}
{"id":"wrong-class","op":"share","in":{"n":"0"},"reject":"malformed"}
{"id":"broken","op":"share","in":{"n":"-1"},"reject":"zero"}`)}})
	if err != nil || len(cases) != 4 {
		t.Fatal(cases, err)
	}
	for _, r := range run(t, table, cases) {
		if string(r.Status) != r.Case.ID {
			t.Errorf("got %s, want %s", r.Status, r.Case.ID)
		}
	}
}
