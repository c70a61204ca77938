package main

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
)

func newCaseCommand() *cobra.Command {
	var c corpus.Case
	var want string
	cmd := &cobra.Command{
		Use:   "case FILE [--why TEXT (--reject CLASS | --want JSON)]",
		Short: "Turn a failure file from go test -fuzz, or a message's description, into corpus cases",
		Long: `Turn a failure file from go test -fuzz into a corpus case, and print it.

You state the right answer, from the format's rules. It is never taken from our
codecs, since their answer may be the fault that the fuzzer found. Standard error
shows the input and what they answer now.

If FILE is the description of a declared message, as its Describe method wrote it,
print all the cases that it yields. That takes none of the flags.`,
		Example: `  grantwire case fuzz/testdata/fuzz/FuzzControlDecode/582528ddfad69eb5 \
    --reject malformed --tag security --why 'A tab is no separator.' >> testdata/corpus/control.jsonl
  grantwire case ticket.json > ticket.jsonl`,
		Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			table := coreops.Table()
			if want != "" && json.Unmarshal([]byte(want), &c.Want) != nil {
				return cli.Usagef("--want must be a JSON object of the outputs")
			}
			isClass := func(r adapter.Refusal) bool { return r.Class == c.Reject }
			if c.Reject != "" && !slices.ContainsFunc(table.Refusals, isClass) {
				return cli.Usagef("--reject must be a class, such as malformed or bad-label")
			}
			text, err := readTextFile(args[0])
			if err != nil {
				return err
			}
			if described.Is(text) {
				return printCases(cmd, args[0], text)
			}
			if !bytes.HasPrefix(text, []byte(failureHeader)) {
				return fmt.Errorf("%s is not a failure file: it does not start with \"%s\"", args[0], failureHeader)
			}
			f, err := parseFailureFile(args[0], text)
			if err != nil {
				return err
			}
			if f.op == "" {
				return fmt.Errorf("the arguments of %s match no adapter operation; "+
					"commit the file where it is, and go test runs it from then on", f.target)
			}
			c.Op, c.In, c.ID = f.op, f.in, cmp.Or(c.ID, fmt.Sprintf("%s/fuzz-%s", f.op, filepath.Base(f.path)))
			cmd.PrintErr(replay.Rows("in", replay.Readable(c.In)...))
			if answer, err := replay.Answer(table, c); err != nil {
				cmd.PrintErr(replay.Rows("now", cli.Escape(err.Error())))
			} else {
				cmd.PrintErr(replay.Rows("now", replay.ReadableAnswer(answer)...))
			}
			if c.Why == "" || (c.Want == nil) == (c.Reject == "") {
				return cli.Usagef("state the right answer with one of --reject and --want, and its rule with --why")
			}
			if err := c.Check(); err != nil {
				return cli.Usage(err)
			}
			return cli.PrintJSON(cmd.OutOrStdout(), c)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.Why, "why", "", "the `rule` behind the answer")
	flags.StringVar((*string)(&c.Reject), "reject", "", "the input must be refused with this `class`")
	flags.StringVar(&want, "want", "", "the input must be accepted with these outputs, as a `JSON` object")
	flags.StringVar((*string)(&c.Tag), "tag", "", "what is at stake: security, strictness or spelling")
	flags.StringVar(&c.ID, "id", "", "the case's `id` (default OPERATION/fuzz-FILE)")
	return cmd
}

func printCases(cmd *cobra.Command, path string, description []byte) error {
	if cmd.Flags().NFlag() > 0 {
		return cli.Usagef("%s is a description, whose cases take no flags", path)
	}
	cases, err := described.Cases(description)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, c := range cases {
		if err := cli.PrintJSON(cmd.OutOrStdout(), c); err != nil {
			return err
		}
	}
	return nil
}
