package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/internal/cli"
)

func newPendingCommand() *cobra.Command {
	return withJSON(approvalsCommand(&cobra.Command{
		Use:   "pending [--json] [--key FILE] HOST",
		Short: "Show the calls that wait for approval, in full",
		Long: `Show the calls that wait for approval, in full, and then those that were approved
and have not run. Each comes with the requests around it.

--json prints {"pending":[...],"approved":[...]}. An entry has digest, tool,
arguments (a string of JSON), role, grant_id, label, expires_at, quorum and
approved_by. Where they apply it also has extra, subject, previous and question.`,
		Example: `  grantwire mcp pending "$SESSION"`,
	}, 0, runPending))
}

func runPending(cmd *cobra.Command, host approvalsHost, _ []string) error {
	open, err := host.open(cmd.Context())
	if err != nil {
		return err
	}
	if wantsJSON(cmd) {
		return cli.PrintJSON(cmd.OutOrStdout(), struct {
			Pending  []pendingEntry `json:"pending"`
			Approved []pendingEntry `json:"approved"`
		}{pendingEntries(open.pending), pendingEntries(open.approved)})
	}
	const atOnce = 16 // a distant host is asked about each one's surroundings
	for records := range slices.Chunk(slices.Concat(open.pending, open.approved), atOnce) {
		if err := host.print(cmd.Context(), cmd.OutOrStdout(), records, open); err != nil {
			return err
		}
	}
	return nil
}

func (h approvalsHost) print(ctx context.Context, w io.Writer, records []approval.Record, open openRequests) error {
	around, errs := make([]approval.Surroundings, len(records)), make([]error, len(records))
	var group sync.WaitGroup
	for i, r := range records {
		group.Go(func() { around[i], errs[i] = h.surroundings(ctx, r, open) })
	}
	group.Wait()
	if err := cmp.Or(errs...); err != nil {
		return err
	}
	for i, r := range records {
		// Every unspent yes has a display of its own here, so each lists only its grant's.
		around[i].Unspent = slices.DeleteFunc(slices.Clone(around[i].SameGrant), func(other approval.Record) bool {
			return other.State != lifecycle.Approved
		})
		if _, err := io.WriteString(w, r.Display(columns(os.Stdout), around[i])); err != nil {
			return err
		}
	}
	return nil
}

type pendingEntry struct {
	Digest     string    `json:"digest"`
	Tool       string    `json:"tool"`
	Arguments  string    `json:"arguments"`
	Extra      string    `json:"extra,omitempty"`
	Role       string    `json:"role"`
	GrantID    string    `json:"grant_id"`
	Subject    string    `json:"subject,omitempty"`
	Label      string    `json:"label"`
	ExpiresAt  time.Time `json:"expires_at"`
	Quorum     int       `json:"quorum"`
	ApprovedBy []string  `json:"approved_by"`
	Previous   string    `json:"previous,omitempty"`
	Question   string    `json:"question,omitempty"`
}

func pendingEntries(records []approval.Record) (entries []pendingEntry) {
	for _, r := range records {
		text := r.Request.Describe()
		entry := pendingEntry{
			Digest: r.Request.Digest().String(), Tool: text.Name, Arguments: text.Arguments, Extra: text.Extra,
			Role: text.Role, GrantID: text.Grant, Subject: text.Subject, Label: text.Label,
			ExpiresAt: r.ExpiresAt(), Quorum: text.Quorum, Question: text.Question,
		}
		for _, d := range r.Decisions { // a no would have ended the request
			entry.ApprovedBy = append(entry.ApprovedBy, d.By.String())
		}
		if text.Previous != (approval.Digest{}) {
			entry.Previous = text.Previous.String()
		}
		entries = append(entries, entry)
	}
	return entries
}
