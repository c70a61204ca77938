// Package cli holds what our commands share: exit codes, safe error output
// and the version.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/wire"
)

// version is set by a release build:
//
//	-ldflags "-X github.com/grantwire/grantwire/internal/cli.version=v1.2.3"
var version string

// Version returns the release, or what the go command recorded of the build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err as bad usage, which exits with 2. It keeps nil.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// ErrReported is a failure that the command's output has explained. It exits with
// 1 and prints nothing more.
var ErrReported = errors.New("failed")

// Usagef makes an error of bad usage.
func Usagef(format string, args ...any) error { return Usage(fmt.Errorf(format, args...)) }

// Run runs root and returns the exit code: 0, 1 for an error from a command's
// RunE, or 2 for bad usage, which is whatever cobra refuses before that.
func Run(root *cobra.Command) int {
	root.Version = Version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		// That error repeats the argument, and a PEM key starts with dashes.
		if strings.HasPrefix(err.Error(), "bad flag syntax") {
			return errors.New("an argument starts with dashes, but is no flag")
		}
		return err
	})
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	started := false
	prepare(root, &started)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	} else if errors.Is(err, ErrReported) {
		return 1
	}
	fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Escape(err.Error()))
	if _, usage := errors.AsType[usageError](err); started && !usage {
		return 1
	}
	fmt.Fprintf(os.Stderr, "Usage: %s\nSee '%s --help'.\n", cmd.UseLine(), cmd.CommandPath())
	return 2
}

func prepare(cmd *cobra.Command, started *bool) {
	switch run := cmd.RunE; {
	case run != nil:
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	case cmd.Name() == "help":
		cmd.Args = func(cmd *cobra.Command, args []string) error {
			if _, rest, _ := cmd.Root().Find(args); len(rest) > 0 {
				return errors.New("no such command")
			}
			return nil
		}
	case cmd.Run == nil:
		// Left alone, cobra answers a mistyped subcommand with help and success.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
	}
	if cmd.Example == "" && strings.Contains(cmd.CommandPath(), " completion") {
		cmd.Example = fmt.Sprintf("  source <(%s completion bash)", cmd.Root().Name())
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			names = append(names, sub.Name())
		}
	}
	if len(args) == 0 {
		return Usagef("want a command: %s", strings.Join(names, ", "))
	}
	return Usagef("unknown command \"%s\"; want one of %s", args[0], strings.Join(names, ", "))
}

// Args wants from least to most arguments. Unlike cobra's checks it never
// repeats one, which may be a secret in the wrong place.
func Args(least, most int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < least {
			return errors.New("too few arguments")
		}
		if len(args) > most {
			return errors.New("too many arguments")
		}
		return nil
	}
}

// Escape makes a message safe for a terminal. It leaves backslashes alone, so
// Windows paths and parts that are already escaped read as they should. For a
// value on its own, use [wire.Escape].
func Escape(message string) string {
	parts := strings.Split(message, `\`)
	for i, part := range parts {
		parts[i] = wire.Escape(part)
	}
	return strings.Join(parts, `\`)
}
