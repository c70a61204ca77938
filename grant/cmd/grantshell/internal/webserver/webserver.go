// Package webserver sets the limits of grantshell's HTTP servers.
package webserver

import (
	"bytes"
	"container/list"
	"context"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Listen returns a listener, with TLS if there is a certificate, and the URL
// that clients should use.
func Listen(address string, certificate *tls.Certificate) (_ net.Listener, url string, _ error) {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, "", err
	}
	if certificate == nil {
		return l, "http://" + l.Addr().String(), nil
	}
	// Clients must use a name that the certificate has.
	leaf := certificate.Leaf
	name, _, _ := net.SplitHostPort(address)
	if leaf.VerifyHostname(name) != nil {
		if i := slices.IndexFunc(leaf.DNSNames, func(n string) bool { return !strings.Contains(n, "*") }); i >= 0 {
			name = leaf.DNSNames[i]
		} else if len(leaf.IPAddresses) > 0 {
			name = leaf.IPAddresses[0].String()
		}
	}
	_, port, _ := net.SplitHostPort(l.Addr().String())
	l = tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{*certificate}})
	return l, "https://" + net.JoinHostPort(name, port), nil
}

// New returns a server with a limit on all that a client can hold. A handler
// that needs longer lifts the deadlines itself.
func New(handler http.Handler, logger *slog.Logger) *http.Server {
	idle := &idleConns{elements: map[net.Conn]*list.Element{}}
	return &http.Server{
		Handler:           idle.exempt(handler),
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      15 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
		ConnContext:       withConn,
		ConnState:         idle.track,
		ErrorLog:          log.New(serverLog{logger}, "", 0),
	}
}

// serverLog leaves out bad handshakes, with which anyone could fill a log.
type serverLog struct{ logger *slog.Logger }

func (l serverLog) Write(line []byte) (int, error) {
	if !bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		l.logger.Error("HTTP server", "cause", string(bytes.TrimSpace(line)))
	}
	return len(line), nil
}

// ShutDown gives the requests in progress this long to finish.
func ShutDown(server *http.Server, grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = server.Shutdown(ctx)
	server.Close()
}
