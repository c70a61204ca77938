package team

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
)

// A fullPipe takes writes until full is set, and then blocks them until drained is closed.
type fullPipe struct {
	full             atomic.Bool
	blocked, drained chan struct{}
	once             sync.Once
}

func (p *fullPipe) Write(line []byte) (int, error) {
	if p.full.Load() {
		p.once.Do(func() { close(p.blocked) })
		<-p.drained
	}
	return len(line), nil
}

// The book and the host usually share a log.
func TestABlockedLogKeepsNoGrantAlive(t *testing.T) {
	for name, duringMint := range map[string]bool{"during a mint": true, "during the withdrawal": false} {
		t.Run(name, func(t *testing.T) {
			s, pipe := newScripted(t), &fullPipe{blocked: make(chan struct{}), drained: make(chan struct{})}
			logger := slog.New(slog.NewTextHandler(pipe, nil))
			book := grant.NewBook(grant.Config{Logger: logger})
			defer book.Close()
			i := newIssuer(HostConfig{Owner: s.owner, Session: s.session, Book: book, Logger: logger})
			i.consent = s.issuer.current()
			mint := func(id RequestID) *grant.Grant {
				task := s.asks(id, alice).Requests[0]
				g, _, err := i.mint(t.Context(), request{s.session, task.Requester, id, task.Key}, task.Signature)
				must.Succeed(t, err)
				return g
			}
			grants := []*grant.Grant{mint("a"), mint("b")}

			var calls sync.WaitGroup
			defer calls.Wait()
			defer close(pipe.drained)
			pipe.full.Store(true)
			if duringMint {
				calls.Go(func() { mint("c") })
				<-pipe.blocked
			}
			calls.Go(func() { i.withdraw() })
			for _, g := range grants {
				select {
				case <-g.Context().Done():
				case <-time.After(10 * time.Second):
					t.Fatal("a team grant is live after the withdrawal")
				}
			}
		})
	}
}
