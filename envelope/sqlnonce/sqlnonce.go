// Package sqlnonce is an [envelope.NonceStore] in one table of your own
// PostgreSQL or SQLite database, for verifiers on several machines or in
// several processes. It imports no driver.
//
// It takes no lock. A sweep first raises the clock, which is a row of the table,
// and then deletes. Spend first inserts, and then reads the clock. So if an
// insert succeeds only because an older copy was swept, that read sees the clock
// by which the envelope is stale.
package sqlnonce

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/grantwire/grantwire/envelope"
)

const (
	timeout    = 10 * time.Second
	sweepBatch = 1000
)

// Config is what [Open] needs.
type Config struct {
	Dialect Dialect // required

	// PerSecond is how many of one sender's envelopes may bear the same time, give
	// or take those in flight. It bounds the sender's share of the table, at 601
	// times as many rows. Zero means 2,000.
	PerSecond int
}

// A Store keeps nonces in the table grantwire_nonces. The table is the whole
// history from the day that it was made, so a new one accepts at once.
type Store struct {
	db        *sql.DB
	dialect   *dialect
	perSecond int
	turns     chan struct{}

	// What this process has already done in the database.
	raised, swept atomic.Int64
}

// Open makes the table if it is missing. Processes may do so at the same time.
// It refuses the settings that [PostgreSQL] and [SQLite] rule out.
func Open(ctx context.Context, db *sql.DB, config Config) (*Store, error) {
	d := dialects[config.Dialect]
	if db == nil || d == nil || config.PerSecond < 0 {
		return nil, errors.New("sqlnonce: Open needs a database, a Dialect, and a PerSecond that is not negative")
	}
	// SQLite does not wait for a process that is turning a new file to WAL. Every
	// driver passes on these words of SQLite's own.
	err := d.prepare(ctx, db)
	for end := time.Now().Add(timeout); err != nil && strings.Contains(err.Error(), "database is locked") && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
		err = d.prepare(ctx, db)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: preparing the nonce table as %s: %w", envelope.ErrUnavailable, config.Dialect, err)
	}
	return &Store{db: db, dialect: d, perSecond: cmp.Or(config.PerSecond, 2000), turns: make(chan struct{}, d.writers)}, nil
}

// Spend implements [envelope.NonceStore].
func (s *Store) Spend(ctx context.Context, claim envelope.Claim) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	refusal, err := s.spend(ctx, claim)
	if err != nil {
		return fmt.Errorf("%w: nonce table: %w", envelope.ErrUnavailable, err)
	}
	return refusal
}

func (s *Store) spend(ctx context.Context, claim envelope.Claim) (refusal, err error) {
	sender, nonce := claim.Address.Hex(), claim.Nonce.String()
	if sender == "" {
		return nil, errors.New("the zero Address") // its row is the clock's
	}
	if claim.Time.Sub(claim.Now) > envelope.MaxSkew {
		return fmt.Errorf("%w: the envelope is in the future", envelope.ErrStale), nil
	}
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := s.advance(ctx, int64(claim.Now)); err != nil {
		return nil, err
	}
	inserted, err := s.exec(ctx, s.dialect.insert, sender, nonce, int64(claim.Time), s.perSecond)
	if err != nil {
		return nil, err
	}
	clock, exists, err := s.dialect.lookUp(ctx, s.db, sender, nonce)
	if err != nil {
		return nil, err
	}
	switch {
	case clock.Sub(claim.Time) > envelope.MaxSkew:
		return fmt.Errorf("%w: the envelope's time is %d, and the nonce table's clock, which never goes back, is at %d",
			envelope.ErrStale, claim.Time, clock), nil
	case inserted == 1:
		return nil, nil
	case exists:
		return envelope.ErrReplay, nil
	}
	return envelope.ErrStoreFull, nil
}

// advance raises the clock and sweeps, about once a second. After a long pause
// each call sweeps one batch, so that none takes long.
func (s *Store) advance(ctx context.Context, now int64) error {
	if now != s.raised.Load() { // not >, so that a wrong date does not stick here too
		if _, err := s.exec(ctx, s.dialect.raise, now); err != nil {
			return err
		}
		s.raised.Store(now)
	}
	if last := s.swept.Load(); now == last || !s.swept.CompareAndSwap(last, now) {
		return nil
	}
	deleted, err := s.exec(ctx, s.dialect.sweep, int64(envelope.MaxSkew))
	if deleted == sweepBatch {
		s.swept.Store(0)
	}
	return err
}

func (s *Store) exec(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	result, err := s.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
