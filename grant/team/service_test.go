package team_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// A world plays ops against the real service. It spells the routes and bodies
// itself, so it also pins them.
type world struct {
	*rig
	name     team.Name
	people   [4]team.Member
	sessions [2]struct {
		id      controlproto.SessionID
		token   controlproto.Bearer
		version int64
	}
	requests [maxSlots]atomic.Pointer[asked]
}

type asked struct {
	RequestID string
	ExpiresAt int64
	key       seal.PrivateKey
}

func newWorld(t interface{ Fatal(...any) }, r *rig) *world {
	w := &world{rig: r}
	w.name, w.people = r.newTeam(t)
	for i := range w.sessions {
		s := &w.sessions[i]
		s.id = controlproto.NewSessionID()
		var opened struct{ Token string }
		if _, reply := r.do(asMember(w.people[0]), "PUT", w.path(i), "{}"); json.Unmarshal([]byte(reply), &opened) != nil {
			t.Fatal(reply)
		}
		s.token = must(controlproto.ParseBearer(opened.Token))
		s.version = int64(must(r.client(w.people[0], r.Client().Transport).Consent(background, s.id)).Version)
	}
	return w
}

func (w *world) path(session int) string {
	return "/api/cli/sessions/" + w.sessions[session].id.String()
}

func (w *world) asHost(session int) http.Header {
	return http.Header{"Authorization": {"Bearer " + w.sessions[session].token.Reveal()}}
}

func grantOf(slot int) controlproto.GrantID {
	return must(controlproto.ParseGrantID(fmt.Sprintf("%022d", slot)))
}

// wider are ways to ask for more than the owner was shown.
var wider = []string{
	`"scopes":["observe","input"]`, `"scopes":"control"`, `"scopes":[]`, `"scopes":["input"],"scopes":["observe"]`,
	`"Scopes":["input"]`, `"ttl":86400`, `"label":"Agent control 86400"`, `"requesterUid":"owner"`,
}

func (w *world) step(o op) (result string) {
	session, person, host, path := w.sessions[o.Session], asMember(w.people[o.Who]), w.asHost(o.Session), w.path(o.Session)
	q := w.requests[o.Slot].Load()
	if q == nil {
		q = &asked{RequestID: "unknown"}
	}
	status, reply := 200, ""
	switch o.Kind {
	case pass:
		w.ahead.Add(int64(o.Time))
	case join:
		if err := w.store.AddMember(background, accounts.Membership{Team: w.name, Member: w.people[o.Who]}); err != nil {
			return err.Error()
		}
	case leave:
		if err := w.store.RemoveMember(background, w.name, w.people[o.Who], w.now()); err != nil && err != team.ErrNotMember { //nolint:errorlint // nothing else may pass
			return err.Error()
		}
	case allow:
		status, _ = w.do(person, "PUT", path+"/automation", fmt.Sprintf(`{"mcpTeamAccess":true,"version":%d}`, session.version+o.Version))
	case withdraw:
		status, _ = w.do(person, "PUT", path+"/automation", `{"mcpTeamAccess":false}`)
	case ask, askForMore:
		q = &asked{key: must(seal.NewRequestKey([]seal.Version{seal.V2, seal.V3}[o.Slot%2]))}
		more := map[kind]string{askForMore: "," + wider[o.Slot%len(wider)]}[o.Kind]
		status, reply = w.do(person, "POST", path+"/mcp/team", fmt.Sprintf(`{"recipientPublicKey":"%s"%s}`, q.key.PublicKey(), more))
		if status == 200 && json.Unmarshal([]byte(reply), q) == nil {
			w.requests[o.Slot].Store(q)
		}
	case report:
		status, _ = w.do(host, "POST", path+"/mcp/team-requests/"+q.RequestID+"/grant",
			fmt.Sprintf(`{"grantId":"%s","expiresAt":%d,"bearer":"bearer-%d"}`, grantOf(o.Slot), q.ExpiresAt+time.Hour.Milliseconds(), o.Slot))
	case acknowledge:
		status, _ = w.do(host, "POST", path+"/mcp/team-requests/"+q.RequestID+"/revoke-ack", "")
	case poll:
		if status, reply = w.do(host, "GET", path+"/mcp/team-requests", ""); status == 200 {
			return w.readTasks(reply)
		}
	case fetch:
		w.do(person, "HEAD", path+"/mcp/team/"+q.RequestID, "") // spends nothing
		if status, reply = w.do(person, "GET", path+"/mcp/team/"+q.RequestID, ""); status == 200 {
			return w.open(o, q, reply)
		}
	case use:
		check := must(team.NewLiveCheck(team.LiveCheckConfig{
			URL: w.URL, Session: session.id, Token: func() controlproto.Bearer { return session.token }, Transport: w.Client().Transport,
		}))
		yes, err := check.Authorized(background, w.people[o.Who], grantOf(o.Slot))
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(yes)
	}
	return strconv.Itoa(status)
}

