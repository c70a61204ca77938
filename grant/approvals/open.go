package approvals

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
)

const (
	maxPending  = 8  // for each grant
	maxSearched = 32 // of the identical calls of all grants
)

func (q *Queue) terms(call Call) approval.Terms {
	g := call.Grant
	return approval.Terms{
		Service: q.config.Service, Session: q.config.Session.String(),
		Grant: g.ID().String(), Role: g.RoleName(), Subject: g.Subject(),
		Definition: call.Definition, Approvers: call.Rule.Approvers, Quorum: call.Rule.Quorum,
	}
}

// open adds the request that follows last, or returns ErrConflict if somebody else has.
func (q *Queue) open(ctx context.Context, call Call, k keys, last *entry, r Runner) (*entry, error) {
	var step []approval.Option
	switch {
	case last.spentKey(call, k):
		return nil, errKeySpent
	case errors.Is(context.Cause(ctx), ErrCancelled):
		return nil, last.answer("This call was cancelled.", ErrCancelled)
	case call.Input != nil:
		var err error
		if step, err = q.checkAnswer(ctx, call, last, r); err != nil {
			return nil, err
		}
	}
	e, err := q.newEntry(call, k, last, step)
	if err == nil {
		err = q.add(e)
	}
	if err != nil {
		return nil, err
	}
	q.config.Logger.Info("approval requested",
		"digest", e.row.Digest.String(), "grant", e.row.Grant,
		"role", call.Grant.RoleName(), "tool", controlproto.Text(call.Tool))
	q.sweepLater()
	if request := e.request; q.config.OnRequest != nil && q.begin() {
		go func() {
			defer q.busy.Done()
			q.config.OnRequest(request)
		}()
	}
	return e, nil
}

func (q *Queue) newEntry(call Call, k keys, last *entry, options []approval.Option) (*entry, error) {
	if trusted := len(q.approvers(call.Rule.Approvers)); call.Rule.Quorum > trusted {
		return nil, fmt.Errorf("%d approvers must agree, and the host knows %d", call.Rule.Quorum, trusted)
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	recorder, err := envelope.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	lifetime := min(q.config.Lifetime, max(time.Until(call.Grant.ExpiresAt()), time.Second))
	options = append(options, approval.RecordedBy(recorder), approval.Lifetime(lifetime))
	op := approval.Operation{Name: call.Tool, Arguments: call.Arguments, Extra: call.Input}
	request, err := approval.Ask(op, q.terms(call), string(call.Grant.Label()), options...)
	if err != nil {
		return nil, err
	}

	life := request.Life()
	start := progress{State: life.State, Deadline: life.Deadline, Recorder: private.Seed()}
	e := &entry{request: request, progress: start}
	if e.RanBefore, err = q.lastRun(k.call, call.Grant.Subject(), last); err != nil {
		return nil, err
	}
	e.row = Row{
		Digest: request.Digest(), Grant: call.Grant.ID(), Call: k.call, Key: k.key,
		Attempt: last.row.Attempt + 1, Changed: request.AskedAt(),
	}
	if e.row.Request, err = request.MarshalText(); err != nil {
		return nil, err
	}
	e.row, err = e.encode()
	return e, err
}

// lastRun returns when the caller's identical call last ran, or 0. A subject's may have
// run under an earlier grant, since a client signs in again without telling its agent.
func (q *Queue) lastRun(call approval.Digest, subject string, last *entry) (int64, error) {
	switch {
	case last.State.Started():
		return last.row.Changed.Unix(), nil
	case last.row.Call == call:
		return last.RanBefore, nil
	case subject == "":
		return 0, nil
	}
	listed, err := q.list(Filter{Call: call, Reverse: true, Limit: maxSearched})
	for _, row := range listed {
		switch e, err := q.load(row.Name); {
		case errors.Is(err, ErrUnknown): // it was pruned
		case err != nil:
			return 0, err
		case e.State.Started() && e.request.Describe().Subject == subject:
			return e.row.Changed.Unix(), nil
		}
	}
	return 0, err
}

// add stores e, unless its grant has too many pending. Each further replica that adds
// at the same moment can take the grant one over the limit.
func (q *Queue) add(e *entry) error {
	lock := &q.opening[sha256.Sum256([]byte(e.row.Grant.String()))[0]]
	lock.Lock()
	defer lock.Unlock()

	pending := 0
	err := q.each(Filter{Open: true, Grant: e.row.Grant}, func(other *entry) {
		if other.State == lifecycle.Pending && other.row.Key != e.row.Key { // the same key is a conflict
			pending++
		}
	})
	if err != nil {
		return err
	}
	if pending >= maxPending {
		return ErrFull
	}
	ctx, cancel := storeContext()
	defer cancel()
	return storeError(q.store.Add(ctx, e.row))
}
