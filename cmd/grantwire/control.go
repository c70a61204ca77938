package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
)

func newControlCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "control",
		Short:   "Ping, stop or attach to a session, or change its password",
		Example: `  grantwire control ping "$SESSION"`,
	}
	cmd.AddCommand(
		withJSON(hostCommand(&cobra.Command{
			Use:     "ping [--json] HOST",
			Short:   "Print the session's id and the host's process id",
			Example: `  grantwire control ping "$SESSION"`,
		}, 0, 0, runPing)),
		hostCommand(&cobra.Command{
			Use:     "stop HOST",
			Short:   "End the session",
			Example: `  grantwire control stop "$SESSION"`,
		}, 0, 0, func(cmd *cobra.Command, client controlproto.Client, _ []string) error {
			return client.Stop(cmd.Context())
		}),
		hostCommand(&cobra.Command{
			Use:     "attach HOST",
			Short:   "Join the session's terminal; Ctrl-] detaches",
			Example: `  grantwire control attach "$SESSION"`,
		}, 0, 0, runAttach),
		withJSON(hostCommand(&cobra.Command{
			Use:   "rotate [--json] HOST",
			Short: "Set the session's password from standard input",
			Long: `Set the session's password from standard input, and print the share URL if
the host has one. One final line ending is dropped. A terminal does not echo.`,
			Example: `  grantwire control rotate "$SESSION" < password.txt`,
		}, 0, 0, runRotate)),
	)
	return cmd
}

func runPing(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	session, pid, err := client.Ping(cmd.Context())
	if err != nil {
		return err
	}
	return printResult(cmd, struct {
		ID  controlproto.SessionID `json:"id"`
		PID int                    `json:"pid"`
	}{session, pid}, fmt.Sprintf("%s %d", session, pid))
}

func runRotate(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	read := readStdinText
	if term.IsTerminal(stdinFD()) {
		read = promptPassword
	}
	text, err := read(cmd)
	if err != nil {
		return err
	}
	password, err := controlproto.ParsePassword(trimLineEnd(string(text)))
	if err != nil {
		return err
	}
	url, err := client.Rotate(cmd.Context(), password)
	if err != nil {
		return err
	}
	if url == "" {
		return printResult(cmd, struct{}{})
	}
	return printResult(cmd, map[string]string{"share_url": string(url)}, url.String())
}

func promptPassword(cmd *cobra.Command) ([]byte, error) {
	state, err := term.GetState(stdinFD())
	if err != nil {
		return nil, err
	}
	// A signal would else leave the terminal without its echo.
	ctx, cancel := untilSignal(cmd)
	defer cancel()
	defer term.Restore(stdinFD(), state) //nolint:errcheck // nothing more can be done
	cmd.PrintErr("New password: ")
	defer cmd.PrintErrln()
	var password []byte
	done := make(chan error, 1)
	go func() {
		var err error
		password, err = term.ReadPassword(stdinFD())
		done <- err
	}()
	select {
	case err := <-done:
		return password, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func stdinFD() int { return int(os.Stdin.Fd()) }

// trimLineEnd drops one LF or CRLF.
func trimLineEnd(text string) string {
	if line, ok := strings.CutSuffix(text, "\n"); ok {
		return strings.TrimSuffix(line, "\r")
	}
	return text
}
