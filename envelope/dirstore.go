package envelope

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/grantwire/grantwire/internal/osfile"
)

// DirConfig says where a [DirStore] lives.
type DirConfig struct {
	// Path is a directory on a local disk. It is created if need be, and no
	// other user may be able to write to it.
	Path string

	// Capacity is as in [MemoryConfig].
	Capacity int
}

// A DirStore is a [NonceStore] that survives restarts, and that processes on
// one machine can share. A record is on disk before Spend returns, and
// concurrent calls share one write.
//
// The directory is the whole history from the day that it was made, so a new
// one accepts at once. Deleting it, or restoring all of it from a backup, lets
// the requests of the last ten minutes be replayed.
type DirStore struct {
	group NonceStore
	cache *replayCache
	log   nonceLog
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
	d := &DirStore{cache: newReplayCache(config.Capacity), log: nonceLog{dir: dir}}
	d.group = GroupCommit(d.commit)
	if err := d.open(); err != nil {
		return nil, fmt.Errorf("%w: nonce directory %q: %w", ErrUnavailable, config.Path, err)
	}
	return d, nil
}

func (d *DirStore) open() error {
	if err := os.MkdirAll(d.log.dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(d.log.dir)
	if err != nil {
		return err
	}
	if err := osfile.CheckOwned(info, 0o022); err != nil {
		return err
	}
	if err := d.create(); err != nil {
		return err
	}
	lock, err := d.lockCaughtUp(context.Background())
	if err != nil {
		return err
	}
	return lock.Close()
}

// create makes the log of a new store.
func (d *DirStore) create() error {
	lock, err := d.lock(context.Background())
	if err != nil {
		return err
	}
	defer lock.Close()
	info, err := lock.Stat()
	if err != nil {
		return err
	}
	// If the lock file is not empty there was a log, and its loss is no new store.
	if _, err := os.Stat(d.log.path()); info.Size() > 0 || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(osfile.SyncDir(filepath.Dir(d.log.dir)), d.log.replace(nil))
}

// lockCaughtUp returns the lock, with every record of the log in the cache.
func (d *DirStore) lockCaughtUp(ctx context.Context) (*os.File, error) {
	for {
		lock, err := d.lock(ctx)
		if err != nil {
			return nil, err
		}
		if err = d.log.catchUp(lock, d.cache); err == nil {
			return lock, nil
		}
		lock.Close()
		if !errors.Is(err, errUnlocked) {
			return nil, err
		}
	}
}

// lock excludes other processes until the file is closed. The log is replaced
// from time to time, so the lock is a file of its own.
func (d *DirStore) lock(ctx context.Context) (*os.File, error) {
	path := filepath.Join(d.log.dir, "lock")
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = d.createLock(path)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := osfile.Lock(ctx, f); err != nil {
		f.Close()
		return nil, fmt.Errorf("waiting for the lock: %w", err)
	}
	return f, nil
}

// createLock gives a log that was copied here alone the first release's lock file,
// of one byte. An empty one beside records means that both files were cut.
func (d *DirStore) createLock(path string) (*os.File, error) {
	_, noLog := os.Stat(d.log.path())
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) { // another process was first
		return os.OpenFile(path, os.O_RDWR, 0)
	}
	if err == nil && noLog == nil {
		_, _ = f.WriteAt([]byte{0}, 0) // if it fails, the store is refused as damaged
	}
	return f, err
}

// Spent reports whether this process has seen the claim's record; see [NonceStore].
func (d *DirStore) Spent(_ context.Context, claim Claim) bool { return d.cache.has(claim) }

// Spend implements [NonceStore].
func (d *DirStore) Spend(ctx context.Context, claim Claim) error { return d.group.Spend(ctx, claim) }

func (d *DirStore) commit(ctx context.Context, claims []Claim, refusals []error) error {
	lock, err := d.lockCaughtUp(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := d.log.compact(lock, d.cache, claims[0].Now); err != nil {
		return err
	}
	var accepted []Claim
	for i, claim := range claims {
		if refusals[i] = d.cache.spend(claim); refusals[i] == nil {
			accepted = append(accepted, claim)
		}
	}
	if len(accepted) == 0 {
		return nil
	}
	if err := d.log.append(lock, accepted); err != nil {
		for _, claim := range accepted { // or they would fill the sender's share while the disk is full
			d.cache.undo(claim)
		}
		return err
	}
	return nil
}
