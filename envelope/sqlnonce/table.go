package sqlnonce

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/sqlsafe"
)

// Without IF NOT EXISTS, so that a table that was emptied is not taken for new.
var schema = []string{
	`CREATE TABLE grantwire_nonces (
		sender TEXT NOT NULL, nonce TEXT NOT NULL, unix_time BIGINT NOT NULL, PRIMARY KEY (sender, nonce))`,
	`CREATE INDEX grantwire_nonces_by_time ON grantwire_nonces (unix_time, sender)`,
	`INSERT INTO grantwire_nonces VALUES ('', '', 0)`,
}

const (
	// Envelopes dated before the cutoff, 300 s behind the clock row, are refused.
	clockRow = `sender = '' AND nonce = ''`
	cutoff   = `(SELECT unix_time - 300 FROM grantwire_nonces WHERE ` + clockRow + `)`

	// The number of records of a claim (s, n).
	copies = `(SELECT count(*) FROM grantwire_nonces WHERE sender = s AND nonce = n)`

	maxGap      = 3600
	keptRecords = 1000
	sweepBatch  = 1000
)

const howToReset = "stop its verifiers, wait ten minutes, then drop it"

var (
	errEmptied = errors.New("the table has lost its clock row, and perhaps its nonces; " + howToReset)
	errNoKey   = errors.New("the table lacks its PRIMARY KEY (sender, nonce), so a replay could pass; " + howToReset)
)

// A table holds all of the SQL. Values are written into the statements, so that
// nothing is prepared: each is an integer, or the hex of an Address or a Nonce.
type table struct {
	db    *sql.DB
	rules Dialect
	*dialect
	perSecond int
}

func (t table) ask(ctx context.Context, format string, args ...any) (n int64, err error) {
	err = sqlsafe.WhileLocked(ctx, func() error {
		n, err = t.rules.Number(ctx, t.db, fmt.Sprintf(format, args...))
		return err
	})
	return n, err
}

func (t table) write(ctx context.Context, format string, args ...any) (rows int64, err error) {
	err = sqlsafe.WhileLocked(ctx, func() error {
		result, err := t.db.ExecContext(ctx, t.rules.BeforeWrite()+fmt.Sprintf(format, args...))
		if err == nil {
			rows, err = result.RowsAffected()
		}
		return err
	})
	return rows, err
}

// prepare checks the settings, and makes the table if it is missing.
func (t table) prepare(ctx context.Context) error {
	if err := t.rules.Check(ctx, t.db); err != nil {
		return err
	}
	// A table that cannot be read is not a missing one: PostgreSQL could make a
	// second, earlier on the search path, and so hide the history.
	exists, err := t.rules.Number(ctx, t.db, t.hasTable)
	if err != nil {
		return err
	}
	var failure error
	if exists == 0 {
		failure = t.create(ctx) // harmless if another process was first
	}
	if _, _, err := t.firstRefused(ctx, pending{}); err != nil {
		return errors.Join(err, failure)
	}
	keyed, err := t.ask(ctx, `SELECT CASE WHEN count(*) = 2 AND min(name) = 'nonce' AND max(name) = 'sender' THEN 1 ELSE 0 END FROM (%s) AS k`, t.keyColumns)
	if err == nil && keyed == 0 {
		return errNoKey
	}
	return err
}

