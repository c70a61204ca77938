package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

const (
	maxCommands = 64 // that one owner has queued

	// queued matches a command that waits for its host at the time $2.
	queued = `status IS NULL AND (expires_at IS NULL OR expires_at > $2)`
)

// Send implements [accounts.Store].
func (s *Store) Send(ctx context.Context, owner accounts.Person, c accounts.Command, expiresAt time.Time) error {
	session, member, now := owner.Session.String(), text(owner.Member), owner.Now.UnixMilli()
	return s.write(ctx, owner.Member, func(t *tx) {
		t.Require(c.ID.Check() == nil && c.Action != accounts.Remove, team.ErrMalformed)
		t.asOwner(owner)
		// Commands can be large, so they do not wait for the sweep.
		t.Exec(`DELETE FROM grantwire_commands WHERE (session, id) IN (
			SELECT session, id FROM grantwire_commands WHERE sender = $1 AND expires_at <= $2`+t.SkipLocked()+`)`,
			member, now)
		if c.Action == accounts.Withdraw {
			t.Exec(`DELETE FROM grantwire_commands WHERE session = $1 AND action = 'allow' AND status IS NULL`, session)
			t.turnOff(owner.Session, owner.Now)
		}
		t.Require(t.Count(`grantwire_commands WHERE sender = $1 AND `+queued, member, now) < maxCommands, team.ErrFull)
		t.Exec(`INSERT INTO grantwire_commands (session, id, position, action, body, sender, expires_at)
			SELECT $1, $2, coalesce(max(position), 0) + 1, $3, $4, $5, CAST($6 AS BIGINT)
			FROM grantwire_commands WHERE session = $1`,
			session, c.ID, c.Action, c.Body, member, expiresAt.UnixMilli())
		t.signal(owner.Session)
	})
}

// Answer implements [accounts.Store].
func (s *Store) Answer(ctx context.Context, host accounts.Host, id team.RequestID, on bool, status string) error {
	session := host.Session.String()
	return s.writeAsHost(ctx, host, func(t *tx) {
		var action accounts.Action
		t.Err = missing(t.Query(`UPDATE grantwire_commands SET status = $4, body = ''
			WHERE session = $1 AND id = $3 AND `+queued+` RETURNING action`,
			session, host.Now.UnixMilli(), id, status).Scan(&action), team.ErrNotFound)
		if action == accounts.Remove {
			t.Exec(`DELETE FROM grantwire_commands WHERE session = $1 AND id = $2`, session, id)
		}
		if !on {
			t.turnOff(host.Session, host.Now)
		} else if action == accounts.Allow {
			t.Exec(`UPDATE grantwire_sessions SET consent = TRUE WHERE id = $1`, session)
		}
		t.signal(host.Session)
	})
}

// Status implements [accounts.Store].
func (s *Store) Status(ctx context.Context, owner accounts.Person, id team.RequestID) (string, error) {
	var status sql.NullString
	err := s.db.Query(ctx, `SELECT status FROM grantwire_commands WHERE session = $1 AND id = $2 AND sender = $3`,
		owner.Session.String(), id, text(owner.Member)).Scan(&status)
	if err == nil && !status.Valid {
		return "", team.ErrNoAnswer
	}
	return status.String, missing(err, team.ErrOldVersion)
}
