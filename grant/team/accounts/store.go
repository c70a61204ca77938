package accounts

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/seal"
)

// A Store keeps members, sessions and requests. Each call takes effect at one
// moment, and is durable before it returns. A no is a [team.Refusal]; any other
// error means that the store could not decide. Package sqlstore has one, and
// package storetest checks another.
//
// To a [Person] outside its team, and to all once it is closed, a session is
// [team.ErrNotFound]. A [Host] whose token is not that of an open session gets
// [team.ErrUnauthorized].
//
// To revoke a request is to drop its delivery and end it for good.
type Store interface {
	// AddMember may be repeated. It gives [team.ErrConflict] if the member has
	// another key, in any team.
	AddMember(ctx context.Context, m Membership) error

	// RemoveMember also revokes the member's requests in that team, and closes
	// their sessions in it. It gives [team.ErrNotMember] if there is none.
	RemoveMember(ctx context.Context, name team.Name, member team.Member, now time.Time) error

	// OpenSession starts a session with consent off, in the named team or else the
	// owner's only one, and returns that team. Its owner, and nobody else, may open
	// it again; that revokes its requests. Its version is not below Now in Unix
	// milliseconds, so that none returns after a sweep.
	OpenSession(ctx context.Context, owner Person, name team.Name, token TokenHash, limits Limits) (team.Name, error)

	// CloseSession also revokes the session's requests.
	CloseSession(ctx context.Context, host Host) error

	// Consent, Allow and Withdraw are for the owner. The last two raise the
	// version, and Withdraw revokes the session's requests.
	Consent(ctx context.Context, owner Person) (team.Consent, error)
	Allow(ctx context.Context, owner Person, seen team.Version) (team.Consent, error)
	Withdraw(ctx context.Context, owner Person) (team.Consent, error)

	// Ask adds a pending request, if consent is on and the limits leave room.
	Ask(ctx context.Context, requester Person, id team.RequestID, key seal.PublicKey, expiresAt time.Time, limits Limits) error

	// Fetch returns the requester's own request, unless it is [team.ErrGone]:
	// revoked, expired or delivered. It drops the delivery that it returns.
	Fetch(ctx context.Context, requester Person, id team.RequestID) (Request, error)

	// Poll notes that the host is there. It returns up to 64 requests: those
	// revoked and not acknowledged, and then those pending and not expired.
	Poll(ctx context.Context, host Host) ([]Request, error)

	// Request returns one of the session's requests, without its delivery.
	Request(ctx context.Context, host Host, id team.RequestID) (Request, error)

	// Issue stores a pending request's grant. A repeat succeeds and changes
	// nothing. A second grant for a request, or a second request for a grant, is
	// [team.ErrConflict].
	Issue(ctx context.Context, host Host, id team.RequestID, grant controlproto.GrantID, expiresAt time.Time, delivery seal.Delivery) error

	// Acknowledge revokes a request, and takes it out of Poll.
	Acknowledge(ctx context.Context, host Host, id team.RequestID) error

	// Authorized is the live check. For a closed session it says no.
	Authorized(ctx context.Context, host Host, requester team.Member, grant controlproto.GrantID) (bool, error)

	// CloseVanished closes the sessions that have not been opened or polled since
	// the given time. A store may note a poll up to a minute late.
	CloseVanished(ctx context.Context, since, now time.Time) error

	// Sweep deletes the sessions and requests that ended before the given time.
	Sweep(ctx context.Context, before time.Time) error

	// Ping reports whether the store can be reached.
	Ping(ctx context.Context) error
}

// A Membership puts a member in a team. Key is for [Signed], and is zero where
// people prove who they are in another way.
type Membership struct {
	Team   team.Name          `json:"team"`
	Member team.Member        `json:"member"`
	Key    envelope.PublicKey `json:"public_key,omitzero"`
}

// A Person is a member who calls about a session, at some time.
type Person struct {
	Session controlproto.SessionID
	Member  team.Member
	Now     time.Time
}

// A Host is a caller who bears a session's token, at some time.
type Host struct {
	Session controlproto.SessionID
	Token   TokenHash
	Now     time.Time
}

// A TokenHash is all that is stored of a session's token.
type TokenHash [sha256.Size]byte

// State is how far a request has come.
type State string

// The states.
const (
	Pending State = "pending"
	Issued  State = "issued"
	Revoked State = "revoked"
)

// A Request is a teammate's request for a grant.
type Request struct {
	ID        team.RequestID
	Requester team.Member
	Key       seal.PublicKey
	State     State
	ExpiresAt time.Time            // of the wait, and then of the grant
	Grant     controlproto.GrantID // zero until issued
	Delivery  seal.Delivery        // from Fetch only
}

// Limits bound what a store holds. Past one, the answer is [team.ErrFull], and
// nothing is dropped to make room. In a [Config], zero means the default.
type Limits struct {
	Pending int // requests of one session that wait; 4
	Issued  int // its live requests, counting those that wait to become one; 8

	// These count what has ended too, until it is swept an hour later.
	Requests  int // in all; 512
	PerMember int // requests of one member; half of Requests
	Sessions  int // of one owner; 4096
}
