// Package grant records who holds which role, and until when. A [Book] mints a
// session's grants, checks their bearer tokens, and revokes them. It plugs into
// the control socket as it is:
//
//	book := grant.NewBook(grant.Config{})
//	defer book.Close()
//	server := controlproto.Server{Session: session, Grants: book, Rotate: book.Rotate}
//
// A label is kept for display and never read. Package mcpguard enforces a book
// on an MCP server.
//
// A book is in memory, and its grants end with the process. Give it a [Config.Store]
// from package sqlbook, and they survive a restart and hold on every replica.
// [Book.Identify] gives a grant to a subject that an identity provider has verified.
package grant

import (
	"errors"

	"github.com/grantwire/grantwire/controlproto"
)

// The classes of error, for [errors.Is].
var (
	// ErrUnknown is a bearer or an id that the book does not hold.
	ErrUnknown = errors.New("no such grant")

	// ErrUnknownRole is a name that is neither in [Config.Roles] nor a preset's.
	ErrUnknownRole = errors.New("unknown role")

	// ErrFull means that a grant must end before another is minted.
	ErrFull = errors.New("too many live grants")

	// ErrUnavailable means that the store could not answer. The grant may well be
	// live: refuse the request, and let the client try again.
	ErrUnavailable = errors.New("the store of grants is unavailable")

	// ErrBadIdentity is an [Identity] with a bad subject, or whose token has expired.
	ErrBadIdentity = errors.New("bad identity")

	// ErrBadRequester is the refusal of [ParseRequester].
	ErrBadRequester = errors.New("bad requester")

	// Why a grant ended. ErrClosed also refuses a mint.
	ErrExpired = errors.New("the grant has expired")
	ErrRevoked = errors.New("the grant was revoked")
	ErrClosed  = errors.New("the session has ended")
)

// An EndedError is [ErrUnknown] for the bearer of a grant that has ended.
type EndedError struct {
	ID    controlproto.GrantID
	Cause error // ErrExpired, ErrRevoked, ErrClosed, or ErrUnknownRole once a deploy has removed it
}

func (e *EndedError) Error() string { return e.Cause.Error() }

// Unwrap returns ErrUnknown and the cause.
func (e *EndedError) Unwrap() []error { return []error{ErrUnknown, e.Cause} }
