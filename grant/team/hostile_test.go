package team

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

// The people of the hostile service's test. The service has mallory's key.
const owner, alice, bob, mallory = 0, 1, 2, 3

func person(n int) (Teammate, *envelope.Signer) {
	address := envelope.NewAddress(1, uint32(n)) //nolint:gosec // 0 to 3
	seed := bytes.Repeat([]byte{byte(n)}, 32)    //nolint:gosec // 0 to 3
	signer := must.Get(envelope.NewSigner(address, ed25519.NewKeyFromSeed(seed)))
	return Teammate{MemberAt(address), signer.PublicKey()}, signer
}

// A hostileService keeps every message, and then relays, drops, delays, replays,
// alters or forges as it likes. It serves two sessions of one owner.
type hostileService struct {
	t        *rapid.T
	seen     map[string]int // outcomes, over all runs
	people   [4]Teammate
	clients  [4]*Client
	sessions [2]*hostedSession
	ownKey   seal.PrivateKey

	wire     []byte
	commands []string
	statuses []string
	tasks    []teamapi.Task
	reports  map[string]teamapi.Report
	next     teamapi.Polled
}

// A hostedSession has a real host, and the model of what its owner wants.
type hostedSession struct {
	*Host
	book *grant.Book

	named  map[Member]bool // in a yes that the owner has signed since the last off
	asked  map[RequestID]*Request
	minted map[RequestID]controlproto.GrantID
}

func (s *hostileService) honest(about string) bool { return rapid.IntRange(0, 2).Draw(s.t, about) < 2 }

func pick[T any](t *rapid.T, label string, from []T) (none T) {
	if len(from) == 0 {
		return none
	}
	return from[len(from)-1-rapid.IntRange(0, len(from)-1).Draw(t, label)]
}

func (s *hostileService) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body = must.Get(io.ReadAll(r.Body))
	}
	s.wire = fmt.Append(s.wire, r.URL, r.Header, string(body))
	id, route, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, teamapi.Sessions), "/")
	session := s.sessions[slices.IndexFunc(s.sessions[:], func(h *hostedSession) bool {
		return h.session.String() == id
	})]
	reply := s.serve(session, r.Method, "/"+route, body)
	return &http.Response{StatusCode: 200, Body: io.NopCloser(bytes.NewReader(must.Get(json.Marshal(reply))))}, nil
}

func (s *hostileService) serve(session *hostedSession, method, route string, body []byte) any {
	switch {
	case method == "PUT":
		return teamapi.Opened{Token: "t", Team: "red"}
	case route == teamapi.Poll:
		return s.next
	case route == teamapi.Members: // with mallory's key under any name
		listed := []teamapi.Member{
			{ID: s.people[alice].Member, Key: s.people[alice].Key},
			{ID: s.people[bob].Member, Key: s.people[bob].Key},
		}
		if !s.honest("list") {
			listed = append(listed[:rapid.IntRange(1, 2).Draw(s.t, "keep")], teamapi.Member{
				ID: s.people[rapid.IntRange(owner, mallory).Draw(s.t, "as")].Member, Key: s.people[mallory].Key,
			})
		}
		return teamapi.Listed{Members: listed}
	case route == teamapi.Commands:
		signed := must.Get(teamapi.SendBody.Decode(body)).Signed
		s.commands = append(s.commands, signed)
		if s.honest("command") {
			s.push(session, teamapi.Polled{Command: &teamapi.Command{ID: "c", Body: signed}})
			return teamapi.Answered{Signed: s.statuses[len(s.statuses)-1]}
		}
		cmd := must.Get(verifyCommand(s.people[owner].Key, signed))
		lie := status{Consent{
			Session: cmd.session, Team: "red", On: cmd.action == teamapi.Allow, Version: cmd.version + 1,
			Members: cmd.members,
		}, cmd.challenge, true}
		signature := must.Get(signDetached(context.Background(), s.clients[mallory].signer, statusMessage, lie))
		forged := forge(s, statusMessage.Encode, lie, signature)
		return teamapi.Answered{Signed: pick(s.t, "status", append(slices.Clone(s.statuses), signed, forged))}
	case strings.HasPrefix(route, teamapi.Commands):
		if signed := must.Get(teamapi.AnswerBody.Decode(body)).Signed; signed != "" {
			s.statuses = append(s.statuses, signed)
		}
	case route == teamapi.Team:
		ask := must.Get(teamapi.AskBody.Decode(body))
		s.tasks = append(s.tasks, teamapi.Task{Request: ask.Request, Key: ask.Key, Signature: ask.Signature})
	case strings.HasSuffix(route, teamapi.Delivery):
		id, report := path.Base(path.Dir(route)), must.Get(teamapi.ReportBody.Decode(body))
		s.reports[id] = report
		s.checkReport(session, RequestID(id), report)
	case strings.HasPrefix(route, teamapi.Team+"/"):
		return s.deliver(session, RequestID(path.Base(route)))
	}
	return teamapi.Empty{}
}

