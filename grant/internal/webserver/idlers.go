package webserver

import (
	"container/list"
	"context"
	"net"
	"net/http"
	"sync"
)

const maxIdle = 1024

// idlers closes the connection that has been outside a handler longest when there
// are too many, so that strangers can neither use up descriptors nor lock others
// out. Our handlers refuse a stranger at once. It is not enough to watch for
// http.StateIdle: net/http then still waits for the body, as an active request.
type idlers struct {
	mu     sync.Mutex
	queue  list.List
	places map[net.Conn]*list.Element
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

func (i *idlers) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		i.add(conn)
	case http.StateClosed, http.StateHijacked:
		i.remove(conn)
	}
}

// exempt relies on HTTP/1, which has one request at a time on a connection.
func (i *idlers) exempt(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(net.Conn)
		i.remove(conn)
		defer i.add(conn)
		next.ServeHTTP(w, r)
	})
}

func (i *idlers) add(conn net.Conn) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.places[conn] = i.queue.PushBack(conn); i.queue.Len() > maxIdle {
		oldest := i.queue.Remove(i.queue.Front()).(net.Conn)
		delete(i.places, oldest)
		go oldest.Close() // closing TLS can wait
	}
}

func (i *idlers) remove(conn net.Conn) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if place := i.places[conn]; place != nil {
		i.queue.Remove(place)
		delete(i.places, conn)
	}
}
