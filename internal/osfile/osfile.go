// Package osfile hides how systems differ in file locks and ownership.
package osfile

import (
	"context"
	"math/rand/v2"
	"os"
	"time"
)

// Lock takes an exclusive lock on f, which closing f or the end of the
// process releases. It polls, because a blocked lock cannot be cancelled.
func Lock(ctx context.Context, f *os.File) error {
	for {
		if locked, err := tryLock(f); locked || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(2 * time.Millisecond)): //nolint:gosec // jitter, not a secret
		}
	}
}
