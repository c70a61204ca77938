package team

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

// A scripted is a host whose service gives the replies that a test sets, by the
// last part of the path. An int is a status, and an error is a failed connection.
type scripted struct {
	*Host
	t       *testing.T
	book    *grant.Book
	replies map[string]any
	calls   []string
	bodies  map[string]string
	log     strings.Builder
	onCall  func()

	// Of the latest call.
	request *http.Request
	reply   *replyBody
}

// A refusalWith is a refusal under another status than 400.
type refusalWith struct {
	status int
	code   Refusal
}

type replyBody struct {
	io.Reader
	closed bool
}

func (b *replyBody) Close() error { b.closed = true; return nil }

func (s *scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	route, body := path.Base(r.URL.Path), must.Get(io.ReadAll(r.Body))
	if strings.HasPrefix(route, "team-") {
		route = r.Method
	}
	if (len(body) > 0) != (r.Header.Get("Content-Type") == "application/json") {
		s.t.Errorf("%s has the headers %v", route, r.Header)
	}
	s.calls, s.bodies[route] = append(s.calls, route), string(body)
	if s.request = r; s.onCall != nil {
		s.onCall()
	}
	status, reply := 200, []byte("{}")
	switch value := s.replies[route].(type) {
	case Refusal:
		status, reply = 400, must.Get(json.Marshal(teamapi.Failure{Code: string(value)}))
	case refusalWith:
		status, reply = value.status, must.Get(json.Marshal(teamapi.Failure{Code: string(value.code)}))
	case error:
		return nil, value
	case int:
		status = value
	case nil:
	default:
		reply = must.Get(json.Marshal(value))
	}
	s.reply = &replyBody{Reader: bytes.NewReader(reply)}
	return &http.Response{StatusCode: status, Body: s.reply}, nil
}

// newScripted starts with the session open, and consent for alice.
func newScripted(t *testing.T) *scripted {
	s := &scripted{
		t: t, book: grant.NewBook(grant.Config{}),
		replies: map[string]any{"PUT": teamapi.Opened{Token: "t", Team: "red"}}, bodies: map[string]string{},
	}
	t.Cleanup(s.book.Close)
	me, signer := person(owner)
	client := must.Get(NewClient(ClientConfig{
		URL: "http://localhost", Member: me.Member, Identity: s, Signer: signer,
		KnownMembers: filepath.Join(t.TempDir(), "known"),
	}))
	s.Host = must.Get(NewHost(HostConfig{
		Owner: client, Session: client.NewSessionID(), Book: s.book, Transport: s,
		Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
	}))
	s.step(teamapi.Polled{}, nil, "PUT")
	mate, _ := person(alice)
	s.step(teamapi.Polled{Command: s.command(teamapi.Allow, mate)}, nil, "poll c", "team access set")
	return s
}

func (s *scripted) command(action teamapi.Action, members ...Teammate) *teamapi.Command {
	cmd := command{s.session, "c", action, s.issuer.current().Version, members, 0}
	return &teamapi.Command{ID: "c", Action: action, Body: must.Get(signCommand(s.t.Context(), s.owner.signer, cmd))}
}

// asks is work with one request, in alice's name, that who has signed.
func (s *scripted) asks(id RequestID, who int) teamapi.Polled {
	mate, _ := person(alice)
	_, signer := person(who)
	r := request{s.session, mate.Member, id, must.Get(seal.NewRequestKey(seal.V2)).PublicKey()}
	task := teamapi.Task{
		Request: string(id), Requester: r.requester, Key: r.key,
		Signature: must.Get(signRequest(s.t.Context(), signer, r)),
	}
	return teamapi.Polled{On: true, Requests: []teamapi.Task{task}}
}

// step syncs once, and checks the error, the calls and each line of the log.
func (s *scripted) step(work teamapi.Polled, want error, calls string, logged ...string) {
	s.t.Helper()
	s.log.Reset()
	s.calls, s.replies["poll"] = nil, cmp.Or(s.replies["poll!"], any(&work))
	err := s.Sync(s.t.Context())
	lines := slices.Collect(strings.Lines(s.log.String()))
	if !errors.Is(err, want) ||
		strings.Join(s.calls, " ") != calls || !slices.EqualFunc(lines, logged, strings.Contains) {
		s.t.Fatalf("got %v, the calls %q and the log\n%swant %v, %q and %q", err, s.calls, &s.log, want, calls, logged)
	}
}

