package approvals

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/grant"
)

// An entry is one goroutine's copy of a stored request.
type entry struct {
	row     Row
	request approval.Request
	progress
}

// progress is [Row.Progress], and so a stored format. Times are in seconds since 1970.
type progress struct {
	State     lifecycle.State     `json:"state"`
	Deadline  int64               `json:"deadline"`
	Decisions []approval.Decision `json:"decisions,omitempty"`
	Recorder  []byte              `json:"recorder"`            // the seed of the key that signs the record
	RanBefore int64               `json:"ran_before,omitzero"` // when the same call last ran

	VoidCause  string `json:"void_cause,omitempty"`
	Lease      int64  `json:"lease,omitzero"`     // until when its replica counts as alive
	Cancelled  bool   `json:"cancelled,omitzero"` // by a caller
	Lost       bool   `json:"lost,omitzero"`      // its replica stopped while it ran
	NeedsInput bool   `json:"needs_input,omitzero"`
	Delivered  bool   `json:"delivered,omitzero"` // a caller was told how it ended
}

// apply is the one place where a request's state changes. It reports whether the event took effect.
func (e *entry) apply(event lifecycle.Event) bool {
	life := e.request.Life()
	life.State, life.Deadline = e.State, e.Deadline
	for _, d := range e.Decisions {
		if d.Approved {
			life.Yes = append(life.Yes, lifecycle.Approver(d.By.String()))
		}
	}
	life, ok := life.Next(event)
	switch life.State {
	case e.State:
	case lifecycle.Expired:
		e.row.Changed = time.Unix(life.Deadline+1, 0)
	default:
		e.row.Changed = time.Unix(event.At, 0)
	}
	e.State, e.Deadline = life.State, life.Deadline
	return ok
}

// happen applies an event that has no approver, now.
func (e *entry) happen(kind lifecycle.Kind) bool {
	return e.apply(lifecycle.Event{Kind: kind, At: time.Now().Unix(), Digest: lifecycle.Digest(e.request.Digest())})
}

func (e *entry) void(cause string) bool {
	ok := e.happen(lifecycle.Invalidate)
	if ok {
		e.VoidCause = cause
	}
	return ok
}

// encode returns the row's next version.
func (e *entry) encode() (Row, error) {
	row := e.row
	row.Version++
	row.Open = e.State.Open()
	var err error
	row.Progress, err = json.Marshal(e.progress)
	return row, err
}

// read makes e the result of a store's lookup.
func (e *entry) read(row Row, err error) error {
	if err != nil {
		return storeError(err)
	}
	next := entry{row: row, request: e.request}
	if e.request.Digest() != row.Digest {
		err = next.request.UnmarshalText(row.Request)
	}
	err = errors.Join(err, json.Unmarshal(row.Progress, &next.progress))
	if err != nil || next.request.Digest() != row.Digest {
		return fmt.Errorf("%w: the stored request %s is damaged", grant.ErrUnavailable, row.Digest)
	}
	*e = next
	return nil
}

// storeContext does not end with a caller, since we must know whether a write was made.
func storeContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 5*time.Second)
}

func storeError(err error) error {
	if err == nil || errors.Is(err, ErrUnknown) || errors.Is(err, ErrConflict) || errors.Is(err, grant.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", grant.ErrUnavailable, err)
}

// load returns a request as it stands now.
func (q *Queue) load(name Name) (*entry, error) {
	e := new(entry)
	if err := q.reload(e, name); err != nil {
		return nil, err
	}
	return e, q.settle(e)
}

func (q *Queue) reload(e *entry, name Name) error {
	ctx, cancel := storeContext()
	defer cancel()
	return e.read(q.store.Get(ctx, name))
}

func (q *Queue) list(filter Filter) ([]Listed, error) {
	ctx, cancel := storeContext()
	defer cancel()
	listed, err := q.store.List(ctx, filter)
	return listed, storeError(err)
}

// update stores what change makes of e, if it reports a change or the request has expired.
// If another writer was first, it calls change again on their version.
func (q *Queue) update(e *entry, change func(*entry) bool) error {
	for {
		next := *e
		if !change(&next) && next.State == e.State {
			return nil
		}
		err := q.replace(&next)
		if err == nil {
			if next.State != e.State {
				q.config.Logger.Info("approval "+string(next.State), "digest", e.row.Digest.String(), "grant", e.row.Grant)
			}
			*e = next
			return nil
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if err := q.reload(e, NameOf(e.row.Digest)); err != nil {
			return err
		}
	}
}

// void ends e, unless it has started or ended meanwhile.
func (q *Queue) void(e *entry, cause string) error {
	return q.update(e, func(e *entry) bool { return e.void(cause) })
}

func (q *Queue) replace(e *entry) (err error) {
	if e.row, err = e.encode(); err != nil {
		return err
	}
	ctx, cancel := storeContext()
	defer cancel()
	if err := q.store.Replace(ctx, e.row); err != nil {
		return storeError(err)
	}
	q.watcher.report(NameOf(e.row.Digest), e.row.Version)
	return nil
}

// settle applies what has happened without anybody's saying so: an expiry, the grant's
// end, or the death of the replica that ran the call.
func (q *Queue) settle(e *entry) error {
	var checked error
	if e.State.Waiting() {
		if checked = q.checkGrant(e.row.Grant); errors.Is(checked, grant.ErrUnavailable) {
			return checked
		}
	}
	return q.update(e, func(e *entry) bool {
		switch {
		case checked != nil:
			return e.void("its grant has ended")
		case e.State == lifecycle.Running && time.Now().Unix() > e.Lease:
			e.Lost = true
			return e.happen(lifecycle.Finish)
		}
		return e.happen(lifecycle.Tick)
	})
}
