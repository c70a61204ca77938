package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
)

const (
	// A running call counts as lost once its replica has been silent for this long.
	leaseSeconds = 30

	checkInterval = 500 * time.Millisecond // of the grant, while its call runs
)

// start spends e's approval and runs it, unless its caller has left or somebody else was first.
func (q *Queue) start(ctx context.Context, e *entry, call Call, r Runner) error {
	shown := e.request.Describe()
	call.Tool, call.Arguments, call.Input = shown.Name, []byte(shown.Arguments), nil
	if shown.Extra != "" {
		call.Input = []byte(shown.Extra)
	}
	switch err := q.check(ctx, e, call, r); {
	case ctx.Err() != nil:
		return nil
	case errors.Is(err, grant.ErrUnavailable):
		return err
	case err != nil:
		return q.void(e, err.Error())
	}
	if !q.begin() {
		return nil
	}
	started := false
	err := q.update(e, func(e *entry) bool {
		if started = e.happen(lifecycle.Start); started {
			e.Lease = time.Now().Unix() + leaseSeconds
		}
		return started
	})
	if err != nil || !started { // after an error the start may be stored, and then the call is lost
		q.busy.Done()
		return err
	}
	go q.run(context.WithoutCancel(ctx), new(*e), call, r)
	return nil
}

// check trusts no stored state: it verifies the decisions again, under today's keys and terms.
func (q *Queue) check(ctx context.Context, e *entry, approved Call, r Runner) error {
	life := e.request.Life()
	for _, d := range e.Decisions {
		vote, err := e.request.Verify(d, q.approvers(approved.Rule.Approvers)...)
		if err != nil {
			return err
		}
		life, _ = life.Next(vote.Event(e.request, e.request.AskedAt()))
	}
	if life.State != lifecycle.Approved || !e.request.HasTerms(q.terms(approved)) {
		return approval.ErrChanged
	}
	if err := r.Check(ctx, approved); err != nil {
		return err
	}
	return q.checkGrant(e.row.Grant)
}

// approvers returns the keys that decide on a tool.
func (q *Queue) approvers(named []envelope.PublicKey) []envelope.PublicKey {
	if len(named) > 0 {
		return named
	}
	return q.config.Approvers
}

func (q *Queue) run(ctx context.Context, e *entry, call Call, r Runner) {
	defer q.busy.Done()
	if hasEnded(q.checkGrant(e.row.Grant)) { // storing the start can take seconds
		q.finish(e, Result{})
		return
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	changed, stop := q.watcher.watch(e.row)
	defer stop()

	ended := make(chan Result, 1)
	go func() { ended <- r.Run(ctx, call) }()
	// An outage stops no call, so its errors are left to the next turn.
	for tick := time.Tick(checkInterval); ; {
		select {
		case result := <-ended:
			q.finish(e, result)
			return
		case <-changed:
			_ = q.reload(e, NameOf(e.row.Digest))
		case <-tick:
			if err := q.checkGrant(e.row.Grant); hasEnded(err) {
				cancel(err)
			}
			_ = q.update(e, (*entry).renewLease)
		}
		if e.Cancelled {
			cancel(ErrCancelled)
		}
	}
}

func (e *entry) renewLease() bool {
	renewed := time.Now().Unix() + leaseSeconds
	due := e.State == lifecycle.Running && renewed-e.Lease >= leaseSeconds/3
	if due {
		e.Lease = renewed
	}
	return due
}

// finish stores the result, and outlasts an outage of the store.
func (q *Queue) finish(e *entry, result Result) {
	const pause, patience = 250 * time.Millisecond, 10 * time.Minute
	for start := time.Now(); ; time.Sleep(pause) {
		err := q.update(e, func(e *entry) bool {
			if e.Lost { // it is done already, but whoever was told so has no result yet
				e.Delivered = e.Cancelled
			}
			e.happen(lifecycle.Finish)
			e.row.Result, e.NeedsInput, e.Lost = result.Response, result.NeedsInput, false
			if e.Cancelled {
				e.closeQuestion()
			}
			return true
		})
		if err == nil {
			return
		}
		if errors.Is(err, ErrUnknown) || time.Since(start) > patience {
			q.config.Logger.Error("approval's result was not stored", "digest", e.row.Digest.String(), "cause", err)
			return
		}
	}
}
