package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

// recordPollAfter saves most polls a write.
const recordPollAfter = 30 * time.Second

const (
	toRevoke = `(state = 'revoked' AND NOT acknowledged OR ` + unfetched + `)`
	toIssue  = `(state = 'pending' AND expires_at > $2)`

	// An idle host's poll is this one statement.
	pollSession = `SELECT s.consent, s.seen_at, coalesce(c.id, ''), coalesce(c.action, ''), coalesce(c.body, ''),
			EXISTS (SELECT 1 FROM grantwire_requests WHERE session = $1 AND (` + toRevoke + ` OR ` + toIssue + `))
		FROM grantwire_sessions s LEFT JOIN grantwire_commands c ON c.session = s.id AND ` + queued + `
		WHERE s.id = $1 AND s.token_hash = $3 AND s.closed_at IS NULL ORDER BY c.position LIMIT 1`

	pollRequests = `SELECT ` + requestColumns + ` FROM grantwire_requests
		WHERE session = (SELECT id FROM grantwire_sessions WHERE id = $1 AND token_hash = $3)
			AND (` + toRevoke + ` OR ` + toIssue + `)
		ORDER BY state = 'pending', expires_at, id LIMIT 64`
)

// Poll implements [accounts.Store].
func (s *Store) Poll(ctx context.Context, host accounts.Host) (work accounts.Work, _ error) {
	args := []any{host.Session.String(), host.Now.UnixMilli(), tokenText(host.Token)}
	var command accounts.Command
	var seenAt int64
	var hasRequests bool
	err := s.db.Query(ctx, pollSession, args...).
		Scan(&work.On, &seenAt, &command.ID, &command.Action, &command.Body, &hasRequests)
	if err != nil {
		return accounts.Work{}, missing(err, team.ErrUnauthorized)
	}
	if hasRequests {
		work.Requests, err = sqldb.Collect(ctx, s.db, func(r sqldb.Row) (accounts.Request, error) {
			q, err := scanRequest(r)
			if q.State == accounts.Issued { // and never fetched
				q.State = accounts.Revoked
			}
			return q, err
		}, pollRequests, args...)
	}
	if command.ID != "" {
		work.Command = &command
		work.Requests = slices.DeleteFunc(work.Requests,
			func(q accounts.Request) bool { return q.State == accounts.Pending })
	}
	if err == nil && seenAt < host.Now.Add(-recordPollAfter).UnixMilli() {
		err = s.writeAsHost(ctx, host, func(t *tx) {
			t.Exec(`UPDATE grantwire_sessions SET seen_at = $2 WHERE id = $1`, args[:2]...)
		})
	}
	if err != nil {
		return accounts.Work{}, err
	}
	return work, nil
}
