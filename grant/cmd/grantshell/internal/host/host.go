// Package host joins a terminal, a grant book, the control socket and the
// guarded tools into one session.
package host

import (
	"log/slog"

	"github.com/grantwire/grantwire/controlproto"
)

// Config describes a session.
type Config struct {
	Command     []string
	Socket      string // empty for the session's usual place
	Input       bool
	LegacyGrant bool

	// Interactive puts the session on the process's own terminal.
	Interactive bool

	Logger *slog.Logger // for faults

	WebConfig
	TeamConfig

	// Ready is called once both servers listen, before the program starts.
	Ready func(Addresses) error
}

// Addresses says where a session is.
type Addresses struct {
	Session controlproto.SessionID `json:"session"`
	Socket  string                 `json:"socket"`
	MCPURL  string                 `json:"mcp_url"`

	// NotJoined is why the account service does not know of the session yet.
	NotJoined error `json:"-"`
}
