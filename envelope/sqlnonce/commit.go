package sqlnonce

import (
	"context"
	"errors"

	"github.com/grantwire/grantwire/envelope"
)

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

func (p pending) key() envelope.Claim {
	return envelope.Claim{Address: p.Address, Nonce: p.Nonce, Time: p.Time}
}

func (p pending) share() share { return share{p.Address, p.Time} }

func (s *Store) commit(ctx context.Context, batch []pending) error {
	if err := s.expire(ctx, batch[0].Now); err != nil {
		return err
	}
	batch, err := s.refuseKnown(ctx, batch)
	if err != nil {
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
		before := len(batch)
		if batch, err = s.refuseReplays(ctx, batch); err == nil && len(batch) == before {
			batch, err = s.refuseOverShare(ctx, batch)
		}
		if err != nil {
			return err
		}
		if len(batch) == before {
			return errors.New("an insert added nothing, though no claim is refused")
		}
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
		clear(s.refused)
		clear(s.full)
		clear(s.credit)
	}
	if s.sweepAgain {
		s.sweptTo, s.sweepAgain, err = s.table.sweep(ctx, s.sweptTo)
	}
	return err
}

// refuseKnown, like the next two, refuses some claims and returns the others. It
// takes out those that would fail the insert as others have in this second.
func (s *Store) refuseKnown(ctx context.Context, batch []pending) (rest []pending, err error) {
	var overShare []pending
	for _, p := range batch {
		if *p.refusal = s.refused[p.key()]; *p.refusal != nil {
			continue
		}
		if s.full[p.share()] {
			*p.refusal, overShare = envelope.ErrStoreFull, append(overShare, p)
		} else {
			rest = append(rest, p)
		}
	}
	_, err = s.refuseReplays(ctx, overShare) // which is the better answer
	return rest, err
}

// refuseReplays refuses what is stale or a replay, also of an earlier claim of the batch.
func (s *Store) refuseReplays(ctx context.Context, batch []pending) (rest []pending, _ error) {
	refusals, err := s.table.lookUp(ctx, batch...)
	if err != nil {
		return nil, err
	}
	seen := map[envelope.Claim]bool{}
	for i, p := range batch {
		record := envelope.Claim{Address: p.Address, Nonce: p.Nonce}
		switch {
		case refusals[i] != nil:
			*p.refusal, s.refused[p.key()] = refusals[i], refusals[i]
		case *p.refusal != nil: // for its share
		case seen[record]:
			*p.refusal = envelope.ErrReplay
		default:
			seen[record], rest = true, append(rest, p)
		}
	}
	return rest, nil
}

func (s *Store) refuseOverShare(ctx context.Context, batch []pending) (rest []pending, _ error) {
	room, err := s.table.room(ctx, batch)
	if err != nil {
		return nil, err
	}
	for _, p := range batch {
		if room[p.share()]--; room[p.share()] < 0 {
			*p.refusal, s.full[p.share()] = envelope.ErrStoreFull, true
		} else {
			rest = append(rest, p)
		}
	}
	return rest, nil
}

// refuseOvertaken refuses the inserted claims that the cutoff has passed.
func (s *Store) refuseOvertaken(ctx context.Context, batch []pending) error {
	refusals, err := s.table.lookUp(ctx, batch...)
	for i, refusal := range refusals {
		if !errors.Is(refusal, envelope.ErrReplay) { // the others find their own record
			*batch[i].refusal = errDropped
		}
	}
	return err
}
