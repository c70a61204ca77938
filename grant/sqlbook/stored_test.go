package sqlbook_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/policy"
)

// echo is a tool that answers with its arguments, and counts its runs.
type echo struct{ runs int }

func (*echo) Answers(_, _ []byte) ([]byte, bool) { return nil, false }

func (*echo) Check(context.Context, approvals.Call) error { return nil }

func (e *echo) Run(_ context.Context, call approvals.Call) approvals.Result {
	e.runs++
	return approvals.Result{Response: call.Arguments}
}

// await calls the tool, on a fake clock, and waits for a second at most.
func (r replica) await(g *grant.Grant, tool *echo, id string) (approvals.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return r.queue.Await(ctx, approvals.Call{
		Grant: g, Tool: "pay", Rule: policy.Tool{Ask: true, IdempotencyKey: "id"},
		Definition: []byte(`{"name":"pay"}`), Arguments: fmt.Appendf(nil, `{"id":%q}`, id),
	}, tool)
}

func (r replica) records() []approval.Record {
	return must.Get(r.queue.Records(context.Background(), approval.Query{})).Records
}

func (r replica) approve(request approval.Request) error {
	ctx := context.Background()
	return r.queue.Decide(ctx, request.Digest(), must.Get(approver.Approve(ctx, request)))
}

func bearerNamed(name string) controlproto.Bearer {
	return must.Get(controlproto.ParseBearer("gw_" + name))
}

// The fixtures are dumps of what version 1 wrote in the first minute of a fake clock. They
// never change. Each bearer is its grant's label after "gw_", and each call's id is its state.
func TestVersion1Opens(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source, fixture := database(t), "testdata/version1.postgresql.sql"
		if !sqldb.IsURL(source) {
			fixture = "testdata/version1.sqlite.sql"
			must.Succeed(t, os.WriteFile(source, nil, 0o600))
		}
		must.Get(teamtest.Raw(t, source).Exec(string(must.Get(os.ReadFile(filepath.Clean(fixture))))))
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Minute)
			r := newReplica(replicaConfig{db: open(t, source)}).stopWith(t)
			checkVersion1Grants(t, r.book)
			checkVersion1Requests(t, r)
		})
	})
}

func checkVersion1Grants(t *testing.T, book *grant.Book) {
	ctx, listed := t.Context(), ""
	for _, g := range must.Get(book.List(ctx)) {
		listed += fmt.Sprintln(g.Label, g.Scopes, g.Live, g.Revoked)
	}
	const want = "live [role:reader] true false\npreset [observe] true false\nuser:ann [role:reader] true false\n" +
		"revoked [role:reader] false true\nexpired [role:reader] false false\n"
	if listed != want {
		t.Errorf("the list is\n%s", listed)
	}
	for name, class := range map[string]error{
		"live": nil, "preset": nil, "revoked": grant.ErrRevoked, "expired": grant.ErrExpired,
	} {
		must.Be(t, must.Err(book.Authenticate(ctx, bearerNamed(name))), class)
	}
	ann := token("ann", "reader")
	if g := must.Get(book.Identify(ctx, ann)); g.ID() != must.Get(book.List(ctx))[2].ID {
		t.Error("a subject got a new grant")
	}
	ann.IssuedAt = ann.IssuedAt.Add(-time.Minute)
	must.Be(t, must.Err(book.Identify(ctx, ann)), grant.ErrRevoked)
	mint(t, book, "reader")
}

func checkVersion1Requests(t *testing.T, r replica) {
	states := []lifecycle.State{lifecycle.Pending, lifecycle.Approved, lifecycle.Done, lifecycle.Denied}
	records := r.records()
	for i, state := range states {
		votes, err := records[i].Verify(approver.PublicKey())
		if err != nil || len(votes) != min(i, 1) || records[i].State != state {
			t.Errorf("the %s record is %s, with %d decisions: %v", state, records[i].State, len(votes), err)
		}
	}
	must.Succeed(t, r.approve(records[0].Request))
	g, tool := must.Get(r.book.Authenticate(t.Context(), bearerNamed("live"))), new(echo)
	for _, state := range states[:3] {
		if result, err := r.await(g, tool, string(state)); string(result.Response) != fmt.Sprintf(`{"id":%q}`, state) {
			t.Errorf("the %s call gave %s, %v", state, result.Response, err)
		}
	}
	must.Be(t, must.Err(r.await(g, tool, "denied")), approval.ErrDenied)
	if tool.runs != 2 || len(r.records()) != len(states) {
		t.Errorf("the repeats made %d runs and %d records", tool.runs, len(r.records()))
	}
}

func TestRevokeAllEndsWhatABackupRevives(t *testing.T) {
	source, backup := teamtest.SQLite(t), teamtest.SQLite(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, tool := t.Context(), new(echo)
		r := newReplica(replicaConfig{db: open(t, source)}).stopWith(t)
		g, bearer := mint(t, r.book, "reader")
		must.Be(t, must.Err(r.await(g, tool, "a")), approvals.ErrPending)
		must.Succeed(t, r.approve(r.records()[0].Request))
		must.Succeed(t, os.WriteFile(backup, nil, 0o600))
		must.Get(teamtest.Raw(t, source).Exec(`VACUUM INTO $1`, backup))
		must.Get(r.await(g, tool, "a"))
		must.Succeed(t, r.book.Revoke(ctx, g.ID()))

		r = newReplica(replicaConfig{db: open(t, backup)}).stopWith(t)
		g = must.Get(r.book.Authenticate(ctx, bearer))
		if state := r.records()[0].State; state != lifecycle.Approved {
			t.Fatalf("the restored request is %s", state)
		}
		must.Succeed(t, r.book.RevokeAll(ctx))
		must.Be(t, must.Err(r.book.Authenticate(ctx, bearer)), grant.ErrRevoked)
		if _, err := r.await(g, tool, "a"); err == nil || tool.runs != 1 || r.records()[0].State != lifecycle.Void {
			t.Errorf("the call ran %d times: %v", tool.runs, err)
		}
	})
}
