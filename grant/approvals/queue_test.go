package approvals_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pipetest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

func newApprover(seed byte) *approval.Approver {
	return must.Get(approval.NewApprover(ed25519.NewKeyFromSeed(append(make([]byte, 31), seed))))
}

var owner, outsider = newApprover(1), newApprover(2)

type rig struct {
	*testing.T
	*approvals.Queue
	book    *grant.Book
	grant   *grant.Grant
	log     strings.Builder
	recheck func() error
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, book: grant.NewBook(grant.Config{}), recheck: func() error { return nil }}
		defer r.book.Close()
		r.Queue = must.Get(approvals.NewQueue(approvals.Config{
			Session: controlproto.NewSessionID(), Approvers: []envelope.PublicKey{owner.PublicKey()}, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
		}))
		r.grant = r.mint()
		test(r)
	})
}

func (r *rig) mint() *grant.Grant {
	g, _, err := r.book.MintRole(r.Context(), "observe", controlproto.Label{}, controlproto.TTL{})
	return must.Get(g, err)
}

type result struct {
	call mcpguard.Call
	err  error
}

// call starts a caller that waits for this long.
func (r *rig) call(arguments string, hold time.Duration) chan result {
	done, call := make(chan result, 1), mcpguard.Call{Grant: r.grant, Tool: "write", Arguments: []byte(arguments), Input: []byte(`{ "a":1}`)}
	go func() {
		ctx, cancel := context.WithTimeout(r.Context(), hold)
		defer cancel()
		call, err := r.Await(ctx, call, r.recheck)
		done <- result{call, err}
	}()
	synctest.Wait()
	return done
}

func (r *rig) want(err, class error) {
	r.Helper()
	if !errors.Is(err, class) {
		r.Errorf("got %v, want %v", err, class)
	}
}

func (r *rig) pending(n int) approval.Request {
	r.Helper()
	if got := r.Pending(); len(got) != n {
		r.Fatalf("%d requests are pending, want %d", len(got), n)
	}
	return append(r.Pending(), approval.Request{})[0]
}

func (r *rig) decide(sign func(context.Context, approval.Request) (approval.Decision, error), request approval.Request) error {
	return r.Decide(r.Context(), request.Digest(), must.Get(sign(r.Context(), request)))
}

func TestRepeatsJoinAndOneRuns(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.want((<-r.call(`{"secret":1}`, time.Second)).err, context.DeadlineExceeded)
		a, b := r.call(`{ "secret": 1 }`, time.Minute), r.call(`{ "secret":1}`, time.Minute)
		request := r.pending(1)
		r.want(r.decide(outsider.Approve, request), approval.ErrUnknownApprover)
		r.want(r.decide(owner.Approve, request), nil)
		ran, other := <-a, <-b
		if ran.err != nil {
			ran, other = other, ran
		}
		if r.want(other.err, approval.ErrSpent); string(ran.call.Arguments)+string(ran.call.Input) != `{"secret":1}{"a":1}` || !strings.Contains(other.err.Error(), "identical") {
			r.Errorf("got %+v and %v", ran, other.err)
		}
		r.want(r.decide(owner.Approve, request), approval.ErrSpent)
		r.want((<-r.call(`{"secret":1}`, time.Second)).err, context.DeadlineExceeded)
		if log := r.log.String(); r.pending(1).Digest() == request.Digest() || strings.Count(log, request.Digest().String()) != 4 ||
			!strings.Contains(log, "signature=") || !strings.Contains(log, "runs=true") || strings.Contains(log, "secret") {
			r.Errorf("the log has:\n%s", log)
		}
	})
}

func TestApprovalWaitsForItsOwnCallAndGrant(t *testing.T) {
	inBubble(t, func(r *rig) {
		<-r.call(`1`, time.Second)
		request, asker := r.pending(1), r.grant
		r.want(r.decide(owner.Approve, request), nil)
		r.want(r.decide(owner.Deny, request), approvals.ErrDecided)
		r.pending(0)
		r.want((<-r.call(`2`, time.Second)).err, context.DeadlineExceeded)
		r.grant = r.mint()
		r.want((<-r.call(`1`, time.Second)).err, context.DeadlineExceeded)
		r.pending(2)

		r.grant, r.recheck = asker, func() error { return io.EOF }
		r.want((<-r.call(`1`, time.Second)).err, io.EOF)
		r.recheck = func() error { time.Sleep(time.Minute); return nil } // the caller leaves meanwhile
		r.want((<-r.call(`1`, time.Second)).err, context.DeadlineExceeded)
		r.recheck = func() error { return nil }
		r.want((<-r.call(`1`, time.Second)).err, nil)
	})
}

func TestDenialReachesALaterRepeat(t *testing.T) {
	inBubble(t, func(r *rig) {
		<-r.call(`1`, time.Second)
		r.want(r.decide(owner.Deny, r.pending(1)), nil)
		r.recheck = func() error { return io.EOF }
		r.want((<-r.call(`1`, time.Second)).err, approval.ErrDenied)
		r.want((<-r.call(`{"a":1,"A":2}`, time.Second)).err, approval.ErrMalformed)
		r.pending(0)
	})
}

