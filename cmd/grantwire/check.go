package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/check"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

const (
	// defaultCheckTime ends a check of very slow code, which then proves too little.
	defaultCheckTime = 10 * time.Minute

	maxWorkers = 32 // more would get no share of a batch
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Search your own code for free text that does not stay text",
		Long:    checkHelp,
		Example: "  grantwire check inert --reader shell quote.mjs",
	}

	inert := &checkFlags{check: check.Inert, least: 1, most: 1, tries: search.InertTries}
	inertCmd := inert.command("inert --reader NAME FILE", inertHelp,
		"Check that no text changes the structure of what a writer writes",
		"inert --reader shell quote.mjs", "inert --reader html --against 'ruby adapter.rb'")
	requiredFlag(inertCmd, &inert.reader, "reader", "the `name` of the output's language")

	text := &checkFlags{check: check.Text, least: 1, most: 2}
	textCmd := text.command("text FILE [DECODER]", textHelp,
		"Check that no free text changes the authority that is decoded",
		"text codec.mjs", "text client.py --decoder ./server-adapter")
	textCmd.Flags().StringVar(&text.decoder, "decoder", "", "decode with the adapter that this shell `command` starts")

	distinct := &checkFlags{check: check.Distinct, least: 1, most: 1}
	distinctCmd := distinct.command("distinct FILE", distinctHelp,
		"Check that no two lists of fields give the same bytes", "distinct signing_input.py")

	agree := &checkFlags{check: check.Agree, least: 2, most: 2}
	agreeCmd := agree.command("agree FILE FILE", agreeHelp,
		"Check that two readers find the same authority in what both accept",
		"agree gateway.mjs server.py",
		"agree --op control.decode --against 'grantwire adapter' --against 'node adapter.mjs'")
	agreeCmd.Flags().StringVar(&agree.op, "op", "",
		"compare two corpus adapters on this `operation[:input]`, refusals included (default input: wire)")

	cmd.AddCommand(inertCmd, textCmd, distinctCmd, agreeCmd)
	return cmd
}

type checkFlags struct {
	check       check.Check
	least, most int // programs
	tries       int // if not the usual number
	config      check.Config
	against     []string

	reader, decoder, op, text, replay string
}

func (f *checkFlags) command(use, help, short string, examples ...string) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Long: short + ".\n\n" + help + "\n\n" + programHelp,
		Example: "  grantwire check " + strings.Join(examples, "\n  grantwire check "),
		Args:    cobra.ArbitraryArgs, RunE: f.run,
	}
	flags, options := cmd.Flags(), &f.config.Options
	flags.StringArrayVar(&f.against, "against", nil, "in place of a file, the adapter that this shell `command` starts")
	flags.StringSliceVar(&options.Known, "known", nil, "do not fail on the finding with this `id`; may be repeated")
	flags.StringVar(&f.text, "text", "",
		"try only text that matches this `regexp` as a whole; '(?s).+' is any but empty")
	flags.Uint64Var(&options.Seed, "seed", 0, "pick another search; each seed tries the same inputs every time")
	flags.DurationVar(&options.Budget, "budget", 0,
		"search for this long (default: until --tries, and broken if that takes over 10 minutes)")
	flags.IntVar(&options.Tries, "tries", cmp.Or(f.tries, search.DefaultTries),
		"search this many inputs, however long that takes; a long one counts as several")
	flags.DurationVar(&f.config.Timeout, "timeout", 10*time.Second, "how long one answer may take before it is a hang")
	flags.IntVar(&f.config.Workers, "workers", 0,
		"how many processes share the search (default: one a core for a module, 1 for an adapter)")
	flags.StringVar(&f.replay, "replay", "", "try only the `input` that a report gave")
	return withJSON(cmd)
}

// programs returns the modules, and then the adapters.
func (f *checkFlags) programs(cmd *cobra.Command, files []string) (programs []check.Program, err error) {
	for _, file := range files {
		if err := adapter.CheckModule(file); err != nil {
			return nil, fmt.Errorf("%s: %w; for another language, use --against", file, err)
		}
		if _, err := os.Stat(file); err != nil {
			return nil, err
		}
		programs = append(programs, check.Program{Module: file})
	}
	commands := f.against
	if cmd.Flags().Changed("decoder") {
		commands = append(slices.Clip(commands), f.decoder)
	}
	for _, command := range commands {
		if strings.TrimSpace(command) == "" {
			return nil, errors.New("an adapter's command is empty")
		}
		programs = append(programs, check.Program{Command: command})
	}
	switch n := len(programs); {
	case f.least == 2 && n != 2:
		return nil, errors.New("give two readers, each a file or --against COMMAND")
	case n > f.most || len(files)+len(f.against) == 0:
		return nil, errors.New("give one file of plain functions, or --against COMMAND")
	}
	return programs, nil
}

