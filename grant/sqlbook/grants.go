package sqlbook

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
)

// keepExpired is how long a bearer is told that it has expired, rather than that it is unknown.
const keepExpired = 24 * time.Hour

type grants struct{ *DB }

// changeGrants runs do under the lock of the book's row, and stores the counts that do leaves.
func changeGrants(t *sqldb.Tx, do func(added, live *int64)) {
	var added, live int64
	t.Err = t.Query(`SELECT added, live FROM grantwire_book`+t.ForUpdate()).Scan(&added, &live)
	do(&added, &live)
	t.Exec(`UPDATE grantwire_book SET added = $1, live = $2`, added, live)
}

func (s grants) Add(ctx context.Context, e grant.Entry, replaces controlproto.GrantID, maxLive int) error {
	return s.write(ctx, func(t *sqldb.Tx) {
		changeGrants(t, func(added, live *int64) {
			*live -= sweep(t)
			if replaces != (controlproto.GrantID{}) {
				const replaced = `DELETE FROM grantwire_book_grants WHERE key_hash = $1 AND id = $2`
				*live -= t.Exec(replaced+` AND live`, e.Key[:], replaces.String())
				t.Exec(replaced, e.Key[:], replaces.String())
			}
			inserted := t.Exec(`INSERT INTO grantwire_book_grants
				(id, seq, key_hash, role, label, subject, created_at, expires_at, not_before, live)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, TRUE) ON CONFLICT (key_hash) DO NOTHING`,
				e.ID.String(), *added+1, e.Key[:], e.Role, string(e.Label), e.Subject,
				e.Created.UnixMicro(), e.Expires.UnixMicro(), nullableTime(e.NotBefore))
			*added += inserted
			*live += inserted
			t.Require(inserted == 0 || *live <= int64(maxLive),
				fmt.Errorf("%w: the book holds %d; revoke one first", grant.ErrFull, maxLive))
		})
	})
}

// sweep clears live in some grants that have expired, returns how many, and deletes some
// that expired long ago. Each mint adds one row, so the sweeps keep up.
func sweep(t *sqldb.Tx) int64 {
	const expired = `SELECT id FROM grantwire_book_grants
		WHERE live = $1 AND expires_at <= $2 ORDER BY expires_at LIMIT ` + batch
	now := time.Now()
	t.Exec(`DELETE FROM grantwire_book_grants WHERE id IN (`+expired+`)`, false, now.Add(-keepExpired).UnixMicro())
	return t.Exec(`UPDATE grantwire_book_grants SET live = FALSE WHERE id IN (`+expired+t.ForUpdate()+`)`,
		true, now.UnixMicro())
}

func (s grants) Extend(ctx context.Context, id controlproto.GrantID, expires time.Time) error {
	return s.write(ctx, func(t *sqldb.Tx) {
		t.Exec(`UPDATE grantwire_book_grants SET expires_at = $1
			WHERE id = $2 AND live AND expires_at > $3 AND expires_at < $1`,
			expires.UnixMicro(), id.String(), time.Now().UnixMicro())
	})
}

// revoke also clears live in a grant that has expired, for a replica whose clock is behind.
const revoke = `UPDATE grantwire_book_grants
	SET live = FALSE, revoked_at = CASE WHEN expires_at > $1 THEN $1 END WHERE live`

func (s grants) Revoke(ctx context.Context, id controlproto.GrantID) error {
	return s.write(ctx, func(t *sqldb.Tx) {
		changeGrants(t, func(_, live *int64) {
			t.Require(t.Count(`grantwire_book_grants WHERE id = $1`, id.String()) > 0, grant.ErrUnknown)
			*live -= t.Exec(revoke+` AND id = $2`, time.Now().UnixMicro(), id.String())
		})
	})
}

// RevokeAll gets more time than other writes, since it changes every live grant.
func (s grants) RevokeAll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	return s.db.Write(ctx, func(t *sqldb.Tx) {
		changeGrants(t, func(_, live *int64) {
			t.Exec(revoke, time.Now().UnixMicro())
			*live = 0
		})
	})
}

const selectGrants = `SELECT seq, id, key_hash, role, label, subject,
	created_at, expires_at, not_before, revoked_at, live FROM grantwire_book_grants `

type grantRow struct {
	grant.Entry
	seq int64
}

func scanGrant(row sqldb.Row) (g grantRow, err error) {
	var (
		id, label            string
		key                  sql.RawBytes
		created, expires     int64
		notBefore, revokedAt sql.NullInt64
		live                 bool
	)
	err = row.Scan(&g.seq, &id, &key, &g.Role, &label, &g.Subject, &created, &expires, &notBefore, &revokedAt, &live)
	if err != nil {
		return g, err
	}
	if g.ID, err = controlproto.ParseGrantID(id); err != nil || len(key) != len(g.Key) {
		return g, errors.New("a stored grant is damaged")
	}
	g.Key, g.Label = grant.Key(key), controlproto.Text(label)
	g.Created, g.Expires = time.UnixMicro(created), time.UnixMicro(expires)
	g.NotBefore, g.RevokedAt = timeOrZero(notBefore), timeOrZero(revokedAt)
	switch {
	case revokedAt.Valid:
		g.Ended = grant.ErrRevoked
	case !live || !time.Now().Before(g.Expires):
		g.Ended = grant.ErrExpired
	}
	return g, nil
}

func scanEntry(row sqldb.Row) (grant.Entry, error) {
	g, err := scanGrant(row)
	return g.Entry, err
}

func (s grants) ByKey(ctx context.Context, key grant.Key) (grant.Entry, error) {
	rows, err := read(ctx, s.DB, scanEntry, selectGrants+`WHERE key_hash = $1`, key[:])
	return only(rows, err, grant.ErrUnknown)
}

func (s grants) ByID(ctx context.Context, id controlproto.GrantID) (grant.Entry, error) {
	rows, err := read(ctx, s.DB, scanEntry, selectGrants+`WHERE id = $1`, id.String())
	return only(rows, err, grant.ErrUnknown)
}

// List leaves out the expired grants after the query, which then reads no more than a page.
func (s grants) List(ctx context.Context, after int64, limit int) (page []grant.Entry, next int64, _ error) {
	const query = selectGrants + `WHERE live AND seq > $1 ORDER BY seq LIMIT $2`
	rows, err := read(ctx, s.DB, scanGrant, query, after, limit+1)
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].seq
	}
	for _, row := range rows {
		if row.Ended == nil {
			page = append(page, row.Entry)
		}
	}
	return page, next, err
}

func (s grants) ListEnded(ctx context.Context, limit int) ([]grant.Entry, error) {
	ended, err := read(ctx, s.DB, scanEntry, selectGrants+`WHERE coalesce(revoked_at, expires_at) <= $1
		ORDER BY coalesce(revoked_at, expires_at) DESC, seq DESC LIMIT $2`, time.Now().UnixMicro(), limit)
	slices.Reverse(ended)
	return ended, err
}
