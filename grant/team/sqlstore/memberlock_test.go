package sqlstore

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/team"
)

func TestAFloodHoldsOneLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks memberLocks
		mate := team.MemberAt(envelope.NewAddress(1, 2))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		inside, results := 0, make(chan error)
		for range 100 {
			go func() {
				results <- locks.with(ctx, mate, func() error { inside++; time.Sleep(time.Minute); return ctx.Err() })
			}()
		}
		synctest.Wait()
		if err := locks.with(ctx, operator, func() error { return nil }); err != nil {
			t.Errorf("another member: %v", err)
		}
		for range 100 {
			if err := <-results; !errors.Is(err, context.DeadlineExceeded) {
				t.Error(err)
			}
		}
		if inside != 1 || len(locks.locks) != 0 {
			t.Errorf("%d got in, and %d locks are left", inside, len(locks.locks))
		}
	})
}
