package sqlstore

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

// sweepBatch keeps a sweep's hold on the store's lock short.
const sweepBatch = `1000`

type session struct {
	team  team.Name
	on    bool
	owner team.Member
}

const selectSession = `SELECT team, consent, owner FROM grantwire_sessions WHERE id = $1 AND closed_at IS NULL`

func scanSession(r sqldb.Row, otherwise team.Refusal) (s session, err error) {
	err = r.Scan(&s.team, &s.on, parsed{&s.owner})
	return s, missing(err, otherwise)
}

func tokenText(token accounts.TokenHash) string { return hex.EncodeToString(token[:]) }

// asPerson locks a session that is open and in one of the person's teams.
func (t *tx) asPerson(p accounts.Person) (s session) {
	s, t.Err = scanSession(t.Query(selectSession+t.ForUpdate(), p.Session.String()), team.ErrNotFound)
	t.Require(t.Count(`grantwire_members WHERE member = $1 AND team = $2`, text(p.Member), s.team) == 1,
		team.ErrNotFound)
	return s
}

func (t *tx) asOwner(p accounts.Person) session {
	s := t.asPerson(p)
	t.Require(s.owner == p.Member, team.ErrNotOwner)
	return s
}

// The comparison is not constant-time, but leaks only a SHA-256 digest.
const selectHosted = selectSession + ` AND token_hash = $2`

// writeAsHost checks the token before it queues, so that unauthenticated callers
// never do, and again under the lock.
func (s *Store) writeAsHost(ctx context.Context, h accounts.Host, do func(*tx)) error {
	session, err := scanSession(s.db.Query(ctx, selectHosted, h.Session.String(), tokenText(h.Token)),
		team.ErrUnauthorized)
	if err != nil {
		return err
	}
	return s.write(ctx, session.owner, func(t *tx) {
		_, t.Err = scanSession(t.Query(selectHosted+t.ForUpdate(), h.Session.String(), tokenText(h.Token)),
			team.ErrUnauthorized)
		do(t)
	})
}

// OpenSession implements [accounts.Store].
func (s *Store) OpenSession(
	ctx context.Context, owner accounts.Person, name team.Name, token accounts.TokenHash, limits accounts.Limits,
) (team.Name, error) {
	id, member := owner.Session.String(), text(owner.Member)
	err := s.write(ctx, owner.Member, func(t *tx) {
		t.LockStore()
		var teams int
		t.Err = t.Query(`SELECT count(*), coalesce(min(team), '') FROM grantwire_members
			WHERE member = $1 AND $2 IN (team, '')`, member, name).Scan(&teams, &name)
		t.Require(teams > 0, team.ErrNotMember)
		t.Require(teams == 1, team.ErrWhichTeam)
		t.Require(t.Count(`grantwire_sessions WHERE id = $1 AND owner <> $2`, id, member) == 0, team.ErrConflict)
		t.Require(t.Count(`grantwire_sessions WHERE id <> $1 AND owner = $2`, id, member) < limits.Sessions,
			team.ErrFull)
		t.Exec(`INSERT INTO grantwire_sessions (id, team, owner, token_hash, consent, version, seen_at)
			VALUES ($1, $2, $3, $4, FALSE, 0, $5)
			ON CONFLICT (id) DO UPDATE SET team = $2, token_hash = $4, seen_at = $5, closed_at = NULL`,
			id, name, member, tokenText(token), owner.Now.UnixMilli())
		t.Exec(`DELETE FROM grantwire_commands WHERE session = $1`, id)
		t.turnOff(owner.Session, owner.Now)
	})
	return name, err
}

// CloseSession implements [accounts.Store].
func (s *Store) CloseSession(ctx context.Context, host accounts.Host) error {
	return s.writeAsHost(ctx, host, func(t *tx) {
		t.close(host.Now, `id = $2`, host.Session.String())
		t.signal(host.Session)
	})
}

// close ends the sessions that match. Its arguments start at $2.
func (t *tx) close(now time.Time, where string, args ...any) {
	t.Exec(`UPDATE grantwire_sessions SET closed_at = $1, consent = FALSE WHERE closed_at IS NULL AND `+where,
		append([]any{now.UnixMilli()}, args...)...)
	const closed = `session IN (SELECT id FROM grantwire_sessions WHERE closed_at = $1)`
	t.revoke(now, closed)
	t.Exec(`DELETE FROM grantwire_commands WHERE status IS NULL AND `+closed, now.UnixMilli())
}

// TurnOff implements [accounts.Store].
func (s *Store) TurnOff(ctx context.Context, host accounts.Host) error {
	return s.writeAsHost(ctx, host, func(t *tx) { t.turnOff(host.Session, host.Now) })
}

func (t *tx) turnOff(id controlproto.SessionID, now time.Time) {
	t.Exec(`UPDATE grantwire_sessions SET consent = FALSE WHERE id = $1`, id.String())
	t.revoke(now, `session = $2`, id.String())
	t.signal(id)
}

// CloseSilent implements [accounts.Store]. It closes a thousand a call.
func (s *Store) CloseSilent(ctx context.Context, since, now time.Time) error {
	return s.write(ctx, operator, func(t *tx) {
		t.LockStore()
		t.close(now, `seen_at < $2 AND id IN (SELECT id FROM grantwire_sessions
			WHERE closed_at IS NULL AND seen_at < $2 LIMIT `+sweepBatch+`)`, since.UnixMilli())
	})
}

// Sweep implements [accounts.Store]. It deletes a thousand sessions a call.
func (s *Store) Sweep(ctx context.Context, before time.Time) error {
	return s.write(ctx, operator, func(t *tx) {
		t.LockStore()
		// A row that another write holds can wait, and waiting for it could deadlock.
		t.Exec(`DELETE FROM grantwire_requests WHERE (session, id) IN (
			SELECT session, id FROM grantwire_requests WHERE expires_at < $1 OR revoked_at < $1`+t.SkipLocked()+`)`,
			before.UnixMilli())
		t.Exec(`DELETE FROM grantwire_commands WHERE (session, id) IN (
			SELECT session, id FROM grantwire_commands WHERE expires_at < $1`+t.SkipLocked()+`)`, before.UnixMilli())
		t.Exec(`DELETE FROM grantwire_sessions WHERE id IN (SELECT id FROM grantwire_sessions
			WHERE closed_at < $1 LIMIT `+sweepBatch+`)`, before.UnixMilli())
	})
}
