package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

var (
	labels = rapid.OneOf(
		rapid.SampledFrom([]string{"", "Agent control 86400", "team:teammate", `","scopes":"control`, "x controlInterrupt 0", "\u202eevresbo"}),
		rapid.StringMatching(`[^\pC]{0,60}`),
	)
	seconds = rapid.OneOf(rapid.SampledFrom([]int64{0, 1, 899, 900, 3600, 3601, 43200, 43201, 9223372037, math.MaxInt64}), rapid.Int64Min(0))
	presets = rapid.SampledFrom([]controlproto.Scopes{controlproto.Observe, controlproto.Control, controlproto.ControlInterrupt})
	scopes  = []controlproto.Scope{"observe", "input", "interrupt"}
)

// An entry is the model of one grant: what the list should say of it.
type entry struct {
	controlproto.GrantInfo
	bearer controlproto.Bearer
	team   bool
	flight <-chan answer
	next   chan struct{} // makes a call that streams send progress; nil for one that blocks
	sent   int           // the progress messages that must have left
	doomed int           // the status that a failed check has in store for the call
}

type machine struct {
	f       *fixture
	most    controlproto.Scopes
	ends    time.Time
	closed  bool
	consent atomic.Int64 // the status that a team grant gets
	streams sync.Map     // from a grant's id to its entry's next
	all     []*entry
	dead    []*entry
}

func TestAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			m := &machine{most: presets.Draw(t, "most")}
			m.ends = time.Now().Add(rapid.SampledFrom([]time.Duration{1000 * time.Hour, 2 * time.Hour, 1000 * time.Second}).Draw(t, "session"))
			m.consent.Store(200)
			m.f = newFixture(t, mcpguard.Config{
				Book: grant.NewBook(grant.Config{MaxScopes: m.most, Ends: m.ends}),
				LiveCheck: liveFunc(func() (bool, error) {
					if m.consent.Load() == 503 {
						return false, errors.New("down")
					}
					return m.consent.Load() == 200, nil
				}),
			})
			m.f.during = m.streamProgress
			t.Repeat(map[string]func(*rapid.T){
				"": m.compare, "mint": m.mint, "use": m.use, "block": m.block, "stream": m.stream, "progress": m.progress, "revoke": m.revoke, "end": m.end, "sleep": m.sleep,
				"consent": func(t *rapid.T) { m.consent.Store(rapid.SampledFrom([]int64{200, 403, 503}).Draw(t, "answer")) },
			})
		})
	})
}

func (m *machine) live() []*entry {
	return slices.DeleteFunc(slices.Clone(m.all), func(e *entry) bool { return !e.Live })
}

func (m *machine) kill(e *entry, revoked bool) {
	if e.Live {
		e.Live, e.Revoked, m.dead = false, revoked, append(m.dead, e)
	}
}

func (m *machine) pick(t *rapid.T) *entry {
	if len(m.all) == 0 {
		t.Skip()
	}
	return m.all[len(m.all)-1-rapid.IntRange(0, len(m.all)-1).Draw(t, "age")]
}

