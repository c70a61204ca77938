package main

import (
	"cmp"
	"context"
	"errors"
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

const reviewPoll = 250 * time.Millisecond

func newReviewCommand() *cobra.Command {
	return withKey(hostCommand(&cobra.Command{
		Use:   "review [--key FILE] HOST",
		Short: "Wait for calls that need approval, show each in full, and ask",
		Long: `Wait for calls that need approval, show each in full, and ask.

Type y or n, then Enter. Keys typed before the question appears do not count.
A call that is larger than the screen is shown in pages, and can be approved
only after the last. Ctrl-C ends the command, and leaves the request pending.`,
		Example: `  grantwire mcp review "$SESSION"`,
	}, 0, 0, runReview))
}

func runReview(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	if !term.IsTerminal(stdinFD()) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return cli.Usagef("review needs a terminal; in a script, use pending, approve and deny")
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	approver, err := loadApprover(ctx, cmd)
	if err != nil {
		return err
	}
	screen, restore, err := openScreen(stop)
	if err != nil {
		return err
	}
	defer restore()
	if err := (reviewer{screen, client, approver}).run(ctx); ctx.Err() == nil {
		return err
	}
	return screen.say("\n")
}

type reviewer struct {
	screen
	client   controlproto.Client
	approver *approval.Approver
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
	for whole, answer := false, "p"; ; {
		switch answer {
		case "s", "skip":
			return nil
		case "p", "page":
			seen, err := r.show(ctx, request)
			if whole = whole || seen; err != nil {
				return err
			}
		case "y", "yes", "n", "no":
			approve := answer[0] == 'y'
			if approve && !whole {
				break
			}
			err := decide(ctx, r.client, r.approver, request, approve)
			if err == nil {
				return r.say(map[bool]string{true: "Approved.\n\n", false: "Denied.\n\n"}[approve])
			}
			if err := cmp.Or(ctx.Err(), r.say("Not decided: "+cli.Escape(err.Error())+"\n")); err != nil {
				return err
			}
		}
		question := "Approve this call? [y]es, [n]o, [s]kip: "
		if !whole {
			question = "To approve it, see its last page first. [p]age, [n]o, [s]kip: "
		}
		if answer, err = r.ask(ctx, question); err != nil {
			return err
		}
	}
}

// show reports whether the person was shown all of the request. It leaves the
// call's name and the start of its arguments on the screen.
func (r reviewer) show(ctx context.Context, request approval.Request) (whole bool, _ error) {
	columns, height, err := r.size()
	if err != nil {
		return false, err
	}
	height -= 2 // for the question
	rows := slices.Collect(strings.Lines(request.Display(columns)))
	if len(rows) <= height {
		return true, r.say(strings.Join(rows, ""))
	}
	if whole, err = r.page(ctx, rows, height); err != nil {
		return false, err
	}
	return whole, r.say("\nIn short:\n" + strings.Join(outline(rows, height-1), ""))
}
