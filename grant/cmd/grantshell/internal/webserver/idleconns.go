package webserver

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

const maxIdle = 1024

// idleConns closes the connection that has been outside a handler longest when there
// are too many, so that unauthenticated clients, whom our handlers refuse at once,
// can neither use up descriptors nor lock others out. Watching for http.StateIdle
// is not enough: a refused request stays active while net/http drains its body.
type idleConns struct {
	mu       sync.Mutex
	queue    list.List
	elements map[net.Conn]*list.Element
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func (c *idleConns) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		c.add(conn)
	case http.StateClosed, http.StateHijacked:
		c.remove(conn)
	}
}

// exempt relies on HTTP/1, which has one request at a time on a connection.
func (c *idleConns) exempt(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(net.Conn)
		c.remove(conn)
		defer c.add(conn)
		next.ServeHTTP(w, r)
	})
}

func (c *idleConns) add(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.elements[conn] = c.queue.PushBack(conn); c.queue.Len() > maxIdle {
		oldest := c.queue.Remove(c.queue.Front()).(net.Conn)
		delete(c.elements, oldest)
		go oldest.Close() // closing TLS can wait
	}
}

func (c *idleConns) remove(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.elements[conn]; element != nil {
		c.queue.Remove(element)
		delete(c.elements, conn)
	}
}
