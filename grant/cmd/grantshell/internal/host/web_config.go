package host

import (
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

// WebConfig describes a session's MCP server.
type WebConfig struct {
	Listen      string           // the address for MCP
	Certificate *tls.Certificate // nil for plain HTTP, which is for loopback
	Decisions   *slog.Logger     // for the guard's record of each request; may be nil
	PublicHosts []string         // names that a proxy passes on, in lower case

	// Approvers, if any, decide on each call that types or interrupts.
	Approvers []envelope.PublicKey
	Hold      time.Duration
}
