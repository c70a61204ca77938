package approvals

import (
	"context"
	"errors"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/grant"
)

// isStep reports whether e is an answer to a tool's question. A first step that needed
// no approval has left no request to point to.
func (e *entry) isStep() bool {
	shown := e.request.Describe()
	return shown.Previous != approval.Digest{} || shown.Extra != "" && e.RanBefore == 0
}

// mayHaveRun reports whether e's tool has started, for e or for a step before it.
func (e *entry) mayHaveRun() bool { return e.State.Started() || e.isStep() }

// hasInput also holds for no input: an agent that is told to repeat its call leaves the answer out.
func (e *entry) hasInput(input []byte) bool {
	if input == nil {
		return true
	}
	given, err1 := approval.Fingerprint("", input)
	shown, err2 := approval.Fingerprint("", []byte(e.request.Describe().Extra))
	return err1 == nil && err2 == nil && given == shown
}

// lastQuestion returns the step that an answer after e belongs to, or zero.
func (e *entry) lastQuestion() approval.Digest {
	switch {
	case e.NeedsInput:
		return e.row.Digest
	case e.State.Started():
		return approval.Digest{}
	}
	return e.request.Describe().Previous // e was an answer that did not run
}

// checkAnswer refuses input that could not reach its tool. It returns what makes the
// request a next step, unless no question is known, as when the first step needed no approval.
func (q *Queue) checkAnswer(ctx context.Context, call Call, last *entry, r Runner) (step []approval.Option, _ error) {
	if previous := last.lastQuestion(); previous != (approval.Digest{}) {
		var asked entry // which has no result if it was pruned
		if err := q.reload(&asked, NameOf(previous)); err != nil && !errors.Is(err, ErrUnknown) {
			return nil, err
		}
		if len(asked.row.Result) == 0 {
			return nil, tooLateToAnswer("the tool's question is no longer kept")
		}
		question, ok := r.Answers(asked.row.Result, call.Input)
		if !ok {
			return nil, errNotAnswer
		}
		step = append(step, approval.After(previous, question))
	}
	cause := r.Check(ctx, call)
	if cause == nil || ctx.Err() != nil || errors.Is(cause, grant.ErrUnavailable) {
		return step, nil // what cannot be checked now is checked before the start
	}
	if err := q.update(last, (*entry).closeQuestion); err != nil {
		return nil, err
	}
	return nil, tooLateToAnswer(cause.Error())
}

// closeQuestion keeps a question that cannot be answered from being put again.
func (e *entry) closeQuestion() bool {
	if !e.NeedsInput {
		return false
	}
	e.row.Result = nil
	return true
}