// forge puts a message under mallory's signature, which may claim the owner's key.
func forge[T any](s *hostileService, encode func(T) ([]byte, error), value T, signature string) string {
	return s.claim(signature, owner) + " " + string(must.Get(encode(value)))
}

func (s *hostileService) claim(signature string, who int) string {
	if rapid.Bool().Draw(s.t, "claim the key") {
		return strings.Replace(signature, s.people[mallory].Key.String(), s.people[who].Key.String(), 1)
	}
	return signature
}

func (s *hostileService) deliver(session *hostedSession, id RequestID) teamapi.Fetched {
	report := s.reports[string(id)]
	if !s.honest("delivery") {
		r := session.asked[id].signed
		forged := delivery{
			r.session, id, controlproto.NewGrantID(), 1, must.Get(seal.Seal(r.key, r.binding(), []byte("forged"))),
		}
		switch rapid.IntRange(0, 3).Draw(s.t, "how") {
		case 0:
			report = s.reports[pick(s.t, "another's", s.tasks).Request]
		case 1:
			report.Delivery = forged.sealed
		case 2:
			report.ExpiresAt++
		case 3:
			signature := must.Get(signDetached(context.Background(), s.clients[mallory].signer,
				deliveryMessage, forged))
			report = teamapi.Report{
				Grant: forged.grant, ExpiresAt: 1, Delivery: forged.sealed, Signature: s.claim(signature, owner),
			}
		}
	}
	return teamapi.Fetched{
		Status: teamapi.Issued, Grant: report.Grant, ExpiresAt: report.ExpiresAt, Delivery: report.Delivery,
		Signature: report.Signature,
	}
}

func (s *hostileService) push(to *hostedSession, work teamapi.Polled) {
	s.next, s.next.On = work, true
	_ = to.Sync(context.Background())
}

// checkReport holds each grant to the model at the moment that it leaves the host.
func (s *hostileService) checkReport(session *hostedSession, id RequestID, report teamapi.Report) {
	request := session.asked[id]
	if request == nil || !session.named[request.signed.requester] {
		s.t.Fatalf("a grant for a request that no named teammate made for this session: %+v", request)
	}
	if first, ok := session.minted[id]; ok && first != report.Grant {
		s.t.Fatal("a second grant for one request")
	}
	session.minted[id] = report.Grant
	secret, err := request.key.Open(request.signed.binding(), report.Delivery)
	if err != nil {
		s.t.Fatalf("a bearer is sealed to somebody else: %v", err)
	}
	g, err := session.book.Authenticate(context.Background(),
		must.Get(controlproto.ParseBearer(string(secret.Reveal()))))
	if err != nil || g.Scopes() != controlproto.Observe || bytes.Contains(s.wire, secret.Reveal()) {
		s.t.Fatalf("a bearer does more than observe, or has crossed the wire: %v", err)
	}
	s.seen["minted"]++
}

