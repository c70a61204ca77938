package grant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var observe = controlproto.Grant{Scopes: controlproto.Observe}

func mint(t *testing.T, b *Book) (*Grant, controlproto.Bearer) {
	t.Helper()
	_, bearer, err := b.Mint(t.Context(), observe)
	if err != nil {
		t.Fatal(err)
	}
	g, err := b.Check(bearer)
	if err != nil {
		t.Fatal(err)
	}
	return g, bearer
}

func TestExpiryAcrossClockSteps(t *testing.T) {
	for name, c := range map[string]struct{ step, left time.Duration }{
		"no step":          {0, time.Hour},
		"set back a day":   {-24 * time.Hour, time.Hour},
		"slept 40 minutes": {40 * time.Minute, 20 * time.Minute},
		"slept past it":    {2 * time.Hour, maxSleep},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var step atomic.Int64
				clock := systemClock()
				b := newBook(Config{}, func() instant {
					now := clock()
					now.wall = now.wall.Add(time.Duration(step.Load()))
					return now
				})
				g, bearer := mint(t, b)
				start := time.Now()
				step.Store(int64(c.step))
				<-g.Context().Done()
				if got, cause := time.Since(start), context.Cause(g.Context()); got != c.left || !errors.Is(cause, ErrExpired) {
					t.Errorf("cancelled after %v with %v, want %v", got, cause, c.left)
				}
				step.Store(int64(-48 * time.Hour))
				if _, err := b.Check(bearer); err == nil {
					t.Error("setting the clock back revived the grant")
				}
			})
		})
	}
}

func TestCheckDoesNotWaitForTheTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := systemClock()()
		b := newBook(Config{}, func() instant { return now })
		g, _ := mint(t, b)
		now.wall = now.wall.Add(time.Hour)
		if !errors.Is(g.Err(), ErrExpired) {
			t.Error("the grant outlived a suspend")
		}
	})
}

func TestMintRacingRotate(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	for range 300 {
		var wg sync.WaitGroup
		minted := make(chan controlproto.GrantID, 4)
		for range cap(minted) {
			wg.Go(func() {
				id, _, err := b.Mint(t.Context(), observe)
				if err != nil {
					t.Error(err)
				}
				minted <- id
			})
		}
		before := []controlproto.GrantID{<-minted}
		for len(minted) > 0 {
			before = append(before, <-minted)
		}
		if _, err := b.Rotate(t.Context(), controlproto.Password{}); err != nil || slices.ContainsFunc(before, b.Live) {
			t.Fatalf("a grant outlived the rotation (%v)", err)
		}
		wg.Wait()
		_ = b.RevokeAll(t.Context())
	}
}

func TestRefusals(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	g, _ := mint(t, b)
	done, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, noScopes := b.Mint(t.Context(), controlproto.Grant{})
	_, _, late := b.Mint(done, observe)
	_, _, nobody := b.MintTeam(t.Context(), Requester{}, controlproto.TTL{})
	_, noBearer := b.Check(controlproto.Bearer{})
	_, badRequester := ParseRequester("a\nb")
	for i, c := range [][2]error{
		{noScopes, controlproto.ErrBadScopes}, {late, context.Canceled}, {nobody, ErrBadRequester},
		{noBearer, ErrUnknown}, {badRequester, ErrBadRequester},
		{b.Revoke(done, controlproto.NewGrantID()), ErrUnknown}, {b.Revoke(done, g.ID()), nil}, {g.Err(), ErrRevoked},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestBearerIsNotKept(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	g, bearer := mint(t, b)
	leaktest.Check(t, g, []byte(bearer.Reveal()))
	leaktest.Check(t, b, []byte(bearer.Reveal()))
}

func ExampleLifetime() {
	day, _ := controlproto.ParseTTL("86400")
	fmt.Println(Lifetime(controlproto.Control, day))
	// Output: 1h0m0s <nil>
}