func (m *machine) mint(t *rapid.T) {
	for range rapid.IntRange(1, 5).Draw(t, "count") {
		label, asked, ttl := labels.Draw(t, "label"), presets.Draw(t, "scopes"), seconds.Draw(t, "ttl")
		ask := controlproto.Grant{Label: must.Get(controlproto.ParseLabel(label)), Scopes: asked, TTL: must.Get(controlproto.ParseTTL(fmt.Sprint(ttl)))}
		e := &entry{team: rapid.Bool().Draw(t, "team")}
		var err, want error
		if e.team {
			var g *grant.Grant
			requester := rapid.SampledFrom([]string{"ann", `","scopes":"control`}).Draw(t, "requester")
			if g, e.bearer, err = m.f.book.MintTeam(context.Background(), must.Get(grant.ParseRequester(requester)), ask.TTL); err == nil {
				e.ID = g.ID()
			}
			label, asked = "team:"+requester, controlproto.Observe
		} else {
			line := must.Get(must.Get(controlproto.NewGrant(ask)).Encode())
			e.ID, e.bearer, err = m.f.book.Mint(context.Background(), must.Get(controlproto.Decoder{}.Decode(line)).Grant())
		}
		if m.closed {
			want = grant.ErrClosed
		} else if len(slices.DeleteFunc(m.live(), func(o *entry) bool { return o.team != e.team || e.team && string(o.Label) != label })) == 8 {
			want = grant.ErrFull
		}
		if !errors.Is(err, want) {
			t.Fatalf("mint: got %v, want %v", err, want)
		}
		if err != nil {
			continue
		}
		usual, longest := int64(900), int64(3600)
		if asked == controlproto.Observe {
			usual, longest = 3600, 43200
		}
		if ttl == 0 {
			ttl = usual
		}
		e.Label, e.Scopes, e.Live, e.CreatedAt = controlproto.Text(label), scopes[:bits.OnesCount8(uint8(asked&m.most))], true, time.Now()
		e.ExpiresAt = e.CreatedAt.Add(min(time.Duration(min(ttl, longest))*time.Second, time.Until(m.ends)))
		m.all = append(m.all, e)
	}
}

func (m *machine) status(e *entry) int {
	switch {
	case !e.Live:
		return 401
	case e.team:
		return int(m.consent.Load())
	}
	return 200
}

// use tries every tool, and wants exactly the listed scopes to be shown and to work.
func (m *machine) use(t *rapid.T) {
	e := m.pick(t)
	var listed struct {
		Result struct {
			Tools []struct{ Name controlproto.Scope }
		}
	}
	_ = json.Unmarshal(m.f.post(e.bearer, message("tools/list", "{}")).Body.Bytes(), &listed) // a refusal lists none
	for _, scope := range append(scopes, "hidden") {
		status, may := m.status(e), m.status(e) == 200 && slices.Contains(e.Scopes, scope)
		if status == 200 && !may && scope != "hidden" {
			status = 403
		}
		before := m.f.runs.Load()
		m.f.post(e.bearer, call(string(scope))).want(t, status, may)
		shown := slices.Contains(listed.Result.Tools, struct{ Name controlproto.Scope }{scope})
		if ran := m.f.runs.Load() > before; ran != may || shown != may {
			t.Fatalf("%s: ran=%t and shown=%t, want %t", scope, ran, shown, may)
		}
	}
}

func (m *machine) block(t *rapid.T) {
	e := m.pick(t)
	if e.flight != nil || m.status(e) != 200 {
		t.Skip()
	}
	e.flight, e.next, e.sent, e.doomed = m.f.begin(jsonOnly(calling(e.bearer, "block"))), nil, 0, 0
}

// stream starts a call that sends progress when it is told to, and again when it is cancelled.
func (m *machine) stream(t *rapid.T) {
	e := m.pick(t)
	if e.flight != nil || m.status(e) != 200 {
		t.Skip()
	}
	e.next, e.sent, e.doomed = make(chan struct{}), 1, 0
	m.streams.Store(e.ID, e.next)
	e.flight = m.f.start(e.bearer, message("tools/call", `{"name":"observe","_meta":{"progressToken":1}}`))
}

func (m *machine) streamProgress(ctx context.Context, req *mcp.CallToolRequest) error {
	next, _ := m.streams.Load(mcpguard.GrantFrom(ctx).ID())
	for more := req.Params.GetProgressToken() != nil; more; {
		more = ctx.Err() == nil
		_ = req.Session.NotifyProgress(context.WithoutCancel(ctx), &mcp.ProgressNotificationParams{ProgressToken: 1, Message: "step"})
		select {
		case <-next.(chan struct{}):
		case <-ctx.Done():
		}
	}
	return nil
}

