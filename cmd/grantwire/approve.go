package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/strict"
)

const digestHelp = `DIGEST is from "grantwire mcp pending", where you have read the call. Its first
32 digits are enough. The request that is signed is shown on standard error.`

func newApproveCommand() *cobra.Command {
	return approvalsCommand(&cobra.Command{
		Use:     "approve [--key FILE] HOST DIGEST",
		Short:   "Approve one pending call",
		Long:    "Approve one pending call.\n\n" + digestHelp,
		Example: `  grantwire mcp approve "$SESSION" 3f2a91c07be4d15a6c80e9b7724f03d8`,
	}, 1, func(cmd *cobra.Command, host approvalsHost, args []string) error {
		return runDecide(cmd, host, args[0], answer{yes: true})
	})
}

func newDenyCommand() *cobra.Command {
	var reason string
	cmd := approvalsCommand(&cobra.Command{
		Use:     "deny [--key FILE] [--reason TEXT] HOST DIGEST",
		Short:   "Deny one call, or withdraw its approval before it starts",
		Long:    "Deny one call, or withdraw its approval before it starts.\n\n" + digestHelp,
		Example: `  grantwire mcp deny --reason "Use staging" "$SESSION" 3f2a91c07be4d15a6c80e9b7724f03d8`,
	}, 1, func(cmd *cobra.Command, host approvalsHost, args []string) error {
		return runDecide(cmd, host, args[0], answer{reason: strings.ReplaceAll(reason, "\r\n", "\n")})
	})
	cmd.Flags().StringVar(&reason, "reason", "",
		fmt.Sprintf("`text` for the agent and the record, of up to %d bytes", approval.MaxReason))
	return cmd
}

// An answer is what the person wants signed.
type answer struct {
	yes    bool
	reason string
}

var digestPrefix = regexp.MustCompile(fmt.Sprintf(`^[0-9a-f]{%d,64}$`, approval.MinPrefix))

func runDecide(cmd *cobra.Command, host approvalsHost, digest string, says answer) error {
	ctx, prefix := cmd.Context(), strings.ToLower(strings.TrimSpace(digest))
	if !digestPrefix.MatchString(prefix) {
		return cli.Usagef("DIGEST: want its first %d to 64 hex digits", approval.MinPrefix)
	}
	if len(says.reason) > approval.MaxReason {
		return cli.Usagef("--reason: want at most %d bytes", approval.MaxReason)
	}
	approver, err := host.approver()
	if err != nil {
		return err
	}
	r, err := host.Record(ctx, prefix)
	if err != nil {
		return err
	}
	if err := checkDecidable(r, approver.PublicKey(), says.yes); err != nil {
		return err
	}
	var around approval.Surroundings
	if says.yes { // a no may be racing the call's start, and waits for nothing
		if around, err = host.lookAround(ctx, r); err != nil {
			return err
		}
	}
	if _, err := io.WriteString(cmd.ErrOrStderr(), r.Display(columns(os.Stderr), around)); err != nil {
		return err
	}
	outcome, err := host.decide(ctx, r, says)
	if err == nil {
		fmt.Fprintln(cmd.ErrOrStderr(), outcome)
	}
	return err
}

// checkDecidable spares the person a signature that the host would refuse.
func checkDecidable(r approval.Record, key envelope.PublicKey, yes bool) error {
	named := r.Request.Describe().Approvers
	switch {
	case r.State.Started():
		return errors.New("the request is no longer pending: its call has started, and cannot be withdrawn")
	case !r.State.Waiting():
		return fmt.Errorf("the request is no longer pending: it is %.16s", r.State)
	case len(named) > 0 && !slices.Contains(named, key.String()):
		return errors.New("the request names its approvers, and your key is not one of them")
	case yes && r.State == lifecycle.Approved:
		return errors.New("the request is no longer pending: it is approved, and waits for its caller")
	case yes && slices.ContainsFunc(r.Decisions, func(d approval.Decision) bool { return d.By == key }):
		return errors.New("your key has approved this request, which waits for another approver")
	}
	return nil
}

func (h approvalsHost) lookAround(ctx context.Context, r approval.Record) (approval.Surroundings, error) {
	open, err := h.open(ctx)
	if err != nil {
		return approval.Surroundings{}, err
	}
	return h.surroundings(ctx, r, open)
}

// decide signs and delivers an answer, and says in a sentence what it did.
func (h approvalsHost) decide(ctx context.Context, r approval.Record, says answer) (outcome string, _ error) {
	approver, err := h.approver()
	if err != nil {
		return "", err
	}
	var decision approval.Decision
	if says.yes {
		decision, err = approver.Approve(ctx, r.Request)
	} else {
		decision, err = approver.DenyBecause(ctx, r.Request, says.reason)
	}
	if errors.Is(err, strict.ErrInvalid) {
		return "", cli.Usage(err)
	} else if err != nil {
		return "", err
	}

	switch err := h.Decide(ctx, r.Request.Digest(), decision); {
	case errors.Is(err, approval.ErrUnknownApprover):
		return "", fmt.Errorf("%w; give --key one that the host was started with", err)
	case errors.Is(err, envelope.ErrUnavailable):
		return "", fmt.Errorf("%w; the decision may have arrived all the same", err)
	case err != nil:
		return "", err
	}
	switch quorum := r.Request.Describe().Quorum; {
	case says.yes && quorum > 1:
		return fmt.Sprintf("Approved, by %d of the %d who must agree.", len(r.Decisions)+1, quorum), nil
	case says.yes:
		return "Approved.", nil
	case r.State == lifecycle.Approved:
		return "Withdrawn.", nil
	}
	return "Denied.", nil
}
