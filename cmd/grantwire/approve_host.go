package main

import (
	"context"
	"crypto"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/approvalhttp"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/weburl"
)

const approvalsHelp = `HOST can also be the URL of a host's approvals: https, or http on loopback. Your
key then signs once more, for all of the command's requests.`

// An approvalsHost is a host as an approver reaches it.
type approvalsHost struct {
	approval.Host
	key func() (crypto.Signer, error) // loaded at its first use
}

type approvalsFunc func(cmd *cobra.Command, host approvalsHost, args []string) error

// approvalsCommand completes a command that takes HOST and then n arguments.
func approvalsCommand(cmd *cobra.Command, n int, run approvalsFunc) *cobra.Command {
	cmd = withHostArgument(cmd, n, n)
	cmd.Long += "\n\n" + approvalsHelp
	cmd.Flags().String("key", "",
		"the approver's key `file`; a public key signs through ssh-agent (default: your own key)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		host, err := findApprovals(cmd, args[0])
		if err != nil {
			return err
		}
		if err := run(cmd, host, args[1:]); !errors.Is(err, controlproto.ErrUnknownCommand) {
			return err
		}
		return errors.New("this host asks for no approvals, or is of an older release; grantshell host asks with --ask")
	}
	return cmd
}

func findApprovals(cmd *cobra.Command, address string) (host approvalsHost, _ error) {
	host.key = sync.OnceValues(func() (crypto.Signer, error) { return loadApproverKey(cmd) })
	if !isURL(address) {
		client, err := findHost(address)
		host.Host = mcpverbs.Host(client)
		return host, err
	}
	if _, err := weburl.Parse(address); err != nil {
		return host, cli.Usagef("HOST: %w", err)
	}
	key, err := host.key()
	if err == nil {
		host.Host, err = approvalhttp.NewClient(address, key, nil)
	}
	return host, err
}

func (h approvalsHost) approver() (*approval.Approver, error) {
	key, err := h.key()
	if err != nil {
		return nil, err
	}
	return approval.NewApprover(key)
}

// each visits the records that match, a page at a time, until visit returns false.
func (h approvalsHost) each(ctx context.Context, query approval.Query, visit func(approval.Record) bool) error {
	for {
		page, err := h.Records(ctx, query)
		if err != nil {
			return err
		}
		for _, r := range page.Records {
			if !visit(r) {
				return nil
			}
		}
		if query.After = page.Next; page.Next == 0 {
			return nil
		}
	}
}

// openRequests are those that can still change, oldest first.
type openRequests struct {
	pending, approved []approval.Record
	byGrant           map[string][]approval.Record
}

func (h approvalsHost) open(ctx context.Context) (openRequests, error) {
	open := openRequests{byGrant: map[string][]approval.Record{}}
	err := h.each(ctx, approval.Query{Open: true}, func(r approval.Record) bool {
		switch r.State {
		case lifecycle.Pending:
			open.pending = append(open.pending, r)
		case lifecycle.Approved:
			open.approved = append(open.approved, r)
		}
		grant := r.Request.Describe().Grant
		open.byGrant[grant] = append(open.byGrant[grant], r)
		return true
	})
	return open, err
}

// The bounds of what is looked up around a request.
const (
	endedShown      = 3 // of its grant's requests
	maxScanned      = 256
	identicalWithin = 24 * time.Hour
)

// surroundings finds what an approver should know beside r.
func (h approvalsHost) surroundings(
	ctx context.Context, r approval.Record, open openRequests,
) (around approval.Surroundings, _ error) {
	text := r.Request.Describe()
	if text.Previous != (approval.Digest{}) {
		if previous, err := h.Record(ctx, text.Previous.String()); err == nil {
			around.Previous = &previous
		} else if !errors.Is(err, approval.ErrNotFound) {
			return around, err
		}
	}

	call, err := approval.Fingerprint(text.Name, []byte(text.Arguments))
	if err != nil {
		return around, err
	}
	ran, err := h.newest(ctx, approval.Query{Call: call, Limit: 8}, 1, lifecycle.State.Started)
	if err != nil {
		return around, err
	}
	if len(ran) > 0 && time.Since(ran[0].ChangedAt) < identicalWithin {
		around.Identical = &ran[0]
	}

	stillOpen := open.byGrant[text.Grant]
	ended, err := h.newest(ctx, approval.Query{Grant: text.Grant, Limit: len(stillOpen) + endedShown}, endedShown,
		func(s lifecycle.State) bool { return !s.Open() })
	slices.Reverse(ended)
	around.Unspent, around.SameGrant = open.approved, append(ended, stillOpen...)
	return around, err
}

// newest returns up to n of the latest records that match, and whose state is wanted.
func (h approvalsHost) newest(
	ctx context.Context, query approval.Query, n int, wanted func(lifecycle.State) bool,
) (found []approval.Record, _ error) {
	scanned := 0
	query.NewestFirst = true
	err := h.each(ctx, query, func(r approval.Record) bool {
		if scanned++; wanted(r.State) {
			found = append(found, r)
		}
		return len(found) < n && scanned < maxScanned
	})
	return found, err
}

// columns returns 0 for what is no terminal.
func columns(f *os.File) int {
	width, _, _ := term.GetSize(int(f.Fd()))
	return width
}
