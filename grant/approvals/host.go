package approvals

import (
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
)

// A page ends at this many records, or with the one that takes it past this size.
const (
	pageSize  = 128
	pageBytes = 1 << 20
)

// ErrDecided refuses a decision that would change nothing.
var ErrDecided = errors.New("the request was already decided")

var _ approval.Host = (*Queue)(nil)

// Verbs returns what a control server needs to show requests and take decisions.
func (q *Queue) Verbs() []controlproto.Handler { return mcpverbs.Verbs(q) }

// Records implements [approval.Host].
func (q *Queue) Records(ctx context.Context, query approval.Query) (page approval.Page, err error) {
	filter := Filter{
		Open: query.Open, Call: query.Call, Reverse: query.NewestFirst, After: int64(query.After), Limit: pageSize,
	}
	if query.Limit > 0 {
		filter.Limit = min(query.Limit, pageSize)
	}
	if query.Grant != "" {
		if filter.Grant, err = controlproto.ParseGrantID(query.Grant); err != nil {
			return approval.Page{}, err
		}
	}
	listed, err := q.list(filter)
	if err != nil {
		return approval.Page{}, err
	}
	size := 0
	for i, row := range listed {
		e, err := q.load(row.Name)
		switch {
		case ctx.Err() != nil:
			return approval.Page{}, ctx.Err()
		case errors.Is(err, ErrUnknown): // it was pruned
		case err != nil:
			return approval.Page{}, err
		case e.State.Open() || !query.Open:
			record, err := e.record()
			if err != nil {
				return approval.Page{}, err
			}
			page.Records, size = append(page.Records, record), size+len(e.row.Request)
		}
		if size > pageBytes || i+1 == filter.Limit {
			page.Next = approval.Cursor(row.Seq)
			break
		}
	}
	return page, nil
}

// Record implements [approval.Host].
func (q *Queue) Record(_ context.Context, prefix string) (approval.Record, error) {
	name, err := hex.DecodeString(prefix[:min(len(prefix), approval.MinPrefix)])
	if err != nil || len(name) < len(Name{}) {
		return approval.Record{}, fmt.Errorf("give at least %d hex digits of the digest", approval.MinPrefix)
	}
	e, err := q.load(Name(name))
	if err != nil {
		return approval.Record{}, err
	}
	if !strings.HasPrefix(e.row.Digest.String(), strings.ToLower(prefix)) {
		return approval.Record{}, ErrUnknown
	}
	return e.record()
}

func (e *entry) record() (approval.Record, error) {
	record := approval.Record{Request: e.request, Decisions: e.Decisions, State: e.State, ChangedAt: e.row.Changed.UTC()}
	return record, record.Sign(ed25519.NewKeyFromSeed(e.Recorder))
}

// Decide implements [approval.Host]. Once enough approvers agree, the call runs as soon
// as a caller waits for it.
func (q *Queue) Decide(_ context.Context, digest approval.Digest, d approval.Decision) error {
	err := q.decide(digest, d)
	if errors.Is(err, grant.ErrUnavailable) {
		return &answer{err.Error(), []error{err, envelope.ErrUnavailable}}
	}
	return err
}

func (q *Queue) decide(digest approval.Digest, d approval.Decision) error {
	e, err := q.load(NameOf(digest))
	if err != nil {
		return err
	}
	if e.row.Digest != digest {
		return ErrUnknown
	}
	var named []envelope.PublicKey
	if slices.Contains(e.request.Describe().Approvers, d.By.String()) {
		named = append(named, d.By)
	}
	vote, err := e.request.Verify(d, q.approvers(named)...)
	if err != nil {
		q.config.Logger.Warn("approval decision refused", "digest", digest.String(), "cause", err)
		return err
	}
	err = q.update(e, func(e *entry) bool {
		ok := e.apply(vote.Event(e.request, time.Now()))
		if ok {
			e.Decisions = append(slices.Clip(e.Decisions), d)
		}
		return ok
	})
	switch {
	case err != nil:
		return err
	case !slices.Contains(e.Decisions, d), d.Approved && !e.State.Open() && !e.State.Started():
		return e.tooLate()
	}
	// A decision that is sent again after a lost reply ends here too.
	q.config.Logger.Info("approval decided", "digest", digest.String(), "approved", d.Approved, "by", d.By.String(),
		"decision", controlproto.Text(d.Message))
	return nil
}

// tooLate says why a valid decision had no effect.
func (e *entry) tooLate() error {
	switch e.State {
	case lifecycle.Running, lifecycle.Done:
		return fmt.Errorf("%w: its call has started", approval.ErrSpent)
	case lifecycle.Expired:
		return approval.ErrExpired
	case lifecycle.Void:
		return fmt.Errorf("%w: %s", ErrVoid, e.VoidCause)
	case lifecycle.Pending:
		return fmt.Errorf("%w with this key, and waits for another approver", ErrDecided)
	}
	return fmt.Errorf("%w: it is %s", ErrDecided, e.State)
}
