package grant

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// An Identity is what a token from an identity provider proved, and the role that the
// host gives its subject.
type Identity struct {
	// Subject is 1 to 256 bytes of UTF-8 without control characters. If you trust
	// several providers, make it name the provider too.
	Subject string

	// Role is one of [Config.Roles], or a preset.
	Role string

	// IssuedAt and Expires are the token's. IssuedAt is zero if it is not known.
	IssuedAt, Expires time.Time
}

// Identify returns the grant of a subject in a role, and makes one if there is none. The
// caller must have verified the token. Once the grant exists, this is one read of the store.
//
// The grant keeps its id when the token is refreshed, and on every replica, so a request
// for approval survives both. It is extended as new tokens arrive, and outlasts the newest
// by between a half and the whole of the role's lifetime. It is listed with the label
// "user:" and the subject.
//
// Revoking the grant refuses every token that was issued until then, and a later token
// gets a new grant. So to keep a person out, disable them at the provider too. A token
// without IssuedAt is refused until the revoked grant would have expired.
//
// The errors are [ErrBadIdentity], [ErrUnknownRole], [ErrFull], [ErrClosed], and those of
// [Book.Authenticate].
func (b *Book) Identify(ctx context.Context, who Identity) (*Grant, error) {
	now := b.now()
	if _, err := controlproto.ParseLabel(who.Subject); err != nil || who.Subject == "" {
		return nil, fmt.Errorf("%w: a subject is 1 to 256 bytes of UTF-8 without control characters", ErrBadIdentity)
	}
	left := min(who.Expires.Sub(now.wall), century)
	if left <= 0 {
		return nil, fmt.Errorf("%w: its token has expired, or has no expiry", ErrBadIdentity)
	}
	lifetime, err := b.lifetime(who.Role, controlproto.TTL{})
	if err != nil {
		return nil, err
	}
	role, _ := b.allowedRole(who.Role)
	// No bearer has a NUL, so none has this key.
	key := Key(sha256.Sum256([]byte("subject\x00" + role + "\x00" + who.Subject)))

	e, err := b.store.ByKey(ctx, key)
	if errors.Is(err, ErrUnknown) || err == nil && e.Ended != nil && !who.revoked(e, now) {
		next := Entry{Key: key, Role: role, Subject: who.Subject, NotBefore: e.cutoff(now)}
		// The new entry refuses the old one's tokens, so it must last as long as they do.
		if e, err = b.add(ctx, next, e.ID, max(left+lifetime, e.Expires.Sub(now.wall))); err != nil {
			return nil, err
		}
	}
	switch {
	case err != nil || e.Ended != nil:
	case who.revoked(e, now):
		return nil, &EndedError{e.ID, ErrRevoked}
	case e.Expires.Before(b.expiry(now, left+lifetime/2)):
		if err = b.store.Extend(ctx, e.ID, b.expiry(now, left+lifetime)); err == nil {
			e, err = b.store.ByID(ctx, e.ID)
		}
	}
	return b.grantOf(e, err)
}

// revoked reports whether the token dates from before a revocation that e records.
func (who Identity) revoked(e Entry, now instant) bool {
	cutoff := e.cutoff(now)
	return !cutoff.IsZero() && !who.IssuedAt.After(cutoff)
}

// cutoff returns the time of the subject's last revocation, until its tokens have expired.
func (e Entry) cutoff(now instant) time.Time {
	switch {
	case !now.wall.Before(e.Expires):
		return time.Time{}
	case !e.RevokedAt.IsZero():
		return e.RevokedAt
	}
	return e.NotBefore
}