func (s *hostileService) actions() map[string]func(*rapid.T) {
	ctx := context.Background()
	session := func() *hostedSession { return s.sessions[rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(s.t, "session")] }
	return map[string]func(*rapid.T){
		"the owner allows": func(t *rapid.T) {
			h := session()
			seen, err := s.clients[owner].Consent(ctx, h.session)
			if err != nil {
				return
			}
			named := s.people[alice : alice+rapid.IntRange(1, 2).Draw(t, "members")]
			for _, m := range named {
				h.named[m.Member] = true
			}
			var got Consent
			if len(named) == 1 {
				got, err = s.clients[owner].AllowOnly(ctx, h.session, seen.Version, named)
			} else {
				got, err = s.clients[owner].Allow(ctx, h.session, seen.Version)
			}
			now := h.issuer.current()
			if err == nil && (!now.On || !slices.Equal(now.Members, named) || !slices.Equal(got.Members, named)) {
				t.Fatalf("the owner was shown %+v, and the host has %+v", got, now)
			}
			s.seen[fmt.Sprint("allowed ", err == nil)]++
		},
		"the owner withdraws": func(t *rapid.T) {
			h := session()
			if rapid.Bool().Draw(t, "locally") {
				h.Withdraw()
			} else if _, err := s.clients[owner].Withdraw(ctx, h.session); err != nil {
				s.seen["withdrawal unconfirmed"]++
				return
			}
			clear(h.named)
		},
		"a member asks": func(t *rapid.T) {
			h, who := session(), rapid.IntRange(alice, mallory).Draw(t, "who")
			request := must.Get(s.clients[who].Ask(ctx, h.session, seal.V2))
			h.asked[request.signed.id], s.tasks[len(s.tasks)-1].Requester = request, s.people[who].Member
			if s.honest("request") {
				s.push(h, teamapi.Polled{Requests: s.tasks[len(s.tasks)-1:]})
			}
			got, err := request.Wait(ctx, nil)
			if g, checkErr := h.book.Authenticate(t.Context(), got.Bearer); err == nil &&
				(checkErr != nil || g.ID() != got.ID || g.ExpiresAt().UnixMilli() != got.ExpiresAt.UnixMilli()) {
				t.Fatal("a teammate took a forged grant")
			}
			s.seen[fmt.Sprint("delivered ", err == nil)]++
		},
		"the service sends a command": func(t *rapid.T) {
			h := session()
			own := command{
				h.session, "c", teamapi.Allow, h.issuer.current().Version, s.people[alice:],
				signingTime(s.clients[mallory].signer),
			}
			body := forge(s, commandMessage.Encode, own,
				must.Get(signDetached(ctx, s.clients[mallory].signer, commandMessage, own)))
			if old := pick(t, "command", s.commands); rapid.IntRange(0, 3).Draw(t, "replay") < 3 {
				body = old
			} else if signature, _, _ := strings.Cut(old, " {"); rapid.Bool().Draw(t, "reuse a signature") {
				body = signature + " " + string(must.Get(commandMessage.Encode(own)))
			}
			s.push(h, teamapi.Polled{Command: &teamapi.Command{ID: "c", Action: teamapi.Allow, Body: body}})
		},
		"the service sends a request": func(t *rapid.T) {
			h, task, as := session(), pick(t, "request", s.tasks), rapid.IntRange(alice, mallory).Draw(t, "as")
			switch rapid.IntRange(0, 4).Draw(t, "how") {
			case 0: // a replay, once the host has forgotten the grant
				s.push(h, teamapi.Polled{Revocations: []string{task.Request}})
			case 1:
				task.Key = s.ownKey.PublicKey()
			case 2:
				task.Request = "another"
			case 3:
				task.Requester = s.people[as].Member
			case 4:
				r := request{h.session, s.people[as].Member, "forged", s.ownKey.PublicKey()}
				task = teamapi.Task{
					Request: "forged", Requester: r.requester, Key: r.key,
					Signature: s.claim(must.Get(signRequest(ctx, s.clients[mallory].signer, r)), as),
				}
			}
			s.push(h, teamapi.Polled{Requests: []teamapi.Task{task}})
		},
		"": func(t *rapid.T) {
			for _, h := range s.sessions {
				for _, g := range must.Get(h.book.List(ctx)) {
					who := must.Get(grant.ParseRequester(strings.TrimPrefix(string(g.Label), "team:")))
					if g.Live && !h.named[who] {
						t.Fatalf("%s has a live grant, and the owner named %v", who, h.named)
					}
				}
				for _, m := range h.issuer.current().Members {
					if !h.named[m.Member] || m.Key == s.people[mallory].Key {
						t.Fatalf("the host covers %v, and the owner named %v", m, h.named)
					}
				}
			}
		},
	}
}

