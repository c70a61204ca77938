package fleet

import (
	"database/sql"
	"testing"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/noncetest"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

func TestConformance(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		pools, started := [2]*sql.DB{d.connect(t), d.connect(t)}, 0
		err := noncetest.Check(t.Context(), noncetest.Subject{New: func(room int) noncetest.Start {
			must(pools[0].Exec(`DROP TABLE IF EXISTS grantwire_nonces`))
			return func(time.Time) (envelope.NonceStore, error) {
				started++
				return sqlnonce.Open(t.Context(), pools[started%2], sqlnonce.Config{Dialect: d.Dialect, PerSecond: room})
			}
		}})
		if err != nil {
			t.Fatal(err)
		}
	})
}
