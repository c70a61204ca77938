package sqlstore

import (
	"context"
	"database/sql"
	"encoding"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

const (
	requestColumns = `id, requester, recipient_key, signature, state, expires_at`

	// unfetched matches a delivery that is past its deadline at the time $2.
	unfetched = `(bearer IS NOT NULL AND fetch_by <= $2)`
)

// parsed scans a column through the checks of its type. NULL or "" leaves it zero.
type parsed struct{ encoding.TextUnmarshaler }

func (p parsed) Scan(column any) error {
	var s sql.NullString
	if err := s.Scan(column); err != nil || s.String == "" {
		return err
	}
	return p.UnmarshalText([]byte(s.String))
}

func scanRequest(r sqldb.Row, more ...any) (q accounts.Request, err error) {
	var expiresAt int64
	columns := []any{&q.ID, parsed{&q.Requester}, parsed{&q.Key}, &q.Signature, &q.State, &expiresAt}
	err = r.Scan(append(columns, more...)...)
	q.ExpiresAt = time.UnixMilli(expiresAt)
	return q, missing(err, team.ErrNotFound)
}

// A storedRequest has the columns that only the store reads.
type storedRequest struct {
	accounts.Request
	refusal team.Refusal
	fetchBy int64
}

func (t *tx) request(session controlproto.SessionID, id team.RequestID) (q storedRequest) {
	var report accounts.Report
	found := t.Query(`SELECT `+requestColumns+`, grant_id, bearer, host_signature, refusal, fetch_by
		FROM grantwire_requests WHERE session = $1 AND id = $2`+t.ForUpdate(), session.String(), id)
	q.Request, t.Err = scanRequest(found, parsed{&report.Grant}, parsed{&report.Delivery}, &report.Signature,
		&q.refusal, &q.fetchBy)
	if report.Grant != (controlproto.GrantID{}) {
		report.ExpiresAt = q.ExpiresAt
		q.Report = report
	}
	return q
}

// revoke ends the requests that match. Its arguments start at $2.
func (t *tx) revoke(now time.Time, where string, args ...any) {
	t.Exec(`UPDATE grantwire_requests SET state = 'revoked', revoked_at = $1, bearer = NULL
		WHERE state <> 'revoked' AND `+where,
		append([]any{now.UnixMilli()}, args...)...)
}

// Ask implements [accounts.Store].
func (s *Store) Ask(ctx context.Context, requester accounts.Person, q accounts.Request, limits accounts.Limits) error {
	const live = `grantwire_requests WHERE session = $1 AND expires_at > $2 AND requester = $3`
	session, member, now := requester.Session.String(), text(requester.Member), requester.Now.UnixMilli()
	return s.write(ctx, requester.Member, func(t *tx) {
		t.Require(q.ID.Check() == nil && q.Key != seal.PublicKey{}, team.ErrMalformed)
		t.LockStore()
		t.Require(t.asPerson(requester).on, team.ErrNoConsent)
		t.Require(t.Count(`grantwire_requests WHERE session = $1 AND id = $2`, session, q.ID) == 0, team.ErrConflict)
		t.Require(t.Count(live+` AND state = 'pending'`, session, now, member) < limits.Pending, team.ErrFull)
		t.Require(t.Count(live+` AND state <> 'revoked' AND NOT `+unfetched, session, now, member) < limits.Issued,
			team.ErrFull)
		t.Require(limits.Requests == 0 || t.Count(`grantwire_requests`) < limits.Requests, team.ErrFull)
		t.Require(t.Count(`grantwire_requests WHERE requester = $1`, member) < limits.PerMember, team.ErrFull)
		t.Exec(`INSERT INTO grantwire_requests (session, `+requestColumns+`)
			VALUES ($1, $2, $3, $4, $5, 'pending', $6)`,
			session, q.ID, member, q.Key.String(), q.Signature, q.ExpiresAt.UnixMilli())
		t.signal(requester.Session)
	})
}

// Fetch implements [accounts.Store].
func (s *Store) Fetch(ctx context.Context, requester accounts.Person, id team.RequestID) (accounts.Request, error) {
	var q storedRequest
	err := s.write(ctx, requester.Member, func(t *tx) {
		t.asPerson(requester)
		q = t.request(requester.Session, id)
		t.Require(q.Requester == requester.Member, team.ErrNotFound)
		t.Require(q.refusal == "", q.refusal)
		t.Require(q.ExpiresAt.After(requester.Now), team.ErrGone)
		if q.State != accounts.Pending {
			t.Require(q.Report.Delivery != seal.Delivery{} && q.fetchBy > requester.Now.UnixMilli(), team.ErrGone)
			t.Exec(`UPDATE grantwire_requests SET bearer = NULL WHERE session = $1 AND id = $2`,
				requester.Session.String(), id)
		}
	})
	if err != nil { // even if the commit failed: the delivery may still be there for another call
		return accounts.Request{}, err
	}
	return q.Request, nil
}

// Issue implements [accounts.Store].
func (s *Store) Issue(
	ctx context.Context, host accounts.Host, id team.RequestID, report accounts.Report, fetchBy time.Time,
) error {
	session, grant := host.Session.String(), report.Grant
	return s.writeAsHost(ctx, host, func(t *tx) {
		t.Require(grant != controlproto.GrantID{} && report.Delivery != seal.Delivery{}, team.ErrMalformed)
		q := t.request(host.Session, id)
		if q.Report.Grant != (controlproto.GrantID{}) {
			t.Require(q.Report.Grant == grant && q.ExpiresAt.UnixMilli() == report.ExpiresAt.UnixMilli(),
				team.ErrConflict)
			return
		}
		t.Require(q.State == accounts.Pending && q.ExpiresAt.After(host.Now), team.ErrGone)
		t.Require(t.Count(`grantwire_requests WHERE session = $1 AND grant_id = $2`, session, grant.String()) == 0,
			team.ErrConflict)
		t.Exec(`UPDATE grantwire_requests SET state = 'issued', grant_id = $3, expires_at = $4, sealed = TRUE,
			bearer = $5, host_signature = $6, fetch_by = $7 WHERE session = $1 AND id = $2`,
			session, id, grant.String(), report.ExpiresAt.UnixMilli(), report.Delivery.String(), report.Signature,
			fetchBy.UnixMilli())
		t.signal(host.Session)
	})
}

// Acknowledge implements [accounts.Store].
func (s *Store) Acknowledge(ctx context.Context, host accounts.Host, id team.RequestID, refusal team.Refusal) error {
	return s.writeAsHost(ctx, host, func(t *tx) {
		if q := t.request(host.Session, id); q.State != accounts.Pending {
			refusal = q.refusal
		}
		t.revoke(host.Now, `session = $2 AND id = $3`, host.Session.String(), id)
		t.Exec(`UPDATE grantwire_requests SET acknowledged = TRUE, refusal = $3 WHERE session = $1 AND id = $2`,
			host.Session.String(), id, string(refusal))
		t.signal(host.Session)
	})
}

// One statement, so it is atomic. The request's state would be enough, but the
// other conditions also hold against rows that were changed by hand. A grant with
// no signature is from schema 1, when the service saw each bearer.
const liveCheck = `SELECT s.closed_at IS NULL AND s.consent
	AND EXISTS (SELECT 1 FROM grantwire_members WHERE member = $3 AND team = s.team)
	AND EXISTS (SELECT 1 FROM grantwire_requests WHERE session = $1 AND grant_id = $4 AND requester = $3
		AND state = 'issued' AND expires_at > $5 AND host_signature <> '')
	FROM grantwire_sessions s WHERE s.id = $1 AND s.token_hash = $2`

// Authorized implements [accounts.Store].
func (s *Store) Authorized(
	ctx context.Context, host accounts.Host, requester team.Member, grant controlproto.GrantID,
) (yes bool, _ error) {
	args := []any{host.Session.String(), tokenText(host.Token), text(requester), grant.String(), host.Now.UnixMilli()}
	err := s.db.Query(ctx, liveCheck, args...).Scan(&yes)
	return yes && err == nil, missing(err, team.ErrUnauthorized)
}
