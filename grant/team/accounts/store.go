package accounts

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/seal"
)

// A Store keeps members, sessions, commands and requests. Each call is atomic, and
// durable before it returns. A refusal is a [team.Refusal]; any other error means
// that the store could not decide. Package sqlstore has one, and package storetest
// checks another.
//
// To a [Person] outside its team, and to all once it is closed, a session is
// [team.ErrNotFound]. A [Host] whose token is not that of an open session gets
// [team.ErrUnauthorized].
//
// To revoke a request is to drop its delivery and end it for good. Turning a
// session's consent off revokes all its requests.
type Store interface {
	// AddMember may be repeated. It gives [team.ErrConflict] if the member has
	// another key, in any team.
	AddMember(ctx context.Context, m Membership) error

	// RemoveMember also revokes the member's requests in that team, closes their
	// sessions in it, and queues a [Remove] for each other open session of the team.
	// It gives [team.ErrNotMember] if there is no such member.
	RemoveMember(ctx context.Context, name team.Name, member team.Member, now time.Time) error

	// Key returns a member's key, or the zero key.
	Key(ctx context.Context, member team.Member) (envelope.PublicKey, error)

	// Teammates returns the members of the session's team that have a key, in
	// order. It is for the owner.
	Teammates(ctx context.Context, owner Person) ([]team.Teammate, error)

	// Removals returns how often each member has been removed from the session's
	// team, ever. For anyone but the session's owner it returns none.
	Removals(ctx context.Context, owner Person) (map[team.Member]uint32, error)

	// OpenSession starts a session with consent off and no commands, in the named
	// team or else the owner's only one, and returns that team. Only its owner may
	// open it again.
	OpenSession(ctx context.Context, owner Person, name team.Name, token TokenHash, limits Limits) (team.Name, error)

	// CloseSession also turns consent off, and drops the commands.
	CloseSession(ctx context.Context, host Host) error

	// Send queues a command of the owner's until expiresAt, unless 64 of theirs are
	// queued. A [Withdraw] at once turns consent off, and drops each queued [Allow].
	Send(ctx context.Context, owner Person, command Command, expiresAt time.Time) error

	// Answer takes a command off the queue and stores the host's signed status,
	// which is empty if the host refused. If on is false it turns consent off.
	// Only the answer to an [Allow] turns consent on. A command that is not queued
	// is [team.ErrNotFound].
	Answer(ctx context.Context, host Host, id team.RequestID, on bool, status string) error

	// Status returns what Answer stored. The error is [team.ErrNoAnswer] until then,
	// and [team.ErrOldVersion] for a command that was dropped.
	Status(ctx context.Context, owner Person, id team.RequestID) (string, error)

	// TurnOff turns consent off.
	TurnOff(ctx context.Context, host Host) error

	// Ask adds a pending request, if consent is on and the limits leave room. An id
	// that the session has already is [team.ErrConflict].
	Ask(ctx context.Context, requester Person, request Request, limits Limits) error

	// Fetch returns the requester's own request, unless it is [team.ErrGone] (revoked,
	// expired or delivered) or the host refused it. It drops the delivery that it returns.
	Fetch(ctx context.Context, requester Person, id team.RequestID) (Request, error)

	// Poll returns the host's work, and records that the host is running.
	Poll(ctx context.Context, host Host) (Work, error)

	// Issue stores a pending request's grant, which counts as revoked unless it is
	// fetched before fetchBy. A repeat succeeds and changes nothing. A second grant
	// for a request, or a second request for a grant, is [team.ErrConflict].
	Issue(ctx context.Context, host Host, id team.RequestID, report Report, fetchBy time.Time) error

	// Acknowledge revokes a request, and takes it out of Poll. If it was pending,
	// Fetch gives the refusal, unless that is empty.
	Acknowledge(ctx context.Context, host Host, id team.RequestID, refusal team.Refusal) error

	// Authorized is the live check. For a closed session it says no.
	Authorized(ctx context.Context, host Host, requester team.Member, grant controlproto.GrantID) (bool, error)

	// Watch signals on changed after each call of this store that gives Poll, Fetch
	// or Status something new for the session, until stop is called. It may signal
	// needlessly. A change from another process that it misses is seen 5 s late.
	Watch(session controlproto.SessionID) (changed <-chan struct{}, stop func())

	// CloseSilent closes the sessions that have not been opened or polled since the
	// given time. A store may record a poll up to a minute late.
	CloseSilent(ctx context.Context, since, now time.Time) error

	// Sweep deletes whatever ended before the given time.
	Sweep(ctx context.Context, before time.Time) error

	// Ping reports whether the store can be written.
	Ping(ctx context.Context) error
}

// A Membership puts a member in a team. Key verifies their requests, at [Signed]
// and at a host. An owner's consent leaves out a member whose Key is zero.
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

// A Host is a caller who presents a session's token, at some time: a [team.Host],
// or a relay that runs its live check.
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

// Action is what a [Command] asks of a host.
type Action string

// The actions.
const (
	Show     = Action(teamapi.Show)
	Allow    = Action(teamapi.Allow)
	Withdraw = Action(teamapi.Withdraw)
	Remove   = Action(teamapi.Remove)
)

// A Command is a message for a session's host.
type Command struct {
	ID     team.RequestID
	Action Action
	Body   string // what the owner signed, or for Remove the member's id
}

// Work is what a host has to do. On and Command are of the same moment.
type Work struct {
	On      bool
	Command *Command // the oldest that is queued, or nil

	// Requests has up to 64: those revoked and not acknowledged, and then, if there
	// is no Command, those pending and not expired.
	Requests []Request
}

// A Request is the service's record of a [team.Request].
type Request struct {
	ID        team.RequestID
	Requester team.Member
	Key       seal.PublicKey
	Signature string // the requester's
	State     State
	ExpiresAt time.Time // of the wait, and then of the grant
	Report    Report    // from Fetch only, once issued
}

// A Report is a host's grant for a request.
type Report struct {
	Grant     controlproto.GrantID
	ExpiresAt time.Time
	Delivery  seal.Delivery
	Signature string // the host's
}

// Limits bound what a store holds. Past one, the answer is [team.ErrFull], and
// nothing is dropped to make room. In a [Config], zero means the default. By
// default, no member can use up another's room.
type Limits struct {
	Pending int // one member's requests that wait, in one session; 4
	Issued  int // their live requests there, pending ones included; 8

	// These count what has ended too, until it is swept an hour later.
	Requests  int // in all; no limit
	PerMember int // requests of one member; half of Requests, or else 256
	Sessions  int // of one owner; 4096
}
