package sqlstore_test

import (
	"archive/zip"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// released copies in a database that the first release's commands wrote, with
// sessions that are on, off and closed, and requests in each state. The service
// was killed, so most of the SQLite one is still in its -wal file.
func released(t *testing.T, source string) {
	if sqldb.IsURL(source) {
		dump, err := os.ReadFile("../../testdata/released1.postgresql.sql")
		must.Succeed(t, err)
		_, err = teamtest.Raw(t, source).Exec(string(dump))
		must.Succeed(t, err)
		return
	}
	archive, err := zip.OpenReader("../../testdata/released1.sqlite.zip")
	must.Succeed(t, err)
	defer archive.Close()
	for _, suffix := range []string{"", "-wal", "-shm"} {
		data, err := fs.ReadFile(archive, "team.db"+suffix)
		must.Succeed(t, errors.Join(err, os.WriteFile(filepath.Clean(source+suffix), data, 0o600)))
	}
}

// schema1Rows returns all that schema 1 holds.
func schema1Rows(t *testing.T, raw *sql.DB) []string {
	return rowsOf(t, raw,
		`SELECT member, team, public_key FROM grantwire_members`,
		`SELECT id, team, owner, token_hash, consent, version, seen_at, closed_at FROM grantwire_sessions`,
		`SELECT session, id, requester, recipient_key, state, expires_at, revoked_at, acknowledged,
			grant_id, sealed, bearer FROM grantwire_requests`,
		`SELECT sender, nonce, unix_time FROM grantwire_nonces WHERE sender <> ''`,
	)
}

func rowsOf(t *testing.T, raw *sql.DB, queries ...string) (all []string) {
	for _, query := range queries {
		rows, err := raw.Query(query)
		must.Succeed(t, err)
		columns, _ := rows.Columns()
		values, into := make([]sql.NullString, len(columns)), []any{}
		for i := range values {
			into = append(into, &values[i])
		}
		for rows.Next() {
			must.Succeed(t, rows.Scan(into...))
			all = append(all, fmt.Sprint(values))
		}
		must.Succeed(t, errors.Join(rows.Err(), rows.Close()))
	}
	slices.Sort(all)
	return all
}

func TestAReleasedDatabaseMigrates(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		untouched, source := database(t), database(t)
		released(t, untouched)
		released(t, source)
		ctx, store, raw := t.Context(), teamtest.Open(t, source), teamtest.Raw(t, source)
		want, got := schema1Rows(t, teamtest.Raw(t, untouched)), schema1Rows(t, raw)
		if len(want) < 20 || !slices.Equal(got, want) {
			t.Fatalf("the rows were\n%v\nand are\n%v", want, got)
		}

		// A service of the first release that is still running can take a withdrawal.
		_, err := raw.Exec(`UPDATE grantwire_sessions SET consent = $2, version = $3 WHERE id = $1`, "any", false, 1)
		must.Succeed(t, err)

		// The owner's new host takes the session over, and a teammate can ask again.
		var id string
		var seenAt int64
		must.Succeed(t, raw.QueryRow(`SELECT id, seen_at FROM grantwire_sessions WHERE consent`).Scan(&id, &seenAt))
		session, err := controlproto.ParseSessionID(id)
		must.Succeed(t, err)
		now, limits := time.UnixMilli(seenAt), accounts.Limits{Pending: 1, Issued: 1, PerMember: 9, Sessions: 9}
		asOwner := accounts.Person{Session: session, Member: owner, Now: now}
		host := accounts.Host{Session: session, Now: now}
		_, err = store.OpenSession(ctx, asOwner, "", host.Token, limits)
		must.Succeed(t, err)
		if members, err := store.Teammates(ctx, asOwner); err != nil || len(members) != 3 {
			t.Errorf("the members are %v, %v", members, err)
		}
		key, err := seal.NewRequestKey(seal.V2)
		must.Succeed(t, errors.Join(err,
			store.Send(ctx, asOwner, accounts.Command{ID: "on", Action: accounts.Allow}, now.Add(time.Second)),
			store.Answer(ctx, host, "on", true, "status"),
			store.Ask(ctx, accounts.Person{Session: session, Member: mate, Now: now},
				accounts.Request{ID: "new", Key: key.PublicKey(), ExpiresAt: now.Add(time.Second)}, limits)))
	})
}

// The second release's commands wrote these, for a session with one team grant.
func TestSchema2Migrates(t *testing.T) {
	teamtest.OnEach(t, func(t *testing.T, database teamtest.Database) {
		source := database(t)
		raw := teamtest.Raw(t, source)
		if sqldb.IsURL(source) {
			must.Get(raw.Exec(string(must.Get(os.ReadFile("testdata/released2.postgresql.sql")))))
		} else {
			must.Succeed(t, os.WriteFile(source, must.Get(os.ReadFile("testdata/released2.sqlite")), 0o600))
		}
		var queries []string
		for _, table := range []string{"members", "sessions", "requests", "commands", "nonces"} {
			queries = append(queries, `SELECT * FROM grantwire_`+table)
		}
		want := rowsOf(t, raw, queries...)
		store := teamtest.Open(t, source)
		if got := rowsOf(t, raw, queries...); len(want) < 12 || !slices.Equal(got, want) {
			t.Fatalf("the rows were\n%v\nand are\n%v", want, got)
		}
		must.Succeed(t, store.RemoveMember(t.Context(), "default", mate, time.Now()))
	})
}
