// Package host joins a terminal, a grant book, the control socket and the
// guarded tools into one session.
package host

import (
	"context"
	"crypto/tls"
	"log/slog"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

// Config describes a session.
type Config struct {
	Command     []string
	Socket      string           // empty for the session's usual place
	Listen      string           // the address for MCP
	Certificate *tls.Certificate // nil for plain HTTP, which is for loopback
	Input       bool
	LegacyGrant bool

	// Interactive puts the session on the process's own terminal.
	Interactive bool

	Logger    *slog.Logger // for faults
	Decisions *slog.Logger // for the guard's record of each request; may be nil

	// Team, if set, is called before the program starts. Its error ends the host.
	// Its context lasts for the call alone.
	Team func(ctx context.Context, session Session) (Team, error)

	// Ready is called once both servers listen, before the program starts.
	Ready func(Addresses) error
}

// A Session is what team access needs of a host.
type Session struct {
	ID     controlproto.SessionID
	Book   *grant.Book
	Logger *slog.Logger
}

// Team is a session's link to an account service.
type Team struct {
	LiveCheck mcpguard.LiveCheck

	// Run works in the background. Its context ends once the book is closed, and
	// the host then gives it three seconds to return.
	Run func(ctx context.Context)
}

// Addresses says where a session is.
type Addresses struct {
	Session controlproto.SessionID `json:"session"`
	Socket  string                 `json:"socket"`
	MCPURL  string                 `json:"mcp_url"`
}