func (w *world) readTasks(reply string) string {
	var tasks map[string][]struct{ RequestID, Action string }
	if err := json.Unmarshal([]byte(reply), &tasks); err != nil {
		return err.Error()
	}
	slots := map[string][]int{}
	for i := range w.requests {
		for _, task := range slices.Concat(tasks["issues"], tasks["revocations"]) {
			if q := w.requests[i].Load(); q != nil && q.RequestID == task.RequestID {
				slots[task.Action] = append(slots[task.Action], i)
			}
		}
	}
	return fmt.Sprint(slots["issue"], slots["revoke"])
}

// open also tries the delivery as another request's, requester's and session's.
func (w *world) open(o op, q *asked, reply string) string {
	var got struct {
		Status, GrantID   string
		SealedToRecipient bool
		Bearer            seal.Delivery
	}
	if reply == `{"status":"pending"}` {
		return "pending"
	}
	if json.Unmarshal([]byte(reply), &got) != nil || got.Status != "issued" || !got.SealedToRecipient || got.GrantID != grantOf(o.Slot).String() {
		return reply
	}
	session, requester := w.sessions[o.Session].id.String(), string(w.people[o.Who].Text())
	for _, moved := range []seal.Team{
		{Session: w.sessions[1-o.Session].id.String(), Requester: requester, Request: q.RequestID},
		{Session: session, Requester: string(w.people[(o.Who+1)%3].Text()), Request: q.RequestID},
		{Session: session, Requester: requester, Request: "unknown"},
	} {
		if _, err := q.key.Open(moved, got.Bearer); err == nil {
			return fmt.Sprint("opens as ", moved)
		}
	}
	secret, _ := q.key.Open(seal.Team{Session: session, Requester: requester, Request: q.RequestID}, got.Bearer)
	return string(secret.Reveal())
}

var smallCaps = accounts.Limits{Pending: maxPending, Issued: maxIssued}

