package sqlstore_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/grant/team/sqlstore"
	"github.com/grantwire/grantwire/grant/team/storetest"
	"github.com/grantwire/grantwire/seal"
)

func TestConformance(t *testing.T) {
	conform := func(t *testing.T, database teamtest.Database) {
		t.Parallel()
		source := database(t)
		first, second, raw := teamtest.Open(t, source), teamtest.Open(t, source), teamtest.Raw(t, source)
		must.Succeed(t, storetest.Check(t.Context(), func() (_, _ accounts.Store) {
			for _, table := range []string{"commands", "requests", "sessions", "members", "removals"} { // far quicker than a new database
				_, err := raw.Exec(`DELETE FROM grantwire_` + table) //nolint:gosec // constants
				must.Succeed(t, err)
			}
			return first, second
		}))
	}
	teamtest.OnEach(t, conform)
	t.Run("PgBouncer", func(t *testing.T) { conform(t, teamtest.PgBouncer) })
}

func TestAnotherInstanceIsSignalled(t *testing.T) {
	source := openDump(t, pgtest.URL)
	first, second, host := teamtest.Open(t, source), teamtest.Open(t, source), dumpHost("on")
	changed, stop := first.Watch(host.Session)
	defer stop()
	for range 2 {
		<-changed // from each start of the listener
		must.Succeed(t, second.TurnOff(t.Context(), host))
		<-changed
		_, err := teamtest.Raw(t, source).Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND query LIKE 'LISTEN%'`)
		must.Succeed(t, err)
	}
}

func TestPingFailsWhenWritesDo(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		store := teamtest.Open(t, source)
		must.Succeed(t, store.Ping(t.Context()))
		teamtest.RefuseWrites(t, source)
		if _, err := store.Members(t.Context()); err != nil || store.Ping(t.Context()) == nil {
			t.Errorf("reading gives %v, and Ping nothing", err)
		}
	})
}

func TestInstancesStartAtOnce(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		for range 5 {
			source := database(t)
			var instances sync.WaitGroup
			for range 6 {
				instances.Go(func() {
					store, err := sqlstore.Open(t.Context(), source)
					if err != nil {
						t.Error(err)
					} else if err := errors.Join(store.Ping(t.Context()), store.Close()); err != nil {
						t.Error(err)
					}
				})
			}
			instances.Wait()
		}
	})
}

func TestNewerDatabaseIsRefusedUntouched(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		raw := teamtest.Raw(t, source)
		_, err := raw.Exec(`CREATE TABLE grantwire_migrations (version INTEGER);
			INSERT INTO grantwire_migrations VALUES (9999)`)
		must.Succeed(t, err)
		_ = os.Chmod(source, 0o600) // if it is a file
		before, _ := os.ReadFile(source)
		if _, err := sqlstore.Open(t.Context(), source); !errors.Is(err, sqlstore.ErrNewerRelease) {
			t.Errorf("got %v", err)
		}
		if after, _ := os.ReadFile(source); !bytes.Equal(before, after) {
			t.Error("the file changed")
		}
		for _, table := range []string{"grantwire_members", "grantwire_nonces"} {
			if _, err := raw.Exec(`SELECT 1 FROM ` + table); err == nil { //nolint:gosec // constants
				t.Errorf("%s was made", table)
			}
		}
	})
}

func TestSQLiteFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	source := teamtest.SQLite(t)
	teamtest.Open(t, source)
	files, err := os.ReadDir(filepath.Dir(source))
	if err != nil || len(files) != 3 {
		t.Fatalf("want the file, its log and its index: %v, %v", files, err)
	}
	for _, file := range files {
		info, err := file.Info()
		if err != nil || info.Mode() != 0o600 || !strings.HasPrefix(file.Name(), filepath.Base(source)) {
			t.Errorf("%v, %v", fs.FormatFileInfo(info), err)
		}
	}
}

func TestOtherUsersFilesAreRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	loose := func(path string, mode fs.FileMode) error {
		return errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, mode))
	}
	for name, spoil := range map[string]func(db string) error{
		"the file":          func(db string) error { return loose(db, 0o640) },
		"its log":           func(db string) error { return loose(db+"-wal", 0o604) },
		"its index":         func(db string) error { return loose(db+"-shm", 0o620) },
		"its journal":       func(db string) error { return loose(db+"-journal", 0o666) },
		"a linked log":      func(db string) error { return os.Symlink("elsewhere", db+"-wal") },
		"an open folder":    func(db string) error { return os.Chmod(filepath.Dir(db), 0o777) }, //nolint:gosec // the fault under test
		"a folder like tmp": func(db string) error { return os.Chmod(filepath.Dir(db), 0o777|fs.ModeSticky) },
		"a group's folder": func(db string) error {
			if os.Chown(filepath.Dir(db), -1, os.Getegid()+1) != nil { // only root can
				return loose(db, 0o660)
			}
			return os.Chmod(filepath.Dir(db), 0o770) //nolint:gosec // the fault under test
		},
		"a link into an open folder": func(db string) error {
			target := teamtest.SQLite(t)
			return errors.Join(loose(target, 0o600), os.Chmod(filepath.Dir(target), 0o707), os.Symlink(target, db)) //nolint:gosec // the fault under test
		},
		"another user's log": func(db string) error {
			if os.Geteuid() != 0 {
				return loose(db+"-wal", 0o644)
			}
			return errors.Join(loose(db+"-wal", 0o600), os.Chown(db+"-wal", 1, 1))
		},
	} {
		source := teamtest.SQLite(t)
		must.Succeed(t, spoil(source))
		if _, err := sqlstore.Open(t.Context(), source); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBadSourcesAreExplained(t *testing.T) {
	t.Chdir(filepath.Dir(teamtest.SQLite(t)))
	must.Succeed(t, os.WriteFile("notes", []byte(strings.Repeat("not a database\n", 99)), 0o600))
	for source, want := range map[string]string{ //nolint:gosec // passwords that must not show
		"": "empty", ".": "is a directory", "no/folder.db": "no/folder.db", "notes": "not a database",
		"mysql://u:hunter2@127.0.0.1/x": "postgres://", "postgres://u:hunter2%zz@127.0.0.1/x": "postgres://",
		"postgres:/u:hunter2@127.0.0.1/x": "postgres://", "password=hunter2 oops": "postgres://",
	} {
		if _, err := sqlstore.Open(t.Context(), source); err == nil ||
			!strings.Contains(filepath.ToSlash(err.Error()), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", source, err)
		}
	}
}

// The dumps are of schema 1, and never change: every release must open them.
// Their one key is the X-Wing key whose seed is all zeros.
func openDump(t *testing.T, database teamtest.Database) (source string) {
	source = database(t)
	name := map[bool]string{false: "sqlite", true: "postgresql"}[sqldb.IsURL(source)]
	dump, err := os.ReadFile("../../testdata/schema1." + name + ".sql")
	must.Succeed(t, err)
	raw := teamtest.Raw(t, source)
	_, err = raw.Exec(string(dump))
	must.Succeed(t, errors.Join(err, raw.Close()))
	_ = os.Chmod(source, 0o600) // if it is a file
	return source
}

var (
	dumpTime    = time.UnixMilli(1790000000000)
	owner, mate = team.MemberAt(envelope.NewAddress(1, 1)), team.MemberAt(envelope.NewAddress(1, 2))
)

func dumpHost(name string) accounts.Host {
	id, _ := controlproto.ParseSessionID(name + strings.Repeat("_", 32-len(name)))
	return accounts.Host{Session: id, Token: accounts.TokenHash{1}, Now: dumpTime}
}

func dumpGrant(request team.RequestID) controlproto.GrantID {
	id, _ := controlproto.ParseGrantID(string(request) + strings.Repeat("_", 22-len(request)))
	return id
}

func TestSchema1Opens(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		ctx, store, host := t.Context(), teamtest.Open(t, openDump(t, database)), dumpHost("on")
		if keys, err := store.Lookup(ctx, envelope.NewAddress(1, 2)); err != nil || len(keys) != 1 {
			t.Errorf("keys: %v, %v", keys, err)
		}
		now := envelope.UnixTime(dumpTime.Unix())
		spent := envelope.Claim{Address: envelope.NewAddress(1, 2), Nonce: envelope.Nonce{1}, Time: now, Now: now}
		if err := store.Spend(ctx, spent); !errors.Is(err, envelope.ErrReplay) {
			t.Errorf("a spent nonce: %v", err)
		}
		for name, want := range map[string]error{"on": nil, "off": nil, "closed": team.ErrUnauthorized} {
			got, err := store.Poll(ctx, dumpHost(name))
			if !errors.Is(err, want) || got.On != (name == "on") {
				t.Errorf("session %s: %+v, %v", name, got, err)
			}
		}
		work, err := store.Poll(ctx, host)
		if tasks := work.Requests; err != nil ||
			len(tasks) != 3 || tasks[0].ID != "expired" || tasks[1].ID != "revoked" || tasks[2].ID != "pending" {
			t.Errorf("tasks: %+v, %v", tasks, err)
		}
		key, err := seal.NewXWingKey(make([]byte, 32))
		must.Succeed(t, err)
		for id, want := range map[team.RequestID]error{
			"pending": nil, "issued": nil, "delivered": team.ErrGone, "expired": team.ErrGone, "revoked": team.ErrGone,
			"acknowledged": team.ErrGone,
		} {
			got, err := store.Fetch(ctx, accounts.Person{Session: host.Session, Member: mate, Now: dumpTime}, id)
			secret, _ := key.Open(seal.Team{
				Session: host.Session.String(), Requester: mate.String(), Request: string(id),
			}, got.Report.Delivery)
			if !errors.Is(err, want) || (string(secret.Reveal()) == "the bearer") != (id == "issued") {
				t.Errorf("fetching %s: %v", id, err)
			}
			// The service of schema 1 saw these bearers.
			if yes, err := store.Authorized(ctx, host, mate, dumpGrant(id)); err != nil || yes {
				t.Errorf("checking %s: %v, %v", id, yes, err)
			}
		}
	})
}

func TestTableRefusesABareBearer(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := openDump(t, database)
		teamtest.Open(t, source)
		raw := teamtest.Raw(t, source)
		for _, change := range []string{`bearer = 'gw_bare'`, `sealed = FALSE`, `state = 'revoked'`} {
			_, err := raw.Exec(`UPDATE grantwire_requests SET ` + change + ` WHERE id = 'issued'`) //nolint:gosec // constants
			if err == nil || !strings.Contains(err.Error(), "only_sealed") {
				t.Errorf("%s: %v", change, err)
			}
		}
	})
}

// An issued row is a stored yes, which must not be enough.
func TestLiveCheckReadsEveryRow(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		for _, change := range []string{
			`UPDATE grantwire_sessions SET consent = FALSE`, `UPDATE grantwire_sessions SET closed_at = 1`,
			`UPDATE grantwire_members SET team = 'other'`,
			`UPDATE grantwire_requests SET requester = '1:0001.0000.0001'`,
		} {
			source := openDump(t, database)
			store, raw := teamtest.Open(t, source), teamtest.Raw(t, source)
			for i, statement := range []string{`UPDATE grantwire_requests SET host_signature = 'signed'`, change} {
				_, err := raw.Exec(statement)
				must.Succeed(t, err)
				yes, err := store.Authorized(t.Context(), dumpHost("on"), mate, dumpGrant("issued"))
				if yes != (i == 0) || err != nil {
					t.Errorf("%s: %v, %v", statement, yes, err)
				}
			}
		}
	})
}
