package sqlstore

import (
	"context"
	"strings"
	"testing"
)

func TestARemoteServerNeedsAnSSLMode(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so nothing is dialled
	for source, refused := range map[string]bool{
		"postgres://db.invalid/x": true, "postgres://db.invalid/x?sslmode=allow": true, "postgres://127.0.0.1,db.invalid/x": true,
		"postgres://db.invalid/x?sslmode=verify-full": false, "postgres://a.invalid,b.invalid/x?sslmode=disable": false,
		"postgres://localhost/x": false, "host=/tmp": false,
	} {
		if _, err := Open(ctx, source); err == nil || strings.Contains(err.Error(), "set sslmode") != refused {
			t.Errorf("%s: %v", source, err)
		}
	}
}
