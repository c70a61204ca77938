package approvals

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
)

// A result, a denial or a tool's question waits this long for a repeat, or for the rest
// of its request's lifetime. A later identical call is a new one.
const collectWithin = time.Hour

// keys say which calls are the same. See [Row].
type keys struct {
	call, key  approval.Digest
	idempotent bool // key comes from the tool's idempotency argument
}

func keysOf(call Call) (k keys, err error) {
	if k.call, err = approval.Fingerprint(call.Tool, call.Arguments); err != nil {
		return keys{}, err
	}
	same := k.call
	if name := call.Rule.IdempotencyKey; name != "" {
		var members map[string]jsontext.Value
		_ = json.Unmarshal(call.Arguments, &members) // what is no object has no key
		if value := members[name]; value != nil && value.Kind() != 'n' && string(value) != `""` {
			k.idempotent = true
			same, err = approval.Fingerprint(call.Tool, value)
		}
	}
	k.key = sha256.Sum256(fmt.Appendf(nil, "%s %t %s", call.Grant.ID(), k.idempotent, same))
	return k, err
}

// join returns the request that call repeats, or else opens one.
func (q *Queue) join(ctx context.Context, call Call, r Runner) (*entry, error) {
	k, err := keysOf(call)
	if err != nil {
		return nil, err
	}
	q.remember(call.Grant)
	for {
		last, err := q.latest(k.key)
		switch {
		case err != nil:
		case last.row.Call != k.call && (last.State.Open() || last.State.Started() || last.RanBefore != 0):
			err = fmt.Errorf("%w: give each new call its own %s", ErrKeyReused, call.Rule.IdempotencyKey)
		case last.State.Waiting() && !last.request.HasTerms(q.terms(call)):
			err = q.void(last, "the tool or its rule has changed since approval was asked")
		case !last.takes(call, k):
			if e, err := q.open(ctx, call, k, last, r); !errors.Is(err, ErrConflict) {
				return e, err
			}
		case last.hasInput(call.Input):
			return last, nil
		case last.State == lifecycle.Approved && last.isStep():
			if _, err = q.checkAnswer(ctx, call, last, r); err == nil {
				err = q.void(last, "the caller gave another answer")
			}
		default: // to replace a pending answer would let an agent open requests without limit
			err = last.otherInput()
		}
		if err != nil {
			return nil, err
		}
	}
}

// Repeats returns the state of the request that call repeats, or "" if there is none.
// Its only error is grant.ErrUnavailable.
func (q *Queue) Repeats(call Call) (lifecycle.State, error) {
	k, err := keysOf(call)
	if err != nil {
		return "", nil //nolint:nilerr // no request has such arguments
	}
	last, err := q.latest(k.key)
	if err != nil {
		return "", unknownFate(err)
	}
	switch {
	case last.takes(call, k):
		return last.State, nil
	case last.spentKey(call, k):
		return lifecycle.Done, nil
	}
	return "", nil
}

// latest returns the zero entry if no request has the key.
func (q *Queue) latest(key approval.Digest) (*entry, error) {
	ctx, cancel := storeContext()
	defer cancel()
	e := new(entry)
	switch err := e.read(q.store.Latest(ctx, key)); {
	case errors.Is(err, ErrUnknown):
		return e, nil
	case err != nil:
		return nil, err
	}
	return e, q.settle(e)
}

// takes reports whether call is a repeat of e, which is open or holds an end to tell of.
func (e *entry) takes(call Call, k keys) bool {
	recent := time.Since(e.row.Changed) < collectWithin || time.Now().Unix() <= e.Deadline
	switch {
	case e.row.Call != k.call:
		return false
	case e.State.Open():
		return true
	case e.State == lifecycle.Expired, e.State == lifecycle.Void:
		return false
	case e.NeedsInput: // the question is put again until it is answered
		return recent && len(e.row.Result) > 0 && (!e.Delivered || call.Input == nil)
	}
	return recent && !e.Delivered || e.State == lifecycle.Done && k.idempotent
}

// spentKey reports whether a new request for call would start e's tool over, despite its idempotency key.
func (e *entry) spentKey(call Call, k keys) bool {
	return k.idempotent && call.Input == nil && e.row.Call == k.call && e.mayHaveRun()
}
