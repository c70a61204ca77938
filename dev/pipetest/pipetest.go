// Package pipetest connects a test's client and server in memory, so that their
// deadlines follow synctest's clock.
package pipetest

import (
	"context"
	"net"
)

// A Listener is made with make, and accepts what Dial opens.
type Listener chan net.Conn

// Addr returns nil.
func (Listener) Addr() net.Addr { return nil }

// Close may be called once.
func (l Listener) Close() error { close(l); return nil }

// Accept waits for Dial.
func (l Listener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// Dial waits for Accept.
func (l Listener) Dial(context.Context) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}
