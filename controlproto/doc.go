// Package controlproto is a strict codec, server and client for the control line of
// shell.online, a tool that shares a terminal. A client connects to the host's local
// socket, writes one line and reads one line of JSON:
//
//	mcp grant-v2 eyJsYWJlbCI6Ik15IEFnZW50Iiwic2NvcGVzIjoib2JzZXJ2ZSIsInR0bCI6OTAwfQ
//	{"ok":true,"bearer":"…"}
//
// The lines are these, with one space between fields and at most 2048 bytes:
//
//	ping | stop | attach | resize COLS ROWS | rotate PASSWORD
//	mcp grant-v2 BLOB | mcp list | mcp revoke ID | mcp revoke-all
//
// PASSWORD and BLOB are unpadded base64url, and BLOB holds a message of package
// strict, such as {"label":"My Agent","scopes":"observe","ttl":900}. Free text
// travels only inside base64, so no label or password can spell a field or a
// second request. A line that is cut short, or has anything after it, is refused
// whole. Values are checked once, when they are made.
//
// A new host uses [Listen] and [Server], and adds verbs with [DefineVerb]. One
// with its own accept loop uses [Decoder.Read] and [WriteReply]. Callers use
// [Client].
package controlproto

import "errors"

// The classes of error, for [errors.Is]. Peers match on the texts of
// ErrUnknownCommand, ErrBadPassword and ErrNoGrants.
var (
	ErrMalformed      = errors.New("malformed")
	ErrTooLarge       = errors.New("too large")
	ErrUnknownCommand = errors.New("unknown command")
	ErrBadLabel       = errors.New("bad label")
	ErrBadScopes      = errors.New("bad scopes")
	ErrBadTTL         = errors.New("bad ttl")
	ErrBadPassword    = errors.New("invalid password")

	// ErrNoGrants is the answer of a host that keeps no grants.
	ErrNoGrants = errors.New("mcp control is not available")

	// ErrUndelivered means that a bearer did not reach the client. Revoke its
	// grant.
	ErrUndelivered = errors.New("the bearer was not delivered")
)
