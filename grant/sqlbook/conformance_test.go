package sqlbook_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

var (
	quiet = slog.New(slog.DiscardHandler)
	roles = policy.Roles{"reader": {TTL: 8 * time.Hour}, "editor": {}}
)

func open(t testing.TB, source string) *sqlbook.DB {
	t.Helper()
	db, err := sqlbook.Open(t.Context(), source)
	must.Succeed(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func bookOn(t testing.TB, store grant.Store, maxLive int) *grant.Book {
	book := grant.NewBook(grant.Config{Roles: roles, Store: store, MaxLive: maxLive, Logger: quiet})
	t.Cleanup(book.Close)
	return book
}

func mint(t testing.TB, book *grant.Book, role string) (*grant.Grant, controlproto.Bearer) {
	t.Helper()
	g, bearer, err := book.MintRole(t.Context(), role, must.Get(controlproto.ParseLabel("Agent 007 é")),
		controlproto.TTL{})
	must.Succeed(t, err)
	return g, bearer
}

// A pair is two replicas' views of the same stores. In memory they are one.
type pair struct {
	*testing.T
	a, b                 *grant.Book
	requestsA, requestsB approvals.Store
}

const maxLive = 12

// The checks run on a fake clock, each on empty stores.
func TestConformance(t *testing.T) {
	checks := map[string]func(pair){
		"Grants": checkGrants, "Limit": checkLimit, "List": checkList,
		"Identity": checkIdentity, "RevokedIdentity": checkRevokedIdentity,
		"Requests": checkRequests, "RequestLists": checkRequestLists, "OneWriterWins": checkOneWriterWins,
		"Prune": checkPrune,
	}
	for name, database := range map[string]teamtest.Database{
		"Memory": nil, "SQLite": teamtest.SQLite, "PostgreSQL": pgtest.URL, "PgBouncer": teamtest.PgBouncer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var source string
			if database != nil {
				source = database(t)
			}
			for name, check := range checks {
				t.Run(name, func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { check(newPair(t, source)) })
				})
			}
		})
	}
}

func newPair(t *testing.T, source string) pair {
	if source == "" {
		book, requests := bookOn(t, nil, maxLive), approvals.NewMemoryStore()
		return pair{t, book, book, requests, requests}
	}
	a, b := open(t, source), open(t, source)
	must.Get(teamtest.Raw(t, source).Exec(`DELETE FROM grantwire_book_grants; DELETE FROM grantwire_book_requests;
		UPDATE grantwire_book SET added = 0, live = 0`))
	return pair{t, bookOn(t, a.Grants(), maxLive), bookOn(t, b.Grants(), maxLive), a.Requests(), b.Requests()}
}

func checkGrants(s pair) {
	ctx := s.Context()
	revoked, revokedBearer := mint(s, s.a, "reader")
	expired, expiredBearer := mint(s, s.a, "editor")
	last, lastBearer := mint(s, s.a, "observe")
	g := must.Get(s.b.Authenticate(ctx, revokedBearer))
	if g.ID() != revoked.ID() || g.RoleName() != "reader" || g.Label() != "Agent 007 é" || g.Subject() != "" ||
		g.Scopes() != 0 || time.Until(g.ExpiresAt()) != 8*time.Hour || g.Check(ctx) != nil {
		s.Errorf("the other replica sees %+v until %v", g.Caller(), g.ExpiresAt())
	}
	if scopes := must.Get(s.b.Grant(ctx, last.ID())).Scopes(); scopes != controlproto.Observe {
		s.Errorf("a preset has the scopes %v", scopes)
	}
	must.Be(s, must.Err(s.b.Authenticate(ctx, controlproto.NewBearer())), grant.ErrUnknown)
	must.Be(s, must.Err(s.b.Grant(ctx, controlproto.NewGrantID())), grant.ErrUnknown)
	must.Be(s, s.b.Revoke(ctx, controlproto.NewGrantID()), grant.ErrUnknown)

	done, cancel := context.WithCancel(ctx)
	cancel()
	watched := revoked.Context()
	synctest.Wait()
	must.Succeed(s, s.b.Revoke(done, g.ID()))
	must.Succeed(s, s.b.Revoke(ctx, g.ID()))
	must.Be(s, revoked.Check(ctx), grant.ErrRevoked)
	_, err := s.a.Authenticate(ctx, revokedBearer)
	ended, ok := errors.AsType[*grant.EndedError](err)
	if !ok || ended.ID != g.ID() || !errors.Is(err, grant.ErrRevoked) {
		s.Errorf("a revoked bearer gave %v", err)
	}
	time.Sleep(10 * time.Second)
	synctest.Wait()
	must.Be(s, context.Cause(watched), grant.ErrRevoked)

	time.Sleep(time.Until(expired.ExpiresAt()) - time.Millisecond)
	must.Succeed(s, must.Err(s.b.Authenticate(ctx, expiredBearer)))
	<-expired.Context().Done()
	if late := time.Since(expired.ExpiresAt()); late != 0 {
		s.Errorf("the context ended %v after the grant", late)
	}
	must.Be(s, must.Err(s.b.Authenticate(ctx, expiredBearer)), grant.ErrExpired)
	must.Succeed(s, s.b.Revoke(ctx, expired.ID()))
	must.Be(s, expired.Check(ctx), grant.ErrExpired)

	_, bearer := mint(s, s.a, "reader")
	must.Succeed(s, s.b.RevokeAll(ctx))
	must.Be(s, must.Err(s.a.Authenticate(ctx, bearer)), grant.ErrRevoked)
	must.Be(s, must.Err(s.a.Authenticate(ctx, lastBearer)), grant.ErrExpired)
}

