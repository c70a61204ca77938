package envelope_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/osfile"
)

// recordSyncs returns a function that lists the files synced since its last call.
func recordSyncs(t *testing.T) func() string {
	var names []string
	envelope.InterceptSync(t, func(f *os.File, _ func(*os.File) error) error {
		names = append(names, filepath.Base(f.Name()))
		return nil
	})
	return func() string {
		defer func() { names = nil }()
		return strings.Join(names, " ")
	}
}

func openErr(dir string) error { return must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir})) }

func TestWhatIsSyncedWhen(t *testing.T) {
	dir, synced := filepath.Join(t.TempDir(), "d"), recordSyncs(t)
	want := func(when, files string) {
		t.Helper()
		if got := synced(); got != files {
			t.Fatalf("%s: synced %q, want %q", when, got, files)
		}
	}
	s := openDir(dir)
	want("a new store", "nonces.new nonces lock")
	openDir(dir)
	want("opening it again", "")
	for now := range envelope.UnixTime(1000) {
		spend(t, s, claim(uint64(now), now, now), nil)
		if now%301 == 0 && now > 0 {
			want("a compaction", "nonces.new nonces lock nonces")
		} else {
			want(fmt.Sprint("second ", now), "nonces")
		}
	}
	spend(t, s, claim(999, 999, 999), envelope.ErrReplay)
	want("a replay", "")
}

func TestAnUnfinishedBatchIsCutOffBeforeTheNext(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	file, lock := filepath.Join(dir, "nonces"), filepath.Join(dir, "lock")
	s := openDir(dir)
	mark := must.Get(os.ReadFile(lock))
	for n := range uint64(3) {
		spend(t, s, claim(n, 0, 0), nil)
	}
	// The largest batch, of which only the third record reached the disk.
	data := must.Get(os.ReadFile(file))
	clear(data[32:96])
	must.Succeed(t, os.WriteFile(file, slices.Concat(data, make([]byte, 253*32)), 0o600))
	must.Succeed(t, os.WriteFile(lock, mark, 0o600))

	// Until the cut is on disk, nothing is written over the batch.
	failures := 0
	envelope.InterceptSync(t, func(*os.File, func(*os.File) error) error { failures++; return errDown })
	torn := must.Get(os.ReadFile(file))
	if spend(t, openDir(dir), claim(2, 0, 0), envelope.ErrUnavailable); failures != 1 {
		t.Errorf("it went on to %d syncs", failures)
	}
	must.Succeed(t, os.WriteFile(file, torn, 0o600))

	s, synced := openDir(dir), recordSyncs(t)
	spend(t, s, claim(2, 0, 0), nil)
	if size, got := must.Get(os.Stat(file)).Size(), synced(); size != 64 || got != "nonces nonces" {
		t.Errorf("the file has %d bytes, after syncs of %q", size, got)
	}
}

func TestACutOfBothFilesIsRefused(t *testing.T) {
	for _, lock := range [][]byte{nil, make([]byte, 16), make([]byte, 32)} {
		for _, cut := range []int64{0, 1, 32} {
			dir := filepath.Join(t.TempDir(), "d")
			spend(t, openDir(dir), claim(1, 0, 0), nil)
			spend(t, openDir(dir), claim(2, 0, 0), nil)
			must.Succeed(t, os.Truncate(filepath.Join(dir, "nonces"), 96-cut))
			must.Succeed(t, os.WriteFile(filepath.Join(dir, "lock"), lock, 0o600))
			wantErr(t, openErr(dir), envelope.ErrUnavailable)
		}
	}
}

