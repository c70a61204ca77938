// Package check runs the search of package search on other programs: adapters,
// which answer the check operations of docs/kit.md, and plain modules.
package check

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

// A Program is the code under test. It has one of the two fields.
type Program struct {
	Command string // a shell command that starts an adapter
	Module  string // a file of plain functions
}

// Config says what to check.
type Config struct {
	// Programs are a writer, an encoder and perhaps a separate decoder, a joiner, or
	// two readers. The first describes.
	Programs []Program
	Workers  int           // how many processes of each share the search
	Timeout  time.Duration // for each answer

	Reader readers.Reader // for [Inert]

	// Op, if set, has [Agree] compare a corpus operation as it varies this input.
	Op    corpus.Op
	Input string

	Options search.Options
	Command string // repeats this check in a shell
}

// A Check prepares the search for one property.
type Check func(context.Context, *session) (plan, error)

// A plan is what a search needs to know of one property.
type plan struct {
	property search.Property
	runner   func(worker) search.Runner
	example  search.Input                    // an ordinary input
	indexes  int                             // how many values an input's Index can have
	evidence func(*Finding, *search.Finding) // adds what is particular to the property
}

// A worker has a process of each program. They are the same if there is one.
type worker struct{ first, last *client }

type session struct {
	Config
	worker // the first
}

// Run runs a check, and leaves no process running. Its error is that of ctx, or
// [ErrReplay]; a broken adapter is in the report.
func Run(ctx context.Context, check Check, config Config) (Report, error) {
	workers := make([]worker, config.Workers)
	for i := range workers {
		for _, program := range config.Programs {
			c := &client{Program: program, timeout: config.Timeout, works: config.Options.Replay != nil}
			defer c.stop()
			workers[i] = worker{first: cmp.Or(workers[i].first, c), last: c}
		}
	}
	s := &session{config, workers[0]}
	s.Options.Unicode = true

	var result search.Result
	p, err := check(ctx, s)
	if err == nil {
		result, err = s.search(ctx, p, workers)
	}
	if ctx.Err() != nil {
		return Report{}, context.Cause(ctx)
	} else if errors.Is(err, ErrReplay) {
		return Report{}, err
	}
	return s.report(p, result, err), nil
}

func (s *session) search(ctx context.Context, p plan, workers []worker) (search.Result, error) {
	var runners []search.Runner
	for _, w := range workers {
		runners = append(runners, p.runner(w))
	}
	if in := s.Options.Replay; in != nil {
		_, isPair := p.property.(search.Distinct)
		n := len(p.example.Parts)
		if in.Index < 0 || in.Index >= p.indexes || len(in.Parts) != n && (!isPair || len(in.Parts) != 2*n) {
			return search.Result{}, ErrReplay
		}
		return p.property.Search(ctx, s.Options, runners[0])
	}

	// A module may load a package only when it is first called. The search will
	// meet any failure again.
	if s.first.Module != "" && s.Options.Allows(p.example) {
		_, _ = runners[0](ctx, []search.Input{p.example})
	}
	var files []string
	for _, c := range slices.Compact([]*client{s.first, s.last}) {
		more, err := c.sources(ctx)
		if err != nil {
			return search.Result{}, err
		}
		files = append(files, more...)
	}
	s.Options.SourceWords = search.SourceWords(files...)
	return p.property.Search(ctx, s.Options, search.Parallel(runners...))
}

// A description is the answer to check.describe.
type description struct {
	Authorities []jsontext.Value `json:"authorities"`
	Texts       jsontext.Value   `json:"texts"`
	Fields      []string         `json:"fields"`
	Samples     []string         `json:"samples"`
	SamplesHex  []string         `json:"samples_hex"`
	Words       []string         `json:"words"`
	Ordinary    []string         `json:"ordinary"`
}

// errNoDescription is an adapter that does not know check.describe.
var errNoDescription = errors.New(`check.describe must be answered with {"out":{…}}`)

func (s *session) describe(ctx context.Context) (d description, err error) {
	answers, failure, err := s.first.ask(ctx, []adapter.Request{{Op: "check.describe"}})
	switch {
	case err != nil:
		return d, err
	case failure != nil:
		return d, s.first.errorf("%s", failure.Message)
	case answers[0].Out == nil:
		return d, s.first.errorf("%w", errNoDescription)
	}
	out, _ := answers[0].Out.MarshalJSON() // it was parsed from JSON
	if err := json.Unmarshal(out, &d); err != nil {
		if bad, ok := errors.AsType[*json.SemanticError](err); ok {
			return d, s.first.errorf("%s has the wrong type", bad.JSONPointer)
		}
		return d, s.first.errorf("check.describe: %w", err)
	}
	s.Options.Words = d.Words
	return d, nil
}

// lacks is the error for a description without something.
func (s *session) lacks(what string) error {
	if s.first.Module != "" {
		return s.first.errorf("it must export %s", what)
	}
	return s.first.errorf("check.describe must give %s", what)
}

// count reads "texts", which may be a number or, as in the corpus, a decimal string.
func (d description) count() (n int, ok bool) {
	if d.Texts == nil || d.Texts.Kind() == 'n' {
		return 1, true
	}
	n, err := strconv.Atoi(strings.Trim(string(d.Texts), `"`))
	return n, err == nil && 1 <= n && n <= maxParts
}

// example returns an input of n ordinary texts.
func (d description) example(n int) search.Input {
	return search.Input{Parts: slices.Repeat([]string{cmp.Or(cmp.Or(d.Ordinary...), "word")}, n)}
}