func TestRequestsAndDecisionsExpire(t *testing.T) {
	inBubble(t, func(r *rig) {
		start, held := time.Now(), r.call(`1`, time.Hour)
		if r.want((<-held).err, approval.ErrExpired); time.Since(start) != 5*time.Minute {
			r.Errorf("it was held for %v", time.Since(start))
		}
		r.pending(0)
		for wait, want := range map[time.Duration]error{5*time.Minute - time.Second: nil, 5 * time.Minute: context.DeadlineExceeded} {
			<-r.call(fmt.Sprint(int64(wait)), 4*time.Minute)
			r.want(r.decide(owner.Approve, r.pending(1)), nil)
			time.Sleep(wait)
			r.want((<-r.call(fmt.Sprint(int64(wait)), time.Second)).err, want)
			time.Sleep(5 * time.Minute)
		}
	})
}

func TestRequestsEndWithTheirGrant(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.recheck = func() error { return r.book.RevokeAll(r.Context()) }
		held := r.call(`1`, time.Minute)
		<-r.call(`2`, time.Second)
		requests := r.Pending()
		r.want(r.decide(owner.Approve, requests[0]), nil)
		r.want((<-held).err, grant.ErrRevoked)
		r.want(r.decide(owner.Approve, requests[1]), grant.ErrRevoked)
		for range 8 { // only so many causes are kept
			r.grant = r.mint()
			for i := range 8 {
				<-r.call(fmt.Sprint(i), time.Second)
			}
			r.want(r.decide(owner.Approve, requests[1]), grant.ErrRevoked)
			r.want(r.book.RevokeAll(r.Context()), nil)
		}
		r.want(r.decide(owner.Approve, requests[1]), approvals.ErrUnknown)
	})
}

func TestEachGrantHasEightPending(t *testing.T) {
	inBubble(t, func(r *rig) {
		for i := range 8 {
			<-r.call(fmt.Sprint(i), time.Second)
		}
		r.want((<-r.call(`8`, time.Second)).err, approvals.ErrFull)
		r.want((<-r.call(`7`, time.Second)).err, context.DeadlineExceeded)
		r.want(r.decide(owner.Deny, r.pending(8)), nil)
		<-r.call(`8`, time.Second)
		r.grant = r.mint()
		<-r.call(`8`, time.Second)
		r.pending(9)
	})
}

func TestVerbs(t *testing.T) {
	inBubble(t, func(r *rig) {
		l := make(pipetest.Listener)
		server := controlproto.Server{Session: controlproto.NewSessionID(), Verbs: append(r.Verbs(), r.book.Verbs()...), Logger: slog.New(slog.DiscardHandler)}
		go server.Serve(r.Context(), l) //nolint:errcheck // a failure shows in the client
		client := controlproto.Client{Dial: l.Dial}
		largest := `"` + strings.Repeat("a", approval.MaxJSON-2) + `"`
		held := r.call(largest, time.Minute)
		digests := must.Get(mcpverbs.Pending.Call(r.Context(), client, struct{}{}))
		var request approval.Request
		r.want(request.UnmarshalText(must.Get(mcpverbs.Show.Call(r.Context(), client, digests[0][:12]))), nil)
		must.Get(mcpverbs.Decide.Call(r.Context(), client, mcpverbs.Decided{Digest: digests[0], Decision: must.Get(owner.Approve(r.Context(), request))}))
		if got := <-held; string(got.call.Arguments) != largest {
			r.Error(got.err)
		}
		if _, err := mcpverbs.Show.Call(r.Context(), client, digests[0]); err == nil || !strings.Contains(err.Error(), "already spent") {
			r.Errorf("got %v", err)
		}

		minted := must.Get(mcpverbs.GrantRole.Call(r.Context(), client, mcpverbs.RoleGrant{Role: "observe"}))
		if must.Get(r.book.Check(minted.Bearer)).ID() != minted.ID {
			r.Error("the id is another grant's")
		}
		if _, err := mcpverbs.GrantRole.Call(r.Context(), client, mcpverbs.RoleGrant{Role: "admin"}); err == nil || !strings.Contains(err.Error(), "unknown role") {
			r.Errorf("got %v", err)
		}
		conn := must.Get(client.Dial(r.Context()))
		must.Get(conn.Write(must.Get(mcpverbs.GrantRole.Encode(mcpverbs.RoleGrant{Role: "observe"}))))
		conn.Close()
		if synctest.Wait(); !must.Get(r.book.List(r.Context()))[2].Revoked {
			r.Error("a bearer that was not delivered is live")
		}
	})
}

func TestQueueNeedsAnApprover(t *testing.T) {
	if _, err := approvals.NewQueue(approvals.Config{}); err == nil {
		t.Error("no error")
	}
}