func (f *checkFlags) parse(cmd *cobra.Command, files []string) (config check.Config, err error) {
	config, changed := f.config, cmd.Flags().Changed
	config.Command = f.repeat(cmd, files)
	if config.Programs, err = f.programs(cmd, files); err != nil {
		return config, err
	}
	switch {
	case config.Timeout <= 0:
		return config, errors.New("--timeout must be positive")
	case changed("workers") && config.Workers <= 0:
		return config, errors.New("--workers must be positive")
	case config.Options.Tries <= 0:
		return config, errors.New("--tries must be positive")
	case changed("budget") && config.Options.Budget <= 0:
		return config, errors.New("--budget must be more than zero, such as 30s or 10m")
	case !changed("budget") && !changed("tries"):
		config.Options.Limit = defaultCheckTime
	case !changed("tries"):
		config.Options.Unlimited = true
	}
	workers := runtime.GOMAXPROCS(0)
	if len(files) < len(config.Programs) { // an adapter may hold a port or a file
		workers = 1
	}
	config.Workers = min(cmp.Or(config.Workers, workers), maxWorkers)

	if changed("reader") {
		i := slices.Index(readerNames(), strings.ToLower(f.reader))
		if i < 0 {
			return config, fmt.Errorf("--reader: want one of %s", strings.Join(readerNames(), ", "))
		}
		config.Reader = readers.All()[i]
	}
	if changed("op") {
		op, input, _ := strings.Cut(f.op, ":")
		config.Op, config.Input = corpus.Op(op), cmp.Or(input, "wire")
		cases, _ := corpus.Builtin(config.Op)
		hasInput := func(c corpus.Case) bool { _, err := c.In.Lookup(config.Input); return err == nil }
		if !slices.ContainsFunc(cases, hasInput) || len(files) > 0 {
			return config, errors.New("--op: want two adapters, and a corpus operation with one of its text inputs, " +
				"such as envelope.verify:envelope")
		}
	}
	return config, f.parseInputs(cmd, &config.Options)
}

// parseInputs reads the flags that say which inputs count.
func (f *checkFlags) parseInputs(cmd *cobra.Command, options *search.Options) (err error) {
	for _, id := range options.Known {
		if err := search.CheckID(id); err != nil {
			return fmt.Errorf("--known: %w", err)
		}
	}
	if cmd.Flags().Changed("text") {
		if _, err := regexp.Compile(f.text); err != nil {
			return fmt.Errorf("--text: %w", err)
		}
		whole, err := regexp.Compile(`^(?:` + f.text + `)$`)
		if err != nil {
			return fmt.Errorf("--text: %w", err)
		}
		options.Allow = whole.MatchString
	}
	if cmd.Flags().Changed("replay") {
		options.Replay, err = check.ParseToken(f.replay)
	}
	return err
}

func (f *checkFlags) run(cmd *cobra.Command, files []string) error {
	config, err := f.parse(cmd, files)
	if err != nil {
		return cli.Usage(err)
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	debug.SetGCPercent(400) // the search keeps little, and makes much garbage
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
	if n := len(report.Findings); n > 0 {
		lines = append(lines, "", []string{"Replay it with:", "Replay them with:"}[min(n, 2)-1])
	}
	for _, finding := range report.Findings {
		lines = append(lines, "    "+replay.EscapeLine(finding.Replay))
	}
	if err := printResult(cmd, report, lines...); err != nil || report.Status == check.OK {
		return err
	}
	return cli.ErrReported
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// repeat returns a shell command that checks the same programs in the same way.
func (f *checkFlags) repeat(cmd *cobra.Command, files []string) string {
	words := append([]string{os.Args[0], "check", cmd.Name()}, files...)
	for _, command := range f.against {
		words = append(words, "--against", command)
	}
	for _, name := range []string{"reader", "decoder", "op", "timeout"} {
		if cmd.Flags().Changed(name) {
			words = append(words, "--"+name, cmd.Flag(name).Value.String())
		}
	}
	for i, word := range words {
		if !plainWord.MatchString(filepath.ToSlash(word)) {
			words[i] = cli.ShellQuote(word)
		}
	}
	return strings.Join(words, " ")
}
