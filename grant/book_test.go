package grant

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
	"weak"

	"go.uber.org/goleak"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

var observe = controlproto.Grant{Scopes: controlproto.Observe}

func mint(t *testing.T, b *Book) (*Grant, controlproto.Bearer) {
	t.Helper()
	_, bearer, err := b.Mint(t.Context(), observe)
	if err != nil {
		t.Fatal(err)
	}
	g, err := b.Authenticate(t.Context(), bearer)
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
				got, cause := time.Since(start), context.Cause(g.Context())
				if got != c.left || !errors.Is(cause, ErrExpired) {
					t.Errorf("cancelled after %v with %v, want %v", got, cause, c.left)
				}
				step.Store(int64(-48 * time.Hour))
				if _, err := b.Authenticate(t.Context(), bearer); err == nil {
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
		if !errors.Is(g.Check(t.Context()), ErrExpired) {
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
	_, noBearer := b.Authenticate(t.Context(), controlproto.Bearer{})
	_, badRequester := ParseRequester("a\nb")
	for i, c := range [][2]error{
		{noScopes, controlproto.ErrBadScopes}, {late, context.Canceled}, {nobody, ErrBadRequester},
		{noBearer, ErrUnknown}, {badRequester, ErrBadRequester},
		{b.Revoke(done, controlproto.NewGrantID()), ErrUnknown},
		{b.Revoke(done, g.ID()), nil}, {g.Check(t.Context()), ErrRevoked},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}

func TestBearerIsNotPrinted(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	g, bearer := mint(t, b)
	leaktest.Check(t, g, []byte(bearer.Reveal()))
	leaktest.Check(t, b, []byte(bearer.Reveal()))
}

// holds reports whether any string or bytes that v reaches contain text.
func holds(v reflect.Value, text string, seen map[unsafe.Pointer]bool) bool {
	var parts []reflect.Value
	switch v.Kind() {
	case reflect.String:
		return strings.Contains(v.String(), text)
	case reflect.Pointer:
		if !v.IsNil() && !seen[v.UnsafePointer()] {
			seen[v.UnsafePointer()], parts = true, append(parts, v.Elem())
		}
	case reflect.Interface:
		parts = append(parts, v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			parts = append(parts, field)
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, key, value)
		}
	case reflect.Slice, reflect.Array:
		var raw []byte
		for _, element := range v.Seq2() {
			if parts = append(parts, element); element.Kind() == reflect.Uint8 {
				raw = append(raw, byte(element.Uint())) //nolint:gosec // it is a byte
			}
		}
		parts = append(parts, reflect.ValueOf(string(raw)))
	}
	return slices.ContainsFunc(parts, func(part reflect.Value) bool { return holds(part, text, seen) })
}

// The walk finds a copy of the bearer, and the collector finds the bearer itself,
// even in a closure.
func TestBearerIsNotKept(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	_, bearer := mint(t, b)
	text := strings.Clone(bearer.Reveal())
	original := weak.Make(unsafe.StringData(bearer.Reveal())) //nolint:gosec // to see it freed
	if !holds(reflect.ValueOf(struct{ kept any }{&[][]byte{[]byte(text)}}), text, map[unsafe.Pointer]bool{}) {
		t.Fatal("the walk is blind")
	}
	runtime.GC()
	if original.Value() != nil || holds(reflect.ValueOf(b), text[len(text)-20:], map[unsafe.Pointer]bool{}) {
		t.Error("the book keeps the bearer")
	}
}

func TestRoles(t *testing.T) {
	var told []*Grant
	b := NewBook(Config{
		Roles:  policy.Roles{"reader": {TTL: 8 * time.Hour}, "plain": {}},
		OnMint: func(g *Grant, _ controlproto.Bearer) { told = append(told, g) },
	})
	defer b.Close()
	label, _ := controlproto.ParseLabel("editor")
	for i, c := range []struct {
		role, ttl, name, listed string
		lifetime                time.Duration
	}{
		{"reader", "0", "reader", "[role:reader]", 8 * time.Hour},
		{"reader", "60", "reader", "[role:reader]", time.Minute},
		{"reader", "9223372036854775807", "reader", "[role:reader]", 8 * time.Hour},
		{"plain", "86400", "plain", "[role:plain]", time.Hour},
		{"control", "0", "observe", "[observe]", 15 * time.Minute},
	} {
		ttl, _ := controlproto.ParseTTL(c.ttl)
		g, bearer, err := b.MintRole(t.Context(), c.role, label, ttl)
		if checked, _ := b.Authenticate(t.Context(), bearer); err != nil || checked != g || told[i] != g {
			t.Fatalf("%+v: %v", c, err)
		}
		info := g.entry.info()
		if g.RoleName() != c.name || g.Label() != "editor" ||
			fmt.Sprint(info.Scopes) != c.listed || info.ExpiresAt.Sub(info.CreatedAt) != c.lifetime {
			t.Errorf("%+v: got %s, %+v", c, g.RoleName(), info)
		}
	}
	for _, name := range []string{"editor", "Reader", "", "observe,input", "invalid scopes"} {
		_, _, err := b.MintRole(t.Context(), name, label, controlproto.TTL{})
		if !errors.Is(err, ErrUnknownRole) ||
			!strings.Contains(err.Error(), fmt.Sprintf("%q: this host has plain, reader, observe", name)) {
			t.Errorf("%q: %v", name, err)
		}
	}
	bad := NewBook(Config{Roles: policy.Roles{"a b": {}}})
	if _, _, err := bad.MintRole(t.Context(), "a b", label, controlproto.TTL{}); !errors.Is(err, policy.ErrBadRole) {
		t.Errorf("a bad role gave %v", err)
	}
	b.Close()
	g, _, err := b.MintRole(t.Context(), "reader", label, controlproto.TTL{})
	if g != nil || !errors.Is(err, ErrClosed) || len(told) != 5 {
		t.Errorf("a closed book gave %v", err)
	}
}

// One teammate cannot take the others' places, and however they fill the book, the
// owner can mint and list.
func TestTeamLimits(t *testing.T) {
	long := strings.Repeat(`"`, 254)
	for name, least := range map[string]int{"ann": 40, "fills-it-fully": 40, long: 12} {
		b := NewBook(Config{MaxScopes: controlproto.ControlInterrupt})
		defer b.Close()
		minted := 0
		for i := range 200 {
			requester, _ := ParseRequester(fmt.Sprint(name, i/10))
			if _, _, err := b.MintTeam(t.Context(), requester, controlproto.TTL{}); err == nil {
				minted++
			} else if !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
			if i == 9 && minted != sessionMaxLive {
				t.Errorf("one teammate got %d grants", minted)
			}
		}
		label, _ := controlproto.ParseLabel(long + `""`)
		for range sessionMaxLive {
			_, _, err := b.Mint(t.Context(), controlproto.Grant{Label: label, Scopes: controlproto.ControlInterrupt})
			if err != nil {
				t.Fatal(err)
			}
		}
		list, _ := b.List(t.Context())
		_, err := (controlproto.Reply{OK: true, Grants: list}).Encode(controlproto.VerbList)
		if err != nil || minted < least {
			t.Errorf("%d team grants: %v", minted, err)
		}
	}
}

func TestEndedBearerIsRecognised(t *testing.T) {
	b := NewBook(Config{})
	defer b.Close()
	g, bearer := mint(t, b)
	for i := range maxEnded + 1 {
		_ = b.RevokeAll(t.Context())
		_, err := b.Authenticate(t.Context(), bearer)
		ended, known := errors.AsType[*EndedError](err)
		if !errors.Is(err, ErrUnknown) ||
			known != (i < maxEnded) || known && (ended.ID != g.ID() || !errors.Is(err, ErrRevoked)) {
			t.Fatalf("after %d more: %v", i, err)
		}
		mint(t, b)
	}
}

func TestRequesterIsEscaped(t *testing.T) {
	var r Requester
	if err := r.UnmarshalText([]byte("a\u202eb")); err != nil || r.UnmarshalText(nil) == nil {
		t.Fatal(err)
	}
	r, _ = ParseRequester("a\u202eb")
	var log strings.Builder
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "alone", r, "inside", []Requester{r})
	if strings.Contains(log.String(), "\u202e") || strings.Count(log.String(), "u202eb") != 2 {
		t.Errorf("got %s", &log)
	}
}

func ExampleLifetime() {
	day, _ := controlproto.ParseTTL("86400")
	fmt.Println(Lifetime(controlproto.Control, day))
	// Output: 1h0m0s <nil>
}

func TestContextEndsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := NewBook(Config{Ends: time.Now().Add(1000 * time.Hour)}), time.Now()
		ttl, _ := controlproto.ParseTTL("13")
		g, _, _ := b.MintRole(t.Context(), "observe", controlproto.Label{}, ttl)
		if <-g.Context().Done(); time.Since(start) != 13*time.Second {
			t.Errorf("it ended after %v", time.Since(start))
		}
		time.Sleep(999 * time.Hour)
		mint(t, b)
		b.Close()
	})
}

func TestDistantEndLeavesTheBookOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBook(Config{Ends: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)})
		defer b.Close()
		time.Sleep(time.Until(time.Now().AddDate(50, 0, 0)))
		mint(t, b)
	})
}

// Each wake-up reads the clock once.
func TestOneTimerRunsOnlyWhileAGrantIsLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		clock := systemClock()
		b := newBook(Config{}, func() instant { reads.Add(1); return clock() })
		wakeUps := func(during time.Duration) int64 {
			reads.Store(0)
			time.Sleep(during)
			synctest.Wait()
			return reads.Load()
		}
		mint(t, b)
		g, _ := mint(t, b)
		if got := wakeUps(maxSleep); got != 1 {
			t.Errorf("%d wake-ups for two grants", got)
		}
		<-g.Context().Done()
		if got := wakeUps(time.Hour); got != 0 {
			t.Errorf("%d wake-ups after they expired", got)
		}
		mint(t, b)
		b.Close()
		if got := wakeUps(time.Hour); got != 0 {
			t.Errorf("%d wake-ups after Close", got)
		}
	})
}