func (t table) create(ctx context.Context) error {
	tx, err := t.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after Commit
	for _, statement := range schema {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// raiseCutoff moves the cutoff just past the newest record that is too old at
// now. It goes no further, so a clock that jumps ahead does not take it along. Nor
// do a few records made under the wrong date: it moves by more than maxGap only
// past records that have keptRecords expired ones after them.
func (t table) raiseCutoff(ctx context.Context, now envelope.UnixTime) error {
	const (
		records = `FROM grantwire_nonces WHERE sender <> ''`
		from    = `(CASE WHEN ` + cutoff + ` > 0 THEN ` + cutoff + ` ELSE (SELECT unix_time ` + records + ` ORDER BY unix_time LIMIT 1) END)`
	)
	_, err := t.write(ctx, `UPDATE grantwire_nonces SET unix_time = %[1]s WHERE `+clockRow+` AND unix_time < %[1]s`, fmt.Sprintf(
		`(SELECT max(t) + 301 FROM (
			SELECT (SELECT unix_time `+records+` AND unix_time < %[1]d AND unix_time <= `+from+` + %[2]d ORDER BY unix_time DESC LIMIT 1) AS t
			UNION ALL SELECT (SELECT unix_time `+records+` AND unix_time < %[1]d ORDER BY unix_time DESC LIMIT 1 OFFSET %[3]d)) AS passed)`,
		now-envelope.UnixTime(envelope.MaxSkew), maxGap, keptRecords))
	return err
}

// sweep deletes a batch of the records before the cutoff.
func (t table) sweep(ctx context.Context) (more bool, err error) {
	deleted, err := t.write(ctx, `DELETE FROM grantwire_nonces WHERE (%[1]s) IN (
		SELECT %[1]s FROM grantwire_nonces WHERE unix_time < `+cutoff+` ORDER BY unix_time LIMIT %d %s)`, t.rowKey, sweepBatch, t.skipLocked)
	return deleted == sweepBatch, err
}

// insert adds a record for every claim or, if any must be refused, for none.
// Sorting prevents a deadlock with another process.
//
// On PostgreSQL a sweep can run meanwhile. If the cutoff has then passed one of
// the claims, the dialect counts one row too many, and insert reports overtaken.
func (t table) insert(ctx context.Context, batch []pending, checkShares bool) (ok, overtaken bool, err error) {
	rows, oldest, sharesFit := make([]string, len(batch)), batch[0].Time, ""
	for i, p := range batch {
		rows[i] = fmt.Sprintf(`('%s','%s',%d)`, p.Address.Hex(), p.Nonce, p.Time)
		oldest = min(oldest, p.Time)
	}
	slices.Sort(rows)
	if checkShares {
		sharesFit = fmt.Sprintf(`AND NOT EXISTS (SELECT 1 FROM claims GROUP BY s, t
			HAVING count(*) + (SELECT count(*) FROM grantwire_nonces WHERE unix_time = t AND sender = s) > %d)`, t.perSecond)
	}
	insert := fmt.Sprintf(`INTO grantwire_nonces SELECT s, n, t FROM claims WHERE %d >= `+cutoff+` %s %s`, oldest, t.allNew, sharesFit)
	n, err := t.write(ctx, `WITH claims (s, n, t) AS (VALUES %[4]s)`+t.dialect.insert, insert, oldest, len(batch), strings.Join(rows, ","))
	if err != nil && t.isDuplicate(err) {
		return false, false, nil
	}
	return n >= int64(len(batch)), n > int64(len(batch)), err
}

// firstRefused finds the first claim that is stale or a replay, as the table is now.
func (t table) firstRefused(ctx context.Context, batch ...pending) (i int, refusal, err error) {
	rows := make([]string, len(batch))
	for i, p := range batch {
		rows[i] = fmt.Sprintf(`('%s','%s',%d,%d)`, p.Address.Hex(), p.Nonce, p.Time, 2*i+2)
	}
	switch code, err := t.ask(ctx, `WITH claims (s, n, t, code) AS (VALUES %s) SELECT CASE WHEN `+cutoff+` IS NULL THEN 0
		ELSE coalesce(min(CASE WHEN t < `+cutoff+` THEN code WHEN `+copies+` > 0 THEN code + 1 END), 1) END FROM claims`, strings.Join(rows, ",")); {
	case err != nil || code == 1:
		return 0, nil, err
	case code == 0:
		return 0, nil, errEmptied
	case code%2 == 0:
		return int(code/2 - 1), errDropped, nil
	default:
		return int(code/2 - 1), envelope.ErrReplay, nil
	}
}

// room returns how many more records fit in a share, up to most.
func (t table) room(ctx context.Context, s share, most int) (int64, error) {
	return t.ask(ctx, `SELECT CASE WHEN free < 0 THEN 0 WHEN free < %[1]d THEN free ELSE %[1]d END
		FROM (SELECT %d - count(*) AS free FROM grantwire_nonces WHERE unix_time = %d AND sender = '%s') AS share`,
		most, t.perSecond, s.time, s.sender.Hex())
}
