package sqlbook

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/sqlsafe"
)

type requests struct{ *DB }

var errDamagedRequest = errors.New("a stored request is damaged")

// Add holds the store's lock, so that rows appear in the order of seq and no page skips one.
func (s requests) Add(ctx context.Context, row approvals.Row) error {
	name := approvals.NameOf(row.Digest)
	return s.write(ctx, func(t *sqldb.Tx) {
		t.LockStore()
		added := t.Exec(`INSERT INTO grantwire_book_requests
			(seq, name, digest, grant_id, call_hash, key_hash, attempt, request,
				version, is_open, changed_at, progress, result)
			VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM grantwire_book_requests),
				$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
			ON CONFLICT DO NOTHING`,
			name[:], row.Digest[:], row.Grant.String(), row.Call[:], row.Key[:], row.Attempt, nullable(row.Request),
			row.Version, row.Open, row.Changed.UnixMicro(), nullable(row.Progress), nullable(row.Result))
		t.Require(added == 1, approvals.ErrConflict)
	})
}

func (s requests) Replace(ctx context.Context, row approvals.Row) error {
	name := approvals.NameOf(row.Digest)
	return s.write(ctx, func(t *sqldb.Tx) {
		replaced := t.Exec(`UPDATE grantwire_book_requests
			SET version = $1, is_open = $2, changed_at = $3, progress = $4, result = $5
			WHERE name = $6 AND version = $7`,
			row.Version, row.Open, row.Changed.UnixMicro(), nullable(row.Progress), nullable(row.Result),
			name[:], row.Version-1)
		t.Require(replaced == 1, approvals.ErrConflict)
	})
}

func nullable(data []byte) sql.Null[[]byte] { return sql.Null[[]byte]{V: data, Valid: len(data) > 0} }

const selectRequests = `SELECT digest, grant_id, call_hash, key_hash, attempt, request,
	version, is_open, changed_at, progress, result FROM grantwire_book_requests `

func scanRequest(row sqldb.Row) (r approvals.Row, err error) {
	var (
		digest, call, key sql.RawBytes
		id                string
		changed           int64
	)
	err = row.Scan(&digest, &id, &call, &key, &r.Attempt, &r.Request,
		&r.Version, &r.Open, &changed, &r.Progress, &r.Result)
	if err != nil {
		return r, err
	}
	const size = len(approval.Digest{})
	r.Grant, err = controlproto.ParseGrantID(id)
	if err != nil || len(digest) != size || len(call) != size || len(key) != size {
		return r, errDamagedRequest
	}
	r.Digest, r.Call, r.Key = approval.Digest(digest), approval.Digest(call), approval.Digest(key)
	r.Changed = time.UnixMicro(changed)
	return r, nil
}

func (s requests) Get(ctx context.Context, name approvals.Name) (approvals.Row, error) {
	rows, err := read(ctx, s.DB, scanRequest, selectRequests+`WHERE name = $1`, name[:])
	return only(rows, err, approvals.ErrUnknown)
}

func (s requests) Latest(ctx context.Context, key approval.Digest) (approvals.Row, error) {
	const query = selectRequests + `WHERE key_hash = $1 ORDER BY attempt DESC LIMIT 1`
	rows, err := read(ctx, s.DB, scanRequest, query, key[:])
	return only(rows, err, approvals.ErrUnknown)
}

// A nameRow is a request's name, with its seq or its version.
type nameRow struct {
	name   approvals.Name
	number int64
}

func scanName(row sqldb.Row) (n nameRow, _ error) {
	var name sql.RawBytes
	if err := row.Scan(&name, &n.number); err != nil {
		return n, err
	}
	if len(name) != len(n.name) {
		return n, errDamagedRequest
	}
	n.name = approvals.Name(name)
	return n, nil
}

func (s requests) List(ctx context.Context, filter approvals.Filter) (list []approvals.Listed, _ error) {
	query, args := listQuery(filter)
	rows, err := read(ctx, s.DB, scanName, query, args...)
	for _, row := range rows {
		list = append(list, approvals.Listed{Seq: row.number, Name: row.name})
	}
	return list, err
}

// listQuery names only the fields that are set, so that the database can pick their index.
func listQuery(f approvals.Filter) (query string, args []any) {
	where, order := `seq > $1`, `seq`
	if f.Reverse {
		where, order = `seq < $1`, `seq DESC`
		if f.After == 0 {
			f.After = math.MaxInt64
		}
	}
	args = []any{f.After, f.Limit}
	if f.Open {
		where += ` AND is_open`
	}
	if f.Grant != (controlproto.GrantID{}) {
		args = append(args, f.Grant.String())
		where += fmt.Sprintf(` AND grant_id = $%d`, len(args))
	}
	if f.Call != (approval.Digest{}) {
		args = append(args, f.Call[:])
		where += fmt.Sprintf(` AND call_hash = $%d`, len(args))
	}
	return `SELECT name, seq FROM grantwire_book_requests WHERE ` + where + ` ORDER BY ` + order + ` LIMIT $2`, args
}

// Versions is one query, however many callers wait. The names travel as a JSON array.
func (s requests) Versions(ctx context.Context, names []approvals.Name) (map[approvals.Name]int64, error) {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf(`"%x"`, name)
	}
	among := `IN (SELECT unhex(value) FROM json_each($1))`
	if s.db.Dialect() == sqlsafe.PostgreSQL {
		among = `= ANY (ARRAY(SELECT decode(value, 'hex') FROM json_array_elements_text($1)))`
	}
	rows, err := read(ctx, s.DB, scanName, `SELECT name, version FROM grantwire_book_requests WHERE name `+among,
		"["+strings.Join(quoted, ",")+"]")
	versions := map[approvals.Name]int64{}
	for _, row := range rows {
		versions[row.name] = row.number
	}
	return versions, err
}

func (s requests) Prune(ctx context.Context, rows, results time.Time) error {
	if err := s.inBatches(ctx, `DELETE FROM grantwire_book_requests`, ``, rows); err != nil {
		return err
	}
	return s.inBatches(ctx, `UPDATE grantwire_book_requests SET result = NULL`, `AND result IS NOT NULL`, results)
}

// inBatches applies a statement to the closed requests that last changed before a time.
func (s requests) inBatches(ctx context.Context, statement, condition string, before time.Time) error {
	for {
		var changed int64
		start := time.Now()
		err := s.write(ctx, func(t *sqldb.Tx) {
			changed = t.Exec(statement+` WHERE name IN (SELECT name FROM grantwire_book_requests
				WHERE NOT is_open AND changed_at < $1 `+condition+`
				ORDER BY changed_at LIMIT `+batch+t.SkipLocked()+`)`, before.UnixMicro())
		})
		if err != nil || changed == 0 {
			return err
		}
		// SQLite has no queue for its lock, so another process gets it only in a pause.
		select {
		case <-time.After(time.Since(start)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