// The first release's lock file has one byte, and its cutoff followed the clock.
func TestALogWithoutAMark(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	spend(t, openDir(dir), claim(1, -10, 5), nil)
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "lock"), []byte{0}, 0o600))
	s := openDir(dir)
	spend(t, s, claim(1, -10, 0), envelope.ErrReplay)
	spend(t, s, claim(2, -296, 0), envelope.ErrStale)
	spend(t, s, claim(2, -295, 0), nil)
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	write := func(data string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(data), 0o600) }
	}
	toDirectory := func(path string) error { os.Remove(path); return os.Mkdir(path, 0o700) }
	for _, c := range []struct {
		file   string
		change func(path string) error
		want   string
	}{
		{"nonces", os.Remove, "wait ten minutes"},
		{"nonces", write("short"), "wait ten minutes"},
		{"nonces", write("grantwire nonces v1\n............"), "wait ten minutes"},
		{"nonces", write("grantwire nonces v2\n............"), "newer release"},
		{"nonces", func(path string) error { // only the checksum is wrong
			return os.WriteFile(path, append(must.Get(os.ReadFile(path))[:28], "...."...), 0o600)
		}, "wait ten minutes"},
		{"nonces", func(path string) error { os.Remove(path); return os.Symlink("nonces", path) }, "open /nonces"},
		{"lock", toDirectory, "open /lock"},
		{"lock", write("not a mark"), "wait ten minutes"},
	} {
		dir := filepath.Join(t.TempDir(), "d")
		running := openDir(dir)
		must.Succeed(t, c.change(filepath.Join(dir, c.file)))
		for _, err := range []error{openErr(dir), running.Spend(t.Context(), claim(1, 0, 0))} {
			wantErr(t, err, envelope.ErrUnavailable)
			if !strings.Contains(strings.ReplaceAll(fmt.Sprint(err), dir, ""), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		}
	}
}

func TestOpenFailsUnlessAllIsSynced(t *testing.T) {
	for _, name := range []string{"nonces.new", "nonces", "lock"} {
		envelope.InterceptSync(t, func(f *os.File, _ func(*os.File) error) error {
			return map[string]error{name: errDown}[filepath.Base(f.Name())]
		})
		if err := openErr(filepath.Join(t.TempDir(), "d")); !strings.HasSuffix(fmt.Sprint(err), errDown.Error()) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// A running store has read these records already, and must not copy less than them.
func TestCompactionNoticesDamage(t *testing.T) {
	for _, filler := range []string{"\x00", "x"} {
		dir := filepath.Join(t.TempDir(), "d")
		file, s := filepath.Join(dir, "nonces"), openDir(dir)
		spend(t, s, claim(1, 0, 0), nil)
		spend(t, s, claim(2, 300, 0), nil)
		data := must.Get(os.ReadFile(file))
		copy(data[64:], strings.Repeat(filler, 32))
		must.Succeed(t, os.WriteFile(file, data, 0o600))
		spend(t, s, claim(2, 300, 0), envelope.ErrReplay) // it reads only what others have added
		spend(t, s, claim(3, 400, 400), envelope.ErrUnavailable)
		wantErr(t, openErr(dir), envelope.ErrUnavailable)
	}
}

func TestCompactionThatCannotStartLosesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	s := openDir(dir)
	spend(t, s, claim(1, 0, 0), nil)
	spend(t, s, claim(2, 300, 0), nil)
	must.Succeed(t, os.Mkdir(filepath.Join(dir, "nonces.new"), 0o700))
	spend(t, s, claim(3, 400, 400), envelope.ErrUnavailable)
	spend(t, s, claim(3, 400, 400), nil)
	spend(t, s, claim(2, 300, 400), envelope.ErrReplay)
}

func TestOpenNamesTheDirectoryThatCannotBeMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must.Succeed(t, os.WriteFile(file, nil, 0o600))
	err, ok := errors.AsType[*fs.PathError](openErr(filepath.Join(file, "a", "b")))
	if !ok || err.Op != "mkdir" || err.Path != file {
		t.Errorf("got %v", err)
	}
}

