package sqlstore

import (
	"context"
	"database/sql"
	"encoding"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// notePollAfter spares most polls a write.
const notePollAfter = 30 * time.Second

const (
	selectRequests = `SELECT id, requester, recipient_key, state, expires_at, grant_id, bearer FROM grantwire_requests WHERE session = $1`
	selectRequest  = selectRequests + ` AND id = $2`
)

// parsed scans a column through the checks of its type. Nothing leaves it zero.
type parsed struct{ encoding.TextUnmarshaler }

func (p parsed) Scan(column any) error {
	var s sql.NullString
	if err := s.Scan(column); err != nil || s.String == "" {
		return err
	}
	return p.UnmarshalText([]byte(s.String))
}

func scanRequest(r row) (q accounts.Request, err error) {
	var expiresAt int64
	err = r.Scan(&q.ID, parsed{&q.Requester}, parsed{&q.Key}, &q.State, &expiresAt, parsed{&q.Grant}, parsed{&q.Delivery})
	q.ExpiresAt = time.UnixMilli(expiresAt)
	return q, missing(err, team.ErrNotFound)
}

func (t *tx) request(session controlproto.SessionID, id team.RequestID) (q accounts.Request) {
	q, t.err = scanRequest(t.query(selectRequest+t.lockRows, session.String(), id))
	return q
}

// revoke ends the requests that match. Its arguments start at $2.
func (t *tx) revoke(now time.Time, where string, args ...any) {
	t.exec(`UPDATE grantwire_requests SET state = 'revoked', revoked_at = $1, bearer = NULL WHERE state <> 'revoked' AND `+where,
		append([]any{now.UnixMilli()}, args...)...)
}

// Ask implements [accounts.Store].
func (s *Store) Ask(ctx context.Context, requester accounts.Person, id team.RequestID, key seal.PublicKey, expiresAt time.Time, limits accounts.Limits) error {
	const live = `grantwire_requests WHERE session = $1 AND expires_at > $2`
	session, member, now := requester.Session.String(), text(requester.Member), requester.Now.UnixMilli()
	return s.write(ctx, requester.Member, func(t *tx) {
		t.require(id.Check() == nil && key != seal.PublicKey{}, team.ErrMalformed)
		t.exec(t.lockStore)
		t.require(t.asPerson(requester).On, team.ErrNoConsent)
		t.require(t.count(live+` AND state = 'pending'`, session, now) < limits.Pending, team.ErrFull)
		t.require(t.count(live+` AND state <> 'revoked'`, session, now) < limits.Issued, team.ErrFull)
		t.require(t.count(`grantwire_requests`) < limits.Requests, team.ErrFull)
		t.require(t.count(`grantwire_requests WHERE requester = $1`, member) < limits.PerMember, team.ErrFull)
		t.exec(`INSERT INTO grantwire_requests (session, id, requester, recipient_key, state, expires_at) VALUES ($1, $2, $3, $4, 'pending', $5)`,
			session, id, member, key.String(), expiresAt.UnixMilli())
	})
}

// Fetch implements [accounts.Store].
func (s *Store) Fetch(ctx context.Context, requester accounts.Person, id team.RequestID) (accounts.Request, error) {
	var q accounts.Request
	err := s.write(ctx, requester.Member, func(t *tx) {
		t.asPerson(requester)
		q = t.request(requester.Session, id)
		t.require(q.Requester == requester.Member, team.ErrNotFound)
		t.require(q.ExpiresAt.After(requester.Now), team.ErrGone)
		if q.State != accounts.Pending {
			t.require(q.Delivery != seal.Delivery{}, team.ErrGone)
			t.exec(`UPDATE grantwire_requests SET bearer = NULL WHERE session = $1 AND id = $2`, requester.Session.String(), id)
		}
	})
	if err != nil { // even of the commit: the delivery may still be there for another call
		return accounts.Request{}, err
	}
	return q, nil
}

// Poll implements [accounts.Store].
func (s *Store) Poll(ctx context.Context, host accounts.Host) ([]accounts.Request, error) {
	tasks, err := collect(ctx, s.reads, scanRequest, selectRequests+`
		AND (state = 'revoked' AND NOT acknowledged OR state = 'pending' AND expires_at > $2)
		ORDER BY state DESC, expires_at, id LIMIT 64`, host.Session.String(), host.Now.UnixMilli())
	if err != nil {
		return nil, err
	}
	// No token comes back, so one that holds now held for that query.
	session, err := s.hosted(ctx, host)
	if err == nil && session.seenAt < host.Now.Add(-notePollAfter).UnixMilli() {
		err = s.writeAsHost(ctx, host, func(t *tx) {
			t.exec(`UPDATE grantwire_sessions SET seen_at = $2 WHERE id = $1`, host.Session.String(), host.Now.UnixMilli())
		})
	}
	if err != nil {
		return nil, err
	}
	return tasks, nil
}

// Request implements [accounts.Store].
func (s *Store) Request(ctx context.Context, host accounts.Host, id team.RequestID) (accounts.Request, error) {
	q, err := scanRequest(s.reads.QueryRowContext(ctx, selectRequest, host.Session.String(), id))
	if _, err := s.hosted(ctx, host); err != nil { // afterwards, as in Poll
		return accounts.Request{}, err
	}
	q.Delivery = seal.Delivery{}
	return q, err
}

// Issue implements [accounts.Store].
func (s *Store) Issue(ctx context.Context, host accounts.Host, id team.RequestID, grant controlproto.GrantID, expiresAt time.Time, delivery seal.Delivery) error {
	session := host.Session.String()
	return s.writeAsHost(ctx, host, func(t *tx) {
		t.require(grant != controlproto.GrantID{} && delivery != seal.Delivery{}, team.ErrMalformed)
		q := t.request(host.Session, id)
		if q.Grant != (controlproto.GrantID{}) {
			t.require(q.Grant == grant && q.ExpiresAt.UnixMilli() == expiresAt.UnixMilli(), team.ErrConflict)
			return
		}
		t.require(q.State == accounts.Pending && q.ExpiresAt.After(host.Now), team.ErrGone)
		t.require(t.count(`grantwire_requests WHERE session = $1 AND grant_id = $2`, session, grant.String()) == 0, team.ErrConflict)
		t.exec(`UPDATE grantwire_requests SET state = 'issued', grant_id = $3, expires_at = $4, sealed = TRUE, bearer = $5 WHERE session = $1 AND id = $2`,
			session, id, grant.String(), expiresAt.UnixMilli(), delivery.String())
	})
}

// Acknowledge implements [accounts.Store].
func (s *Store) Acknowledge(ctx context.Context, host accounts.Host, id team.RequestID) error {
	return s.writeAsHost(ctx, host, func(t *tx) {
		t.request(host.Session, id)
		t.revoke(host.Now, `session = $2 AND id = $3`, host.Session.String(), id)
		t.exec(`UPDATE grantwire_requests SET acknowledged = TRUE WHERE session = $1 AND id = $2`, host.Session.String(), id)
	})
}

// One statement, so one moment. Revoking alone would make all but the last line
// redundant; they hold against rows that were changed some other way.
const liveCheck = `SELECT s.closed_at IS NULL AND s.consent
	AND EXISTS (SELECT 1 FROM grantwire_members WHERE member = $3 AND team = s.team)
	AND EXISTS (SELECT 1 FROM grantwire_requests WHERE session = $1 AND grant_id = $4 AND requester = $3 AND state = 'issued' AND expires_at > $5)
	FROM grantwire_sessions s WHERE s.id = $1 AND s.token_hash = $2`

// Authorized implements [accounts.Store].
func (s *Store) Authorized(ctx context.Context, host accounts.Host, requester team.Member, grant controlproto.GrantID) (yes bool, _ error) {
	err := s.liveCheck.QueryRowContext(ctx, host.Session.String(), tokenText(host.Token), text(requester), grant.String(), host.Now.UnixMilli()).Scan(&yes)
	return yes && err == nil, missing(err, team.ErrUnauthorized)
}
