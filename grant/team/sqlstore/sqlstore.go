// Package sqlstore is the account service's store, on SQLite or PostgreSQL.
//
// A write locks its session's row first, and reads the rest only then. Writes
// that depend on more than one session, such as on a cap or a membership, take
// one lock for the whole store before that. On SQLite every write has both.
package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/sqlsafe"
)

// A Store is an [accounts.Store]. For signed requests it is also an
// [envelope.Keys] and an [envelope.NonceStore]. Any number of processes may open
// the same database.
type Store struct {
	db       *sqldb.DB
	locks    memberLocks
	watchers watchers
}

var _ accounts.Store = (*Store)(nil)

// ErrNewerRelease is the refusal of a database that a newer release has migrated.
var ErrNewerRelease = sqldb.ErrNewerRelease

// A file that has been released never changes. Add another.
//
//go:embed migrations/*.sql
var migrations embed.FS

var schema = sqldb.Schema{Migrations: migrations, VersionTable: "grantwire_migrations", Lock: "grantwire_sessions"}

// Open opens a postgres:// URL, or the path of a SQLite file, which it creates
// for its owner only. It brings the tables up to date, and refuses a database
// from a newer release untouched.
func Open(ctx context.Context, source string) (*Store, error) {
	db, err := sqldb.Open(ctx, source, schema)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db}
	if config := db.Direct(); config != nil {
		s.watchers.listenTo(config)
	}
	return s, nil
}

// String keeps fmt from following the store's pointers to a password.
func (s *Store) String() string { return "[" + string(s.db.Dialect()) + " store]" }

// Close waits for the calls in progress.
func (s *Store) Close() error {
	s.watchers.close()
	return s.db.Close()
}

// Ping implements [accounts.Store]. It commits a row that it has deleted again.
func (s *Store) Ping(ctx context.Context) error {
	return s.write(ctx, operator, func(t *tx) {
		t.Exec(`INSERT INTO grantwire_sessions (id, team, owner, token_hash, consent, version, seen_at)
			VALUES ('', '', '', '', FALSE, 0, 0)`)
		t.Exec(`DELETE FROM grantwire_sessions WHERE id = ''`)
	})
}

// Spend implements [envelope.NonceStore].
func (s *Store) Spend(ctx context.Context, claim envelope.Claim) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // the nonce table's limit, with the wait for the member
	defer cancel()
	return s.locks.with(ctx, team.MemberAt(claim.Address), func() error { return s.db.Nonces().Spend(ctx, claim) })
}

type tx struct {
	*sqldb.Tx
	changed *controlproto.SessionID // whose watchers to signal; the zero id is every session
}

func (t *tx) signal(session controlproto.SessionID) {
	if t.Err == nil {
		t.changed = &session
	}
}

// write runs do in one transaction, under the lock of the member that it is for.
func (s *Store) write(ctx context.Context, member team.Member, do func(*tx)) error {
	return s.locks.with(ctx, member, func() error {
		t := new(tx)
		err := s.db.Write(ctx, func(open *sqldb.Tx) {
			t.Tx = open
			do(t)
			if t.changed != nil && s.db.Dialect() == sqlsafe.PostgreSQL {
				t.Exec(`SELECT pg_notify('`+channel+`', $1)`, s.watchers.payload(*t.changed))
			}
		})
		if t.changed != nil { // even a commit that fails may have taken effect
			s.watchers.signal(*t.changed)
		}
		return err
	})
}

// operator is whose lock a write takes when no member asked for it.
var operator team.Member

// missing turns a missing row into a refusal.
func missing(err error, refusal team.Refusal) error {
	if errors.Is(err, sql.ErrNoRows) {
		return refusal
	}
	return err
}
