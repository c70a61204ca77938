package approvals_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
)

func newApprover(seed byte) *approval.Approver {
	return must.Get(approval.NewApprover(ed25519.NewKeyFromSeed(append(make([]byte, 31), seed))))
}

var (
	owner, colleague, outsider = newApprover(1), newApprover(2), newApprover(3)

	trusted = []envelope.PublicKey{owner.PublicKey(), colleague.PublicKey()}
	quiet   = slog.New(slog.DiscardHandler)
)

const hold = 45 * time.Second

// A rig is a queue, a grant, and a tool that answers with what it was given.
type rig struct {
	*testing.T
	*approvals.Queue
	book *grant.Book
	call approvals.Call // but for its arguments

	check func() error
	tool  func(context.Context, approvals.Call) (needsInput bool)

	mu  sync.Mutex
	ran []string
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		roles := policy.Roles{"agent": {TTL: 48 * time.Hour}}
		r := &rig{T: t, book: grant.NewBook(grant.Config{Roles: roles, Logger: quiet})}
		defer r.book.Close()
		r.call = approvals.Call{Grant: r.mint(), Tool: "refund", Definition: []byte("1")}
		r.check = func() error { return nil }
		r.tool = func(context.Context, approvals.Call) bool { return false }
		r.Queue = r.newQueue(approvals.Config{Session: controlproto.NewSessionID()})
		test(r)
	})
}

func (r *rig) newQueue(config approvals.Config) *approvals.Queue {
	if config.Approvers == nil {
		config.Approvers = trusted
	}
	if config.Logger == nil {
		config.Logger = quiet
	}
	if config.Store != nil {
		config.Book = r.book
	}
	return must.Get(approvals.NewQueue(config))
}

func (r *rig) mint() *grant.Grant {
	g, _, err := r.book.MintRole(r.Context(), "agent", controlproto.Label{}, controlproto.TTL{})
	return must.Get(g, err)
}

func (r *rig) signIn(subject string) {
	now := time.Now()
	who := grant.Identity{Subject: subject, Role: "agent", IssuedAt: now, Expires: now.Add(time.Hour)}
	r.call.Grant = must.Get(r.book.Identify(r.Context(), who))
}

func (*rig) Answers(_, input []byte) ([]byte, bool) {
	return []byte(`"Where?"`), string(input) != `"no answer"`
}

func (r *rig) Check(context.Context, approvals.Call) error { return r.check() }

func (r *rig) Run(ctx context.Context, call approvals.Call) approvals.Result {
	given := string(call.Arguments) + string(call.Input)
	r.mu.Lock()
	r.ran = append(r.ran, given)
	r.mu.Unlock()
	return approvals.Result{Response: []byte(given), NeedsInput: r.tool(ctx, call)}
}

// takes makes the tool run for this long, unless it is stopped. It then tells why.
func (r *rig) takes(d time.Duration) (stopped chan error) {
	stopped = make(chan error, 8)
	r.tool = func(ctx context.Context, _ approvals.Call) bool {
		select {
		case <-time.After(d):
		case <-ctx.Done():
			stopped <- context.Cause(ctx)
		}
		return false
	}
	return stopped
}

type outcome struct {
	approvals.Result
	err error
}

// begin starts a caller that waits for the hold, or until ctx ends.
func (r *rig) begin(ctx context.Context, arguments string) chan outcome {
	done, queue, call := make(chan outcome, 1), r.Queue, r.call
	call.Arguments = []byte(arguments)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, hold)
		defer cancel()
		result, err := queue.Await(ctx, call, r)
		done <- outcome{result, err}
	}()
	synctest.Wait()
	return done
}

func (r *rig) ask(arguments string) outcome { return <-r.begin(r.Context(), arguments) }

// askApproved makes a call that is approved at once.
func (r *rig) askApproved(arguments string) outcome {
	r.Helper()
	held := r.begin(r.Context(), arguments)
	r.approve()
	return <-held
}

func (r *rig) records(query approval.Query) (all []approval.Record) {
	for {
		page := must.Get(r.Records(r.Context(), query))
		if all = append(all, page.Records...); page.Next == 0 {
			return all
		}
		query.After = page.Next
	}
}

// newest returns the last request that was opened.
func (r *rig) newest() approval.Request {
	return must.Get(r.Records(r.Context(), approval.Query{NewestFirst: true, Limit: 1})).Records[0].Request
}

func (r *rig) decide(sign func(context.Context, approval.Request) (approval.Decision, error), request approval.Request) error {
	return r.Decide(r.Context(), request.Digest(), must.Get(sign(r.Context(), request)))
}

func (r *rig) approve() {
	r.Helper()
	must.Be(r.T, r.decide(owner.Approve, r.newest()), nil)
}

// wantStates also checks that every record verifies.
func (r *rig) wantStates(want string) {
	r.Helper()
	var got []string
	for _, record := range r.records(approval.Query{}) {
		must.Be(r.T, must.Err(record.Verify(append(trusted, outsider.PublicKey())...)), nil)
		got = append(got, string(record.State))
	}
	if strings.Join(got, " ") != want {
		r.Errorf("the requests are %v, want %s", got, want)
	}
}

func (r *rig) wantRan(want ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Join(r.ran, "\n") != strings.Join(want, "\n") {
		r.Errorf("%q ran, want %q", r.ran, want)
	}
}

func (r *rig) wantResult(got outcome, want string) {
	r.Helper()
	if got.err != nil || string(got.Response) != want {
		r.Errorf("got %q and %v, want %s", got.Response, got.err, want)
	}
}

// wantError also checks that no call that may have run is said not to have.
func (r *rig) wantError(got outcome, class error, started bool, text string) {
	r.Helper()
	if !errors.Is(got.err, class) || errors.Is(got.err, approvals.ErrStarted) != started ||
		!strings.Contains(got.err.Error(), text) || started && strings.Contains(got.err.Error(), "not run") {
		r.Errorf("got %q and %v, want %v with %q, and started: %t", got.Response, got.err, class, text, started)
	}
}

func (r *rig) wantPending(got outcome) {
	r.Helper()
	r.wantError(got, approvals.ErrPending, false, "waiting for a person's approval")
}

func (r *rig) stateOf(request approval.Request) lifecycle.State {
	return must.Get(r.Record(r.Context(), request.Digest().String())).State
}

// A flakyStore is one replica's view of a store.
type flakyStore struct {
	approvals.Store
	down atomic.Bool
}

func (s *flakyStore) Replace(ctx context.Context, row approvals.Row) error {
	if s.down.Load() {
		return io.ErrUnexpectedEOF
	}
	return s.Store.Replace(ctx, row)
}
