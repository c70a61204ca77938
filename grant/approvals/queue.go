// Package approvals holds a guard's calls until people have decided on them, and runs
// each approved call once. (Package approval, in the singular, has the requests and
// decisions themselves.)
//
// A [Queue] is the Approver of a guard's Config. It is also an [approval.Host], and so
// serves "grantwire mcp pending", "approve", "deny", "review" and "audit".
//
// Every request follows package lifecycle. The queue keeps it in a [Store], which is
// memory by default. Replicas that share a store act as one queue.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
)

// Config says who decides, and where requests are kept.
type Config struct {
	// Approvers decide on every tool that names none of its own. At least one is required.
	Approvers []envelope.PublicKey

	// Service is a name for the approver to see. The default is "mcp".
	Service string

	// Session is shown too, unless there is a Store, whose requests outlive a session.
	Session controlproto.SessionID

	// Store keeps the requests, and Book is the book of their grants. Without a Store
	// they are kept in memory, and no Book is needed.
	Store Store
	Book  *grant.Book

	// Lifetime is how long a request waits: five minutes by default, and never past its grant.
	Lifetime time.Duration

	// KeepRecords is how long a Store keeps a request that has ended, with its arguments.
	// Zero means for ever. A call's result is kept for a day.
	KeepRecords time.Duration

	// OnRequest, if set, is called with each new request, in a goroutine of its own and on
	// one replica. Use it to tell a person. Request.String is safe to show.
	OnRequest func(approval.Request)

	// Logger gets each change of a request and each signed decision, but no arguments.
	// Nil means [slog.Default].
	Logger *slog.Logger
}

// A Queue holds requests for approval. It is safe for concurrent use.
type Queue struct {
	config  Config
	store   Store
	watcher watcher

	// Without a Book, these are the grants that have asked and are live.
	grants sync.Map // from controlproto.GrantID to *grant.Grant

	// One of these is held while a grant's pending requests are counted and one is added.
	opening [256]sync.Mutex

	mu       sync.Mutex
	sweeper  *time.Timer // set while a sweep is due
	draining bool
	busy     sync.WaitGroup // running calls and hooks
}

// NewQueue returns a queue.
func NewQueue(config Config) (*Queue, error) {
	switch {
	case len(config.Approvers) == 0 || slices.Contains(config.Approvers, envelope.PublicKey{}):
		return nil, errors.New("approvals: a queue needs an approver's key")
	case config.Store != nil && config.Book == nil:
		return nil, errors.New("approvals: a queue with a Store needs the Book, to tell which grants have ended")
	case config.Lifetime != 0 && config.Lifetime < time.Second, config.KeepRecords < 0:
		return nil, errors.New("approvals: Lifetime must be a second or more, and KeepRecords not negative")
	}
	config.Approvers = slices.Clone(config.Approvers)
	config.Service = cmp.Or(config.Service, "mcp")
	config.Lifetime = cmp.Or(config.Lifetime, approval.DefaultLifetime)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	sample := approval.Operation{Name: "any", Arguments: []byte("{}")}
	if _, err := approval.Ask(sample, approval.Terms{Service: config.Service}, ""); err != nil {
		return nil, errors.New("approvals: Service must be up to 256 bytes of text on one line")
	}

	q := &Queue{config: config, store: config.Store}
	if config.Store == nil {
		q.store = NewMemoryStore()
	} else {
		q.config.Session = controlproto.SessionID{}
		q.sweepLater()
	}
	q.watcher.store = q.store
	return q, nil
}

// Lifetime returns how long a request waits at most.
func (q *Queue) Lifetime() time.Duration { return q.config.Lifetime }

// Drain starts no more calls, and waits for those that run, or for the end of ctx. Call it
// before the book and the store are closed. What is approved but has not started stays so.
func (q *Queue) Drain(ctx context.Context) error {
	q.mu.Lock()
	q.draining = true
	if q.sweeper != nil {
		q.sweeper.Stop()
	}
	q.mu.Unlock()

	done := make(chan struct{})
	go func() {
		q.busy.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin counts work that Drain waits for, unless Drain was called. End it with q.busy.Done.
func (q *Queue) begin() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.draining {
		q.busy.Add(1)
	}
	return !q.draining
}

// remember lets checkGrant find a grant without a Book.
func (q *Queue) remember(g *grant.Grant) {
	if q.config.Book != nil {
		return
	}
	if _, known := q.grants.LoadOrStore(g.ID(), g); !known {
		context.AfterFunc(g.Context(), func() { q.grants.Delete(g.ID()) })
	}
}

// checkGrant returns nil, grant.ErrUnavailable, or why the grant has ended.
func (q *Queue) checkGrant(id controlproto.GrantID) error {
	ctx, cancel := storeContext()
	defer cancel()
	if q.config.Book != nil {
		_, err := q.config.Book.Grant(ctx, id)
		if errors.Is(err, grant.ErrUnknownRole) {
			return nil // during a deploy, another replica may have the role; the guard refuses it here
		}
		return err
	}
	if g, known := q.grants.Load(id); known {
		return g.(*grant.Grant).Check(ctx)
	}
	return grant.ErrUnknown
}

func hasEnded(checked error) bool { return checked != nil && !errors.Is(checked, grant.ErrUnavailable) }
