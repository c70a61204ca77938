package team

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
)

// Consent asks the session's host, through the service, what its owner has agreed
// to. If the host does not answer within eight seconds the error is [ErrNoAnswer].
func (c *Client) Consent(ctx context.Context, session controlproto.SessionID) (Consent, error) {
	got, err := c.command(ctx, command{session: session, action: teamapi.Show})
	return got.Consent, err
}

// Allow turns team access on for the members that the service lists now, with the
// keys that it lists. Whoever was not on the team's last list, or has been removed
// since, goes to [ClientConfig.Confirm] first. A key that has changed is refused
// with a [*KeyChangedError]. A member in accept passes both checks, so get such a
// key from the member.
//
// The consent must still be at the version that the owner saw, so an Allow that
// is delayed cannot undo a later [Client.Withdraw].
func (c *Client) Allow(
	ctx context.Context, session controlproto.SessionID, seen Version, accept ...Teammate,
) (Consent, error) {
	reply, err := call[teamapi.Listed](ctx, c.service, http.MethodGet, c.service.session(session, teamapi.Members), nil)
	if err != nil {
		return Consent{}, err
	}
	var members []Teammate
	var listed []membership
	for _, m := range reply.Members {
		teammate := Teammate{m.ID, m.Key}
		members = append(members, teammate)
		listed = append(listed, membership{Teammate: teammate, removals: m.Removals})
	}
	if err := checkMembers(members); err != nil {
		return Consent{}, fmt.Errorf("the service's list of members: %w", err)
	}
	host, err := c.command(ctx, command{session: session, action: teamapi.Show}) // the service could name any team
	if err != nil {
		return Consent{}, err
	}
	unknown, err := c.known.check(host.Team, host.ownerNamed, listed, accept)
	if err == nil && len(unknown) > 0 {
		err = c.confirm(unknown) // before they are recorded, and before the service has a signature
	}
	if err == nil {
		err = c.known.recordList(host.Team, host.ownerNamed, listed)
	}
	if err != nil {
		return Consent{}, err
	}
	return c.allow(ctx, session, seen, members)
}

// AllowOnly is [Client.Allow] for these members and no others. It does not read
// the service's list. It remembers the keys, in place of any earlier ones.
func (c *Client) AllowOnly(
	ctx context.Context, session controlproto.SessionID, seen Version, members []Teammate,
) (Consent, error) {
	if err := checkMembers(members); err != nil {
		return Consent{}, err
	}
	host, err := c.command(ctx, command{session: session, action: teamapi.Show})
	if err != nil {
		return Consent{}, err
	}
	if err := c.known.recordNamed(host.Team, host.ownerNamed, members); err != nil { // only a later Allow needs it
		slog.Warn("the members' keys were not remembered", "cause", err)
	}
	return c.allow(ctx, session, seen, members)
}

func checkMembers(members []Teammate) error {
	if len(members) == 0 || len(members) > maxMembers {
		return fmt.Errorf("%w: consent covers 1 to %d members who have a key; name them", ErrMalformed, maxMembers)
	}
	seen := map[Member]bool{{}: true}
	for _, m := range members {
		if seen[canonical(m.Member)] || m.Key.String() == "" {
			return fmt.Errorf("%w: each member must appear once, with an id and a key", ErrMalformed)
		}
		seen[canonical(m.Member)] = true
	}
	return nil
}

func (c *Client) allow(
	ctx context.Context, session controlproto.SessionID, seen Version, members []Teammate,
) (Consent, error) {
	consent, err := c.command(ctx, command{session: session, action: teamapi.Allow, version: seen, members: members})
	if err == nil && (consent.Version != seen+1 || !slices.Equal(consent.Members, members)) {
		return Consent{}, ErrOldVersion
	}
	if err != nil { // the service has the signed command, whatever it says
		return Consent{},
			fmt.Errorf("team access may be on now or within five minutes, unless you turn it off: %w", err)
	}
	return consent.Consent, nil
}

// Withdraw turns team access off. It returns nil only once the host has confirmed,
// under its signature, that every team grant is revoked. On the host's machine,
// [Local.Withdraw] does that without the service.
func (c *Client) Withdraw(ctx context.Context, session controlproto.SessionID) (Consent, error) {
	got, err := c.command(ctx, command{session: session, action: teamapi.Withdraw})
	return got.Consent, err
}

// command returns the status that the host signed after it had carried out cmd.
func (c *Client) command(ctx context.Context, cmd command) (status, error) {
	cmd.challenge = rand.Text()
	signed, err := signCommand(ctx, c.signer, cmd)
	if err != nil {
		return status{}, err
	}
	to := waiting(c.service.session(cmd.session, teamapi.Commands), "true")
	body := teamapi.Send{Action: cmd.action, Signed: signed}
	answered, err := send[teamapi.Answered](ctx, c.service, http.MethodPost, to, teamapi.SendBody, body)
	if err != nil {
		return status{}, err
	}
	got, err := statusMessage.Verify([]byte(answered.Signed), c.signer.PublicKey().Ed25519())
	if err != nil || got.Value.challenge != cmd.challenge {
		return status{}, ErrBadSignature
	}
	return got.Value, nil
}
