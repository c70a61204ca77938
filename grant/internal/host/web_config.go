package host

import (
	"crypto/tls"
	"log/slog"
)

// WebConfig describes a session's MCP server.
type WebConfig struct {
	Listen      string           // the address for MCP
	Certificate *tls.Certificate // nil for plain HTTP, which is for loopback
	Decisions   *slog.Logger     // for the guard's record of each request; may be nil
}
