// Package approvals holds a guard's calls until a person has decided on them. A
// [Queue] is the guard's Approver, and serves "grantwire mcp pending", "approve",
// "deny" and "review" on the control socket.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

const (
	maxPending = 8  // for each grant
	maxEnded   = 64 // whose cause is remembered
)

// The classes of error, beside those of package approval.
var (
	ErrFull    = fmt.Errorf("the grant already has %d requests that wait for approval", maxPending)
	ErrDecided = errors.New("the request was already decided")
)

// Config says who decides.
type Config struct {
	Session   controlproto.SessionID
	Approvers []envelope.PublicKey // at least one

	// Logger gets each request's digest and each signed decision, but no
	// arguments. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Queue holds the requests of one session. It is safe for concurrent use.
type Queue struct {
	session string
	gate    *approval.Gate
	log     *slog.Logger

	mu    sync.Mutex
	open  []*entry // oldest first
	ended []ending
}

type entry struct {
	request approval.Request
	digest  string
	grant   *grant.Grant
	expires time.Time // of the request, and then of its decision

	decided  chan struct{} // closed once decision is set
	decision *approval.Decision
	end      error // why it is no longer open
}

type ending struct {
	digest string
	cause  error
}

// NewQueue returns an empty queue.
func NewQueue(config Config) (*Queue, error) {
	// Requests end with this process, so there is no earlier one to replay.
	gate, err := approval.NewGate(envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}), config.Approvers...)
	if err != nil {
		return nil, err
	}
	return &Queue{session: config.Session.String(), gate: gate, log: cmp.Or(config.Logger, slog.Default())}, nil
}

// Await implements [mcpguard.Approver].
func (q *Queue) Await(ctx context.Context, call mcpguard.Call, recheck func() error) (none mcpguard.Call, _ error) {
	terms := approval.Terms{Session: q.session, Grant: call.Grant.ID().String(), Role: call.Grant.RoleName(), Definition: call.Definition}
	request, err := approval.Ask(approval.Operation{Name: call.Tool, Arguments: call.Arguments, Extra: call.Input}, terms, string(call.Grant.Label()))
	if err != nil {
		return none, err
	}
	e, err := q.join(request, call.Grant)
	if err != nil {
		return none, err
	}
	if err := q.wait(ctx, e); err != nil {
		return none, err
	}
	if e.decision.Approved {
		if err := cmp.Or(recheck(), ctx.Err()); err != nil {
			return none, err
		}
	}
	op, err := q.spend(ctx, e, terms)
	if err != nil {
		return none, err
	}
	call.Tool, call.Arguments, call.Input = op.Name, op.Arguments, op.Extra
	return call, nil
}

// join returns the open request that this one repeats, or else opens this one.
func (q *Queue) join(request approval.Request, g *grant.Grant) (*entry, error) {
	q.lock()
	defer q.mu.Unlock()
	pending := 0
	for _, e := range q.open {
		if request.Repeats(e.request) {
			return e, nil
		}
		if e.grant == g && e.decision == nil {
			pending++
		}
	}
	if pending >= maxPending {
		return nil, ErrFull
	}
	e := &entry{request: request, digest: request.Digest().String(), grant: g, expires: request.ExpiresAt(), decided: make(chan struct{})}
	q.open = append(q.open, e)
	q.log.Info("approval requested", "digest", e.digest, "grant", g.ID(), "role", g.RoleName(), "tool", controlproto.Text(request.Describe().Name))
	return e, nil
}

func (q *Queue) wait(ctx context.Context, e *entry) error {
	select {
	case <-e.decided:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(e.request.ExpiresAt())):
	}
	q.lock()
	defer q.mu.Unlock()
	if e.decision == nil {
		return fmt.Errorf("%w; repeat the call to ask again", approval.ErrExpired)
	}
	return nil
}

// spend holds the lock, so that a repeat of the call finds the request open or gone.
func (q *Queue) spend(ctx context.Context, e *entry, terms approval.Terms) (approval.Operation, error) {
	q.lock()
	defer q.mu.Unlock()
	if errors.Is(e.end, approval.ErrSpent) {
		return approval.Operation{}, fmt.Errorf("%w, by an identical call that ran", e.end)
	} else if e.end != nil {
		return approval.Operation{}, e.end
	}
	op, err := q.gate.Spend(context.WithoutCancel(ctx), e.request, *e.decision, terms)
	q.close(e, cmp.Or(err, approval.ErrSpent))
	q.log.Info("approval spent", "digest", e.digest, "runs", err == nil)
	return op, err
}

// lock also closes the requests that have expired, or whose grant has ended.
func (q *Queue) lock() {
	q.mu.Lock()
	for _, e := range slices.Clone(q.open) {
		if err := e.grant.Err(); err != nil {
			q.close(e, err)
		} else if !time.Now().Before(e.expires) {
			q.close(e, approval.ErrExpired)
		}
	}
}

func (q *Queue) close(e *entry, cause error) {
	e.end = cause
	q.open = slices.DeleteFunc(q.open, func(other *entry) bool { return other == e })
	q.ended = append(q.ended[max(0, len(q.ended)+1-maxEnded):], ending{e.digest, cause})
}
