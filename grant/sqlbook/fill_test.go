package sqlbook_test

import (
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/internal/sqldb"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
)

// fill runs an insert on the table numbers (n), which counts to rows. That is far quicker
// than a commit for each. HASH stands for 32 random bytes, and HEX(x) for x in hex.
func fill(t testing.TB, source string, rows int, insert string, args ...any) {
	t.Helper()
	dialect := strings.NewReplacer("HASH", "randomblob(32)")
	if sqldb.IsURL(source) {
		dialect = strings.NewReplacer("HASH", "sha256(uuid_send(gen_random_uuid()))", "HEX(h)", "encode(h, 'hex')")
	}
	numbers := `WITH RECURSIVE numbers (n, h) AS (SELECT 1, HASH UNION ALL SELECT n + 1, HASH FROM numbers WHERE n < $1) `
	must.Get(teamtest.Raw(t, source).Exec(dialect.Replace(numbers+insert), append([]any{rows}, args...)...))
}

// addGrants adds live grants for the role reader.
func addGrants(t testing.TB, source string, n int) {
	fill(t, source, n, `INSERT INTO grantwire_book_grants
		(id, seq, key_hash, role, label, subject, created_at, expires_at, live)
		SELECT substr(HEX(h), 1, 22), added + n, h, 'reader', 'An agent', '', $2, $3, TRUE FROM numbers, grantwire_book`,
		time.Now().UnixMicro(), time.Now().Add(8*time.Hour).UnixMicro())
	must.Get(teamtest.Raw(t, source).Exec(`UPDATE grantwire_book SET added = added + $1, live = live + $1`, n))
}

// addRequests puts closed requests, with results, into an empty table. Only their size is realistic.
func addRequests(t testing.TB, source string, n int) {
	fill(t, source, n, `INSERT INTO grantwire_book_requests
		(name, seq, version, is_open, changed_at, digest, grant_id, call_hash, key_hash, attempt, progress, request, result)
		SELECT substr(h, 1, 16), n, 5, FALSE, CAST($2 AS BIGINT) - n, h, substr(HEX(h), 1, 4) || 'AAAAAAAAAAAAAAAAAA', h, h, 1,
			$3, $3, h FROM numbers`,
		time.Now().UnixMicro(), make([]byte, 400))
}
