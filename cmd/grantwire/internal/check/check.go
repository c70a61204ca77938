// Package check runs the search of package search on adapters, through the
// check operations of docs/kit.md.
package check

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

// Config says what to check.
type Config struct {
	// Commands start the adapters: an encoder and perhaps a separate decoder, one
	// joiner, or two readers. The first describes.
	Commands []string
	Timeout  time.Duration // for each answer

	// Op, if set, has [Agree] compare a corpus operation as it varies this input.
	Op    corpus.Op
	Input string

	Options search.Options
}

// A Check prepares the search for one property.
type Check func(context.Context, *session) (search.Property, search.Runner, error)

type session struct {
	Config
	first, last *client // the same if there is one adapter

	// The inputs of the property: how many indexes there are, and how many parts.
	indexes, parts int

	// finding adds a finding's input to a report.
	finding func(*Report, *search.Finding)
}

// Run runs a check, and leaves no adapter running. Its error is that of ctx, or
// [ErrReplay]; a broken adapter is in the report.
func Run(ctx context.Context, check Check, config Config) (Report, error) {
	s := &session{Config: config}
	var files []string
	for _, command := range config.Commands {
		s.last = &client{command: command, timeout: config.Timeout, works: config.Options.Replay != nil}
		s.first = cmp.Or(s.first, s.last)
		defer s.last.stop()
		files = append(files, sourceFiles(command)...)
	}
	s.Options.Unicode, s.Options.SourceWords = true, search.SourceWords(files...)

	var result search.Result
	property, run, err := check(ctx, s)
	if in := s.Options.Replay; err == nil && in != nil && (in.Index < 0 || in.Index >= s.indexes || len(in.Parts) == 0 || len(in.Parts) != s.parts) {
		return Report{}, ErrReplay
	}
	if err == nil {
		result, err = property.Search(ctx, s.Options, run)
	}
	if ctx.Err() != nil {
		return Report{}, context.Cause(ctx)
	}
	return s.report(property, result, err), nil
}

// sourceFiles returns the files that a command names, and then their neighbours in
// the same language, which an adapter usually imports.
func sourceFiles(command string) (files []string) {
	var neighbours []string
	for _, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\";&|", r) }) {
		if _, err := os.Stat(word); err != nil {
			continue
		}
		files = append(files, filepath.Clean(word))
		entries, _ := os.ReadDir(filepath.Dir(word))
		for _, entry := range entries {
			if ext := filepath.Ext(word); ext != "" && filepath.Ext(entry.Name()) == ext {
				neighbours = append(neighbours, filepath.Join(filepath.Dir(word), entry.Name()))
			}
		}
	}
	return append(files, neighbours...)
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

func (s *session) describe(ctx context.Context) (d description, err error) {
	answers, crash, err := s.first.ask(ctx, []adapter.Request{{Op: "check.describe"}})
	switch {
	case err != nil:
		return d, err
	case crash != "":
		return d, s.first.errorf("%s", crash)
	case answers[0].Out == nil:
		return d, s.first.errorf(`check.describe must be answered with {"out":{…}}`)
	}
	out, _ := answers[0].Out.MarshalJSON() // it was parsed from JSON
	if err := json.Unmarshal(out, &d); err != nil {
		if bad, ok := errors.AsType[*json.SemanticError](err); ok {
			return d, s.first.errorf("check.describe: %s has the wrong type", bad.JSONPointer)
		}
		return d, s.first.errorf("check.describe: %w", err)
	}
	s.Options.Words = d.Words
	return d, nil
}

// count reads "texts", which may be a number or, as in the corpus, a decimal string.
func (d description) count() (n int, ok bool) {
	if d.Texts == nil || d.Texts.Kind() == 'n' {
		return 1, true
	}
	n, err := strconv.Atoi(strings.Trim(string(d.Texts), `"`))
	return n, err == nil && 1 <= n && n <= maxParts
}