func (m *machine) progress(t *rapid.T) {
	streams := slices.DeleteFunc(m.live(), func(e *entry) bool { return e.flight == nil || e.next == nil || e.doomed != 0 })
	if len(streams) == 0 {
		t.Skip()
	}
	e := rapid.SampledFrom(streams).Draw(t, "stream")
	if e.next <- struct{}{}; m.status(e) == 200 {
		e.sent++
	} else {
		e.doomed = m.status(e)
	}
}

func (m *machine) revoke(t *rapid.T) {
	e := m.pick(t)
	m.kill(e, true)
	listed := slices.Contains(m.dead[max(0, len(m.dead)-8):], e)
	if err := m.f.book.Revoke(context.Background(), e.ID); (err == nil) != listed {
		t.Fatalf("revoke: %v, with listed=%t", err, listed)
	}
}

func (m *machine) end(t *rapid.T) {
	switch rapid.IntRange(0, 20).Draw(t, "how") {
	case 3, 4, 5:
		_ = m.f.book.RevokeAll(context.Background())
	case 6, 7, 8:
		must.Get(m.f.book.Rotate(context.Background(), controlproto.Password{}))
	case 9:
		m.f.book.Close()
		m.closed = true
	default:
		t.Skip()
	}
	for _, e := range m.all {
		m.kill(e, true)
	}
}

// sleep goes to the next expiry, or to just before it.
func (m *machine) sleep(t *rapid.T) {
	next := m.ends
	for _, e := range m.live() {
		if e.ExpiresAt.Before(next) {
			next = e.ExpiresAt
		}
	}
	d := min(time.Until(next), 12*time.Hour) - time.Duration(rapid.IntRange(0, 1).Draw(t, "short"))
	for _, e := range m.live() {
		// The guard looks at a grant's open calls within a second.
		if status := m.status(e); e.flight != nil && (status != 200 || e.doomed != 0) {
			if d <= time.Second {
				t.Skip()
			}
			defer func() { m.wantEnded(t, e, map[bool]int{true: e.doomed, false: status}[status == 200]) }()
		}
	}
	time.Sleep(d)
	for _, e := range m.all {
		if !time.Now().Before(e.ExpiresAt) {
			m.kill(e, false)
		}
	}
	m.closed = m.closed || !time.Now().Before(m.ends)
}

func (m *machine) wantEnded(t *rapid.T, e *entry, status int) {
	if synctest.Wait(); len(e.flight) == 0 {
		t.Fatalf("the call goes on, and should have ended with %d", status)
	}
	a := <-e.flight
	reason := map[int]string{401: "revoked", 403: "does not allow", 503: "cannot be checked"}[status]
	if steps := strings.Count(a.Body.String(), `"step"`); steps != e.sent || !a.has(reason) {
		t.Fatalf("want %d steps and then %q, got %s", e.sent, reason, a.Body)
	}
	if e.next != nil {
		status = 200 // it went out with the first step
	}
	a.want(t, status, false)
	e.flight = nil
}

func (m *machine) compare(t *rapid.T) {
	synctest.Wait()
	for _, e := range m.all { // first, since asking the book makes it look at the clock
		if e.flight != nil && (len(e.flight) == 0) != e.Live {
			t.Fatalf("live=%t, yet %d calls have ended", e.Live, len(e.flight))
		}
		if len(e.flight) > 0 {
			m.wantEnded(t, e, 401)
		}
	}
	for _, e := range m.all {
		if _, err := m.f.book.Check(e.bearer); (err == nil) != e.Live || m.f.book.Live(e.ID) != e.Live {
			t.Fatalf("live=%t, and the check gives %v", e.Live, err)
		}
	}
	var want []controlproto.GrantInfo
	for _, e := range append(m.live(), m.dead[max(0, len(m.dead)-8):]...) {
		want = append(want, e.GrantInfo)
	}
	sameID := cmp.Comparer(func(a, b controlproto.GrantID) bool { return a == b })
	if diff := cmp.Diff(want, must.Get(m.f.book.List(context.Background())), sameID); diff != "" {
		t.Fatalf("the list differs from the model:\n%s", diff)
	}
}
