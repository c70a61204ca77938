package approvals

import (
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
)

const (
	maxPending  = 8  // for each grant
	maxSearched = 32 // of the identical calls of all grants

	// A result, a denial or a tool's question waits this long for a repeat, or for the rest
	// of its request's lifetime. A later identical call is a new one.
	collectWithin = time.Hour
)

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

func (q *Queue) terms(call Call) approval.Terms {
	g := call.Grant
	return approval.Terms{
		Service: q.config.Service, Session: q.config.Session.String(),
		Grant: g.ID().String(), Role: g.RoleName(), Subject: g.Subject(),
		Definition: call.Definition, Approvers: call.Rule.Approvers, Quorum: call.Rule.Quorum,
	}
}

// join returns the request that call repeats, or else opens one.
func (q *Queue) join(call Call, r Runner) (*entry, error) {
	k, err := keysOf(call)
	if err != nil {
		return nil, err
	}
	q.remember(call.Grant)
	for {
		last, err := q.latest(k.key)
		switch {
		case err != nil:
			return nil, err
		case last.row.Call != k.call && (last.State.Open() || last.State.Started() || last.RanBefore != 0):
			return nil, fmt.Errorf("%w: give each new call its own %s", ErrKeyReused, call.Rule.IdempotencyKey)
		case last.State.Waiting():
			outdated := "the caller gave another answer"
			switch {
			case !last.request.HasTerms(q.terms(call)):
				outdated = "the tool or its rule has changed since approval was asked"
			case call.Input == nil: // an agent that was told to repeat its call does so without the answer
				return last, nil
			case sameJSON(call.Input, []byte(last.request.Describe().Extra)):
				return last, nil
			case last.State == lifecycle.Pending: // or an agent could open requests without limit
				return nil, errOtherAnswer
			default: // only an answer voids the yes to another
				if _, err := q.previousStep(call, k, last, r); err != nil {
					return nil, err
				}
			}
			if err := q.update(last, func(e *entry) bool { return e.void(outdated) }); err != nil {
				return nil, err
			}
			continue // it may have started meanwhile
		case last.row.Call == k.call && last.answers(call, k):
			return last, nil
		}
		previous, err := q.previousStep(call, k, last, r)
		if err != nil {
			return nil, err
		}
		if e, err := q.open(call, k, last, previous); !errors.Is(err, ErrConflict) {
			return e, err
		}
	}
}

// Repeats returns the state of the request that call would join, or "" if it would open
// one. Its only error is grant.ErrUnavailable.
func (q *Queue) Repeats(call Call) (lifecycle.State, error) {
	k, err := keysOf(call)
	if err != nil {
		return "", nil //nolint:nilerr // no request has such arguments
	}
	last, err := q.latest(k.key)
	if err != nil {
		return "", unknownFate(err)
	}
	if last.row.Call == k.call && (last.State.Waiting() || last.answers(call, k)) {
		return last.State, nil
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

func sameJSON(a, b []byte) bool {
	first, err1 := approval.Fingerprint("", a)
	second, err2 := approval.Fingerprint("", b)
	return err1 == nil && err2 == nil && first == second
}

// answers reports whether a request that no longer waits holds the answer to its repeat.
func (e *entry) answers(call Call, k keys) bool {
	recent := time.Since(e.row.Changed) < collectWithin || time.Now().Unix() <= e.Deadline
	switch e.State {
	case lifecycle.Running:
		return true
	case lifecycle.Denied, lifecycle.Withdrawn:
		return recent && !e.Delivered
	case lifecycle.Done:
		if e.NeedsInput { // the question is put again until it is answered
			return recent && (!e.Delivered || call.Input == nil)
		}
		return k.idempotent || recent && !e.Delivered
	}
	return false
}

// open adds the request that follows last, or returns ErrConflict if somebody else has.
func (q *Queue) open(call Call, k keys, last *entry, previous approval.Digest) (*entry, error) {
	e, err := q.newEntry(call, k, last, previous)
	if err != nil {
		return nil, err
	}
	if err := q.add(e); err != nil {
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

func (q *Queue) newEntry(call Call, k keys, last *entry, previous approval.Digest) (*entry, error) {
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
	options := []approval.Option{approval.RecordedBy(recorder), approval.Lifetime(lifetime)}
	if previous != (approval.Digest{}) {
		options = append(options, approval.After(previous))
	}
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

// previousStep returns the step whose question call answers, or zero if call is no step.
func (q *Queue) previousStep(call Call, k keys, last *entry, r Runner) (approval.Digest, error) {
	previous := last.lastQuestion()
	if call.Input == nil || last.row.Call != k.call || previous == (approval.Digest{}) {
		return approval.Digest{}, nil
	}
	var asked entry // which has no result if it was pruned
	if err := q.reload(&asked, NameOf(previous)); err != nil && !errors.Is(err, ErrUnknown) {
		return approval.Digest{}, err
	}
	if len(asked.row.Result) == 0 || !r.Answers(asked.row.Result, call.Input) {
		return approval.Digest{}, errNotAnswer
	}
	return previous, nil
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
