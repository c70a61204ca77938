// Package webserver sets the limits of grantshell's HTTP servers.
package webserver

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxIdle bounds the connections that have no request under way.
const maxIdle = 256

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
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      15 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
		ConnState:         new(idlers).track,
		// Anyone can cause these, with a bad handshake.
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelInfo),
	}
}

// ShutDown gives the requests under way this long to finish.
func ShutDown(server *http.Server, grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = server.Shutdown(ctx)
	server.Close()
}

// idlers closes the connection that has been silent longest when there are too
// many, so that strangers can neither use up descriptors nor lock others out.
type idlers struct {
	mu    sync.Mutex
	conns []net.Conn
}

func (i *idlers) track(conn net.Conn, state http.ConnState) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.conns = slices.DeleteFunc(i.conns, func(c net.Conn) bool { return c == conn })
	if state == http.StateNew || state == http.StateIdle {
		i.conns = append(i.conns, conn)
	}
	if len(i.conns) > maxIdle {
		go i.conns[0].Close() // closing TLS can wait
		i.conns = slices.Delete(i.conns, 0, 1)
	}
}
