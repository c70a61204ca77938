package grantops

import (
	"os"
	"slices"
	"testing"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

func TestCorpus(t *testing.T) {
	cases, err := corpus.Load(os.DirFS("../../../../testdata/corpus"))
	if err != nil {
		t.Fatal(err)
	}
	shared, err := corpus.Load(os.DirFS("../../../../../testdata/corpus"))
	if err != nil {
		t.Fatal(err)
	}
	cases = append(cases, slices.DeleteFunc(shared, func(c corpus.Case) bool { return c.Op != "mcp.read" })...)
	table := Table()
	for op := range table.Operations {
		if !slices.ContainsFunc(cases, func(c corpus.Case) bool { return c.Op == op }) {
			t.Errorf("%s has no case", op)
		}
	}
	for _, c := range cases {
		got := table.Answer(adapter.Request{Op: c.Op, In: c.In})
		if got.Unsupported || got.BadRequest || got.Reject != c.Reject || !c.Want.Equal(got.Out) {
			t.Errorf("%s: got %+v, want %s%s", c.ID, got, c.Want, c.Reject)
		}
	}
}