// Whatever the service answers, nobody whom the owner did not name gets a grant, a
// confirmed withdrawal leaves none, and no teammate takes a forged one. Its live
// check is taken to say yes always, so that a live grant means a reader.
func TestHostileService(t *testing.T) {
	seen, known := map[string]int{}, filepath.Join(t.TempDir(), "known")
	decline := func([]NewMember) error { return errors.New("the owner does not know them") }
	run := func(t *rapid.T) {
		s := &hostileService{
			t: t, seen: seen, ownKey: must.Get(seal.NewRequestKey(seal.V2)), reports: map[string]teamapi.Report{},
		}
		for i := range s.people {
			var signer *envelope.Signer
			s.people[i], signer = person(i)
			s.clients[i] = must.Get(NewClient(ClientConfig{
				URL: "http://localhost", Member: s.people[i].Member, Identity: s, Signer: signer,
				KnownMembers: known, Confirm: decline,
			}))
		}
		err := s.clients[owner].known.recordNamed("red", true, s.people[alice:mallory])
		for i := range s.sessions {
			h := &hostedSession{book: grant.NewBook(grant.Config{MaxScopes: controlproto.Control}),
				named: map[Member]bool{}, asked: map[RequestID]*Request{}, minted: map[RequestID]controlproto.GrantID{}}
			defer h.book.Close()
			h.Host = must.Get(NewHost(HostConfig{
				Owner: s.clients[owner], Session: s.clients[owner].NewSessionID(), Book: h.book, Transport: s,
				Logger: slog.New(slog.DiscardHandler),
			}))
			h.issuer.consent.Version = 7 // alike, so that only the session tells two hosts' commands apart
			s.sessions[i] = h
		}
		err = errors.Join(err, s.sessions[0].Sync(context.Background()), s.sessions[1].Sync(context.Background()))
		if err != nil {
			t.Fatal(err)
		}
		t.Repeat(s.actions())
	}
	// Fixed runs come first, so that what they reach does not depend on a seed.
	random, choices := rand.NewChaCha8([32]byte{}), make([]byte, 1<<17)
	for range 50 {
		_, _ = random.Read(choices)
		rapid.MakeFuzz(run)(t, choices)
	}
	if len(seen) != 6 {
		t.Errorf("the runs reached only %v", seen)
	}
	rapid.Check(t, run)
}

func TestAnOldSignatureIsRefused(t *testing.T) {
	me, signer := person(owner)
	cmd := command{session: controlproto.NewSessionID(), challenge: "c", action: teamapi.Allow}
	for age, want := range map[time.Duration]error{
		4 * time.Minute: nil, 6 * time.Minute: ErrBadSignature, -4 * time.Minute: nil,
		-6 * time.Minute: ErrBadSignature,
	} {
		signer.Now = func() time.Time { return time.Now().Add(-age) }
		if _, err := verifyCommand(me.Key, must.Get(signCommand(t.Context(), signer, cmd))); !errors.Is(err, want) {
			t.Errorf("after %v: %v", age, err)
		}
		r := request{cmd.session, me.Member, "r", must.Get(seal.NewRequestKey(seal.V2)).PublicKey()}
		signature := must.Get(signRequest(t.Context(), signer, r))
		if _, err := verifyRequest(me.Key, r, signature); !errors.Is(err, want) {
			t.Errorf("a request after %v: %v", age, err)
		}
		_, undated, _ := strings.Cut(signature, " ")
		must.Be(t, must.Err(verifyRequest(me.Key, r, fmt.Sprint(time.Now().Unix(), " ", undated))), ErrBadSignature)
	}
}

func TestAFullReplayCacheForgetsNoRequest(t *testing.T) {
	var cache replayCache
	for _, fresh := range []bool{true, false} {
		for i := range 3 * replayCacheSize {
			if cache.add(RequestID(fmt.Sprint(i)), envelope.UnixTime(1+i/100)) != fresh {
				t.Fatalf("request %d: want fresh=%v", i, fresh)
			}
		}
	}
	if len(cache.latest) != replayCacheSize {
		t.Errorf("it holds %d", len(cache.latest))
	}
}
