package sqlstore

import (
	"context"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/envelope"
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
		t.exec(t.lockStore)
		t.require(t.count(`grantwire_members WHERE member = $1 AND public_key <> $2`, text(m.Member), m.Key.String()) == 0, team.ErrConflict)
		t.exec(`INSERT INTO grantwire_members VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, text(m.Member), m.Team, m.Key.String())
	})
}

// RemoveMember implements [accounts.Store].
func (s *Store) RemoveMember(ctx context.Context, name team.Name, member team.Member, now time.Time) error {
	const (
		theirs  = `member = $1 AND team = $2`
		touched = `team = $2 AND (owner = $1 OR id IN (SELECT session FROM grantwire_requests WHERE requester = $1))`
	)
	return s.write(ctx, operator, func(t *tx) {
		t.exec(t.lockStore)
		t.require(t.count(`grantwire_members WHERE `+theirs, text(member), name) == 1, team.ErrNotMember)
		t.exec(`SELECT 1 FROM grantwire_sessions WHERE `+touched+t.lockRows, text(member), name)
		t.exec(`DELETE FROM grantwire_members WHERE `+theirs, text(member), name)
		t.revoke(now, `requester = $2 AND session IN (SELECT id FROM grantwire_sessions WHERE team = $3)`, text(member), name)
		// An owner who can no longer withdraw consent must not be left giving it.
		t.close(now, `owner = $2 AND team = $3`, text(member), name)
	})
}

// Members returns every membership, by team and member.
func (s *Store) Members(ctx context.Context) ([]accounts.Membership, error) {
	return collect(ctx, s.reads, func(r row) (m accounts.Membership, err error) {
		err = r.Scan(&m.Team, parsed{&m.Member}, parsed{&m.Key})
		return m, err
	}, `SELECT team, member, public_key FROM grantwire_members ORDER BY team, member`)
}

// Lookup implements [envelope.Keys], for members whose id is their address.
func (s *Store) Lookup(ctx context.Context, address envelope.Address) ([]envelope.PublicKey, error) {
	return collect(ctx, s.reads, func(r row) (key envelope.PublicKey, err error) {
		err = r.Scan(parsed{&key})
		return key, err
	}, `SELECT DISTINCT public_key FROM grantwire_members WHERE member = $1 AND public_key <> ''`, text(team.MemberAt(address)))
}
