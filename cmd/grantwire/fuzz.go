package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/fuzzrun"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/internal/cli"
)

func newFuzzCommand() *cobra.Command {
	var (
		runner       fuzzrun.Runner
		pattern      string
		list, asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "fuzz [PACKAGES]",
		Short: "Run every fuzz target of a Go module within a budget of time",
		Long: `Run every fuzz target in the packages (by default ./...), one after another,
sharing the budget among them. Building is not counted, and each target gets a
second at least. A failure comes with the command that replays it.

An input that runs for ten seconds is a hang, and a failure. If one is still
running when a target's time ends, that target gets 30 seconds more to show a
hang. If none shows, it is reported as "slow".

Exits with 1 if a target fails, a package does not build, or nothing was fuzzed.
Build flags, such as -race or -tags, go in GOFLAGS.`,
		Example: `  grantwire fuzz --budget 10m
  grantwire fuzz work --run 'Envelope|Verdict' --workers 2 --budget 1h`,
		RunE: func(cmd *cobra.Command, packages []string) error {
			match, err := regexp.Compile(pattern)
			switch {
			case err != nil:
				return cli.Usagef("--run: %w", err)
			case runner.Budget <= 0:
				return cli.Usagef("--budget must be more than zero, such as 30s or 10m")
			case runner.Workers < 0:
				return cli.Usagef("--workers must not be negative")
			}
			for _, p := range packages {
				if p == "" || p[0] == '-' {
					return cli.Usagef("%q is not a package; flags for the go command go in GOFLAGS", p)
				}
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			report := &fuzzReport{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), json: asJSON}
			runner.Progress, runner.Done = report.progress, report.add

			report.progress("finding fuzz targets")
			targets, err := fuzzrun.Find(ctx, packages, match)
			if err == nil && list {
				return report.list(targets)
			}
			if err == nil {
				err = runner.Run(ctx, targets)
			}
			return report.finish(err)
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&runner.Budget, "budget", 10*time.Minute, "time to share among the targets")
	flags.StringVar(&pattern, "run", "", "fuzz only the targets whose names match `REGEX`")
	flags.IntVar(&runner.Workers, "workers", 0, "fuzzing processes at a time (default one a core)")
	flags.BoolVar(&list, "list", false, "print the targets, and fuzz nothing")
	flags.BoolVar(&asJSON, "json", false, "print one line of JSON for each target")
	return cmd
}

// A fuzzReport prints results on standard output, and all else on standard error.
type fuzzReport struct {
	stdout, stderr io.Writer
	json           bool
	results        []fuzzrun.Result
	err            error // of a write
}

func (r *fuzzReport) progress(line string) { fmt.Fprintln(r.stderr, replay.EscapeLine(line)) }

func (r *fuzzReport) printf(format string, args ...any) {
	_, err := fmt.Fprintln(r.stdout, replay.EscapeLine(fmt.Sprintf(format, args...)))
	r.err = errors.Join(r.err, err)
}

func (r *fuzzReport) list(targets []fuzzrun.Target) error {
	for _, t := range targets {
		if r.json {
			r.err = errors.Join(r.err, cli.PrintJSON(r.stdout, t))
		} else {
			r.printf("%s", t)
		}
	}
	return r.err
}

func (r *fuzzReport) add(result fuzzrun.Result) {
	r.results = append(r.results, result)
	switch {
	case r.json:
		r.err = errors.Join(r.err, cli.PrintJSON(r.stdout, result))
	case result.Status == fuzzrun.Failed:
		r.printf("FAIL  %s", result.Target)
		for _, line := range result.Output {
			r.printf("      %s", line)
		}
	case result.Status == fuzzrun.Skipped:
		r.printf("skip  %s", result.Target)
	case result.Status == fuzzrun.Slow:
		r.printf("slow  %s  an input was still running at the end, and may hang; raise --budget", result.Target)
	case result.Execs == 0:
		r.printf("ok    %s  running its corpus used all its time; raise --budget", result.Target)
	default:
		r.printf("ok    %s  %d runs", result.Target, result.Execs)
	}
}

// finish puts the replay commands last, where the end of a CI log shows them.
func (r *fuzzReport) finish(err error) error {
	count := map[fuzzrun.Status]int{}
	for _, result := range r.results {
		count[result.Status]++
		if result.Status != fuzzrun.Failed || r.json {
			continue
		}
		r.printf("")
		if result.Input != "" {
			r.printf("%s failed on %s. Replay it with:", result.Name, result.Input)
		} else {
			r.printf("%s failed. Replay it with:", result.Name)
		}
		r.printf("    %s", result.Replay)
	}
	if build, ok := errors.AsType[*fuzzrun.BuildError](err); ok {
		for line := range strings.Lines(build.Output) {
			r.progress(line)
		}
	}
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted")
	case err != nil:
		return err
	case count[fuzzrun.Failed] > 0:
		return fmt.Errorf("%d of %d fuzz targets failed", count[fuzzrun.Failed], len(r.results))
	case count[fuzzrun.Skipped] == len(r.results):
		return errors.New("nothing was fuzzed: every target skipped itself")
	}
	return r.err
}
