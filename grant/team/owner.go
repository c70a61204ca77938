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
	return c.command(ctx, command{session: session, action: teamapi.Show})
}

// Allow turns team access on for the members that the service lists now, with the
// keys that it lists. New members go to [ClientConfig.Confirm] first. It remembers
// each key, and refuses one that has changed with a [*KeyChangedError], unless it is
// in accept. Get such a key from the member.
//
// The consent must still be at the version that the owner saw, so an Allow that
// is delayed cannot undo a later [Client.Withdraw].
func (c *Client) Allow(ctx context.Context, session controlproto.SessionID, seen Version, accept ...Teammate) (Consent, error) {
	listed, err := call[teamapi.Listed](ctx, c.service, http.MethodGet, c.service.session(session, teamapi.Members), nil)
	if err != nil {
		return Consent{}, err
	}
	var members []Teammate
	for _, m := range listed.Members {
		members = append(members, Teammate{m.ID, m.Key})
	}
	if err := checkMembers(members); err != nil {
		return Consent{}, fmt.Errorf("the service's list of members: %w", err)
	}
	unknown, err := c.known.check(members, accept)
	if err == nil && len(unknown) > 0 {
		err = c.confirm(unknown) // before they are recorded, and before the service has a signature
	}
	if err == nil {
		err = c.known.record(members, false)
	}
	if err != nil {
		return Consent{}, err
	}
	return c.allow(ctx, session, seen, members)
}

// AllowOnly is [Client.Allow] for these members and no others. It does not read
// the service's list. It remembers the keys, in place of any earlier ones.
func (c *Client) AllowOnly(ctx context.Context, session controlproto.SessionID, seen Version, members []Teammate) (Consent, error) {
	if err := checkMembers(members); err != nil {
		return Consent{}, err
	}
	if err := c.known.record(members, false); err != nil { // only a later Allow needs the file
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
		if seen[m.Member] || m.Key.String() == "" {
			return fmt.Errorf("%w: each member must appear once, with an id and a key", ErrMalformed)
		}
		seen[m.Member] = true
	}
	return nil
}

func (c *Client) allow(ctx context.Context, session controlproto.SessionID, seen Version, members []Teammate) (Consent, error) {
	consent, err := c.command(ctx, command{session: session, action: teamapi.Allow, version: seen, members: members})
	if err == nil && (consent.Version != seen+1 || !slices.Equal(consent.Members, members)) {
		return Consent{}, ErrOldVersion
	}
	if err != nil { // the service has the signed command, whatever it says
		return Consent{}, fmt.Errorf("team access may be on now or within five minutes, unless you turn it off: %w", err)
	}
	return consent, nil
}

// Withdraw turns team access off. It returns nil only once the host has confirmed,
// under its signature, that every team grant is revoked. On the host's machine,
// [Local.Withdraw] does that without the service.
func (c *Client) Withdraw(ctx context.Context, session controlproto.SessionID) (Consent, error) {
	return c.command(ctx, command{session: session, action: teamapi.Withdraw})
}

// command returns the status that the host signed after it had carried out cmd.
func (c *Client) command(ctx context.Context, cmd command) (Consent, error) {
	cmd.challenge = rand.Text()
	signed, err := encodeSigned(ctx, c.signer, commandMessage, cmd)
	if err != nil {
		return Consent{}, err
	}
	to := waiting(c.service.session(cmd.session, teamapi.Commands), "true")
	answered, err := send[teamapi.Answered](ctx, c.service, http.MethodPost, to, teamapi.SendBody, teamapi.Send{Action: cmd.action, Signed: signed})
	if err != nil {
		return Consent{}, err
	}
	got, err := decodeSigned(ctx, c.signer.PublicKey(), statusMessage, answered.Signed)
	if err != nil || got.challenge != cmd.challenge {
		return Consent{}, ErrBadSignature
	}
	return got.Consent, nil
}
