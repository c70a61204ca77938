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
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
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
// uses one connection at a time.
type Store struct {
	group envelope.NonceStore
	table table

	raisedAt   envelope.UnixTime // when this process last raised the cutoff
	sweepAgain bool

	// Counting a large share is slow, so a count that passes is good for another 1%.
	credit map[share]int
}

// Open makes the table if it is missing. Processes may do so at the same time.
// It refuses the settings that [PostgreSQL] and [SQLite] rule out.
func Open(ctx context.Context, db *sql.DB, config Config) (*Store, error) {
	t := table{db, dialects[config.Dialect], cmp.Or(config.PerSecond, 20_000)}
	if db == nil || t.dialect == nil || t.perSecond < 0 {
		return nil, errors.New("sqlnonce: Open needs a database, a Dialect, and a PerSecond that is not negative")
	}
	// SQLite does not wait for a process that is switching a new file to WAL. Every
	// driver passes on SQLite's own message.
	err := t.prepare(ctx)
	for end := time.Now().Add(10 * time.Second); err != nil && strings.Contains(err.Error(), "database is locked") && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
		err = t.prepare(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: preparing the nonce table as %s: %w", envelope.ErrUnavailable, config.Dialect, err)
	}
	s := &Store{table: t, credit: map[share]int{}}
	s.group = envelope.GroupCommit(func(ctx context.Context, claims []envelope.Claim, refusals []error) error {
		batch := make([]pending, len(claims))
		for i := range claims {
			batch[i] = pending{claims[i], &refusals[i]}
		}
		if err := s.commit(ctx, batch); err != nil {
			return fmt.Errorf("%w: nonce table: %w", envelope.ErrUnavailable, err)
		}
		return nil
	})
	return s, nil
}

var errDropped = fmt.Errorf("%w: the nonce table has dropped its records from the envelope's time; check the clocks", envelope.ErrStale)

// Spend implements [envelope.NonceStore].
func (s *Store) Spend(ctx context.Context, claim envelope.Claim) error {
	if claim.Address == (envelope.Address{}) { // its row is the clock's
		return fmt.Errorf("%w: the zero Address", envelope.ErrUnavailable)
	}
	if skew := max(claim.Time.Sub(claim.Now), claim.Now.Sub(claim.Time)); skew > envelope.MaxSkew {
		return fmt.Errorf("%w: the envelope is %d s from the verifier's clock", envelope.ErrStale, skew)
	}
	return s.group.Spend(ctx, claim)
}

// A pending claim is accepted unless its refusal is set.
type pending struct {
	envelope.Claim
	refusal *error
}

// A share is the records that PerSecond limits.
type share struct {
	sender envelope.Address
	time   envelope.UnixTime
}

func (p pending) share() share { return share{p.Address, p.Time} }

func (s *Store) commit(ctx context.Context, batch []pending) error {
	if err := s.expire(ctx, batch[0].Now); err != nil {
		return err
	}
	checkShares := false
	for _, p := range batch {
		s.credit[p.share()]--
		checkShares = checkShares || s.credit[p.share()] < 0
	}
	for len(batch) > 0 {
		ok, overtaken, err := s.table.insert(ctx, batch, checkShares)
		switch {
		case err != nil:
			return err
		case overtaken:
			return s.refuseOvertaken(ctx, batch)
		case ok && checkShares:
			for _, p := range batch {
				s.credit[p.share()] = (s.table.perSecond - 1) / 100
			}
			return nil
		case ok:
			return nil
		}
		rest, err := s.refuse(ctx, batch)
		if err != nil {
			return err
		}
		if len(rest) == len(batch) {
			return errors.New("an insert added nothing, though no claim is refused")
		}
		batch = rest
	}
	return nil
}

// expire raises the cutoff and sweeps, once a second. A backlog is swept a batch
// for each commit, so that none takes long.
func (s *Store) expire(ctx context.Context, now envelope.UnixTime) (err error) {
	if now != s.raisedAt {
		if err := s.table.raiseCutoff(ctx, now); err != nil {
			return err
		}
		s.raisedAt, s.sweepAgain = now, true
		clear(s.credit)
	}
	if s.sweepAgain {
		s.sweepAgain, err = s.table.sweep(ctx)
	}
	return err
}

// refuse finds the claims that must be refused, and returns the others.
func (s *Store) refuse(ctx context.Context, batch []pending) (rest []pending, err error) {
	room := map[share]int64{}
	for _, p := range batch {
		if *p.refusal, err = s.table.lookUp(ctx, p.Claim); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(rest, func(q pending) bool { return q.Address == p.Address && q.Nonce == p.Nonce }) {
			*p.refusal = cmp.Or(*p.refusal, envelope.ErrReplay)
		}
		if *p.refusal != nil {
			continue
		}
		share := p.share()
		if _, known := room[share]; !known {
			if room[share], err = s.table.room(ctx, share, len(batch)); err != nil {
				return nil, err
			}
		}
		if room[share]--; room[share] < 0 {
			*p.refusal = envelope.ErrStoreFull
		} else {
			rest = append(rest, p)
		}
	}
	return rest, nil
}

// refuseOvertaken refuses the inserted claims that the cutoff has passed.
func (s *Store) refuseOvertaken(ctx context.Context, batch []pending) error {
	for _, p := range batch {
		if refusal, err := s.table.lookUp(ctx, p.Claim); err != nil {
			return err
		} else if !errors.Is(refusal, envelope.ErrReplay) { // the others find their own record
			*p.refusal = errDropped
		}
	}
	return nil
}
