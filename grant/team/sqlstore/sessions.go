package sqlstore

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

// sweepBatch keeps a sweep's hold on the store's lock short.
const sweepBatch = `1000`

type session struct {
	team.Consent
	owner  team.Member
	token  string
	seenAt int64
}

const selectSession = `SELECT team, consent, version, owner, token_hash, seen_at FROM grantwire_sessions WHERE id = $1 AND closed_at IS NULL`

func scanSession(r row, otherwise team.Refusal) (s session, err error) {
	err = r.Scan(&s.Team, &s.On, &s.Version, parsed{&s.owner}, &s.token, &s.seenAt)
	return s, missing(err, otherwise)
}

func tokenText(token accounts.TokenHash) string { return hex.EncodeToString(token[:]) }

// asPerson locks a session that is open and in one of the person's teams.
func (t *tx) asPerson(p accounts.Person) (s session) {
	s, t.err = scanSession(t.query(selectSession+t.lockRows, p.Session.String()), team.ErrNotFound)
	t.require(t.count(`grantwire_members WHERE member = $1 AND team = $2`, text(p.Member), s.Team) == 1, team.ErrNotFound)
	return s
}

// The time that comparing takes can tell of a hash, which is of no use.
const selectHosted = selectSession + ` AND token_hash = $2`

func (s *Store) hosted(ctx context.Context, h accounts.Host) (session, error) {
	return scanSession(s.reads.QueryRowContext(ctx, selectHosted, h.Session.String(), tokenText(h.Token)), team.ErrUnauthorized)
}

// writeAsHost checks the token before it queues, so that strangers never do, and
// again under the lock.
func (s *Store) writeAsHost(ctx context.Context, h accounts.Host, do func(*tx)) error {
	session, err := s.hosted(ctx, h)
	if err != nil {
		return err
	}
	return s.write(ctx, session.owner, func(t *tx) {
		_, t.err = scanSession(t.query(selectHosted+t.lockRows, h.Session.String(), tokenText(h.Token)), team.ErrUnauthorized)
		do(t)
	})
}

// OpenSession implements [accounts.Store].
func (s *Store) OpenSession(ctx context.Context, owner accounts.Person, name team.Name, token accounts.TokenHash, limits accounts.Limits) (team.Name, error) {
	id, member := owner.Session.String(), text(owner.Member)
	err := s.write(ctx, owner.Member, func(t *tx) {
		t.exec(t.lockStore)
		var teams int
		t.err = t.query(`SELECT count(*), coalesce(min(team), '') FROM grantwire_members WHERE member = $1 AND $2 IN (team, '')`, member, name).Scan(&teams, &name)
		t.require(teams > 0, team.ErrNotMember)
		t.require(teams == 1, team.ErrWhichTeam)
		t.require(t.count(`grantwire_sessions WHERE id = $1 AND owner <> $2`, id, member) == 0, team.ErrConflict)
		t.require(t.count(`grantwire_sessions WHERE id <> $1 AND owner = $2`, id, member) < limits.Sessions, team.ErrFull)
		t.exec(`INSERT INTO grantwire_sessions AS old VALUES ($1, $2, $3, $4, FALSE, $5, $5, NULL) ON CONFLICT (id) DO UPDATE
			SET team = $2, token_hash = $4, consent = FALSE, seen_at = $5, closed_at = NULL,
				version = CASE WHEN old.version < $5 THEN $5 ELSE old.version + 1 END`,
			id, name, member, tokenText(token), owner.Now.UnixMilli())
		t.revoke(owner.Now, `session = $2`, id)
	})
	return name, err
}

// CloseSession implements [accounts.Store].
func (s *Store) CloseSession(ctx context.Context, host accounts.Host) error {
	return s.writeAsHost(ctx, host, func(t *tx) { t.close(host.Now, `id = $2`, host.Session.String()) })
}

// close ends the sessions that match. Its arguments start at $2.
func (t *tx) close(now time.Time, where string, args ...any) {
	t.exec(`UPDATE grantwire_sessions SET closed_at = $1, consent = FALSE WHERE closed_at IS NULL AND `+where, append([]any{now.UnixMilli()}, args...)...)
	t.revoke(now, `session IN (SELECT id FROM grantwire_sessions WHERE closed_at = $1)`)
}

// Consent implements [accounts.Store].
func (s *Store) Consent(ctx context.Context, owner accounts.Person) (team.Consent, error) {
	return s.asOwner(ctx, owner, func(*tx, *team.Consent) {})
}

// Allow implements [accounts.Store].
func (s *Store) Allow(ctx context.Context, owner accounts.Person, seen team.Version) (team.Consent, error) {
	return s.asOwner(ctx, owner, func(t *tx, c *team.Consent) {
		t.require(c.Version == seen, team.ErrOldVersion)
		t.setConsent(owner.Session, c, true)
	})
}

// Withdraw implements [accounts.Store].
func (s *Store) Withdraw(ctx context.Context, owner accounts.Person) (team.Consent, error) {
	return s.asOwner(ctx, owner, func(t *tx, c *team.Consent) {
		t.setConsent(owner.Session, c, false)
		t.revoke(owner.Now, `session = $2`, owner.Session.String())
	})
}

func (s *Store) asOwner(ctx context.Context, owner accounts.Person, do func(*tx, *team.Consent)) (team.Consent, error) {
	var locked session
	err := s.write(ctx, owner.Member, func(t *tx) {
		locked = t.asPerson(owner)
		t.require(locked.owner == owner.Member, team.ErrNotOwner)
		do(t, &locked.Consent)
	})
	if err != nil {
		return team.Consent{}, err
	}
	return locked.Consent, nil
}

func (t *tx) setConsent(id controlproto.SessionID, c *team.Consent, on bool) {
	c.On, c.Version = on, c.Version+1
	t.exec(`UPDATE grantwire_sessions SET consent = $2, version = $3 WHERE id = $1`, id.String(), c.On, c.Version)
}

// CloseVanished implements [accounts.Store]. It closes a thousand a call.
func (s *Store) CloseVanished(ctx context.Context, since, now time.Time) error {
	return s.write(ctx, operator, func(t *tx) {
		t.exec(t.lockStore)
		t.close(now, `seen_at < $2 AND id IN (SELECT id FROM grantwire_sessions WHERE closed_at IS NULL AND seen_at < $2 LIMIT `+sweepBatch+`)`, since.UnixMilli())
	})
}

// Sweep implements [accounts.Store]. It deletes a thousand sessions a call.
func (s *Store) Sweep(ctx context.Context, before time.Time) error {
	return s.write(ctx, operator, func(t *tx) {
		t.exec(t.lockStore)
		// A row that another write holds can wait, and waiting for it could deadlock.
		t.exec(`DELETE FROM grantwire_requests WHERE (session, id) IN (
			SELECT session, id FROM grantwire_requests WHERE expires_at < $1 OR revoked_at < $1`+t.skipLocked+`)`, before.UnixMilli())
		t.exec(`DELETE FROM grantwire_sessions WHERE id IN (SELECT id FROM grantwire_sessions WHERE closed_at < $1 LIMIT `+sweepBatch+`)`, before.UnixMilli())
	})
}
