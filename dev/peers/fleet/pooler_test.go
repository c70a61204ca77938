package fleet

import (
	"testing"

	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

// The connection string has no option for the pooler.
func TestConformanceThroughPgBouncer(t *testing.T) {
	conform(t, database{sqlnonce.PostgreSQL, pgtest.PgBouncer(t, pgtest.URL(t))})
}
