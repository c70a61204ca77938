package sqlstore

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/grantwire/grantwire/controlproto"
)

// channel is PostgreSQL's, for LISTEN and NOTIFY. A payload is the sender's
// random name, a space and a session's id.
const channel = "grantwire_sessions"

// everySession stands for all of them in a signal.
var everySession controlproto.SessionID

// watchers wakes long polls, for this store's writes and on PostgreSQL also for
// those of other processes.
type watchers struct {
	name string

	mu       sync.Mutex
	watching map[controlproto.SessionID]map[chan struct{}]bool
	start    func() // starts the listener, which a store that nobody watches does not need
	stop     func()
}

// Watch implements [accounts.Store]. It misses other processes' changes on SQLite,
// and behind a connection pooler.
func (s *Store) Watch(session controlproto.SessionID) (_ <-chan struct{}, stop func()) {
	w, changed := &s.watchers, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watching == nil {
		w.watching = map[controlproto.SessionID]map[chan struct{}]bool{}
		if w.start != nil {
			w.start()
		}
	}
	if w.watching[session] == nil {
		w.watching[session] = map[chan struct{}]bool{}
	}
	w.watching[session][changed] = true
	return changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.watching[session], changed); len(w.watching[session]) == 0 {
			delete(w.watching, session)
		}
	}
}

func (w *watchers) signal(session controlproto.SessionID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wake := func(channels map[chan struct{}]bool) {
		for changed := range channels {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
	if session != everySession {
		wake(w.watching[session])
		return
	}
	for _, channels := range w.watching {
		wake(channels)
	}
}

func (w *watchers) payload(session controlproto.SessionID) string {
	return w.name + " " + session.String()
}

func (w *watchers) listenTo(config *pgx.ConnConfig) {
	ctx, cancel := context.WithCancel(context.Background())
	var listener sync.WaitGroup
	w.name, w.stop = rand.Text(), func() { cancel(); listener.Wait() }
	w.start = func() {
		listener.Go(func() {
			for ctx.Err() == nil {
				_ = w.listen(ctx, config) // the store's other calls report an outage
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
			}
		})
	}
}

// listen returns when its connection fails.
func (w *watchers) listen(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	w.signal(everySession) // for what changed while nobody listened
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if sender, id, _ := strings.Cut(n.Payload, " "); sender != w.name {
			session, _ := controlproto.ParseSessionID(id) // "" is everySession
			w.signal(session)
		}
	}
}

func (w *watchers) close() {
	if w.stop != nil {
		w.stop()
	}
}