func (s *scripted) refusedAs(want Refusal) {
	s.t.Helper()
	if got := s.bodies["revoke-ack"]; !strings.Contains(got, string(want)) {
		s.t.Errorf("got %s, want %s", got, want)
	}
}

var on = teamapi.Polled{On: true}

func TestAHostsSteps(t *testing.T) {
	const minted, revoked = "minted a team grant", "revoked a team grant"
	const set, refused = "team access set", "refused a team request"
	mate, _ := person(alice)
	other, _ := person(bob)
	for name, story := range map[string]func(*scripted){
		"a grant is reported once, and again if it is listed again": func(s *scripted) {
			work := s.asks("r", alice)
			s.step(work, nil, "poll delivery", minted)
			s.step(on, nil, "poll")
			s.step(work, nil, "poll delivery")
			s.step(teamapi.Polled{
				On: true, Revocations: []string{"r", "unknown"},
			}, nil, "poll revoke-ack revoke-ack", revoked)
			s.step(work, nil, "poll revoke-ack", refused)
			s.refusedAs(ErrBadSignature)
		},
		"a report that fails is repeated, and one that is refused is revoked": func(s *scripted) {
			s.replies["delivery"] = io.ErrClosedPipe
			s.step(s.asks("r", alice), io.ErrClosedPipe, "poll delivery", minted)
			s.replies["delivery"], s.replies["revoke-ack"] = ErrGone, 500
			s.step(on, ErrUnavailable, "poll delivery revoke-ack", "service refused a team grant", revoked)
			s.replies["revoke-ack"] = ErrNotFound
			s.step(on, nil, "poll revoke-ack")
			s.step(on, nil, "poll")
		},
		"a teammate is told why not": func(s *scripted) {
			s.step(s.asks("r", mallory), nil, "poll revoke-ack", refused)
			s.refusedAs(ErrNotCovered)
			s.Withdraw()
			s.step(s.asks("r", alice), nil, "poll consent revoke-ack", refused)
			s.refusedAs(ErrNoConsent)
			s.step(teamapi.Polled{}, nil, "poll")
		},
		"a closed book is not called full": func(s *scripted) {
			s.book.Close()
			s.step(s.asks("r", alice), nil, "poll revoke-ack", refused)
			if got := s.bodies["revoke-ack"]; got != "{}" {
				s.t.Errorf("it answered %s", got)
			}
		},
		"a redirect is no refusal": func(s *scripted) {
			s.replies["poll!"] = refusalWith{http.StatusFound, ErrUnauthorized}
			s.step(on, ErrUnavailable, "poll")
		},
		"a failed call ends the step": func(s *scripted) {
			s.replies["revoke-ack"], s.replies["c"] = 500, 500
			work := s.asks("r", mallory)
			s.step(work, ErrUnavailable, "poll revoke-ack", refused)
			work.Revocations = []string{"x"}
			s.step(work, ErrUnavailable, "poll revoke-ack")
			work.Command = s.command(teamapi.Show)
			s.step(work, ErrUnavailable, "poll c")
		},
		"only an allow turns access on": func(s *scripted) {
			s.step(teamapi.Polled{Command: s.command(teamapi.Allow, mate)}, nil, "poll c")
			s.step(teamapi.Polled{Command: s.command(teamapi.Allow, other)}, nil, "poll c", set)
			s.step(teamapi.Polled{
				Command: &teamapi.Command{ID: "c", Action: teamapi.Remove, Body: other.Member.String()},
			}, nil, "poll c", set)
			s.step(teamapi.Polled{}, nil, "poll", "off here too", set)
			s.step(teamapi.Polled{Command: s.command(teamapi.Show, mate)}, nil, "poll c")
			s.step(teamapi.Polled{Command: &teamapi.Command{ID: "c", Body: "junk"}}, nil, "poll c", "refused a command")
			if s.bodies["c"] != `{"mcpTeamAccess":false}` {
				s.t.Errorf("it answered %s", s.bodies["c"])
			}
		},
		"a removal holds though it cannot be remembered": func(s *scripted) {
			s.owner.known.path = s.t.TempDir()
			remove := teamapi.Polled{
				Command: &teamapi.Command{ID: "c", Action: teamapi.Remove, Body: mate.Member.String()},
			}
			s.step(remove, nil, "poll c", set, "not remembered")
		},
		"a closed session ends the consent": func(s *scripted) {
			s.step(s.asks("r", alice), nil, "poll delivery", minted)
			s.replies["poll!"], s.replies["PUT"] = 401, teamapi.Opened{Token: "t"}
			s.step(on, errBadReply, "poll PUT", "has closed this session", set, revoked)
			s.replies["poll!"], s.replies["PUT"] = nil, teamapi.Opened{Team: "red"}
			s.step(on, errBadReply, "PUT")
			s.replies["PUT"] = teamapi.Opened{Token: "t", Team: "red"}
			s.step(on, nil, "PUT")
			s.step(teamapi.Polled{}, nil, "poll")
		},
		"a reply cannot choose the path, or list too much": func(s *scripted) {
			s.step(teamapi.Polled{On: true, Command: &teamapi.Command{ID: "../x"}}, errBadReply, "poll")
			s.step(teamapi.Polled{On: true, Revocations: []string{"../x"}}, errBadReply, "poll")
			work := s.asks("r", alice)
			work.Revocations = slices.Repeat([]string{"x"}, maxTasks)
			s.step(work, errBadReply, "poll")
			work.Requests = nil
			s.step(work, nil, "poll"+strings.Repeat(" revoke-ack", maxTasks))
			s.replies["poll!"] = Refusal("made-up")
			s.step(on, ErrUnavailable, "poll")
		},
		"a grant that cannot be signed is revoked": func(s *scripted) {
			work, show := s.asks("r", alice), s.command(teamapi.Show)
			s.owner.signer = must.Get(envelope.NewRemoteSigner(envelope.NewAddress(1, 1), mate.Key,
				func(context.Context, []byte) ([]byte, error) { return nil, io.EOF }))
			s.step(work, nil, "poll revoke-ack", minted, "sealing a team grant failed", revoked)
			s.step(teamapi.Polled{Command: show}, io.EOF, "poll")
			_, askErr := s.owner.Ask(s.t.Context(), s.session, seal.V2)
			_, err := s.owner.Consent(s.t.Context(), s.session)
			if !errors.Is(err, io.EOF) || !errors.Is(askErr, io.EOF) {
				s.t.Errorf("got %v and %v", err, askErr)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { story(newScripted(t)) })
	}
}

func TestAnAllowForAnEarlierHostIsStale(t *testing.T) {
	first, second := newScripted(t), newScripted(t)
	if first.issuer.current().Version == second.issuer.current().Version {
		t.Error("two hosts have the same version")
	}
}

func TestRunBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScripted(t)
		s.step(s.asks("r", alice), nil, "poll delivery", "minted")
		s.log.Reset()
		ctx, cancel := context.WithCancel(t.Context())
		var pauses []time.Duration
		last := time.Now()
		s.onCall = func() {
			pauses, last = append(pauses, time.Since(last)/time.Millisecond), time.Now()
			switch s.replies["poll"] = 503; len(pauses) {
			case 9, 10:
				s.replies["poll"] = on
			case 11:
				cancel()
			case 12:
				if s.request.Method != http.MethodDelete || must.Get(s.book.List(t.Context()))[0].Live {
					t.Error("the grant must be revoked before the session is closed at the service")
				}
			}
		}
		s.Run(ctx)
		want := []time.Duration{0, 100, 200, 400, 800, 1600, 3200, 5000, 5000, 0, 0, 0}
		if !slices.Equal(pauses, want) {
			t.Errorf("it paused for %d ms", pauses)
		}
		lines := slices.Collect(strings.Lines(s.log.String()))
		if !slices.EqualFunc(lines, []string{"retrying", "recovered", "team access set", "revoked"}, strings.Contains) {
			t.Errorf("the log is\n%s", &s.log)
		}
		if synctest.Wait(); len(s.issuer.grants) > 0 || s.Token().Reveal() != "" {
			t.Error("it keeps a grant or the token")
		}
		s.onCall = nil
		s.step(on, nil, "PUT")
	})
}

func TestWakingEndsOnlyThePollThatWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScripted(t)
		s.replies["poll"] = on
		for range 100 { // a watcher that outlived its poll would take the signal only by chance
			must.Succeed(t, s.sync(t.Context(), true))
			s.wakePoll()
			if synctest.Wait(); len(s.wake) == 0 {
				t.Fatal("a finished poll took the signal")
			}
			<-s.wake
		}

		// A reply that arrives together with the signal is still acted on.
		s.calls, s.replies["poll"] = nil, s.asks("r", alice)
		s.onCall = func() { s.wakePoll(); synctest.Wait() }
		if err := s.sync(t.Context(), true); err != nil || strings.Join(s.calls, " ") != "poll delivery" {
			t.Errorf("got %v, and the calls %q", err, s.calls)
		}
	})
}

func TestACallReleasesItsContextAndItsReply(t *testing.T) {
	s := newScripted(t)
	s.replies["poll"] = on
	for name, call := range map[string]func() error{
		"poll": func() error { return s.Sync(t.Context()) },
		"live check": func() error {
			return must.Err(s.Authorized(t.Context(), s.owner.member, controlproto.NewGrantID()))
		},
	} {
		if err := call(); err != nil || s.request.Context().Err() == nil || !s.reply.closed {
			t.Errorf("%s: got %v; the context has %v, and closed is %t",
				name, err, s.request.Context().Err(), s.reply.closed)
		}
	}
}

