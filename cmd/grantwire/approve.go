package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

func newPendingCommand() *cobra.Command {
	return withJSON(hostCommand(&cobra.Command{
		Use:     "pending [--json] HOST",
		Short:   "Show the calls that wait for approval, in full",
		Example: `  grantwire mcp pending "$SESSION"`,
	}, 0, 0, runPending))
}

func runPending(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	type entry struct {
		Digest    string    `json:"digest"`
		Tool      string    `json:"tool"`
		Arguments string    `json:"arguments"`
		Extra     string    `json:"extra,omitempty"`
		Role      string    `json:"role"`
		GrantID   string    `json:"grant_id"`
		Label     string    `json:"label"`
		ExpiresAt time.Time `json:"expires_at"`
	}
	digests, err := listPending(cmd.Context(), client)
	if err != nil {
		return err
	}
	var entries []entry
	var displays []string
	for _, digest := range digests {
		r, err := fetchRequest(cmd.Context(), client, digest)
		if _, ended := errors.AsType[*controlproto.HostError](err); ended {
			continue
		} else if err != nil {
			return err
		}
		if text := r.Describe(); wantsJSON(cmd) {
			entries = append(entries, entry{digest, text.Name, text.Arguments, text.Extra, text.Role, text.Grant, text.Label, r.ExpiresAt()})
		} else {
			displays = append(displays, strings.TrimSuffix(r.Display(columns(os.Stdout)), "\n"))
		}
	}
	return printResult(cmd, map[string][]entry{"pending": entries}, displays...)
}

// columns returns 0 for what is no terminal.
func columns(f *os.File) int {
	width, _, _ := term.GetSize(int(f.Fd()))
	return width
}

func listPending(ctx context.Context, client controlproto.Client) ([]string, error) {
	digests, err := mcpverbs.Pending.Call(ctx, client, struct{}{})
	return digests, explainNoApprovals(err)
}

// fetchRequest computes the digest itself, so the host cannot show one request
// under the name of another.
func fetchRequest(ctx context.Context, client controlproto.Client, prefix string) (r approval.Request, _ error) {
	text, err := mcpverbs.Show.Call(ctx, client, prefix)
	if err != nil {
		return r, explainNoApprovals(err)
	}
	if err := r.UnmarshalText(text); err != nil {
		return r, err
	}
	if !strings.HasPrefix(r.Digest().String(), prefix) {
		return approval.Request{}, errors.New("the host sent a request with another digest")
	}
	return r, nil
}

func explainNoApprovals(err error) error {
	if errors.Is(err, controlproto.ErrUnknownCommand) {
		return errors.New("this host asks for no approvals; grantshell host does with --ask")
	}
	return err
}

var digestPrefix = regexp.MustCompile(`^[0-9a-f]{32,64}$`)

func newDecideCommand(name, short string, approve bool) *cobra.Command {
	return withKey(hostCommand(&cobra.Command{
		Use:   name + " [--key FILE] HOST DIGEST",
		Short: short,
		Long: short + `.

DIGEST is from "grantwire mcp pending", and its first 32 digits are enough. The
request that is signed is shown on standard error.`,
		Example: fmt.Sprintf(`  grantwire mcp %s "$SESSION" 3f2a91c07be4d15a6c80e9b7724f03d8`, name),
	}, 1, 1, func(cmd *cobra.Command, client controlproto.Client, args []string) error {
		prefix := strings.ToLower(args[0])
		if !digestPrefix.MatchString(prefix) {
			return cli.Usagef("DIGEST: want its first 32 to 64 hex digits")
		}
		approver, err := loadApprover(cmd.Context(), cmd)
		if err != nil {
			return err
		}
		r, err := fetchRequest(cmd.Context(), client, prefix)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(cmd.ErrOrStderr(), r.Display(columns(os.Stderr))); err != nil {
			return err
		}
		return decide(cmd.Context(), client, approver, r, approve)
	}))
}

func decide(ctx context.Context, client controlproto.Client, approver *approval.Approver, r approval.Request, approve bool) error {
	sign := approver.Deny
	if approve {
		sign = approver.Approve
	}
	decision, err := sign(ctx, r)
	if err != nil {
		return err
	}
	_, err = mcpverbs.Decide.Call(ctx, client, mcpverbs.Decided{Digest: r.Digest().String(), Decision: decision})
	if refusal, ok := errors.AsType[*controlproto.HostError](err); ok && string(refusal.Text) == approval.ErrUnknownApprover.Error() {
		return fmt.Errorf("%w; give --key one that the host was started with", err)
	}
	return err
}

func loadApprover(ctx context.Context, cmd *cobra.Command) (*approval.Approver, error) {
	key, err := loadApproverKey(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return approval.NewApprover(key)
}
