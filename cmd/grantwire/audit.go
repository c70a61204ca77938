package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/keyfile"
)

func newRecordsCommand() *cobra.Command {
	return approvalsCommand(&cobra.Command{
		Use:   "audit [--key FILE] HOST",
		Short: "Print the record of every request, one JSON object a line",
		Long: `Print the record of every request that the host still has, oldest first.

Each line is a JSON object with the request, its signed decisions and what became
of it. Records hold the calls' arguments. "grantwire audit" verifies them.`,
		Example: `  grantwire mcp audit "$SESSION" > records.jsonl`,
	}, 0, func(cmd *cobra.Command, host approvalsHost, _ []string) (printErr error) {
		out := bufio.NewWriter(cmd.OutOrStdout())
		err := host.each(cmd.Context(), approval.Query{}, func(r approval.Record) bool {
			printErr = cli.PrintJSON(out, r)
			return printErr == nil
		})
		return cmp.Or(err, printErr, out.Flush())
	})
}

func newAuditCommand() *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:   "audit --approver FILE...",
		Short: "Verify records of approvals without their host, and show who decided what",
		Long: `Verify the records on standard input, however old, and show who decided what.

An approver signs the whole call with its terms, yes or no, the reason, and the
time by their own clock. What became of the call is the host's word. The host signs
that with a key which the request names, so nobody else can change it.

A record without a decision proves nothing, since anyone can make one. Nor can
records show that one is missing, or that a state was the request's last.

Exits with 1 if a record fails, or if there is none. --json prints a line for each
record, with verified, and then error or else digest, tool, arguments, state,
changed_at and decisions. Each of those has approver, key, approved, at and reason.`,
		Example: `  grantwire mcp audit "$SESSION" | grantwire audit --approver ann.pub --approver bob.pub
  grantwire audit --approver approvers/*.pub < records.jsonl`,
		RunE: func(cmd *cobra.Command, more []string) error { return runAudit(cmd, append(paths, more...)) },
	}
	cmd.Flags().StringArrayVar(&paths, "approver", nil, "the key `file` of someone who may decide, or once could")
	cobra.CheckErr(cmd.MarkFlagRequired("approver"))
	return withJSON(cmd)
}

// An auditor has the file of each approver's key.
type auditor map[envelope.PublicKey]string

func newAuditor(paths []string) (auditor, error) {
	keys, err := keyfile.LoadVerifyKeys(paths...)
	if err != nil {
		return nil, fmt.Errorf("%w; the arguments are approvers' keys, and records go on standard input", err)
	}
	a := auditor{}
	for i, key := range keys {
		a[key] = paths[i]
	}
	return a, nil
}

// maxRecord holds the largest request, with every character of its arguments escaped.
const maxRecord = 16 * approval.MaxJSON

func runAudit(cmd *cobra.Command, paths []string) error {
	auditor, err := newAuditor(paths)
	if err != nil {
		return err
	}
	in := &io.LimitedReader{R: transform.NewReader(cmd.InOrStdin(), unicode.BOMOverride(transform.Nop))}
	// What is ambiguous fails in its own record, and the others are still read.
	values := jsontext.NewDecoder(in, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	out := bufio.NewWriter(cmd.OutOrStdout())
	read, failed := 0, 0
	for ; ; read++ {
		in.N = maxRecord
		value, err := values.ReadValue()
		if in.N == 0 {
			err = fmt.Errorf("it is over %d MiB", maxRecord>>20)
		} else if err == io.EOF { //nolint:errorlint // a wrapped one is a record cut short
			break
		}
		if err != nil {
			return cmp.Or(out.Flush(), fmt.Errorf("record %d cannot be read, and so nor can the rest: %w", read+1, err))
		}
		result := auditor.check(value)
		if !result.Verified {
			failed++
		}
		if wantsJSON(cmd) {
			err = cli.PrintJSON(out, result)
		} else {
			_, err = out.WriteString(result.text(read + 1))
		}
		if err != nil {
			return err
		}
	}
	switch err := out.Flush(); {
	case err != nil:
		return err
	case read == 0:
		return errors.New("standard input has no record")
	case failed > 0:
		return fmt.Errorf("%d of %d records failed", failed, read)
	}
	return nil
}

type auditResult struct {
	Verified  bool            `json:"verified"`
	Error     string          `json:"error,omitempty"`
	Digest    string          `json:"digest,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	State     lifecycle.State `json:"state,omitempty"`
	ChangedAt time.Time       `json:"changed_at,omitzero"`
	Decisions []auditDecision `json:"decisions"`

	request approval.Request
}

type auditDecision struct {
	Approver string             `json:"approver"`
	Key      envelope.PublicKey `json:"key"`
	Approved bool               `json:"approved"`
	At       time.Time          `json:"at"`
	Reason   string             `json:"reason,omitempty"`
}

// check passes on nothing of a record that fails, but its digest.
func (a auditor) check(data []byte) auditResult {
	var r approval.Record
	if err := r.UnmarshalJSON(data); err != nil {
		return auditResult{Error: err.Error()}
	}
	digest := r.Request.Digest().String()
	votes, err := r.Verify(slices.Collect(maps.Keys(a))...)
	if err != nil {
		return auditResult{Error: err.Error(), Digest: digest}
	}
	text := r.Request.Describe()
	result := auditResult{
		Verified: true, Digest: digest, Tool: text.Name, Arguments: text.Arguments,
		State: r.State, ChangedAt: r.ChangedAt, request: r.Request,
	}
	for _, v := range votes {
		result.Decisions = append(result.Decisions, auditDecision{a[v.By], v.By, v.Approved, v.At, v.Reason})
	}
	return result
}

func (r auditResult) text(number int) string {
	if !r.Verified {
		return fmt.Sprintf("FAILED: record %d: %s\n\n", number, cli.Escape(r.Error))
	}
	var b strings.Builder
	b.WriteString(r.request.Display(columns(os.Stdout)))
	for _, d := range r.Decisions {
		verb := map[bool]string{true: "approved", false: "denied"}[d.Approved]
		fmt.Fprintf(&b, "Signed: %s by %s (%s) at %s\n", verb, cli.Escape(d.Approver), d.Key, d.At.Format(time.RFC3339))
		if d.Reason != "" {
			fmt.Fprintf(&b, "Signed: with the reason %s\n", wire.QuoteVisible(d.Reason))
		}
	}
	if len(r.Decisions) == 0 {
		b.WriteString("Not signed by any approver, so this record proves nothing.\n")
	}
	fmt.Fprintf(&b, "The host's word: %s since %s\n\n", r.State, r.ChangedAt.Format(time.RFC3339))
	return b.String()
}
