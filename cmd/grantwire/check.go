package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/check"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

// defaultCheckTime ends a check of a slow adapter before its usual number of tries.
const defaultCheckTime = time.Minute

const adapterHelp = `

An adapter is a program that reads lines of {"op":…,"in":{…}} and answers each, in
order, with a line of {"out":{…}} or {"reject":"why"}. To start, copy one of about
30 lines from grantwire's examples/check: codec.mjs (JavaScript) or codec.py
(Python). docs/kit.md has the rest.

  check.describe  out: authorities and texts (for text), fields (for distinct), or
                  samples (for agree); optionally words and ordinary
  check.encode    in: authority, texts   out: wire
  check.decode    in: wire               out: authorities, a list
  check.join      in: fields             out: wire

Exits with 1 on a finding, a broken adapter, or a check that can prove nothing.`

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Search a codec in any language for text that becomes authority",
		Example: "  grantwire check text --against 'node examples/check/codec.mjs'",
	}
	cmd.Long = cmd.Short + "." + adapterHelp

	text := &checkFlags{check: check.Text, adapters: 1}
	textCmd := text.command("text", "Check that no free text changes the authority that is decoded",
		`  grantwire check text --against 'node codec.mjs'
  grantwire check text --against 'python3 client.py' --decoder ./server-adapter`)
	textCmd.Flags().StringVar(&text.decoder, "decoder", "", "decode with the adapter that this shell `command` starts")

	distinct := &checkFlags{check: check.Distinct, adapters: 1}
	distinctCmd := distinct.command("distinct", "Check that no two lists of fields give the same bytes",
		"  grantwire check distinct --against 'node signing-input.mjs'")

	agree := &checkFlags{check: check.Agree, adapters: 2}
	agreeCmd := agree.command("agree", "Check that two readers find the same authority in what both accept",
		`  grantwire check agree --against ./gateway-adapter --against 'node server.mjs'
  grantwire check agree --op control.decode --against 'grantwire adapter' --against 'node adapter.mjs'`)
	agreeCmd.Flags().StringVar(&agree.op, "op", "", "compare two corpus adapters on this `operation[:input]`, refusals included (default input: wire)")

	cmd.AddCommand(textCmd, distinctCmd, agreeCmd)
	return cmd
}

type checkFlags struct {
	check               check.Check
	adapters            int
	config              check.Config
	decoder, op, replay string
}

func (f *checkFlags) command(name, short, example string) *cobra.Command {
	cmd := &cobra.Command{Use: name + " --against COMMAND", Short: short, Long: short + "." + adapterHelp, Example: example, Args: cli.Args(0, 0), RunE: f.run}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.config.Commands, "against", nil, "check the adapter that this shell `command` starts")
	flags.Uint64Var(&f.config.Options.Seed, "seed", 0, "pick another search; each seed tries the same inputs every time")
	flags.DurationVar(&f.config.Options.Timeout, "budget", 0, "search for this long (default: --tries, in a minute at most)")
	flags.IntVar(&f.config.Options.Tries, "tries", search.DefaultTries, "search this many inputs, however long that takes; a long one counts as several")
	flags.DurationVar(&f.config.Timeout, "timeout", 10*time.Second, "how long an adapter may take over one answer")
	flags.StringVar(&f.replay, "replay", "", "try only the `input` that a report gave")
	return withJSON(cmd)
}

func (f *checkFlags) parse(cmd *cobra.Command) (config check.Config, err error) {
	config = f.config
	hasBudget, hasTries := cmd.Flags().Changed("budget"), cmd.Flags().Changed("tries")
	if len(config.Commands) != f.adapters {
		return config, fmt.Errorf("give --against %s", []string{"once", "twice, for each reader"}[f.adapters-1])
	}
	if cmd.Flags().Changed("decoder") {
		config.Commands = append(slices.Clip(config.Commands), f.decoder)
	}
	switch {
	case slices.ContainsFunc(config.Commands, func(c string) bool { return strings.TrimSpace(c) == "" }):
		return config, errors.New("an adapter's command is empty")
	case config.Timeout <= 0:
		return config, errors.New("--timeout must be positive")
	case config.Options.Tries <= 0:
		return config, errors.New("--tries must be positive")
	case hasBudget && config.Options.Timeout <= 0:
		return config, errors.New("--budget must be more than zero, such as 30s or 10m")
	case !hasBudget && !hasTries:
		config.Options.Timeout = defaultCheckTime
	case !hasTries:
		config.Options.Unlimited = true
	}
	if cmd.Flags().Changed("op") {
		op, input, _ := strings.Cut(f.op, ":")
		config.Op, config.Input = corpus.Op(op), cmp.Or(input, "wire")
		cases, _ := corpus.Builtin(config.Op)
		if !slices.ContainsFunc(cases, func(c corpus.Case) bool { _, err := c.In.Lookup(config.Input); return err == nil }) {
			return config, errors.New("--op: want a corpus operation and one of its text inputs, such as envelope.verify:envelope")
		}
	}
	if cmd.Flags().Changed("replay") {
		config.Options.Replay, err = check.ParseToken(f.replay)
	}
	return config, err
}

func (f *checkFlags) run(cmd *cobra.Command, _ []string) error {
	config, err := f.parse(cmd)
	if err != nil {
		return cli.Usage(err)
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	var shown time.Time
	if term.IsTerminal(int(os.Stderr.Fd())) {
		config.Options.Progress = func(tried int) {
			if time.Since(shown) > 100*time.Millisecond {
				shown = time.Now()
				cmd.PrintErrf("\r%d tried", tried)
			}
		}
	}
	report, err := check.Run(ctx, f.check, config)
	if !shown.IsZero() {
		cmd.PrintErr("\r\x1b[K")
	}
	if errors.Is(err, check.ErrReplay) {
		return cli.Usage(err)
	} else if err != nil {
		return err
	}

	var lines []string
	for line := range strings.Lines(report.Message) {
		lines = append(lines, replay.EscapeLine(line))
	}
	if report.Status == check.Fail {
		report.Replay = f.replayCommand(cmd, report.Token)
		lines = append(lines, "", "Replay it with:", "    "+replay.EscapeLine(report.Replay))
	}
	if err := printResult(cmd, report, lines...); err != nil || report.Status == check.OK {
		return err
	}
	return cli.ErrReported
}

func (f *checkFlags) replayCommand(cmd *cobra.Command, token string) string {
	program := os.Args[0]
	if strings.ContainsAny(program, " '\"$&()") {
		program = cli.ShellQuote(program)
	}
	words := []string{program, "check", cmd.Name()}
	for _, command := range f.config.Commands {
		words = append(words, "--against", cli.ShellQuote(command))
	}
	for _, name := range []string{"decoder", "op", "timeout"} {
		if cmd.Flags().Changed(name) {
			words = append(words, "--"+name, cli.ShellQuote(cmd.Flag(name).Value.String()))
		}
	}
	return strings.Join(append(words, "--replay", token), " ")
}
