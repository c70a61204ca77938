package sqlstore_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
)

// A teammate chooses when to hang up, which interrupts the driver anywhere.
func TestCancelledCallsLeaveNoLock(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source, host := openDump(t, database), dumpHost("on")
		first, second := teamtest.Open(t, source), teamtest.Open(t, source)
		for range 20 {
			var calls sync.WaitGroup
			for range 2 {
				calls.Go(func() {
					for range 10 {
						ctx, cancel := context.WithTimeout(t.Context(), rand.N(2*time.Millisecond)) //nolint:gosec // no secret
						_, _ = first.Authorized(ctx, host, mate, dumpGrant("issued"))
						_, _ = first.Fetch(ctx, accounts.Person{
							Session: host.Session, Member: mate, Now: dumpTime,
						}, "pending")
						cancel()
					}
				})
			}
			calls.Wait()
			for _, store := range []accounts.Store{second, first} {
				must.Succeed(t, store.TurnOff(t.Context(), host))
			}
			if yes, err := first.Authorized(t.Context(), host, mate, dumpGrant("issued")); yes || err != nil {
				t.Fatalf("got %v, %v", yes, err)
			}
		}
	})
}

// In a failover, a name may lead to a replica for a while. A connection made
// then would answer from old rows, and refuse writes, for as long as it lasts.
func TestAReplicaIsNeverAsked(t *testing.T) {
	source := openDump(t, pgtest.URL)
	neverAsksAReplica(t, source, teamtest.Open(t, source))
}

// A pooler keeps the store's connections open while its own move to the replica.
func TestAReplicaBehindPgBouncerIsNeverAsked(t *testing.T) {
	source := openDump(t, pgtest.URL)
	neverAsksAReplica(t, source, teamtest.Open(t, pgtest.PgBouncer(t, source)))
}

func neverAsksAReplica(t *testing.T, source string, store *sqlstore.Store) {
	host := dumpHost("on")
	_, err := store.Members(t.Context()) // makes a connection for reads
	must.Succeed(t, err)
	admin, err := teamtest.Raw(t, source).Conn(t.Context())
	must.Succeed(t, err)
	defer admin.Close()
	var name string
	must.Succeed(t, admin.QueryRowContext(t.Context(), `SELECT current_database()`).Scan(&name))
	run := func(statement string) {
		_, err := admin.ExecContext(t.Context(), statement)
		must.Succeed(t, err)
	}
	withdraw := func() error { return store.TurnOff(t.Context(), host) }
	run(`ALTER DATABASE ` + name + ` SET default_transaction_read_only = on`)
	const disconnect = `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
		WHERE datname = current_database() AND pid <> pg_backend_pid()`
	run(disconnect)
	for range 3 { // the first may only find its connection dead
		_ = withdraw()
		if yes, err := store.Authorized(t.Context(), host, mate, dumpGrant("issued")); err == nil {
			t.Errorf("a replica has answered %v", yes)
		}
		if keys, err := store.Lookup(t.Context(), envelope.NewAddress(1, 2)); err == nil {
			t.Errorf("a replica has given the keys %v", keys)
		}
		if _, err := store.Poll(t.Context(), dumpHost("none")); errors.Is(err, team.ErrUnauthorized) {
			t.Error("a replica has said that there is no such session")
		}
	}
	run(`ALTER DATABASE ` + name + ` RESET default_transaction_read_only`)
	run(disconnect)
	_ = withdraw() // finds the connection for writes dead
	must.Succeed(t, withdraw())
	if _, err := store.Authorized(t.Context(), host, mate, controlproto.GrantID{}); err != nil {
		t.Error(err)
	}
}
