// Package host joins a terminal, a grant book, the control socket and the
// guarded tools into one session.
package host

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
)

// Config describes a session.
type Config struct {
	Command     []string
	Socket      string // empty for the session's usual place
	Input       bool
	LegacyGrant bool

	// Interactive puts the session on the process's own terminal.
	Interactive bool

	Logger     *slog.Logger
	RequestLog *slog.Logger // for the guard's record of each request; nil keeps none

	Listen      string           // the address for MCP
	Certificate *tls.Certificate // nil for plain HTTP, which is for loopback
	PublicHosts []string         // names that a proxy passes on, in lower case

	// Approvers, if any, decide on each call that types or interrupts.
	Approvers []envelope.PublicKey
	Hold      time.Duration

	// Owner, if set, opens the session at an account service, for Team.
	Owner *team.Client
	Team  team.Name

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
