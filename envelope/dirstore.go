package envelope

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/grantwire/grantwire/internal/osfile"
)

// lockWait bounds the wait for a process that has stopped with the lock held.
const lockWait = 10 * time.Second

// DirConfig says where a [DirStore] lives.
type DirConfig struct {
	// Path is a directory on a local disk. It is created if need be, and no
	// other user may be able to write to it.
	Path string

	// Capacity is as in [MemoryConfig].
	Capacity int
}

// A DirStore is a [NonceStore] that survives restarts, and that processes on
// one machine can share. A record is on disk before Spend returns.
//
// The directory is the whole history from the day that it was made, so a new
// one accepts at once. Deleting it, or restoring it from a backup, lets the
// requests of the last ten minutes be replayed.
type DirStore struct {
	dir    string
	turn   chan struct{} // a mutex that a context can interrupt
	log    nonceLog
	ledger *ledger
}

// OpenDirStore opens or creates a store. It holds no file open, so there is
// nothing to close.
func OpenDirStore(config DirConfig) (*DirStore, error) {
	if config.Path == "" {
		return nil, errors.New("envelope: DirConfig.Path is required")
	}
	dir, err := filepath.Abs(config.Path)
	if err != nil {
		return nil, err
	}
	d := &DirStore{dir, make(chan struct{}, 1), nonceLog{path: filepath.Join(dir, "nonces")}, newLedger(config.Capacity)}
	if err := d.create(); err != nil {
		return nil, fmt.Errorf("%w: nonce directory %q: %w", ErrUnavailable, config.Path, err)
	}
	return d, nil
}

func (d *DirStore) create() error {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(d.dir)
	if err != nil {
		return err
	}
	if err := osfile.CheckOwned(info, 0o022); err != nil {
		return err
	}
	return d.locked(context.Background(), func(lock *os.File) error {
		// The lock file gets a byte once there is a log, so that a log that has
		// gone missing is not taken for a new store.
		mark, err := lock.Stat()
		if err != nil {
			return err
		}
		if _, missing := os.Stat(d.log.path); mark.Size() == 0 && errors.Is(missing, fs.ErrNotExist) {
			err = d.log.rewrite(0)
		} else {
			err = d.log.catchUp(d.ledger)
		}
		if err != nil || mark.Size() != 0 {
			return err
		}
		return errors.Join(lock.Truncate(1), osfile.SyncDir(filepath.Dir(d.dir)))
	})
}

// Spend implements [NonceStore].
func (d *DirStore) Spend(ctx context.Context, claim Claim) error {
	err := d.locked(ctx, func(*os.File) error {
		if err := d.log.catchUp(d.ledger); err != nil {
			return err
		}
		if err := d.ledger.spend(claim); err != nil {
			return err
		}
		if claim.Now = d.ledger.advance(claim.Now); claim.Now.Sub(d.log.started) > MaxSkew {
			if err := d.log.rewrite(claim.Now); err != nil {
				return err
			}
		}
		return d.log.append(claim)
	})
	return refusalOrUnavailable(err, "nonce directory", ErrReplay, ErrStale)
}

func (d *DirStore) locked(ctx context.Context, do func(lock *os.File) error) error {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The log is replaced from time to time, so the lock is a file of its own.
	lock, err := os.OpenFile(filepath.Join(d.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := osfile.Lock(ctx, lock); err != nil {
		return fmt.Errorf("waiting for the lock: %w", err)
	}
	return do(lock)
}
