//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/seal"
)

// A churn is one session that asks, fetches and withdraws without pause, and
// remembers what the service has confirmed.
type churn struct {
	librarySession
	mate *team.Client

	requests  []*team.Request
	delivered map[controlproto.GrantID]int
	withdrawn []controlproto.GrantID // before a confirmed withdrawal
	off       bool                   // confirmed, with no "on" sent since
	bearers   []controlproto.Bearer
}

// fetch tries once, and does not wait for a service that is down.
func (c *churn) fetch(ctx context.Context, request *team.Request) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if got, err := request.Wait(context.WithValue(ctx, cancelKey{}, cancel), nil); err == nil {
		c.delivered[got.ID]++
		c.bearers = append(c.bearers, got.Bearer)
	}
}

type cancelKey struct{}

// run returns at the first error, as when the service was killed.
func (c *churn) run(ctx context.Context) (err error) {
	for err == nil {
		c.off = false
		var request *team.Request
		if err = c.allow(ctx); err == nil {
			request, err = c.mate.Ask(ctx, c.id, seal.V2)
		}
		if err == nil {
			c.requests = append(c.requests, request)
			c.fetch(ctx, request)
			c.fetch(ctx, request)
		}
		if err == nil || errors.Is(err, team.ErrFull) {
			err = c.withdraw(ctx)
		}
	}
	return err
}

func (c *churn) withdraw(ctx context.Context) error {
	_, err := c.owner.Withdraw(ctx, c.id)
	if err == nil {
		c.off, c.requests, c.withdrawn = true, nil, nil
		for id := range c.delivered {
			c.withdrawn = append(c.withdrawn, id)
		}
	}
	return err
}

// The service is killed at 10 random moments, or in CI 100, and with PostgreSQL the server too
// at every fifth.
func TestCrashes(t *testing.T) {
	t.Run("SQLite", func(t *testing.T) {
		db := teamtest.SQLite(t)
		crashes(t, db, filepath.Dir(db), nil)
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		// Only the store's own setting makes a commit durable here, and the server
		// logs every statement with its parameters.
		server := pgtest.StartServer(t, "synchronous_commit=off", "fsync=off", "log_statement=all",
			"logging_collector=on")
		var dir string
		raw := teamtest.Raw(t, server.URL)
		must.Succeed(t, errors.Join(raw.QueryRow(`SHOW data_directory`).Scan(&dir), raw.Close()))
		crashes(t, server.URL, dir, server)
	})
}

func crashes(t *testing.T, db, dir string, server *pgtest.Server) {
	s, ctx := startService(t, db), t.Context()
	var reports atomic.Int64
	credential := regexp.MustCompile(`gwh?_[A-Z2-7]{8}`) // how all bearers and tokens start
	watcher := roundTripper(func(r *http.Request) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/delivery") {
			reports.Add(1)
			body, _ := r.GetBody()
			if data, _ := io.ReadAll(body); credential.Match(data) {
				t.Error("a bearer was sent in the clear")
			}
		}
		resp, err := s.web.RoundTrip(r)
		if cancel, ok := r.Context().Value(cancelKey{}).(context.CancelFunc); ok {
			defer cancel()
			if err == nil {
				data, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				resp.Body = io.NopCloser(bytes.NewReader(data))
			}
		}
		return resp, err
	})
	owner, mate := newPerson(t, db, 1), newPerson(t, db, 2)
	var churns []*churn
	for range 3 {
		churns = append(churns, &churn{
			librarySession: newLibrarySession(s, owner, watcher), mate: mate.client(s, watcher),
			delivered: map[controlproto.GrantID]int{},
		})
	}
	kills := 100
	if testing.Short() || os.Getenv("CI") != "true" {
		kills = 10
	}
	for kill := range kills {
		var work sync.WaitGroup
		before := reports.Load()
		for _, c := range churns {
			work.Go(func() {
				if err := c.run(ctx); !errors.Is(err, team.ErrUnavailable) {
					t.Errorf("a crash gave %v", err)
				}
			})
		}
		eventually(t, "a report", func() bool { return reports.Load() > before })
		time.Sleep(rand.N(30 * time.Millisecond)) //nolint:gosec // no secret
		if server != nil && kill%5 == 0 {
			server.Kill()
			s.stop(os.Kill)
			server.Start()
		}
		s.stop(os.Kill)
		work.Wait()
		s.web.CloseIdleConnections()
		s.start()

		for _, c := range churns {
			if c.off {
				if _, err := c.mate.Ask(ctx, c.id, seal.V2); !errors.Is(err, team.ErrNoConsent) {
					t.Fatalf("kill %d lost a withdrawal: %v", kill, err)
				}
			}
			for _, request := range c.requests {
				c.fetch(ctx, request)
			}
			for _, id := range c.withdrawn {
				yes, err := c.Authorized(ctx, team.MemberAt(mate.address), id)
				if yes || err != nil || c.book.Live(id) {
					t.Fatalf("kill %d revived a grant: %v", kill, err)
				}
			}
			for _, times := range c.delivered {
				if times > 1 {
					t.Fatalf("kill %d: delivered %d times", kill, times)
				}
			}
			for _, id := range c.withdrawn {
				delete(c.delivered, id)
			}
			c.withdrawn = nil
		}
		// The table would fill before the hour that its rows are kept.
		raw := teamtest.Raw(t, db)
		_, err := raw.Exec(`DELETE FROM grantwire_requests WHERE acknowledged`)
		must.Succeed(t, errors.Join(err, raw.Close()))
	}

	s.stop(os.Kill)
	stored := slices.Concat(s.log.Bytes(), readTree(t, dir))
	if server != nil {
		dump, err := exec.Command("pg_dump", db).Output() //nolint:gosec // the test's own server
		must.Succeed(t, err)
		stored = append(stored, dump...)
	}
	if !bytes.Contains(stored, []byte(`{"k":"`)) {
		t.Error("the search does not even find a delivery")
	}
	// The pattern finds any, and the slower check, for other encodings, is for a few.
	if credential.Match(stored) {
		t.Error("a bearer or a token is stored")
	}
	for _, c := range churns {
		for _, secret := range append(c.bearers[max(0, len(c.bearers)-1):], c.Token()) {
			if leaktest.Shows(string(stored), []byte(secret.Reveal())) {
				t.Error("a bearer or a token is stored")
			}
		}
	}
	t.Logf("%d kills, %d reports, %d MiB searched", kills, reports.Load(), len(stored)>>20)
}

func readTree(t *testing.T, dir string) (all []byte) {
	tree := os.DirFS(dir)
	must.Succeed(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			data, _ := fs.ReadFile(tree, path) // a running server may have removed it
			all = append(all, data...)
		}
		return nil
	}))
	return all
}
