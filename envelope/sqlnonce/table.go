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
	// No other row has its sender. During a backup PostgreSQL keeps each version
	// of it, and a backward scan of the key meets the latest first.
	clockRow = `sender = '' AND nonce = ''`
	cutoff   = `(SELECT unix_time - 300 FROM grantwire_nonces WHERE sender = '' ORDER BY nonce DESC LIMIT 1)`

	// The number of records of a claim (s, n).
	copies = `(SELECT count(*) FROM grantwire_nonces WHERE sender = s AND nonce = n)`

	// The number of records in a share (s, t).
	shareSize = `(SELECT count(*) FROM grantwire_nonces WHERE unix_time = t AND sender = s)`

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

// ask runs a query that gives n numbers. A replica may answer it: a claim is
// accepted only by an insert.
func (t table) ask(ctx context.Context, n int, query string) (numbers []int64, err error) {
	err = sqlsafe.WhileLocked(ctx, func() error {
		numbers, err = t.rules.Numbers(ctx, t.db, query)
		return err
	})
	if err == nil && len(numbers) != n {
		return nil, fmt.Errorf("a query gave %d rows, not %d", len(numbers), n)
	}
	return numbers, err
}

func (t table) write(ctx context.Context, statement string) (rows int64, err error) {
	err = sqlsafe.WhileLocked(ctx, func() error {
		result, err := t.db.ExecContext(ctx, t.rules.BeforeWrite()+statement)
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
	exists, err := t.ask(ctx, 1, t.hasTable)
	if err != nil {
		return err
	}
	var failure error
	if exists[0] == 0 {
		failure = t.create(ctx) // harmless if another process was first
	}
	if _, err := t.lookUp(ctx, pending{}); err != nil {
		return errors.Join(err, failure)
	}
	keyed, err := t.ask(ctx, 1, `SELECT CASE WHEN count(*) = 2 AND min(name) = 'nonce' AND max(name) = 'sender'
		THEN 1 ELSE 0 END FROM (`+t.keyColumns+`) AS k`)
	if err == nil && keyed[0] == 0 {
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
		// Starting at the cutoff skips the rows that were deleted, but that PostgreSQL keeps for a backup.
		records = `SELECT unix_time FROM grantwire_nonces WHERE sender <> '' AND unix_time >= ` + cutoff
		from    = `CASE WHEN ` + cutoff + ` > 0 THEN ` + cutoff + `
			ELSE (` + records + ` ORDER BY unix_time LIMIT 1) END`
	)
	expired := fmt.Sprintf(`%s AND unix_time < %d`, records, now-envelope.UnixTime(envelope.MaxSkew))
	near := fmt.Sprintf(`%s AND unix_time <= %s + %d ORDER BY unix_time DESC LIMIT 1`, expired, from, maxGap)
	far := fmt.Sprintf(`%s ORDER BY unix_time DESC LIMIT 1 OFFSET %d`, expired, keptRecords)
	clock := `(SELECT max(t) + 301 FROM (SELECT (` + near + `) AS t UNION ALL SELECT (` + far + `)) AS passed)`
	_, err := t.write(ctx,
		`UPDATE grantwire_nonces SET unix_time = `+clock+` WHERE `+clockRow+` AND unix_time < `+clock)
	return err
}

// sweep deletes a batch of the records before the cutoff. It looks for them from
// the time that the last sweep returned, and so passes each deleted row about once.
func (t table) sweep(ctx context.Context, from int64) (next int64, more bool, err error) {
	const expiredSince = `unix_time >= %d AND unix_time < ` + cutoff
	oldest, err := t.ask(ctx, 1, fmt.Sprintf(`SELECT coalesce((SELECT unix_time FROM grantwire_nonces
		WHERE `+expiredSince+` ORDER BY unix_time LIMIT 1), `+cutoff+`, 0)`, from))
	if err != nil {
		return from, true, err
	}
	deleted, err := t.write(ctx, fmt.Sprintf(t.deleteSome, fmt.Sprintf(expiredSince, oldest[0]), sweepBatch))
	return oldest[0], deleted == sweepBatch, err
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
			HAVING count(*) + `+shareSize+` > %d)`, t.perSecond)
	}
	insert := fmt.Sprintf(`INTO grantwire_nonces SELECT s, n, t FROM claims WHERE %d >= %s %s %s`,
		oldest, cutoff, t.allNew, sharesFit)
	n, err := t.write(ctx, fmt.Sprintf(`WITH claims (s, n, t) AS (VALUES %[4]s)`+t.dialect.insert,
		insert, oldest, len(batch), strings.Join(rows, ",")))
	if err != nil && t.isDuplicate(err) {
		return false, false, nil
	}
	return n >= int64(len(batch)), n > int64(len(batch)), err
}

// lookUp returns, for each claim, errDropped, ErrReplay or nil, as the table is now.
func (t table) lookUp(ctx context.Context, batch ...pending) ([]error, error) {
	if len(batch) == 0 {
		return nil, nil
	}
	rows := make([]string, len(batch))
	for i, p := range batch {
		rows[i] = fmt.Sprintf(`(%d,'%s','%s',%d)`, i, p.Address.Hex(), p.Nonce, p.Time)
	}
	meanings := []error{nil, envelope.ErrReplay, errDropped, errEmptied}
	codes, err := t.ask(ctx, len(batch), `WITH claims (i, s, n, t) AS (VALUES `+strings.Join(rows, ",")+`)
		SELECT CASE WHEN `+cutoff+` IS NULL THEN 3 WHEN t < `+cutoff+` THEN 2 WHEN `+copies+` > 0 THEN 1 ELSE 0 END
		FROM claims ORDER BY i`)
	if err != nil {
		return nil, err
	}
	refusals := make([]error, len(batch))
	for i, code := range codes {
		if refusals[i] = meanings[code]; errors.Is(refusals[i], errEmptied) {
			return nil, errEmptied
		}
	}
	return refusals, nil
}

// room returns how many more records fit in the share of each claim.
func (t table) room(ctx context.Context, batch []pending) (map[share]int64, error) {
	room := map[share]int64{}
	var shares []share
	var rows []string
	for _, p := range batch {
		if _, listed := room[p.share()]; !listed {
			room[p.share()], shares = 0, append(shares, p.share())
			rows = append(rows, fmt.Sprintf(`(%d,'%s',%d)`, len(rows), p.Address.Hex(), p.Time))
		}
	}
	sizes, err := t.ask(ctx, len(shares), `WITH shares (i, s, t) AS (VALUES `+strings.Join(rows, ",")+`)
		SELECT `+shareSize+` FROM shares ORDER BY i`)
	for i, size := range sizes {
		room[shares[i]] = int64(t.perSecond) - size
	}
	return room, err
}
