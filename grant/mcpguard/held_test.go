package mcpguard_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// decidedBy gives the role "r" the tool "observe", with the verdict that the test sets.
func decidedBy(verdict *policy.Verdict) policy.Roles {
	decide := policy.By(func(context.Context, policy.Caller, struct{}) policy.Decision {
		return policy.Decision{Verdict: *verdict}
	})
	return policy.Roles{"r": {Tools: policy.Tools{"observe": {Decide: decide}, "input": {}}}}
}

func TestAPendingRequestOutlastsAnAllowAndNotADeny(t *testing.T) {
	for later, want := range map[policy.Verdict]string{
		policy.Allow: "waiting for a person's approval", policy.Deny: "denied by the grant's role",
	} {
		synctest.Test(t, func(t *testing.T) {
			verdict := policy.Ask
			f := newRoleFixture(t, mcpguard.Config{Approver: newPerson(t, never).queue}, decidedBy(&verdict))
			bearer := f.mintRole("r")
			f.post(bearer, call("observe"))
			verdict = later
			if f.post(bearer, call("observe")).mustHave(t, want); f.runs.Load() > 0 {
				t.Errorf("%v: the call ran", later)
			}
		})
	}
}

type downStore struct{ approvals.Store }

func (downStore) Latest(context.Context, approval.Digest) (approvals.Row, error) {
	return approvals.Row{}, errors.New("down")
}

// An allowed call may repeat one that was approved and ran.
func TestAToolThatCanAskDoesNotRunWithoutItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdict := policy.Allow
		book := grant.NewBook(grant.Config{Roles: decidedBy(&verdict)})
		queue := must.Get(approvals.NewQueue(approvals.Config{
			Approvers: []envelope.PublicKey{newPerson(t, never).approver.PublicKey()},
			Store:     downStore{approvals.NewMemoryStore()}, Book: book,
		}))
		f := newFixture(t, mcpguard.Config{Book: book, Approver: queue})
		bearer := f.mintRole("r")
		if f.post(bearer, call("observe")).want(t, 503, false); f.runs.Load() > 0 {
			t.Error("the call ran")
		}
		f.post(bearer, call("input")).want(t, 200, true)
	})
}

func TestAHeldCallCountsAndShowsLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, never)
		f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: p.queue, MaxCalls: 1})
		bearer := f.mint(controlproto.Control)
		held := f.start(bearer, call("input"))
		synctest.Wait()
		f.post(bearer, message("tools/call", `{"name":"input","arguments":{"a":1}}`)).want(t, 429, false)
		(<-held).mustHave(t, ":\n\n")
		p.wantAsked(t, 1)
	})
}

func TestTheLogSaysHowAHeldCallStands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		f := newFixture(t, mcpguard.Config{
			Ask: []controlproto.Scope{"input"}, Approver: newPerson(t, after(time.Minute, always)).queue,
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, time.Minute) }
		bearer := f.mint(controlproto.Control)
		for _, want := range []string{"pending", "running", "allowed"} {
			log.Reset()
			if f.post(bearer, call("input")); !strings.Contains(log.String(), "outcome="+want) {
				t.Errorf("want %s in the log:\n%s", want, &log)
			}
		}
	})
}

func TestAnApprovedToolLearnsWhoSignedIn(t *testing.T) {
	f := newFixture(t, mcpguard.Config{
		SignIn: newSignIn(), Ask: []controlproto.Scope{"observe"}, Approver: newPerson(t, always).queue,
	})
	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		if info := req.Extra.TokenInfo; info == nil || info.UserID != "ada" {
			t.Errorf("the tool got %+v", info)
		}
		return nil
	}
	f.post(token("ada.observe.1"), call("observe")).want(t, 200, true)
}

// The owner's consent is no part of the grant, so only the guard can stop such a call.
func TestACallThatOutlastsItsClientEndsWithTheConsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var withdrawn atomic.Bool
		f := newFixture(t, mcpguard.Config{LiveCheck: liveFunc(func() (bool, error) { return !withdrawn.Load(), nil })})
		ended := make(chan error, 1)
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
			ended <- sleep(ctx, 3*time.Second)
			return nil
		}
		bearer := f.mintTeam()
		f.do(leavingAfter(t, time.Second, inSession("POST", f.initialize(bearer, "2025-11-25"), bearer, call("observe"))))
		if withdrawn.Store(true); <-ended == nil {
			t.Error("the call went on")
		}
	})
}
