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
	maxPending = 8 // for each grant

	// A result, a denial or a tool's question waits this long for a repeat. A later
	// identical call is a new one.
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
func (q *Queue) join(call Call) (*entry, error) {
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
		case last.row.Call != k.call && (last.State.Open() || last.State.Started()):
			return nil, fmt.Errorf("%w: give each new call its own %s", ErrKeyReused, call.Rule.IdempotencyKey)
		case last.State.Waiting():
			outdated := q.outdated(last, call)
			if outdated == "" {
				return last, nil
			}
			if err := q.update(last, func(e *entry) bool { return e.void(outdated) }); err != nil {
				return nil, err
			}
			continue // it may have started meanwhile
		case last.row.Call == k.call && last.answers(call, k):
			return last, nil
		}
		if e, err := q.open(call, k, last); !errors.Is(err, ErrConflict) {
			return e, err
		}
	}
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

// outdated says why a waiting request no longer stands for call, if it does not.
func (q *Queue) outdated(e *entry, call Call) string {
	if !e.request.HasTerms(q.terms(call)) {
		return "the tool or its rule has changed since approval was asked"
	}
	// An agent that was told to repeat its call does so without the answer.
	if call.Input != nil && !sameJSON(call.Input, []byte(e.request.Describe().Extra)) {
		return "the caller gave another answer"
	}
	return ""
}

func sameJSON(a, b []byte) bool {
	first, err1 := approval.Fingerprint("", a)
	second, err2 := approval.Fingerprint("", b)
	return err1 == nil && err2 == nil && first == second
}

// answers reports whether a request that no longer waits holds the answer to its repeat.
func (e *entry) answers(call Call, k keys) bool {
	recent := time.Since(e.row.Changed) < collectWithin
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
func (q *Queue) open(call Call, k keys, last *entry) (*entry, error) {
	e, err := q.newEntry(call, k, last)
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

func (q *Queue) newEntry(call Call, k keys, last *entry) (*entry, error) {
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
	if previous := last.lastQuestion(); call.Input != nil && last.row.Call == k.call && previous != (approval.Digest{}) {
		options = append(options, approval.After(previous))
	}
	op := approval.Operation{Name: call.Tool, Arguments: call.Arguments, Extra: call.Input}
	request, err := approval.Ask(op, q.terms(call), string(call.Grant.Label()), options...)
	if err != nil {
		return nil, err
	}

	life := request.Life()
	e := &entry{request: request, progress: progress{State: life.State, Deadline: life.Deadline, Recorder: private.Seed()}}
	if e.RanBefore = last.RanBefore; last.State.Started() {
		e.RanBefore = last.row.Changed.Unix()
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