// fill mints at both replicas at once, and returns the grants that there was room for.
func (s pair) fill() (minted []*grant.Grant) {
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, book := range []*grant.Book{s.a, s.b} {
		wg.Go(func() {
			for range maxLive + 1 {
				g, _, err := book.MintRole(s.Context(), "editor", controlproto.Label{}, controlproto.TTL{})
				if err != nil {
					must.Be(s, err, grant.ErrFull)
					continue
				}
				mu.Lock()
				minted = append(minted, g)
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	return minted
}

func checkLimit(s pair) {
	first := s.fill()
	for range 2 {
		must.Succeed(s, s.b.Revoke(s.Context(), first[0].ID()))
	}
	afterRevoke := s.fill()
	time.Sleep(time.Hour + time.Minute)
	must.Succeed(s, s.b.Revoke(s.Context(), afterRevoke[0].ID()))
	afterExpiry := s.fill()
	must.Succeed(s, s.b.RevokeAll(s.Context()))
	got := []int{len(first), len(afterRevoke), len(afterExpiry), len(s.fill())}
	if !slices.Equal(got, []int{maxLive, 1, maxLive, maxLive}) {
		s.Errorf("there was room for %v", got)
	}
}

func checkList(s pair) {
	var live, ended []controlproto.GrantInfo
	for i := range 20 {
		time.Sleep(time.Second)
		g, _ := mint(s, s.a, "reader")
		info := controlproto.GrantInfo{
			ID: g.ID(), Label: g.Label(), Scopes: []controlproto.Scope{"role:reader"},
			CreatedAt: time.Now(), ExpiresAt: g.ExpiresAt(), Live: i%2 == 0, Revoked: i%2 == 1,
		}
		if info.Live {
			live = append(live, info)
		} else {
			ended = append(ended, info)
			must.Succeed(s, s.a.Revoke(s.Context(), g.ID()))
		}
	}
	compare := func(list []controlproto.GrantInfo) {
		s.Helper()
		got := must.Get(s.b.List(s.Context()))
		if diff := cmp.Diff(list, got, cmpopts.EquateComparable(controlproto.GrantID{})); diff != "" {
			s.Error(diff)
		}
	}
	compare(slices.Concat(live, ended[2:]))
	time.Sleep(time.Until(live[0].ExpiresAt))
	live[0].Live = false
	compare(slices.Concat(live[1:], ended[3:], live[:1]))
}

func token(subject, role string) grant.Identity {
	return grant.Identity{Subject: subject, Role: role, IssuedAt: time.Now(), Expires: time.Now().Add(5 * time.Minute)}
}

func checkIdentity(s pair) {
	ctx := s.Context()
	ids := make([]controlproto.GrantID, 6)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() { ids[i] = must.Get([]*grant.Book{s.a, s.b}[i%2].Identify(ctx, token("ann", "editor"))).ID() })
	}
	if wg.Wait(); len(slices.Compact(ids)) != 1 {
		s.Fatalf("one sign-in has the grants %v", ids)
	}
	first := must.Get(s.a.Grant(ctx, ids[0]))
	for range 12 {
		time.Sleep(25 * time.Minute)
		g := must.Get(s.b.Identify(ctx, token("ann", "editor")))
		left := time.Until(g.ExpiresAt()) - 5*time.Minute
		if g.Caller() != (policy.Caller{Grant: ids[0], Role: "editor", Subject: "ann"}) ||
			left < time.Hour/2 || left > time.Hour {
			s.Fatalf("a refreshed token has %+v for %v", g.Caller(), left)
		}
	}
	must.Succeed(s, first.Check(ctx))
	if list := must.Get(s.a.List(ctx)); len(list) != 1 || list[0].Label != "user:ann" || first.Label() != "" {
		s.Errorf("the list is %+v", list)
	}
	for _, other := range []grant.Identity{token("Ann", "editor"), token("ann", "reader"), token("ann", "control")} {
		if g := must.Get(s.a.Identify(ctx, other)); g.ID() == ids[0] || g.Scopes() > controlproto.Observe {
			s.Errorf("%+v got %+v", other, g.Caller())
		}
	}

	stale := token("ann", "editor")
	time.Sleep(2 * time.Hour)
	must.Be(s, must.Err(s.a.Identify(ctx, stale)), grant.ErrBadIdentity)
	if g := must.Get(s.a.Identify(ctx, token("ann", "editor"))); g.ID() == ids[0] {
		s.Error("an expired grant was revived")
	}
	must.Be(s, first.Check(ctx), grant.ErrExpired)
	must.Be(s, must.Err(s.a.Identify(ctx, token("ann", "admin"))), grant.ErrUnknownRole)
	for _, subject := range []string{"", "a\nb", "\xff", strings.Repeat("a", 257)} {
		must.Be(s, must.Err(s.a.Identify(ctx, token(subject, "editor"))), grant.ErrBadIdentity)
	}
}

func checkRevokedIdentity(s pair) {
	ctx, old := s.Context(), token("ann", "editor")
	old.Expires = time.Now().Add(48 * time.Hour)
	undated := old
	undated.IssuedAt = time.Time{}
	first := must.Get(s.a.Identify(ctx, old))
	must.Succeed(s, s.b.Revoke(ctx, first.ID()))
	refused := func() {
		s.Helper()
		must.Be(s, must.Err(s.a.Identify(ctx, old)), grant.ErrRevoked)
		must.Be(s, must.Err(s.a.Identify(ctx, undated)), grant.ErrRevoked)
		must.Be(s, first.Check(ctx), grant.ErrRevoked)
	}
	refused()

	time.Sleep(time.Second)
	second := must.Get(s.a.Identify(ctx, token("ann", "editor")))
	if second.ID() == first.ID() {
		s.Error("a revoked grant was revived")
	}
	refused()
	time.Sleep(47 * time.Hour) // long after the new token and the role's lifetime
	mint(s, s.a, "editor")
	refused()

	must.Succeed(s, s.b.RevokeAll(ctx))
	must.Be(s, second.Check(ctx), grant.ErrRevoked)
	refused()
	time.Sleep(2 * time.Hour)
	undated.Expires = time.Now().Add(time.Hour)
	must.Succeed(s, must.Err(s.a.Identify(ctx, undated)))
}

func digest(parts ...any) approval.Digest { return sha256.Sum256(fmt.Append(nil, parts...)) }

var someGrant = must.Get(controlproto.ParseGrantID("AAAAAAAAAAAAAAAAAAAAAA"))

func newRow(n int) approvals.Row {
	return approvals.Row{
		Digest: digest(n), Grant: someGrant, Call: digest("call", n), Key: digest("key", n), Attempt: 1,
		Request: []byte("\x00\xff request"), Version: 1, Open: true, Changed: time.Now().Truncate(time.Second),
		Progress: []byte("007"),
	}
}

func wantRow(t testing.TB, store approvals.Store, row approvals.Row) {
	t.Helper()
	got, err := store.Get(t.Context(), approvals.NameOf(row.Digest))
	if !reflect.DeepEqual(got, row) {
		t.Errorf("%v: got\n%.600s\nwant\n%.600s", err, fmt.Sprint(got), fmt.Sprint(row))
	}
}

func checkRequests(s pair) {
	ctx, row := s.Context(), newRow(1)
	must.Be(s, must.Err(s.requestsB.Get(ctx, approvals.NameOf(row.Digest))), approvals.ErrUnknown)
	must.Be(s, must.Err(s.requestsB.Latest(ctx, row.Key)), approvals.ErrUnknown)
	must.Be(s, s.requestsA.Replace(ctx, row), approvals.ErrConflict)
	must.Succeed(s, s.requestsA.Add(ctx, row))
	wantRow(s, s.requestsB, row)

	again := newRow(2)
	again.Key = row.Key
	must.Be(s, s.requestsB.Add(ctx, again), approvals.ErrConflict)
	again.Attempt = 2
	must.Succeed(s, s.requestsB.Add(ctx, again))
	if latest := must.Get(s.requestsA.Latest(ctx, row.Key)); latest.Digest != again.Digest {
		s.Errorf("the latest is attempt %d", latest.Attempt)
	}

	row.Version, row.Open, row.Changed = 2, false, row.Changed.Add(time.Second)
	row.Progress, row.Result = []byte("done"), []byte(strings.Repeat("\x00large", 1<<18))
	forged := row
	forged.Request, forged.Attempt = []byte("another"), 9
	must.Succeed(s, s.requestsB.Replace(ctx, forged))
	for _, version := range []int64{1, 2, 4} {
		forged.Version = version
		must.Be(s, s.requestsA.Replace(ctx, forged), approvals.ErrConflict)
	}
	wantRow(s, s.requestsA, row)

	var names []approvals.Name
	for n := range 2000 {
		names = append(names, approvals.NameOf(digest(n)))
	}
	versions := must.Get(s.requestsA.Versions(ctx, names))
	if len(versions) != 2 ||
		versions[names[1]] != 2 || versions[names[2]] != 1 || len(must.Get(s.requestsA.Versions(ctx, nil))) != 0 {
		s.Errorf("the versions are %v", versions)
	}
}

func checkRequestLists(s pair) {
	ctx, other := s.Context(), controlproto.NewGrantID()
	var rows []approvals.Row
	for n := range 24 {
		row := newRow(n)
		row.Open, row.Call = n%2 == 0, digest("call", n/2%2)
		if n/4%2 == 0 {
			row.Grant = other
		}
		rows = append(rows, row)
		must.Succeed(s, s.requestsA.Add(ctx, row))
	}
	for bits := range 16 {
		f := approvals.Filter{Open: bits&1 != 0, Reverse: bits&2 != 0, Limit: 2}
		if bits&4 != 0 {
			f.Grant = other
		}
		if bits&8 != 0 {
			f.Call = rows[0].Call
		}
		var wanted, got []approvals.Name
		for _, row := range rows {
			if (row.Open || !f.Open) && (bits&4 == 0 || row.Grant == other) && (bits&8 == 0 || row.Call == f.Call) {
				wanted = append(wanted, approvals.NameOf(row.Digest))
			}
		}
		if f.Reverse {
			slices.Reverse(wanted)
		}
		for range rows {
			page := must.Get(s.requestsB.List(ctx, f))
			if len(page) != min(2, len(wanted)-len(got)) {
				s.Fatalf("%+v: a page has %d rows", f, len(page))
			}
			for _, listed := range page {
				got, f.After = append(got, listed.Name), listed.Seq
			}
		}
		if !slices.Equal(got, wanted) {
			s.Errorf("%+v: got %x, want %x", f, got, wanted)
		}
	}
}

// This is what keeps an approved call from running twice.
func checkOneWriterWins(s pair) {
	race := func(write func(approvals.Store, int) error) {
		s.Helper()
		errs := make([]error, 8)
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = write([]approvals.Store{s.requestsA, s.requestsB}[i%2], i) })
		}
		wg.Wait()
		errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, approvals.ErrConflict) })
		if len(errs) != 1 || errs[0] != nil {
			s.Errorf("beside the conflicts, the writes gave %v", errs)
		}
	}
	key := digest("one key")
	race(func(store approvals.Store, i int) error {
		row := newRow(i)
		row.Key = key
		return store.Add(s.Context(), row)
	})
	for range 4 {
		row := must.Get(s.requestsA.Latest(s.Context(), key))
		row.Version++
		race(func(store approvals.Store, _ int) error { return store.Replace(s.Context(), row) })
	}

	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() { must.Be(s, s.requestsB.Add(s.Context(), newRow(100+i)), nil) })
	}
	wg.Wait()
}

func checkPrune(s pair) {
	ctx, now := s.Context(), time.Now().Truncate(time.Second)
	var rows []approvals.Row
	for n := range 8 {
		row := newRow(n)
		row.Open, row.Changed, row.Result = n >= 4, now.Add(time.Duration(n%4)*time.Second), []byte("result")
		rows = append(rows, row)
		must.Succeed(s, s.requestsA.Add(ctx, row))
	}
	must.Succeed(s, s.requestsB.Prune(ctx, rows[1].Changed, rows[3].Changed))
	must.Be(s, must.Err(s.requestsA.Get(ctx, approvals.NameOf(rows[0].Digest))), approvals.ErrUnknown)
	must.Be(s, must.Err(s.requestsA.Latest(ctx, rows[0].Key)), approvals.ErrUnknown)
	rows[1].Result, rows[2].Result = nil, nil
	for _, row := range rows[1:] {
		wantRow(s, s.requestsA, row)
	}
}