func TestAFailedLiveCheckNamesItsCause(t *testing.T) {
	s := newScripted(t)
	s.replies[http.MethodGet] = io.ErrClosedPipe
	must.Be(t, must.Err(s.Authorized(t.Context(), s.owner.member, controlproto.NewGrantID())), io.ErrClosedPipe)
}

func TestAMessageThatCannotBeEncodedIsNotSent(t *testing.T) {
	s := newScripted(t)
	s.calls = nil
	must.Be(t, must.Err(s.owner.Ask(t.Context(), controlproto.SessionID{}, seal.V2)), ErrNotFound)
	tooLong := make([]Teammate, maxMembers) // since each quote is escaped
	for i := range tooLong {
		tooLong[i] = Teammate{
			must.Get(grant.ParseRequester(fmt.Sprint(strings.Repeat(`"`, 250), i))), s.owner.signer.PublicKey(),
		}
	}
	must.Be(t, must.Err(s.owner.allow(t.Context(), s.session, 0, tooLong)), ErrMalformed)
	if len(s.calls) > 0 {
		t.Errorf("it sent %q", s.calls)
	}
}

func TestCancellingAWaitIsNoOutage(t *testing.T) {
	s := newScripted(t)
	request := must.Get(s.owner.Ask(t.Context(), s.session, seal.V2))
	ctx, cancel := context.WithCancel(t.Context())
	s.onCall, s.replies[string(request.signed.id)] = cancel, context.Canceled
	must.Be(t, must.Err(request.Wait(ctx, func(err error) { t.Errorf("an outage: %v", err) })), context.Canceled)
}

func TestAllowStopsBeforeItSigns(t *testing.T) {
	var warnings strings.Builder
	log.SetOutput(&warnings) // where slog.Default writes
	defer log.SetOutput(os.Stderr)
	s := newScripted(t)
	mate, _ := person(alice)
	listed := teamapi.Member{ID: mate.Member, Key: mate.Key}
	s.onCall = func() { // the host shows its consent, and answers nothing else
		s.replies["commands"] = ErrNoAnswer
		if sent, _ := teamapi.SendBody.Decode([]byte(s.bodies["commands"])); sent.Action == teamapi.Show {
			shown := must.Get(s.issuer.apply(sent.Signed))
			s.replies["commands"] = teamapi.Answered{
				Signed: must.Get(sign(t.Context(), s.owner.signer, statusMessage, shown)),
			}
		}
	}
	for i, step := range []struct {
		list        any
		want        error
		calls, warn string
	}{
		{ErrNotOwner, ErrNotOwner, "members", ""},
		{teamapi.Listed{Members: []teamapi.Member{listed, listed}}, ErrMalformed, "members", ""},
		{
			teamapi.Listed{Members: []teamapi.Member{listed}}, ErrNoAnswer, "members commands commands",
			mate.Key.String(),
		},
		{teamapi.Listed{Members: []teamapi.Member{listed}}, ErrNoAnswer, "members commands commands", ""},
	} {
		warnings.Reset()
		s.calls, s.replies["members"] = nil, step.list
		_, err := s.owner.Allow(t.Context(), s.session, 0)
		if got := warnings.String(); !errors.Is(err, step.want) || strings.Join(s.calls, " ") != step.calls ||
			!strings.Contains(got, step.warn) || (got == "") != (step.warn == "") {
			t.Errorf("step %d: %v, %q, %q", i, err, s.calls, got)
		}
	}
	if text := string(must.Get(os.ReadFile(s.owner.known.path))); strings.Count(text, mate.Key.String()) != 1 {
		t.Errorf("the file has %q", text)
	}

	// Only named members can do without the file.
	for _, s.owner.known.path = range []string{t.TempDir(), filepath.Join(s.owner.known.path, "under a file")} {
		warnings.Reset()
		_, listErr := s.owner.Allow(t.Context(), s.session, 0)
		_, err := s.owner.AllowOnly(t.Context(), s.session, 0, []Teammate{mate})
		if !strings.Contains(fmt.Sprint(listErr), "known members") ||
			!errors.Is(err, ErrNoAnswer) || !strings.Contains(warnings.String(), "not remembered") {
			t.Errorf("got %v, and %v", listErr, err)
		}
	}
}

