// Package sqlnonce is an [envelope.NonceStore] in one table of your own
// PostgreSQL or SQLite database, for verifiers on several machines or in
// several processes. It imports no driver, and keeps no state in a session, so
// it works through PgBouncer in transaction mode.
//
// Concurrent claims are inserted by one statement, and no lock is taken. A sweep
// first raises the cutoff, which is a row of the table, and then deletes. Spend
// first inserts, and then reads the cutoff. So if an insert succeeds only because
// an older copy was swept, that read shows that the envelope is stale.
package sqlnonce

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/sqlsafe"
)

// Config is what [Open] needs.
type Config struct {
	Dialect Dialect // required

	// PerSecond is how many of one sender's envelopes may have the same time, plus
	// up to 1% for each process, and those in flight. It bounds the sender's share
	// of the table, at 601 times as many rows. Zero means 20,000.
	PerSecond int
}

// A Store keeps nonces in the table grantwire_nonces. The table is the whole
// history from the day that it was made, so a new one accepts at once. A Store
// uses at most two connections at a time.
type Store struct {
	group envelope.NonceStore
	table table

	raisedAt   envelope.UnixTime // when this process last raised the cutoff
	sweptTo    int64             // the time from which the next sweep looks
	sweepAgain bool

	lookUps chan struct{} // a mutex for Spent that a context can interrupt

	// What this second has shown, so that a repeated refusal slows nobody else.
	// Counting a large share is slow, so a count that passes is good for another 1%.
	refused map[envelope.Claim]error // by [pending.key]
	full    map[share]bool
	credit  map[share]int
}

// Open makes the table if it is missing. Processes may do so at the same time.
// It refuses the settings that package [sqlsafe] rules out.
func Open(ctx context.Context, db *sql.DB, config Config) (*Store, error) {
	t := table{db, config.Dialect, dialects[config.Dialect], cmp.Or(config.PerSecond, 20_000)}
	if db == nil || t.dialect == nil || t.perSecond < 0 {
		return nil, errors.New("sqlnonce: Open needs a database, a Dialect, and a PerSecond that is not negative")
	}
	if err := sqlsafe.WhileLocked(ctx, func() error { return t.prepare(ctx) }); err != nil {
		return nil, fmt.Errorf("%w: preparing the nonce table as %s: %w", envelope.ErrUnavailable, config.Dialect, err)
	}
	s := &Store{
		table: t, lookUps: make(chan struct{}, 1),
		refused: map[envelope.Claim]error{}, full: map[share]bool{}, credit: map[share]int{},
	}
	s.group = envelope.GroupCommit(func(ctx context.Context, claims []envelope.Claim, refusals []error) error {
		batch := make([]pending, len(claims))
		for i := range claims {
			batch[i] = pending{claims[i], &refusals[i]}
		}
		return s.commit(ctx, batch)
	})
	return s, nil
}

var errDropped = fmt.Errorf("%w: the nonce table has dropped its records from the envelope's time; check the clocks",
	envelope.ErrStale)

// Spend implements [envelope.NonceStore].
func (s *Store) Spend(ctx context.Context, claim envelope.Claim) error {
	if claim.Address == (envelope.Address{}) { // its row is the clock's
		return fmt.Errorf("%w: the zero Address", envelope.ErrUnavailable)
	}
	age, lead := claim.Now.Sub(claim.Time), claim.Time.Sub(claim.Now)
	if age > envelope.MaxSkew || lead > max(envelope.MaxSkew, claim.FutureSkew) {
		return fmt.Errorf("%w: the envelope is %d s from the verifier's clock", envelope.ErrStale, max(age, lead))
	}
	err := s.group.Spend(ctx, claim)
	if errors.Is(err, envelope.ErrUnavailable) && !errors.Is(err, envelope.ErrStoreFull) {
		return fmt.Errorf("nonce table: %w", err)
	}
	return err
}

// Spent reports whether the claim is known to be a replay; see [envelope.NonceStore].
func (s *Store) Spent(ctx context.Context, claim envelope.Claim) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	select {
	case s.lookUps <- struct{}{}:
		defer func() { <-s.lookUps }()
	case <-ctx.Done():
		return false
	}
	refusals, err := s.table.lookUp(ctx, pending{Claim: claim})
	return err == nil && errors.Is(refusals[0], envelope.ErrReplay)
}
