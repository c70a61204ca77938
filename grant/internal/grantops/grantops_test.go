package grantops

import (
	"os"
	"slices"
	"testing"

	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/replay"
)

func TestCorpus(t *testing.T) {
	cases, err := corpus.Load(os.DirFS("../../testdata/corpus"))
	if err != nil {
		t.Fatal(err)
	}
	config := replay.Config{Table: Table()}
	for op := range config.Table.Operations {
		if !slices.ContainsFunc(cases, func(c corpus.Case) bool { return c.Op == op }) {
			t.Errorf("%s has no case", op)
		}
	}
	for _, c := range cases {
		config.Required = append(config.Required, c.Op)
	}
	report, err := replay.Run(t.Context(), config, cases)
	if err != nil {
		t.Fatal(err)
	}
	if err := report.Err(); err != nil {
		_ = report.WriteText(t.Output(), false)
		t.Error(err)
	}
}
