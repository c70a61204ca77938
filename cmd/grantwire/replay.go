package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
)

type replayFlags struct {
	config            replay.Config
	run, known, junit string
	tags, required    []string
	verbose           bool
}

func newReplayCommand() *cobra.Command {
	f := replayFlags{config: replay.Config{Table: coreops.Table()}}
	cmd := &cobra.Command{
		Use:   "replay [PATH...]",
		Short: "Run the corpus on our codecs, or on another implementation",
		Long: `Run the built-in corpus, or these .jsonl files and folders, on our codecs or on
another implementation's adapter. It fails if a case fails or none passes.

A PATH may be the description of a declared message, as its Describe method wrote
it. That yields cases at each limit of each field, and hostile ones.

A PATH may also be a failure file that go test -fuzz wrote. Such a file holds no
right answer, so its fuzz target judges it, through go test in the package that
the file lies in. With --against, the adapter is then compared with our codecs.`,
		Example: `  grantwire replay
  grantwire replay -v --run 'legacy'
  grantwire replay --against 'node adapter.mjs' --require control.decode --junit report.xml
  grantwire replay ticket.json --against 'ruby adapter.rb'
  grantwire replay fuzz/testdata/fuzz/FuzzControlDecode/582528ddfad69eb5`,
		RunE: f.replay,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.config.Against, "against", "", "run the cases on the adapter that this shell `command` starts")
	flags.DurationVar(&f.config.Timeout, "timeout", 10*time.Second, "how long the adapter may take over one case")
	flags.StringVar(&f.run, "run", "", "run only cases whose id matches this `regexp`")
	flags.StringSliceVar(&f.tags, "tag", nil, "run only cases with these `tags`: security, strictness, spelling")
	flags.StringVar(&f.known, "known-failures", "",
		"a `file` with the ids of cases that are expected to fail, one a line")
	flags.StringSliceVar(&f.required, "require", nil, "fail if these `operations`, or \"all\", are unsupported")
	flags.StringVar(&f.junit, "junit", "", "also write a JUnit XML report to this `file`")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "show every case with its reason")
	return withJSON(cmd)
}

func (f *replayFlags) replay(cmd *cobra.Command, paths []string) error {
	pattern, err := regexp.Compile(f.run)
	switch {
	case err != nil:
		return cli.Usagef("--run: %w", err)
	case f.config.Timeout <= 0:
		return cli.Usagef("--timeout must be positive")
	case cmd.Flags().Changed("against") && strings.TrimSpace(f.config.Against) == "":
		// An unset variable in a script must not pass by testing our codecs.
		return cli.Usagef("--against is empty")
	case slices.ContainsFunc(f.tags, func(tag string) bool { return !slices.Contains(corpus.Tags, corpus.Tag(tag)) }):
		return cli.Usagef("--tag: want any of %v", corpus.Tags)
	}
	cases, failures, err := loadPaths(paths)
	if err != nil {
		return err
	}
	all := slices.Clone(cases)
	for _, failure := range failures {
		all = append(all, failure.asCase())
	}
	if err := f.readKnown(cmd, all); err != nil {
		return err
	}
	leftOut := func(c corpus.Case) bool {
		return !pattern.MatchString(c.ID) || len(f.tags) > 0 && !slices.Contains(f.tags, string(c.Tag))
	}
	if err := f.findRequired(slices.DeleteFunc(all, leftOut)); err != nil {
		return err
	}

	ctx, cancel := untilSignal(cmd)
	defer cancel()
	report, err := replay.Run(ctx, f.config, slices.DeleteFunc(cases, leftOut))
	if err != nil {
		return err
	}
	for _, failure := range failures {
		if leftOut(failure.asCase()) {
			continue
		}
		results, err := failure.replay(ctx, f.config)
		if err != nil {
			return err
		}
		report = append(report, results...)
	}
	if err := f.write(cmd, report); err != nil {
		return err
	}
	return report.Err()
}

func (f *replayFlags) findRequired(cases []corpus.Case) error {
	for _, name := range f.required {
		before := len(f.config.Required)
		for _, c := range cases {
			if name == "all" || c.Op == corpus.Op(name) {
				f.config.Required = append(f.config.Required, c.Op)
			}
		}
		if len(f.config.Required) == before {
			return cli.Usagef("--require: no case of this run has the operation \"%s\"", name)
		}
	}
	return nil
}

func loadPaths(paths []string) (cases []corpus.Case, failures []failureFile, err error) {
	if len(paths) == 0 {
		cases, err = corpus.Builtin()
		return cases, nil, err
	}
	for _, path := range paths {
		var found []corpus.Case
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if found, err = corpus.Load(os.DirFS(path)); err != nil {
				return nil, nil, fmt.Errorf("in %s: %w", path, err)
			}
		} else if text, err := readTextFile(path); err != nil {
			return nil, nil, err
		} else if bytes.HasPrefix(text, []byte(failureHeader)) {
			failure, err := parseFailureFile(path, text)
			if err != nil {
				return nil, nil, err
			}
			failures = append(failures, failure)
			continue
		} else if described.Is(text) {
			if found, err = described.Cases(text); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", path, err)
			}
		} else if found, err = corpus.Parse(path, text); err != nil {
			return nil, nil, err
		}
		if len(found) == 0 {
			return nil, nil, fmt.Errorf("%s has no case; a folder's cases are in its .jsonl files", path)
		}
		cases = append(cases, found...)
	}
	return cases, failures, nil
}

func readTextFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := corpus.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func (f *replayFlags) readKnown(cmd *cobra.Command, cases []corpus.Case) error {
	if f.known == "" {
		return nil
	}
	text, err := readTextFile(f.known)
	f.config.Known = replay.ParseKnown(text)
	for _, id := range f.config.Known {
		if !slices.ContainsFunc(cases, func(c corpus.Case) bool { return c.ID == id }) {
			cmd.PrintErrln(cli.Escape(fmt.Sprintf("%s: no case has the id \"%s\"", f.known, id)))
		}
	}
	return err
}

func (f *replayFlags) write(cmd *cobra.Command, report replay.Report) (err error) {
	if wantsJSON(cmd) {
		err = report.WriteJSON(cmd.OutOrStdout())
	} else {
		err = report.WriteText(cmd.OutOrStdout(), f.verbose)
	}
	if err != nil || f.junit == "" {
		return err
	}
	file, err := os.Create(f.junit)
	if err != nil {
		return err
	}
	return errors.Join(report.WriteJUnit(file), file.Close())
}
