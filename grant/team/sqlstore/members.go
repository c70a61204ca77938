package sqlstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

// text is a member's id as it is stored; its String is escaped for display.
func text(m team.Member) string { return string(m.Text()) }

// AddMember implements [accounts.Store].
func (s *Store) AddMember(ctx context.Context, m accounts.Membership) error {
	if err := m.Team.Check(); err != nil {
		return err
	}
	if m.Member == (team.Member{}) {
		return fmt.Errorf("%w: the zero Member", team.ErrMalformed)
	}
	return s.write(ctx, operator, func(t *tx) {
		t.LockStore()
		otherKeys := t.Count(`grantwire_members WHERE member = $1 AND public_key <> $2`, text(m.Member), m.Key.String())
		t.Require(otherKeys == 0, team.ErrConflict)
		t.Exec(`INSERT INTO grantwire_members VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			text(m.Member), m.Team, m.Key.String())
	})
}

// RemoveMember implements [accounts.Store].
func (s *Store) RemoveMember(ctx context.Context, name team.Name, member team.Member, now time.Time) error {
	const theirs = `member = $1 AND team = $2`
	return s.write(ctx, operator, func(t *tx) {
		t.LockStore()
		t.Require(t.Count(`grantwire_members WHERE `+theirs, text(member), name) == 1, team.ErrNotMember)
		t.Exec(`SELECT 1 FROM grantwire_sessions WHERE team = $1 AND closed_at IS NULL`+t.ForUpdate(), name)
		t.Exec(`DELETE FROM grantwire_members WHERE `+theirs, text(member), name)
		t.Exec(`INSERT INTO grantwire_removals (member, team, removals) VALUES ($1, $2, 1)
			ON CONFLICT (team, member) DO UPDATE SET removals = grantwire_removals.removals + 1`, text(member), name)
		t.revoke(now, `requester = $2 AND session IN (SELECT id FROM grantwire_sessions WHERE team = $3)`,
			text(member), name)
		// An owner who can no longer withdraw consent must not be left giving it.
		t.close(now, `owner = $2 AND team = $3`, text(member), name)
		t.Exec(`INSERT INTO grantwire_commands (session, id, position, action, body)
			SELECT s.id, $1, (SELECT coalesce(max(position), 0) + 1 FROM grantwire_commands WHERE session = s.id),
				'remove', $2
			FROM grantwire_sessions s WHERE team = $3 AND closed_at IS NULL`, rand.Text(), text(member), name)
		t.signal(everySession)
	})
}

// PendingRemovals returns the sessions whose hosts have yet to confirm that they
// have taken a removed member out of their consent.
func (s *Store) PendingRemovals(ctx context.Context, member team.Member) ([]controlproto.SessionID, error) {
	return sqldb.Collect(ctx, s.db, func(r sqldb.Row) (session controlproto.SessionID, err error) {
		err = r.Scan(parsed{&session})
		return session, err
	}, `SELECT DISTINCT session FROM grantwire_commands WHERE action = 'remove' AND body = $1`, text(member))
}

// Teammates implements [accounts.Store].
func (s *Store) Teammates(ctx context.Context, owner accounts.Person) ([]team.Teammate, error) {
	var name team.Name
	if err := s.write(ctx, owner.Member, func(t *tx) { name = t.asOwner(owner).team }); err != nil {
		return nil, err
	}
	return sqldb.Collect(ctx, s.db, func(r sqldb.Row) (t team.Teammate, err error) {
		err = r.Scan(parsed{&t.Member}, parsed{&t.Key})
		return t, err
	}, `SELECT member, public_key FROM grantwire_members WHERE team = $1 AND public_key <> '' ORDER BY member`, name)
}

// Removals implements [accounts.Store].
func (s *Store) Removals(ctx context.Context, owner accounts.Person) (map[team.Member]uint32, error) {
	counts := map[team.Member]uint32{}
	_, err := sqldb.Collect(ctx, s.db, func(r sqldb.Row) (member team.Member, err error) {
		var count uint32
		err = r.Scan(parsed{&member}, &count)
		counts[member] = count
		return member, err
	}, `SELECT member, removals FROM grantwire_removals
		WHERE team = (SELECT team FROM grantwire_sessions WHERE id = $1 AND owner = $2)`,
		owner.Session.String(), text(owner.Member))
	return counts, err
}

// Members returns every membership, by team and member.
func (s *Store) Members(ctx context.Context) ([]accounts.Membership, error) {
	return sqldb.Collect(ctx, s.db, func(r sqldb.Row) (m accounts.Membership, err error) {
		err = r.Scan(&m.Team, parsed{&m.Member}, parsed{&m.Key})
		return m, err
	}, `SELECT team, member, public_key FROM grantwire_members ORDER BY team, member`)
}

// Key implements [accounts.Store].
func (s *Store) Key(ctx context.Context, member team.Member) (key envelope.PublicKey, _ error) {
	err := s.db.Query(ctx, `SELECT max(public_key) FROM grantwire_members WHERE member = $1`,
		text(member)).Scan(parsed{&key})
	return key, err
}

// Lookup implements [envelope.Keys], for members whose id is their address.
func (s *Store) Lookup(ctx context.Context, address envelope.Address) ([]envelope.PublicKey, error) {
	key, err := s.Key(ctx, team.MemberAt(address))
	if err != nil || key == (envelope.PublicKey{}) {
		return nil, err
	}
	return []envelope.PublicKey{key}, nil
}
