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
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/cli"
)

const reviewPoll = 500 * time.Millisecond

func newReviewCommand() *cobra.Command {
	return approvalsCommand(&cobra.Command{
		Use:   "review [--key FILE] HOST",
		Short: "Wait for calls that need approval, show each in full, and ask",
		Long: `Wait for calls that need approval, show each in full, and ask.

Type y or n, then Enter. Words after n are your reason, which the agent reads.
Keys typed before the question appears do not count. A call that is larger than
the screen is shown in pages, and can be approved only after the last. Ctrl-C
ends the command, and leaves the request pending.`,
		Example: `  grantwire mcp review "$SESSION"`,
	}, 0, runReview)
}

func runReview(cmd *cobra.Command, host approvalsHost, _ []string) error {
	if !term.IsTerminal(stdinFD()) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return cli.Usagef("review needs a terminal; in a script, use pending, approve and deny")
	}
	approver, err := host.approver()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd)
	defer stop()
	cmd.SetContext(ctx)
	screen, restore, err := openScreen(stop)
	if err != nil {
		return err
	}
	defer restore()
	r := reviewer{screen, host, approver.PublicKey(), map[approval.Digest]bool{}}
	if err := r.run(ctx); ctx.Err() == nil {
		return err
	}
	return screen.say("\n")
}

type reviewer struct {
	screen
	host  approvalsHost
	key   envelope.PublicKey
	asked map[approval.Digest]bool
}

// run outlasts a host's restart, once the host has answered.
func (r reviewer) run(ctx context.Context) error {
	for said := ""; ctx.Err() == nil; {
		start, status := time.Now(), "Waiting for requests. Ctrl-C quits.\n"
		asked, err := r.next(ctx)
		switch {
		case errors.Is(err, envelope.ErrUnavailable) && (said != "" || len(r.asked) > 0):
			status = "The host does not answer. Trying again.\n"
		case err != nil:
			return err
		case asked:
			said = ""
			continue
		}
		if status != said {
			if err := r.say(status); err != nil {
				return err
			}
		}
		said = status
		// A long list is read less often, so that it does not keep the host busy.
		r.discardKeys(ctx, min(reviewPoll+4*time.Since(start), 10*time.Second))
	}
	return nil
}

// next asks about the oldest request that is new, and for this key to decide.
func (r reviewer) next(ctx context.Context) (asked bool, _ error) {
	open, err := r.host.open(ctx)
	i := slices.IndexFunc(open.pending, func(record approval.Record) bool {
		return !r.asked[record.Request.Digest()] && checkDecidable(record, r.key, true) == nil
	})
	if err != nil || i < 0 {
		return false, err
	}
	around, err := r.host.surroundings(ctx, open.pending[i], open)
	if err != nil {
		return false, err
	}
	r.asked[open.pending[i].Request.Digest()] = true
	return true, r.review(ctx, open.pending[i], around)
}

func (r reviewer) review(ctx context.Context, record approval.Record, around approval.Surroundings) error {
	whole, err := r.show(ctx, record, around)
	for err == nil {
		question := "Approve this call? [y]es, [n]o, [s]kip: "
		if !whole {
			question = "To approve it, see its last page first. [p]age, [n]o, [s]kip: "
		}
		var line string
		line, err = r.ask(ctx, question)
		word, rest, _ := strings.Cut(line, " ")
		says := answer{yes: whole && (strings.EqualFold(line, "y") || strings.EqualFold(line, "yes"))}
		switch word = strings.ToLower(strings.TrimRight(word, ",:")); {
		case word == "s" || word == "skip":
			return nil
		case word == "p" || word == "page":
			var seen bool
			seen, err = r.show(ctx, record, around)
			whole = whole || seen
		case word == "n" || word == "no" || says.yes:
			says.reason = strings.TrimSpace(rest)
			var over bool
			if over, err = r.answer(ctx, record, says); over {
				return err
			}
		}
	}
	return err
}

// answer reports whether there is nothing more to ask about the request.
func (r reviewer) answer(ctx context.Context, record approval.Record, says answer) (over bool, _ error) {
	outcome, err := r.host.decide(ctx, record, says)
	if err == nil {
		return true, r.say(outcome + "\n\n")
	}
	if err := cmp.Or(ctx.Err(), r.say("Not decided: "+cli.Escape(err.Error())+"\n")); err != nil {
		return true, err
	}
	now, err := r.host.Record(ctx, record.Request.Digest().String())
	return errors.Is(err, approval.ErrNotFound) || err == nil && checkDecidable(now, r.key, says.yes) != nil, nil
}

// show reports whether the person was shown all of the request. It leaves the
// call's name and the start of its arguments on the screen.
func (r reviewer) show(ctx context.Context, record approval.Record, around approval.Surroundings) (bool, error) {
	columns, height, err := r.size()
	if err != nil {
		return false, err
	}
	height -= 2 // for the question
	rows := slices.Collect(strings.Lines(record.Display(columns, around)))
	if len(rows) <= height {
		return true, r.say(strings.Join(rows, ""))
	}
	whole, err := r.page(ctx, rows, height)
	if err != nil {
		return false, err
	}
	return whole, r.say("\nIn short:\n" + strings.Join(outline(rows, height-1), ""))
}
