package envelope

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sort"

	"github.com/grantwire/grantwire/internal/osfile"
)

// A nonceLog is one process's view of a DirStore's log, whose format [block]
// describes. Every method needs the directory's lock.
type nonceLog struct {
	dir    string
	clock  UnixTime // the header's, which each compaction raises
	end    int64    // how far this process has read
	torn   bool     // an unfinished write follows end
	failed UnixTime // when a compaction last failed
}

// syncFile is a variable so that tests can cut the power. On macOS, Go's Sync
// is F_FULLFSYNC.
var syncFile = (*os.File).Sync

var errDamaged = errors.New("the nonces or lock file is damaged, cut short or gone; " +
	"stop its verifiers, wait ten minutes, then delete the directory")

// maxLockedRead is the most that a process reads while the others wait, in bytes.
const maxLockedRead = 4096 * blockSize

// errUnlocked means that catchUp has closed the lock, and must be called again.
var errUnlocked = errors.New("the lock was released")

func (l *nonceLog) path() string { return filepath.Join(l.dir, "nonces") }

// catchUp gives the cache what other processes have accepted. If that is much, it
// gives up the lock first, and returns errUnlocked.
func (l *nonceLog) catchUp(lock *os.File, cache *replayCache) error {
	var mark block
	markSize, err := lock.ReadAt(mark[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	f, size, err := l.open(cache)
	if err != nil {
		return err
	}
	defer f.Close()
	cache.cutoff.raise(l.clock - UnixTime(MaxSkew))

	markClock, synced := mark.mark()
	hasMark := mark.valid()
	marked := hasMark && markClock == l.clock
	switch unmarked := markSize == 1 || markSize == 0 && size == blockSize; { // from the first release, or just made
	case !hasMark && !unmarked, hasMark && markClock > l.clock:
		return errDamaged
	case !marked:
		synced = size - blockSize // a writer that leaves no mark syncs each record
	}
	if marked && synced-l.end > maxLockedRead {
		// What has been synced never changes, even if a compaction replaces the file.
		lock.Close()
		if l.end, err = readRecords(f, l.end, min(synced, size), cache.restore); err == nil && l.end < synced {
			err = errDamaged
		}
		return cmp.Or(err, errUnlocked)
	}
	l.end, err = readRecords(f, l.end, size, func(c Claim) {
		cache.restore(c)
		if !hasMark && c.Time.Sub(c.Now) <= MaxSkew {
			cache.cutoff.raise(c.Now - UnixTime(MaxSkew)) // that writer's cutoff followed its clock
		}
	})
	if err != nil {
		return err
	}
	// Only the last batch can be unfinished, and none of it was accepted.
	if l.torn = l.end < size; l.end < synced || size < l.end || size-l.end > maxBatch*blockSize {
		return errDamaged
	}
	if marked {
		return nil
	}
	// The log is new, and a crash must not bring back the one before it.
	if err := osfile.SyncDir(l.dir); err != nil {
		return err
	}
	if err := l.append(lock, nil); err != nil {
		return err
	}
	return syncFile(lock)
}

// open reads the header, and finds its place again if the log has been compacted.
func (l *nonceLog) open(cache *replayCache) (f *os.File, size int64, err error) {
	if f, err = os.Open(l.path()); errors.Is(err, os.ErrNotExist) {
		return nil, 0, errDamaged
	} else if err != nil {
		return nil, 0, err
	}
	var header block
	switch _, err = io.ReadFull(f, header[:]); {
	case err != nil:
		err = fmt.Errorf("%w: %w", errDamaged, err)
	case !bytes.HasPrefix(header[:], []byte(logMagic)):
		err = errors.New("the nonces file is from a newer release, or is some other file")
	case !header.valid() || header.headerClock() < l.clock:
		err = errDamaged
	default:
		if size, err = f.Seek(0, io.SeekEnd); err != nil {
			break
		}
		if header.headerClock() > l.clock || l.end == 0 {
			l.clock, l.end = header.headerClock(), firstUnread(f, size, cache)
		}
		return f, size, nil
	}
	f.Close()
	return nil, 0, err
}

// firstUnread returns an offset in a new log before which the cache has every
// record. A compaction keeps the order, so if the cache has one record, it has read
// all before it. A record that is unreadable, or that the cache has dropped, only
// makes the search stop early.
func firstUnread(f *os.File, size int64, cache *replayCache) int64 {
	offset := func(i int) int64 { return int64(1+i) * blockSize }
	return offset(sort.Search(int(size/blockSize)-1, func(i int) bool {
		var b block
		_, err := f.ReadAt(b[:], offset(i))
		claim, ok := b.record(offset(i))
		return err != nil || !ok || !cache.hasExactly(claim)
	}))
}

// readRecords visits the records from offset on, and returns where they end:
// at size, or at a block that is short or all zeros.
func readRecords(f *os.File, offset, size int64, visit func(Claim)) (end int64, err error) {
	r := bufio.NewReaderSize(io.NewSectionReader(f, offset, size-offset), int(min(size-offset, 64<<10)))
	var b block
	for ; size-offset >= blockSize; offset += blockSize {
		if _, err := io.ReadFull(r, b[:]); err != nil || b == (block{}) {
			return offset, err
		}
		claim, ok := b.record(offset)
		if !ok {
			return offset, errDamaged
		}
		visit(claim)
	}
	return offset, nil
}

// append writes and syncs the claims' records, and then moves the mark. The mark
// needs no sync: after a crash, an earlier one is still true.
func (l *nonceLog) append(lock *os.File, claims []Claim) error {
	f, err := os.OpenFile(l.path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if l.torn {
		if err := errors.Join(f.Truncate(l.end), syncFile(f)); err != nil {
			return err
		}
	}
	var b block
	var data []byte
	for _, c := range claims {
		data = append(data, b.putRecord(c, l.end+int64(len(data)))...)
	}
	if _, err = f.WriteAt(data, l.end); err == nil {
		err = syncFile(f)
	}
	if err != nil { // a failed sync can leave a hole on disk, which no record may follow
		return errors.Join(err, f.Truncate(l.end))
	}
	end := l.end + int64(len(data))
	if _, err := lock.WriteAt(markBlock(l.clock, end), 0); err != nil {
		return err
	}
	l.end = end
	return nil
}

// compact drops the expired records, about every five minutes. If it fails, as
// when there is no room for the copy, it leaves the log alone for a while.
func (l *nonceLog) compact(lock *os.File, cache *replayCache, now UnixTime) error {
	cache.cutoff.expire(now, false)
	cutoff := cache.cutoff.get()
	if cutoff <= l.clock || now/sweepInterval == l.failed/sweepInterval {
		return nil
	}
	next := nonceLog{dir: l.dir, clock: cutoff + UnixTime(MaxSkew), end: blockSize}
	err := next.replace(func(w io.Writer) error {
		f, err := os.Open(l.path())
		if err != nil {
			return err
		}
		defer f.Close()
		var b block
		end, err := readRecords(f, blockSize, l.end, func(c Claim) {
			if c.Time < cutoff {
				return
			}
			_, _ = w.Write(b.putRecord(c, next.end)) // Flush reports it
			next.end += blockSize
		})
		if err == nil && end < l.end {
			err = errDamaged
		}
		return err
	})
	if err != nil {
		l.failed = now
		return fmt.Errorf("dropping expired records: %w", err)
	}
	*l = next
	return l.catchUp(lock, cache)
}

// replace puts a new log in place, with the records that fill writes, if any.
func (l *nonceLog) replace(fill func(io.Writer) error) error {
	f, err := os.OpenFile(l.path()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(io.NewOffsetWriter(f, blockSize), 64<<10)
	if fill != nil {
		err = fill(w)
	}
	_, headerErr := f.WriteAt(headerBlock(l.clock), 0)
	if err = errors.Join(err, headerErr, w.Flush(), syncFile(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), l.path())
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}
