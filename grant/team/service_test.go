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
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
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
		id    controlproto.SessionID
		token controlproto.Bearer
	}
	requests [maxSlots]atomic.Pointer[asked]
}

type asked struct {
	RequestID string
	ExpiresAt int64
	key       seal.PrivateKey
	who       int
}

func newWorld(t interface{ Fatal(...any) }, r *rig) *world {
	w := &world{rig: r}
	w.name, w.people = r.newTeam(t)
	for i := range w.sessions {
		s := &w.sessions[i]
		s.id = r.client(w.people[0], nil).NewSessionID()
		var opened struct{ Token string }
		_, reply := r.do(asMember(w.people[0]), "PUT", w.path(i), "{}")
		if json.Unmarshal([]byte(reply), &opened) != nil {
			t.Fatal(reply)
		}
		s.token = must.Get(controlproto.ParseBearer(opened.Token))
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
	return must.Get(controlproto.ParseGrantID(fmt.Sprintf("%022d", slot)))
}

// wider are ways to ask for more than the owner was shown.
var wider = []string{
	`"scopes":["observe","input"]`, `"scopes":"control"`, `"scopes":[]`, `"signature":"twice"`,
	`"Scopes":["input"]`, `"ttl":86400`, `"label":"Agent control 86400"`, `"requesterUid":"owner"`,
}

func (w *world) step(o op) (result string) {
	session := w.sessions[o.Session]
	person := asMember(w.people[o.Who])
	host := w.asHost(o.Session)
	path := w.path(o.Session)
	q := w.requests[o.Slot].Load()
	if q == nil {
		q = &asked{RequestID: "unknown", key: must.Get(seal.NewRequestKey(seal.V2))}
	}
	status, reply := 200, ""
	switch o.Kind {
	case pass:
		w.ahead.Add(int64(o.Time))
	case join:
		if err := w.add(w.name, w.people[o.Who]); err != nil {
			return err.Error()
		}
	case leave:
		err := w.store.RemoveMember(background, w.name, w.people[o.Who], w.now())
		if err != nil && err != team.ErrNotMember { //nolint:errorlint // nothing else may pass
			return err.Error()
		}
		w.answerAll()
	case allow, withdraw:
		// Without a wait, the answer to a command that was queued is 504.
		if status, _ = w.do(person, "POST", path+"/commands",
			fmt.Sprintf(`{"action":"%s","signed":"opaque"}`, o.Kind)); status == 504 {
			status = w.answerAll()
		}
	case ask, askForMore:
		q = &asked{
			RequestID: controlproto.NewGrantID().String(),
			key:       must.Get(seal.NewRequestKey([]seal.Version{seal.V2, seal.V3}[o.Slot%2])), who: o.Who,
		}
		more := map[kind]string{askForMore: "," + wider[o.Slot%len(wider)]}[o.Kind]
		status, reply = w.do(person, "POST", path+"/mcp/team",
			fmt.Sprintf(`{"requestId":"%s","recipientPublicKey":"%s","signature":"opaque"%s}`,
				q.RequestID, q.key.PublicKey(), more))
		if status == 200 && json.Unmarshal([]byte(reply), q) == nil {
			w.requests[o.Slot].Store(q)
		}
	case report:
		binding := seal.Team{
			Session: session.id.String(), Requester: string(w.people[q.who].Text()), Request: q.RequestID,
		}
		delivery := must.Get(seal.Seal(q.key.PublicKey(), binding, fmt.Append(nil, "bearer-", o.Slot)))
		status, _ = w.do(host, "POST", path+"/mcp/team-requests/"+q.RequestID+"/delivery",
			fmt.Sprintf(`{"grantId":"%s","expiresAt":%d,"delivery":%q,"signature":"opaque"}`,
				grantOf(o.Slot), q.ExpiresAt+time.Hour.Milliseconds(), delivery))
	case acknowledge:
		status, _ = w.do(host, "POST", path+"/mcp/team-requests/"+q.RequestID+"/revoke-ack", "{}")
	case poll:
		if status, reply = w.do(host, "GET", path+"/poll", ""); status == 200 {
			return w.readTasks(reply)
		}
	case fetch:
		w.do(person, "HEAD", path+"/mcp/team/"+q.RequestID, "") // spends nothing
		if status, reply = w.do(person, "GET", path+"/mcp/team/"+q.RequestID, ""); status == 200 {
			return w.open(o, q, reply)
		}
	case use:
		check := must.Get(team.NewLiveCheck(team.LiveCheckConfig{
			URL: w.URL, Session: session.id,
			Token: func() controlproto.Bearer { return session.token }, Transport: w.Client().Transport,
		}))
		yes, err := check.Authorized(background, w.people[o.Who], grantOf(o.Slot))
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(yes)
	}
	return strconv.Itoa(status)
}

type polled struct {
	Command     *struct{ CommandID string }
	Requests    []struct{ RequestID string }
	Revocations []string
}

// answerAll always claims that consent is on, which must count only for an allow.
func (w *world) answerAll() (status int) {
	for i := 0; i < len(w.sessions); {
		var work polled
		if status, reply := w.do(w.asHost(i), "GET", w.path(i)+"/poll", ""); status != 200 ||
			json.Unmarshal([]byte(reply), &work) != nil {
			return status
		}
		if work.Command == nil {
			i++
		} else if status, _ = w.do(w.asHost(i), "POST", w.path(i)+"/commands/"+work.Command.CommandID,
			`{"mcpTeamAccess":true}`); status != 200 {
			return status
		}
	}
	return 200
}

func (w *world) readTasks(reply string) string {
	var work polled
	if err := json.Unmarshal([]byte(reply), &work); err != nil {
		return err.Error()
	}
	var issue, revoke []int
	for i := range w.requests {
		q := w.requests[i].Load()
		if q != nil && slices.Contains(work.Requests, struct{ RequestID string }{q.RequestID}) {
			issue = append(issue, i)
		}
		if q != nil && slices.Contains(work.Revocations, q.RequestID) {
			revoke = append(revoke, i)
		}
	}
	return fmt.Sprint(issue, revoke)
}

func (w *world) open(o op, q *asked, reply string) string {
	var got struct {
		Status, GrantID, Signature string
		Delivery                   seal.Delivery
	}
	if reply == `{"status":"pending"}` {
		return "pending"
	}
	if json.Unmarshal([]byte(reply), &got) != nil ||
		got.Status != "issued" || got.Signature != "opaque" || got.GrantID != grantOf(o.Slot).String() {
		return reply
	}
	session, requester := w.sessions[o.Session].id.String(), string(w.people[o.Who].Text())
	secret, _ := q.key.Open(seal.Team{Session: session, Requester: requester, Request: q.RequestID}, got.Delivery)
	return string(secret.Reveal())
}

var smallCaps = accounts.Limits{Pending: maxPending, Issued: maxIssued}

// It covers both kinds of loopjacking: askForMore hides something in what is
// approved, and the rest change what is stored after the approval.
func TestServiceAgainstModel(t *testing.T) {
	longtest.Skip(t)
	kinds := []kind{
		ask, ask, ask, report, report, report, fetch, fetch, allow, allow, withdraw, join, leave, askForMore,
		acknowledge, pass, use,
	}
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
				o := op{
					Kind: rapid.SampledFrom(kinds).Draw(t, "kind"),
					Slot: max(0, asks-rapid.IntRange(1, 4).Draw(t, "age")),
				}
				o.Session = usually(m.slots[o.Slot].session, 1, "session")
				o.Who = usually(m.slots[o.Slot].who, 3, "who")
				switch o.Kind {
				case ask, askForMore:
					o.Slot, o.Who = asks%maxSlots, rapid.IntRange(0, 3).Draw(t, "who")
					if m.slots[o.Slot].asked {
						return
					}
				case join, leave:
					o.Who = rapid.IntRange(1, 2).Draw(t, "who")
				case allow, withdraw:
					o.Who = usually(0, 3, "who")
				case pass:
					o.Time = rapid.SampledFrom([]time.Duration{
						time.Millisecond, 2*time.Minute - time.Millisecond, 5*time.Minute - time.Millisecond,
						5 * time.Minute, time.Hour,
					}).Draw(t, "time")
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
// reports and fetches, and requests against each other under small caps.
func TestHistoriesAreLinearizable(t *testing.T) {
	longtest.Skip(t)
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
		for _, outcome := range []string{
			"ask 200", "ask 403", "ask 429", "report 200", "fetch 410", "use true", "use false",
		} {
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
	for _, o := range [][]op{
		{{Kind: withdraw}, {Kind: allow}}, {{Kind: leave, Who: 1}, {Kind: join, Who: 1}}, {{Kind: withdraw}},
	}[round%3] {
		play(o)
	}
	racers.Wait()
	for slot := range 8 {
		play(op{Kind: use, Who: slot / 2 % 3, Slot: slot})
	}
	play(op{Kind: poll})
	return history
}
