// Package controlproto is a strict codec, server and client for shell.online's
// control line. A client connects to the host's local socket, writes one line
// and reads one line of JSON:
//
//	mcp grant-v2 eyJsYWJlbCI6Ik15IEFnZW50Iiwic2NvcGVzIjoib2JzZXJ2ZSIsInR0bCI6OTAwfQ
//	{"ok":true,"bearer":"…"}
//
// Free text travels only inside base64, so no label or password can spell a
// field or a second request. Values are checked once, when they are made.
//
// A new host uses [Listen] and [Server]; one with its own accept loop uses
// [Decoder.Read] and [WriteReply]. Callers use [Client].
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
