package sqlstore_test

import (
	"database/sql"
	"errors"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
	"github.com/grantwire/grantwire/seal"
)

// A race shows a missing lock only by luck, so these tests hold each lock
// themselves, and ask PostgreSQL who waits.

const (
	storeLock   = `SELECT pg_advisory_xact_lock(hashtext('grantwire_sessions'))`
	sessionLock = `SELECT 1 FROM grantwire_sessions WHERE id LIKE 'on%' FOR UPDATE`
)

func hold(t *testing.T, raw *sql.DB, lock string) (release func()) {
	tx, err := raw.BeginTx(t.Context(), nil)
	must.Succeed(t, err)
	_, err = tx.Exec(lock)
	must.Succeed(t, err)
	return func() { must.Succeed(t, tx.Rollback()) }
}

// waiters returns once some call waits for a lock, or done is closed.
func waiters(t *testing.T, raw *sql.DB, done <-chan struct{}) (n int) {
	for {
		must.Succeed(t, raw.QueryRow(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock'`).Scan(&n))
		if n > 0 {
			return n
		}
		select {
		case <-done:
			return 0
		case <-time.After(time.Millisecond):
		}
	}
}

func TestWritesTakeTheirLocks(t *testing.T) {
	source := openDump(t, pgtest.URL)
	ctx, store, raw, host := t.Context(), teamtest.Open(t, source), teamtest.Raw(t, source), dumpHost("on")
	asMate := accounts.Person{Session: host.Session, Member: mate, Now: dumpTime}
	asOwner := accounts.Person{Session: host.Session, Member: owner, Now: dumpTime}
	key, err := seal.NewRequestKey(seal.V2)
	must.Succeed(t, err)
	// A write must wait even if it then refuses: what it read could be old.
	for _, write := range []struct {
		name  string
		locks []string
		call  func()
	}{
		{"Ask", []string{storeLock, sessionLock}, func() {
			_ = store.Ask(ctx, asMate, accounts.Request{ID: "new", Key: key.PublicKey()}, accounts.Limits{})
		}},
		{"Fetch", []string{sessionLock}, func() { _, _ = store.Fetch(ctx, asMate, "issued") }},
		{"Issue", []string{sessionLock}, func() { _ = store.Issue(ctx, host, "pending", accounts.Report{}, dumpTime) }},
		{"Acknowledge", []string{sessionLock}, func() { _ = store.Acknowledge(ctx, host, "revoked", "") }},
		{
			"Send", []string{sessionLock},
			func() { _ = store.Send(ctx, asOwner, accounts.Command{ID: "new", Action: accounts.Show}, dumpTime) },
		},
		{"Answer", []string{sessionLock}, func() { _ = store.Answer(ctx, host, "new", true, "") }},
		{
			"OpenSession", []string{storeLock},
			func() { _, _ = store.OpenSession(ctx, asOwner, "", host.Token, accounts.Limits{}) },
		},
		{
			"AddMember", []string{storeLock},
			func() { _ = store.AddMember(ctx, accounts.Membership{Team: "other", Member: mate}) },
		},
		{"CloseSilent", []string{storeLock}, func() { _ = store.CloseSilent(ctx, time.Time{}, dumpTime) }},
		{"Sweep", []string{storeLock}, func() { _ = store.Sweep(ctx, time.Time{}) }},
		{
			"RemoveMember", []string{sessionLock, storeLock},
			func() { _ = store.RemoveMember(ctx, "default", mate, dumpTime) },
		},
	} {
		for _, lock := range write.locks {
			release, done := hold(t, raw, lock), make(chan struct{})
			go func() { write.call(); close(done) }()
			if waiters(t, raw, done) == 0 {
				t.Errorf("%s did not wait for %s", write.name, lock)
			}
			release()
			<-done
		}
	}
}

func TestAFloodHoldsOneConnection(t *testing.T) {
	source := openDump(t, pgtest.URL)
	store, raw := teamtest.Open(t, source), teamtest.Raw(t, source)
	var flood sync.WaitGroup
	defer flood.Wait()
	defer hold(t, raw, sessionLock)()
	for range 7 { // one short of the pool, so that a failure is not a hang
		flood.Go(func() {
			_, _ = store.Fetch(t.Context(), accounts.Person{
				Session: dumpHost("on").Session, Member: mate, Now: dumpTime,
			}, "pending")
		})
	}
	for range 10 {
		if n := waiters(t, raw, nil); n != 1 {
			t.Fatalf("one member has %d writes in progress", n)
		}
		must.Succeed(t, store.TurnOff(t.Context(), dumpHost("off")))
	}
}

// A trigger sees the settings that a withdrawal commits under.
func TestWritesAreDurableAndCannotIdle(t *testing.T) {
	source := openDump(t, pgtest.URL)
	teamtest.Open(t, source)
	raw := teamtest.Raw(t, source)
	_, err := raw.Exec(`CREATE TABLE seen (sync TEXT, idle TEXT);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO seen VALUES (current_setting('synchronous_commit'), current_setting('idle_in_transaction_session_timeout'));
			RETURN NULL; END $$;
		CREATE TRIGGER note AFTER UPDATE ON grantwire_sessions EXECUTE FUNCTION note()`)
	must.Succeed(t, err)
	for given, want := range map[string]string{
		"off": "on", "local": "on", "remote_write": "on", "remote_apply": "remote_apply",
	} {
		u, err := url.Parse(source)
		must.Succeed(t, err)
		query := u.Query()
		query.Set("synchronous_commit", given)
		u.RawQuery = query.Encode()
		must.Succeed(t, teamtest.Open(t, u.String()).TurnOff(t.Context(), dumpHost("on")))
		var sync, idle string
		must.Succeed(t, raw.QueryRow(`DELETE FROM seen RETURNING sync, idle`).Scan(&sync, &idle))
		if sync != want || idle != "5s" {
			t.Errorf("from %s: synchronous_commit is %s, and the idle limit %s", given, sync, idle)
		}
	}
}

// The first release's withdrawal locks a session and then its requests, and
// migration 2 needs the two tables in the other order.
func TestAMigrationGivesWayToAWithdrawal(t *testing.T) {
	source := openDump(t, pgtest.URL)
	raw := teamtest.Raw(t, source)
	withdrawal, err := raw.BeginTx(t.Context(), nil)
	must.Succeed(t, err)
	_, err = withdrawal.Exec(`UPDATE grantwire_sessions SET consent = FALSE`)
	must.Succeed(t, err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		store, err := sqlstore.Open(t.Context(), source)
		if err == nil {
			err = store.Close()
		}
		if err != nil {
			t.Error("the migration: ", err)
		}
	}()
	waiters(t, raw, done)
	_, err = withdrawal.Exec(`UPDATE grantwire_requests SET state = 'revoked', bearer = NULL`)
	if err = errors.Join(err, withdrawal.Commit()); err != nil {
		t.Error("the withdrawal: ", err)
	}
	<-done
}