func TestTheSignerComesFromASigningTransport(t *testing.T) {
	me, signer := person(owner)
	_, other := person(bob)
	identity := must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: "a", URL: "http://localhost",
	}))
	for given, want := range map[*envelope.Signer]*envelope.Signer{nil: signer, other: other} {
		client := must.Get(NewClient(ClientConfig{
			URL: "http://localhost", Member: me.Member, Identity: identity, Signer: given,
		}))
		host := must.Get(NewHost(HostConfig{
			Owner: client, Session: client.NewSessionID(), Book: grant.NewBook(grant.Config{}),
		}))
		if client.signer != want || host.issuer.logger == nil {
			t.Error("a default is wrong")
		}
	}
}

func TestWaitPacesItselfAndTakesOnlyABearer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, ctx := newScripted(t), t.Context()
		if _, err := s.owner.Ask(ctx, s.session, "v0"); err == nil || errors.Is(err, ErrMalformed) {
			t.Errorf("an unknown version: %v", err)
		}
		request := must.Get(s.owner.Ask(ctx, s.session, seal.V2))
		r := request.signed
		issued := func(status teamapi.Status, binding seal.Team, secret string) teamapi.Fetched {
			d := delivery{
				r.session, r.id, controlproto.NewGrantID(), 1, must.Get(seal.Seal(r.key, binding, []byte(secret))),
			}
			return teamapi.Fetched{
				Status: status, Grant: d.grant, ExpiresAt: 1, Delivery: d.sealed,
				Signature: must.Get(signDetached(ctx, s.owner.signer, deliveryMessage, d)),
			}
		}
		wait := func(outage func(error), replies ...any) error {
			s.onCall = func() { s.replies[string(r.id)], replies = replies[0], replies[1:] }
			_, err := request.Wait(ctx, outage)
			return err
		}
		pending := teamapi.Fetched{Status: teamapi.Pending}
		good := issued(teamapi.Issued, r.binding(), "bearer")
		start := time.Now()
		outages := 0
		err := wait(func(error) { outages++ }, pending, 503, 503, pending, good)
		if err != nil || outages != 1 || time.Since(start) != time.Second {
			t.Errorf("after %v and %d outages: %v", time.Since(start), outages, err)
		}
		for i, last := range []struct {
			reply any
			want  error
		}{
			{"no object", errBadReply}, {issued("other", r.binding(), "bearer"), errBadReply},
			{
				issued(teamapi.Issued, seal.Team{Session: "a", Requester: "b", Request: "c"}, "bearer"),
				seal.ErrCannotOpen,
			},
			{issued(teamapi.Issued, r.binding(), "two\nlines"), controlproto.ErrMalformed},
		} {
			if err := wait(nil, 503, last.reply); !errors.Is(err, last.want) {
				t.Errorf("reply %d: %v", i, err)
			}
		}
	})
}

func TestNames(t *testing.T) {
	for name, valid := range map[Name]bool{
		"": false, "a/b": false, Name(strings.Repeat("a", 64)): true, Name(strings.Repeat("a", 65)): false,
	} {
		if (name.Check() == nil) != valid {
			t.Errorf("%q: %v", name, name.Check())
		}
	}
}