// It covers both kinds of loopjacking: askForMore hides something in what is
// approved, and the rest change what is stored after the approval.
func TestServiceAgainstModel(t *testing.T) {
	kinds := []kind{ask, ask, ask, report, report, report, fetch, fetch, allow, allow, withdraw, join, leave, askForMore, acknowledge, pass, use}
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		r := newRig(t, database(t), smallCaps)
		rapid.Check(t, func(t *rapid.T) {
			w, m, asks := newWorld(t, r), newModel(), 0
			play := func(o op) {
				if got, want := w.step(o), m.step(o); got != want {
					t.Fatalf("%+v: got %s, want %s", o, got, want)
				}
			}
			play(op{Kind: allow})
			t.Repeat(map[string]func(*rapid.T){"call": func(t *rapid.T) {
				// Most calls are by the right caller, or few would get far.
				usually := func(right, most int, name string) int {
					if rapid.IntRange(0, 5).Draw(t, "stray") == 5 {
						return rapid.IntRange(0, most).Draw(t, name)
					}
					return right
				}
				o := op{Kind: rapid.SampledFrom(kinds).Draw(t, "kind"), Slot: max(0, asks-rapid.IntRange(1, 4).Draw(t, "age"))}
				o.Session, o.Who = usually(m.slots[o.Slot].session, 1, "session"), usually(m.slots[o.Slot].who, 3, "who")
				switch o.Kind {
				case ask, askForMore:
					o.Slot, o.Who = asks%maxSlots, rapid.IntRange(0, 3).Draw(t, "who")
					if m.slots[o.Slot].asked {
						return
					}
				case join, leave:
					o.Who = rapid.IntRange(1, 2).Draw(t, "who")
				case allow, withdraw:
					o.Who, o.Version = usually(0, 3, "who"), m.version[o.Session]-int64(usually(0, 2, "delay"))
				case pass:
					o.Time = rapid.SampledFrom([]time.Duration{time.Millisecond, 5*time.Minute - time.Millisecond, 5 * time.Minute, time.Hour}).Draw(t, "time")
				}
				if play(o); o.Kind == ask && m.slots[o.Slot].asked {
					asks++
				}
				play(op{Kind: poll, Session: o.Session})
				play(op{Kind: use, Session: m.slots[o.Slot].session, Who: m.slots[o.Slot].who, Slot: o.Slot})
			}})
			for i, s := range m.slots[:asks] {
				play(op{Kind: use, Session: s.session, Who: s.who, Slot: i})
			}
		})
	})
}

// Two instances serve calls that race: consent and membership against requests,
// reports and fetches, and requests against each other under a cap of three.
func TestHistoriesAreLinearizable(t *testing.T) {
	checker := porcupine.Model{
		Init: func() any { return newModel() },
		Step: func(state, input, output any) (bool, any) {
			m := state.(model)
			ok := m.step(input.(op)) == output.(string)
			return ok, m
		},
	}
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		first, second := newRig(t, source, smallCaps), newRig(t, source, smallCaps)
		second.start = first.start
		direct := first.Client().Transport
		first.Client().Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.URL.Host = []*rig{first, second}[rand.N(2)].Listener.Addr().String() //nolint:gosec // no secret
			return direct.RoundTrip(r)
		})
		seen := map[string]bool{}
		for round := range 40 {
			history := race(newWorld(t, first), round)
			if !porcupine.CheckOperations(checker, history) {
				t.Fatalf("not linearizable: %+v", history)
			}
			for _, call := range history {
				seen[fmt.Sprint(call.Input.(op).Kind, " ", call.Output)] = true
			}
		}
		for _, outcome := range []string{"ask 200", "ask 403", "ask 429", "report 200", "fetch 410", "use true", "use false"} {
			if !seen[outcome] {
				t.Errorf("no history has %q", outcome)
			}
		}
	})
}

func race(w *world, round int) (history []porcupine.Operation) {
	var mu sync.Mutex
	var clock atomic.Int64
	play := func(o op) {
		call := porcupine.Operation{Input: o, Call: clock.Add(1)}
		call.Output = w.step(o)
		call.Return = clock.Add(1)
		mu.Lock()
		defer mu.Unlock()
		history = append(history, call)
	}
	play(op{Kind: allow})
	var racers sync.WaitGroup
	under := make(chan struct{}, 64)
	for racer := range 4 {
		racers.Go(func() {
			for i := range 2 {
				o := op{Kind: ask, Who: racer % 3, Slot: 2*racer + i}
				play(o)
				under <- struct{}{}
				var twins sync.WaitGroup
				for _, o.Kind = range []kind{report, fetch, use} {
					twin := o
					twins.Go(func() { play(twin) })
					play(o)
				}
				twins.Wait()
			}
		})
	}
	for range round % 8 { // moves the owner's moment through the others' calls
		<-under
	}
	for _, o := range [][]op{{{Kind: withdraw}, {Kind: allow, Version: 2}}, {{Kind: leave, Who: 1}, {Kind: join, Who: 1}}, {{Kind: withdraw}}}[round%3] {
		play(o)
	}
	racers.Wait()
	for slot := range 8 {
		play(op{Kind: use, Who: slot / 2 % 3, Slot: slot})
	}
	play(op{Kind: poll})
	return history
}
