package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

const (
	reviewPoll = 100 * time.Millisecond

	// settleTime is how long the keyboard must be still before a question is asked.
	settleTime = 200 * time.Millisecond
)

func newReviewCommand() *cobra.Command {
	return withKey(hostCommand(&cobra.Command{
		Use:   "review [--key FILE] HOST",
		Short: "Wait for calls that need approval, show each in full, and ask",
		Long: `Wait for calls that need approval, show each in full, and ask.

Type y or n, then Enter. Keys typed before the question appears do not count.
Ctrl-C ends the command, and leaves the request pending.`,
		Example: `  grantwire mcp review "$SESSION"`,
	}, 0, 0, runReview))
}

func runReview(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	if !term.IsTerminal(stdinFD()) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return cli.Usagef("review needs a terminal; in a script, use pending, approve and deny")
	}
	approver, err := loadApprover(cmd)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	// In line mode the kernel would keep a half-typed answer for the next question.
	state, err := term.MakeRaw(stdinFD())
	if err != nil {
		return err
	}
	defer term.Restore(stdinFD(), state) //nolint:errcheck // nothing more can be done
	r := reviewer{client, approver, make(chan byte), stop}
	go r.readKeys(os.Stdin)
	if err := r.run(ctx); ctx.Err() == nil {
		return err
	}
	return r.say("\n")
}

type reviewer struct {
	client   controlproto.Client
	approver *approval.Approver
	keys     chan byte
	quit     func()
}

func (r reviewer) readKeys(keyboard io.Reader) {
	defer r.quit()
	const ctrlC, ctrlD = 3, 4
	for in := bufio.NewReader(keyboard); ; {
		key, err := in.ReadByte()
		if err != nil || key == ctrlC || key == ctrlD {
			return
		}
		r.keys <- key
	}
}

func (reviewer) say(text string) error {
	_, err := os.Stdout.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
	return err
}

func (r reviewer) run(ctx context.Context) error {
	var asked []string
	for announce := true; ctx.Err() == nil; {
		digests, err := listPending(ctx, r.client)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(digests, func(d string) bool { return !slices.Contains(asked, d) }); i >= 0 {
			asked, announce = append(asked, digests[i]), true
			err = r.review(ctx, digests[i])
		} else if announce {
			announce, err = false, r.say("Waiting for requests. Ctrl-C quits.\n")
		} else {
			r.discardKeys(ctx, reviewPoll)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r reviewer) review(ctx context.Context, digest string) error {
	request, err := fetchRequest(ctx, r.client, digest)
	if _, ended := errors.AsType[*controlproto.HostError](err); ended {
		return nil
	} else if err != nil {
		return err
	}
	width, height, _ := term.GetSize(int(os.Stdout.Fd()))
	display := request.Display(width)
	question := "Approve this call? [y]es, [n]o, [s]kip: "
	if rows := strings.Count(display, "\n"); height > 0 && rows >= height {
		question = fmt.Sprintf("It has %d lines, more than the screen shows.\nApprove this call? [y]es, [n]o, [s]kip, [p]age through it: ", rows)
	}
	for err = r.say(display); err == nil; {
		var answer string
		switch answer, err = r.ask(ctx, question); answer {
		case "s", "skip":
			return nil
		case "p", "page":
			err = r.page(ctx, display, max(height-1, 1))
		case "y", "yes", "n", "no":
			approve := answer[0] == 'y'
			if err := decide(ctx, r.client, r.approver, request, approve); err != nil {
				return r.say("Not decided: " + cli.Escape(err.Error()) + "\n\n")
			}
			return r.say(map[bool]string{true: "Approved.\n\n", false: "Denied.\n\n"}[approve])
		}
	}
	return err
}

// page shows a screenful at a time, for a call that is longer than the scrollback.
func (r reviewer) page(ctx context.Context, display string, rows int) error {
	const more = "-- space for more, q to stop --"
	for lines := range slices.Chunk(slices.Collect(strings.Lines(display)), rows) {
		if err := r.say(strings.Join(lines, "") + more); err != nil {
			return err
		}
		var key byte
		for !strings.Contains(" \r\nq", string(rune(key))) { // an arrow is several bytes, and turns no page
			select {
			case key = <-r.keys:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := r.say("\r" + strings.Repeat(" ", len(more)) + "\r"); err != nil || key == 'q' {
			return err
		}
	}
	return nil
}

// discardKeys returns once no key has come for this long.
func (r reviewer) discardKeys(ctx context.Context, still time.Duration) {
	for {
		select {
		case <-r.keys:
		case <-time.After(still):
			return
		case <-ctx.Done():
			return
		}
	}
}

func (r reviewer) ask(ctx context.Context, question string) (answer string, err error) {
	r.discardKeys(ctx, settleTime)
	for err = r.say(question); err == nil; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case key := <-r.keys:
			switch {
			case key == '\r' || key == '\n':
				return strings.ToLower(strings.TrimSpace(answer)), r.say("\n")
			case (key == '\b' || key == 0x7f) && answer != "":
				answer, err = answer[:len(answer)-1], r.say("\b \b")
			case ' ' <= key && key <= '~':
				answer, err = answer+string(rune(key)), r.say(string(rune(key)))
			}
		}
	}
	return "", err
}
