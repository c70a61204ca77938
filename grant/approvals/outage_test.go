package approvals_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// A faultyStore fails one of its calls. A write that fails may have been made.
type faultyStore struct {
	approvals.Store
	untilFault atomic.Int64
	made       bool
}

func (s *faultyStore) do(ctx context.Context, call func() error) error {
	if s.untilFault.Add(-1) != 0 {
		return errors.Join(ctx.Err(), call())
	}
	if s.made {
		_ = call()
	}
	return io.ErrUnexpectedEOF
}

func (s *faultyStore) Add(ctx context.Context, row approvals.Row) error {
	return s.do(ctx, func() error { return s.Store.Add(ctx, row) })
}

func (s *faultyStore) Replace(ctx context.Context, row approvals.Row) error {
	return s.do(ctx, func() error { return s.Store.Replace(ctx, row) })
}

func (s *faultyStore) Get(ctx context.Context, name approvals.Name) (row approvals.Row, err error) {
	err = s.do(ctx, func() error { row, err = s.Store.Get(ctx, name); return err })
	return row, err
}

func (s *faultyStore) Latest(ctx context.Context, key approval.Digest) (row approvals.Row, err error) {
	err = s.do(ctx, func() error { row, err = s.Store.Latest(ctx, key); return err })
	return row, err
}

func (s *faultyStore) List(ctx context.Context, f approvals.Filter) (list []approvals.Listed, err error) {
	err = s.do(ctx, func() error { list, err = s.Store.List(ctx, f); return err })
	return list, err
}

// Each call of the store fails in turn, in the life of a tool that asks a question.
func TestEveryFaultOfTheStoreIsReported(t *testing.T) {
	for _, made := range []bool{false, true} {
		for n, reached := int64(1), true; reached; n++ {
			inBubble(t, func(r *rig) {
				store := &faultyStore{Store: approvals.NewMemoryStore(), made: made}
				r.Queue = r.newQueue(approvals.Config{Store: store})
				r.signIn("sam")
				r.askApproved(`1`)
				must.Be(t, r.book.RevokeAll(r.Context()), nil)
				time.Sleep(time.Second)
				r.signIn("sam")
				r.ask(`2`)

				store.untilFault.Store(n)
				r.finishDespite(store)
				reached = store.untilFault.Load() <= 0
				must.Be(t, r.Drain(r.Context()), nil)
			})
		}
	}
}

// finishDespite does each step once more if the store's fault falls into it.
func (r *rig) finishDespite(store *faultyStore) {
	r.asksForInput()
	ask := func() outcome {
		got := r.ask(`1`)
		if errors.Is(got.err, grant.ErrUnavailable) {
			r.wantError(got, grant.ErrUnavailable, true, "may have run")
			return r.ask(`1`)
		}
		return got
	}
	ran := []string{`1`}
	for step, input := range [][]byte{nil, []byte(`"here"`)} {
		r.call.Input = input
		r.wantError(ask(), approvals.ErrPending, step > 0, []string{"An identical call", "your answer"}[step])
		page, err := r.Records(r.Context(), approval.Query{NewestFirst: true})
		if errors.Is(err, grant.ErrUnavailable) {
			page, err = r.Records(r.Context(), approval.Query{NewestFirst: true})
		}
		if err != nil || len(page.Records) != 3+step {
			r.Fatalf("step %d: got %d records and %v", step, len(page.Records), err)
		}
		request := page.Records[0].Request
		if err := r.decide(owner.Approve, request); err != nil {
			must.Be(r, err, envelope.ErrUnavailable)
			must.Be(r, r.decide(owner.Approve, request), nil)
		}
		before := store.untilFault.Load()
		got := ask()
		if store.made && errors.Is(got.err, approval.ErrSpent) { // the start was stored, and its reply lost
			r.wantError(got, approval.ErrSpent, true, "It may have run")
			break
		}
		ran = append(ran, `1`+string(input))
		r.wantResult(got, ran[len(ran)-1])
		if before > 0 && store.untilFault.Load() <= 0 && step == 0 { // its delivery may not be on record
			r.call.Input = nil
			r.wantResult(ask(), `1`)
		}
	}
	r.wantRan(ran...)
}

