package team_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// crowd is a service whose every session has a live grant. It returns a live
// check of a random one, and a request to a server that runs one bare query.
func crowd(b *testing.B, source string, sessions int) (check, bare func()) {
	r, raw := newRig(b, source, accounts.Limits{}), teamtest.Raw(b, source)
	must.Get(raw.Exec(fmt.Sprintf(`INSERT INTO grantwire_members VALUES ('%[1]s', 'red', '');
		WITH RECURSIVE n (i) AS (SELECT 1000000 UNION ALL SELECT i + 1 FROM n WHERE i < 999999 + %[2]d)
		INSERT INTO grantwire_sessions SELECT '_________________________' || i, 'red', 'owner', '%[3]x', TRUE, 1, 1, NULL FROM n;
		INSERT INTO grantwire_requests (session, id, requester, recipient_key, state, expires_at, grant_id, host_signature)
			SELECT id, 'r', '%[1]s', 'key', 'issued', 9000000000000, '%[4]s', 'signed' FROM grantwire_sessions;
		ANALYZE`, someone, sessions, sha256.Sum256([]byte("token")), grantOf(0))))
	pick := func() string { return fmt.Sprint("_________________________", 1000000+rand.N(sessions)) } //nolint:gosec // no secret

	query := must.Get(raw.Prepare(`SELECT consent FROM grantwire_sessions WHERE id = $1`))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var on bool
		if query.QueryRowContext(r.Context(), r.URL.RawQuery).Scan(&on) == nil && on {
			_, _ = io.WriteString(w, yes)
		}
	}))
	b.Cleanup(server.Close)
	token, id := must.Get(controlproto.ParseBearer("token")), grantOf(0)
	check = func() {
		live := must.Get(team.NewLiveCheck(team.LiveCheckConfig{
			URL: r.URL, Session: must.Get(controlproto.ParseSessionID(pick())),
			Token: func() controlproto.Bearer { return token }, Transport: r.Client().Transport,
		}))
		if !must.Get(live.Authorized(background, someone, id)) {
			b.Fatal("refused")
		}
	}
	return check, func() {
		resp := must.Get(server.Client().Get(server.URL + "?" + pick()))
		defer resp.Body.Close()
		if string(must.Get(io.ReadAll(resp.Body))) != yes {
			b.Fatal("refused")
		}
	}
}

// BenchmarkLiveCheck interleaves its cases, and reports the median ratio within a round.
func BenchmarkLiveCheck(b *testing.B) {
	teamtest.OnEach(b, func(b *testing.B, database teamtest.Database) {
		check, bare := crowd(b, database(b), 10_000)
		crowded, _ := crowd(b, database(b), 100_000)
		batch := func(op func()) float64 {
			start := time.Now()
			for range 50 {
				op()
			}
			return float64(time.Since(start))
		}
		var overBare, overFewer []float64
		for b.Loop() {
			floor, few, many := batch(bare), batch(check), batch(crowded)
			overBare, overFewer = append(overBare, few/floor), append(overFewer, many/few)
		}
		b.ReportMetric(0, "ns/op")
		for unit, ratios := range map[string][]float64{"check/bare": overBare, "100k/10k": overFewer} {
			slices.Sort(ratios)
			b.ReportMetric(ratios[len(ratios)/2], unit)
		}
	})
}

// BenchmarkGrant times a teammate from asking to the bearer, and an owner's yes,
// beside the same number of writes to the store and nothing else.
func BenchmarkGrant(b *testing.B) {
	teamtest.OnEach(b, func(b *testing.B, database teamtest.Database) {
		r := newRig(b, database(b), accounts.Limits{PerMember: 1 << 20})
		h := newHosting(b, r)
		defer h.book.Close()
		ctx, stop := context.WithCancel(background)
		var running sync.WaitGroup
		running.Go(func() { h.Run(ctx) })
		defer running.Wait()
		defer stop()
		measure := func(name string, writes int, op func()) {
			b.Run(name, func(b *testing.B) {
				var times, floors []time.Duration
				for b.Loop() {
					time.Sleep(200 * time.Millisecond) // under the host's limit on polls
					start := time.Now()
					op()
					middle := time.Now()
					for range writes {
						must.Succeed(b, r.store.Ping(ctx))
					}
					times, floors = append(times, middle.Sub(start)), append(floors, time.Since(middle))
					must.Succeed(b, h.book.RevokeAll(ctx))
				}
				slices.Sort(times)
				slices.Sort(floors)
				b.ReportMetric(float64(times[len(times)/2]), "ns/op")
				b.ReportMetric(float64(times[len(times)/2])/float64(floors[len(times)/2]), "call/writes")
			})
		}
		measure("ask", 3, func() { must.Get(must.Get(h.mate.Ask(ctx, h.id, seal.V2)).Wait(ctx, nil)) })
		members := 3
		for _, size := range []int{10, 1000} {
			for ; members < size; members++ {
				must.Succeed(b, r.add(h.name, must.Get(grant.ParseRequester(fmt.Sprint("member", members)))))
			}
			measure(fmt.Sprint("allow-", size), 4, func() {
				must.Get(h.owner.Allow(ctx, h.id, must.Get(h.owner.Consent(ctx, h.id)).Version))
			})
		}
	})
}
