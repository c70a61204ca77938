package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/policy"
)

// A Call is a tool call that needs approval. The approver sees all of it but the
// tool's definition, and signs for that too.
type Call struct {
	Grant      *grant.Grant
	Tool       string
	Rule       policy.Tool // names the approvers, their quorum and the idempotency argument
	Definition []byte      // the tool's JSON, as the server lists it
	Arguments  []byte      // a JSON object
	Input      []byte      // nil, or JSON that answers the tool's question
}

// A Result is how a call ended.
type Result struct {
	Response []byte // not empty

	// NeedsInput means that Response is a question. The same call with an Input that
	// answers it is then the next step, which is approved like the first.
	NeedsInput bool
}

// A Runner runs what was approved.
type Runner interface {
	// Answers reports whether input answers the question in a [Result.Response], and
	// returns that question as JSON for the approver. Other input is refused: it would
	// start the tool over, though it was approved as a next step.
	Answers(response, input []byte) (question []byte, ok bool)

	// Check is called just before the start, and before a person is asked about an answer.
	// An error ends the request or drops the answer, and its text is shown to the agent.
	// After grant.ErrUnavailable, the request goes on.
	Check(ctx context.Context, call Call) error

	// Run runs the call to its end, in a goroutine of its own. Its context ends only when
	// the call is cancelled or its grant ends.
	Run(ctx context.Context, approved Call) Result
}

// Await opens the request for call, or joins the one that it repeats. If that is approved
// while ctx lasts, Await starts it. It returns the result once there is one.
//
// If ctx ends first, the error is [ErrPending] or [ErrRunning], and the request goes on.
// Only the cause [ErrCancelled] stops a call that runs, and it opens no request.
//
// Unless an error is grant.ErrUnavailable, its text is for the model to read. If the call
// may have had an effect, the error is also [ErrStarted].
func (q *Queue) Await(ctx context.Context, call Call, r Runner) (Result, error) {
	e, err := q.join(ctx, call, r)
	if err != nil {
		return Result{}, notAsked(call, err)
	}
	changed, stop := q.watcher.watch(e.row)
	defer stop()
	for tick := time.Tick(time.Second); e.State.Open() && ctx.Err() == nil; {
		if e.State == lifecycle.Approved {
			err = q.start(ctx, e, call, r)
		}
		if err == nil && e.State.Open() {
			err = q.wait(ctx, e, changed, tick)
		}
		if err != nil {
			return Result{}, unknownFate(err)
		}
	}
	if e.State.Open() || ctx.Err() != nil {
		return Result{}, q.leave(ctx, e)
	}
	// If this write fails, a repeat gets the same answer once more.
	_ = q.update(e, func(e *entry) bool {
		first := !e.Delivered
		e.Delivered = true
		return first
	})
	if e.State == lifecycle.Done && len(e.row.Result) > 0 {
		return Result{e.row.Result, e.NeedsInput}, nil
	}
	return Result{}, e.explain()
}

// wait returns when something may have happened to e.
func (q *Queue) wait(ctx context.Context, e *entry, changed <-chan struct{}, tick <-chan time.Time) error {
	select {
	case <-ctx.Done():
		return nil
	case <-tick:
		return q.settle(e)
	case <-changed:
		return q.reload(e, NameOf(e.row.Digest))
	}
}

// leave says where e stands when its caller stops waiting.
func (q *Queue) leave(ctx context.Context, e *entry) error {
	if err := q.reload(e, NameOf(e.row.Digest)); err != nil { // another caller may have started it
		return unknownFate(err)
	}
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		err := q.update(e, func(e *entry) bool {
			if e.State.Started() {
				e.Cancelled, e.Delivered = true, true // nobody wants its result
			}
			return e.State.Started()
		})
		if err != nil {
			return unknownFate(err)
		}
	}
	if e.State.Started() {
		return errRunning
	}
	return e.explain()
}