func TestADamagedRequestRunsNothing(t *testing.T) {
	for name, damage := range map[string]func(row *approvals.Row, other approval.Request){
		"progress": func(row *approvals.Row, _ approval.Request) { row.Progress = append(row.Progress, '}') },
		"request":  func(row *approvals.Row, other approval.Request) { row.Request = must.Get(other.MarshalText()) },
	} {
		inBubble(t, func(r *rig) {
			_, _, store := r.replicas()
			r.ask(`2`)
			other := r.newest()
			r.ask(`1`)
			r.approve()
			row := must.Get(store.Get(r.Context(), approvals.NameOf(r.newest().Digest())))
			damage(&row, other)
			damaged := approvals.NewMemoryStore()
			must.Be(t, damaged.Add(r.Context(), row), nil)

			r.Queue = r.newQueue(approvals.Config{Store: damaged})
			r.wantError(r.ask(`1`), grant.ErrUnavailable, true, "is damaged")
			r.call.Arguments = []byte(`1`)
			if _, err := r.Repeats(r.call); !errors.Is(err, grant.ErrUnavailable) {
				r.Errorf("%s: got %v", name, err)
			}
			must.Be(t, must.Err(r.Record(r.Context(), row.Digest.String())), grant.ErrUnavailable)
			r.wantRan()
		})
	}
}

// flakyGrants is one replica's view of a stored book.
type flakyGrants struct {
	grant.Store
	down atomic.Bool
}

func (s *flakyGrants) ByID(ctx context.Context, id controlproto.GrantID) (grant.Entry, error) {
	if s.down.Load() {
		return grant.Entry{}, io.ErrUnexpectedEOF
	}
	return s.Store.ByID(ctx, id)
}

func TestOnlyAGrantThatHasEndedEndsItsRequests(t *testing.T) {
	path := filepath.Join(t.TempDir(), "book.db")
	inBubble(t, func(r *rig) {
		db := must.Get(sqlbook.Open(r.Context(), path))
		defer db.Close()
		grants, requests := &flakyGrants{Store: db.Grants()}, approvals.NewMemoryStore()
		withoutRole := grant.NewBook(grant.Config{Store: grants, Logger: quiet})
		defer withoutRole.Close()
		r.book = grant.NewBook(grant.Config{Store: grants, Roles: policy.Roles{"agent": {}}, Logger: quiet})
		defer r.book.Close()
		r.call.Grant, r.Queue = r.mint(), r.newQueue(approvals.Config{Store: requests})
		r.takes(time.Minute)
		r.askApproved(`1`)
		r.ask(`2`)
		r.askApproved(`3`)

		grants.down.Store(true)
		must.Be(t, r.ask(`2`).err, grant.ErrUnavailable)
		time.Sleep(time.Second)
		grants.down.Store(false)
		r.Queue = must.Get(approvals.NewQueue(approvals.Config{Approvers: trusted, Store: requests, Book: withoutRole}))
		r.wantStates("done pending running")
		r.wantResult(r.ask(`3`), `3`)
	})
}

func TestACallIsLostThirtySecondsAfterItsLastSignOfLife(t *testing.T) {
	for silentFrom, lostAfter := range map[time.Duration]time.Duration{
		9 * time.Second: 30 * time.Second, 10*time.Second + time.Second/4: 40 * time.Second,
	} {
		inBubble(t, func(r *rig) {
			_, second, link := r.replicas()
			r.takes(time.Minute)
			r.begin(r.Context(), `1`)
			r.approve()
			start := time.Now()
			time.Sleep(silentFrom)
			link.down.Store(true)
			r.Queue = second
			time.Sleep(time.Until(start.Add(lostAfter)))
			r.wantStates(string(lifecycle.Running))
			time.Sleep(time.Second)
			r.wantStates(string(lifecycle.Done))
			link.down.Store(false)
			time.Sleep(time.Minute)
		})
	}
}

func TestAResultThatCannotBeStoredIsLogged(t *testing.T) {
	inBubble(t, func(r *rig) {
		var log strings.Builder
		link := &flakyStore{Store: approvals.NewMemoryStore()}
		r.Queue = r.newQueue(approvals.Config{Store: link, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		r.takes(time.Minute)
		r.askApproved(`1`)
		link.down.Store(true)
		ctx, cancel := context.WithTimeout(r.Context(), 11*time.Minute)
		defer cancel()
		if err := r.Drain(ctx); err != nil || !strings.Contains(log.String(), "result was not stored") {
			r.Errorf("got %v, and the log has:\n%s", err, &log)
		}
	})
}