func TestDirStoreLeavesNoFileOpen(t *testing.T) {
	_, err := os.Stat("/proc/self/fd")
	if err != nil {
		t.Skip("needs /proc")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a collection would close them
	dir := filepath.Join(t.TempDir(), "d")
	s := openDir(dir)
	spend(t, s, claim(1, 0, 0), nil)
	spend(t, s, claim(2, 400, 400), nil)
	lock := must.Get(os.Open(filepath.Join(dir, "lock")))
	must.Succeed(t, osfile.Lock(t.Context(), lock))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantErr(t, s.Spend(ctx, claim(3, 400, 400)), envelope.ErrUnavailable)
	lock.Close()
	must.Succeed(t, os.Truncate(filepath.Join(dir, "nonces"), 5))
	spend(t, s, claim(3, 400, 400), envelope.ErrUnavailable)
	for _, fd := range must.Get(os.ReadDir("/proc/self/fd")) {
		if target, _ := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasPrefix(target, dir) {
			t.Errorf("%s is open", target)
		}
	}
}

// fill spends n nonces of one time, from first on.
func fill(t *testing.T, s envelope.NonceStore, first, n uint64, at envelope.UnixTime) {
	var group sync.WaitGroup
	for worker := range min(n, 500) {
		group.Go(func() {
			for i := worker; i < n; i += 500 {
				spend(t, s, claim(first+i, at, at), nil)
			}
		})
	}
	group.Wait()
}

// The damage would show if the store read the record again.
func TestAnotherProcessRereadsNothingAfterACompaction(t *testing.T) {
	recordSyncs(t)
	for unread := range uint64(20) {
		dir := filepath.Join(t.TempDir(), "d")
		file, reader, compactor := filepath.Join(dir, "nonces"), openDir(dir), openDir(dir)
		fill(t, reader, 1000, 10, 0)
		fill(t, reader, 100, 50, 200)
		fill(t, compactor, 0, unread, 200)
		spend(t, compactor, claim(unread, 400, 400), nil) // compacts
		data := must.Get(os.ReadFile(file))
		if uint64(len(data)) != 32*(52+unread) {
			t.Fatalf("the log has %d bytes", len(data))
		}
		data[32] ^= 1
		must.Succeed(t, os.WriteFile(file, data, 0o600))
		for n := range unread + 1 {
			spend(t, reader, claim(n, 400, 400), envelope.ErrReplay)
		}
	}
}

// The log is open only while a store reads it.
func TestALongLogIsReadWithoutTheLock(t *testing.T) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		t.Skip("needs /proc")
	}
	const records = 50_000
	recordSyncs(t)
	dir := filepath.Join(t.TempDir(), "d")
	fill(t, openDir(dir), 0, records, 0)
	logIsOpen := func() bool {
		return slices.ContainsFunc(must.Get(os.ReadDir("/proc/self/fd")), func(fd fs.DirEntry) bool {
			target, _ := os.Readlink("/proc/self/fd/" + fd.Name())
			return target == filepath.Join(dir, "nonces")
		})
	}
	for range 100 {
		opened, seen := make(chan *envelope.DirStore, 1), false
		go func() { opened <- openDir(dir) }()
		for !seen && len(opened) == 0 {
			lock := must.Get(os.Open(filepath.Join(dir, "lock")))
			must.Succeed(t, osfile.Lock(t.Context(), lock))
			seen = logIsOpen()
			lock.Close()
			time.Sleep(time.Millisecond)
		}
		if s := <-opened; seen {
			for n := uint64(0); n < records; n += 499 {
				spend(t, s, claim(n, 0, 0), envelope.ErrReplay)
			}
			spend(t, s, claim(records, 0, 0), nil)
			must.Succeed(t, os.Truncate(filepath.Join(dir, "nonces"), 32*records))
			wantErr(t, openErr(dir), envelope.ErrUnavailable)
			return
		}
	}
	t.Error("each store held the lock for as long as it read")
}

// Its age does not fit in the record, and must not pass for the writer's clock.
func TestARecordFarAheadInALogWithoutAMark(t *testing.T) {
	dir, ahead := filepath.Join(t.TempDir(), "d"), claim(1, 1e5, 0)
	ahead.FutureSkew = 1e5
	spend(t, openDir(dir), ahead, nil)
	must.Succeed(t, os.Remove(filepath.Join(dir, "lock")))
	spend(t, openDir(dir), claim(2, 0, 0), nil)
	spend(t, openDir(dir), ahead, envelope.ErrReplay)
}
