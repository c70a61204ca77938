package grant

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/grantwire/grantwire/controlproto"
)

// A Store keeps a book's grants. Package sqlbook has one for SQLite and PostgreSQL.
//
// Each method is atomic, and what it wrote is durable and seen by every replica once it
// returns. The book reports any error but those named here as [ErrUnavailable].
type Store interface {
	// Add stores a live entry, or returns [ErrFull] if maxLive are live already. It
	// takes the place of the entry with the same Key, if that has the id replaces. If
	// it has another, Add does nothing.
	Add(ctx context.Context, e Entry, replaces controlproto.GrantID, maxLive int) error

	// ByKey and ByID return an entry, or [ErrUnknown]. A store may forget an entry
	// once its Expires has passed.
	ByKey(ctx context.Context, key Key) (Entry, error)
	ByID(ctx context.Context, id controlproto.GrantID) (Entry, error)

	// Extend puts off the expiry of a live entry. It never brings one forward, and does
	// nothing to an entry that has ended.
	Extend(ctx context.Context, id controlproto.GrantID, expires time.Time) error

	// List returns up to limit live entries, oldest first, after a cursor. Zero is the
	// cursor of the first page, and is returned with the last.
	List(ctx context.Context, after int64, limit int) (page []Entry, next int64, _ error)

	// ListEnded returns up to limit entries that ended last, in the order of their ends.
	ListEnded(ctx context.Context, limit int) ([]Entry, error)

	// Revoke ends an entry if it is live, and returns [ErrUnknown] if there is none.
	Revoke(ctx context.Context, id controlproto.GrantID) error

	// RevokeAll ends every live entry.
	RevokeAll(ctx context.Context) error
}

// A Key is what a [Store] finds an entry by, and signs nothing: the SHA-256 of a bearer,
// or of a verified subject and its role.
type Key [sha256.Size]byte

// An Entry is a grant as a [Store] holds it.
type Entry struct {
	ID      controlproto.GrantID
	Key     Key
	Role    string // the name of a role or a preset
	Label   controlproto.Text
	Subject string // empty for a minted bearer
	Created time.Time
	Expires time.Time

	// NotBefore is when the subject's earlier grant was revoked, if one was. Only
	// tokens issued after it are accepted.
	NotBefore time.Time

	// The store sets these. Ended is nil while the grant is live, and then [ErrExpired]
	// or [ErrRevoked].
	Ended     error
	RevokedAt time.Time

	// Only a book in memory has these.
	requester Requester
	grant     *Grant
}

func (e Entry) isTeam() bool { return e.requester != Requester{} }

func (e Entry) info() controlproto.GrantInfo {
	info := controlproto.GrantInfo{
		ID:        e.ID,
		Label:     e.Label,
		Scopes:    preset(e.Role).List(),
		CreatedAt: e.Created,
		ExpiresAt: e.Expires,
		Revoked:   !e.RevokedAt.IsZero(),
		Live:      e.Ended == nil,
	}
	if info.Scopes == nil {
		info.Scopes = []controlproto.Scope{controlproto.Scope("role:" + e.Role)}
	}
	if e.Subject != "" {
		info.Label = controlproto.Text("user:" + e.Subject)
	}
	return info
}

// preset returns the scopes of the preset with this name, or zero.
func preset(role string) controlproto.Scopes {
	for _, scopes := range presets {
		if role == scopes.String() {
			return scopes
		}
	}
	return 0
}

var presets = []controlproto.Scopes{controlproto.Observe, controlproto.Control, controlproto.ControlInterrupt}
