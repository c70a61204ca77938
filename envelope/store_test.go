package envelope_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/osfile"
)

// claim dates nonce n at epoch+at, on a clock at epoch+now.
func claim(n uint64, at, now envelope.UnixTime) envelope.Claim {
	c := envelope.Claim{Address: address, Time: epoch + at, Now: epoch + now, FutureSkew: envelope.MaxSkew}
	binary.BigEndian.PutUint64(c.Nonce[:], n)
	return c
}

func spend(t *testing.T, s envelope.NonceStore, c envelope.Claim, want error) {
	t.Helper()
	wantErr(t, s.Spend(t.Context(), c), want)
}

func openDir(dir string) *envelope.DirStore {
	return must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: dir}))
}

func TestMemoryStoreWarmsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := config()
		c.Now, c.FutureSkew, c.Nonces = nil, 5, envelope.NewMemoryStore(envelope.MemoryConfig{})
		time.Sleep(5 * time.Second)
		err := verify(c, signAt(time.Now().Unix()), nil)
		if wantErr(t, err, envelope.ErrUnavailable); !strings.Contains(fmt.Sprint(err), "started 5 s ago") {
			t.Errorf("%v does not say how long", err)
		}
		time.Sleep(time.Second)
		wantErr(t, verify(c, signAt(time.Now().Unix()), nil), nil)
		wantErr(t, verify(c, signAt(time.Now().Unix()-1), nil), envelope.ErrUnavailable)
	})
}

func TestFullStoreMakesRoomOnlyByExpiry(t *testing.T) {
	for _, s := range []envelope.NonceStore{
		envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 4, UnsafeSkipWarmUp: true}),
		must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: filepath.Join(t.TempDir(), "d"), Capacity: 4})),
	} {
		spend(t, s, claim(1, -300, 0), nil)
		spend(t, s, claim(2, -299, 0), nil)
		spend(t, s, claim(3, 0, 0), envelope.ErrStoreFull)
		spend(t, s, claim(1, -300, 0), envelope.ErrReplay)
		spend(t, s, claim(3, 0, 1), nil)
		spend(t, s, claim(2, -299, 1), envelope.ErrReplay)
		spend(t, s, claim(1, -300, 0), envelope.ErrStale)
		spend(t, s, claim(4, 302, 1), envelope.ErrStale)
		for node, want := range []error{nil, nil, envelope.ErrStoreFull} {
			c := claim(3, 0, 1)
			c.Address = envelope.NewAddress(1, uint32(node))
			spend(t, s, c, want)
		}
		spend(t, s, claim(3, 0, 300), envelope.ErrReplay)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantErr(t, s.Spend(ctx, claim(9, 300, 300)), envelope.ErrUnavailable)
	}
}

func TestDirStoreRemembersAcrossRestartsAndRewrites(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	running := openDir(dir)
	spend(t, running, claim(1, 0, 0), nil)
	spend(t, openDir(dir), claim(2, 1, 0), nil)
	spend(t, openDir(dir), claim(3, 600, 300), nil)
	spend(t, openDir(dir), claim(1, 0, 300), envelope.ErrReplay)
	spend(t, openDir(dir), claim(4, -1, 300), envelope.ErrStale)

	spend(t, openDir(dir), claim(4, 301, 301), nil) // drops the first record
	if size := must.Get(os.Stat(filepath.Join(dir, "nonces"))).Size(); size != 4*32 {
		t.Errorf("the file has %d bytes, want a header and three records", size)
	}
	for _, s := range []*envelope.DirStore{running, openDir(dir)} {
		spend(t, s, claim(1, 0, 0), envelope.ErrStale)
		spend(t, s, claim(2, 1, 0), envelope.ErrReplay)
		spend(t, s, claim(3, 600, 301), envelope.ErrReplay)
		spend(t, s, claim(4, 301, 301), envelope.ErrReplay)
	}
}

// The file was written by the first release, and must open in every later one.
func TestDirStoreOpensVersion1(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	must.Succeed(t, os.Mkdir(dir, 0o700))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "nonces"), must.Get(os.ReadFile("testdata/nonces-v1")), 0o600))
	s := openDir(dir)
	spend(t, s, claim(1, -10, 0), envelope.ErrReplay)
	spend(t, s, claim(2, 10, 0), envelope.ErrReplay)
	spend(t, s, claim(3, -296, 0), envelope.ErrStale)
	spend(t, s, claim(3, -295, 0), nil)
}

// The first release wrote this directory, with three senders over ten minutes,
// and compacted it once.
func TestDirStoreOpensAVersion1Directory(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	must.Succeed(t, os.Mkdir(dir, 0o700))
	must.Succeed(t, os.CopyFS(dir, os.DirFS("testdata/directory-v1")))
	for range 2 {
		s := openDir(dir)
		for n := range envelope.UnixTime(60) {
			c := claim(uint64(n), 10*n+(n%3-1)*200, 590)
			c.Address = envelope.NewAddress(1, uint32(n%3))
			if c.Time >= epoch+290 {
				spend(t, s, c, envelope.ErrReplay)
			} else if c.Now = c.Time; s.Spend(t.Context(), c) == nil {
				t.Errorf("claim %d was accepted again, with the clock set back", n)
			}
		}
	}
	spend(t, openDir(dir), claim(1, 590, 590), nil)
}

func TestDirStoreNoticesAnOlderCopyOfItsLog(t *testing.T) {
	for name, later := range map[string]envelope.UnixTime{"the same log": 1, "before a compaction": 400} {
		dir := filepath.Join(t.TempDir(), "d")
		file, s := filepath.Join(dir, "nonces"), openDir(dir)
		spend(t, s, claim(1, 0, 0), nil)
		backup := must.Get(os.ReadFile(file))
		spend(t, s, claim(2, later, later), nil)
		must.Succeed(t, os.WriteFile(file, backup, 0o600))
		err := must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir}))
		if !errors.Is(err, envelope.ErrUnavailable) {
			t.Errorf("%s: %v", name, err)
		}
		spend(t, s, claim(2, later, later), envelope.ErrUnavailable)
	}
}

func TestStoresRecoverFromAClockFarAhead(t *testing.T) {
	for _, ahead := range []envelope.UnixTime{700, 3600, 365 * 86400, 1 << 50} {
		dir := filepath.Join(t.TempDir(), "d")
		memory, running := envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}), openDir(dir+"2")
		for _, store := range []func() envelope.NonceStore{
			func() envelope.NonceStore { return memory },
			func() envelope.NonceStore { return running },
			func() envelope.NonceStore { return openDir(dir) },
		} {
			spend(t, store(), claim(1, 0, 0), nil)
			spend(t, store(), claim(2, ahead, ahead), nil)
			spend(t, store(), claim(3, 1, 1), nil)
			spend(t, store(), claim(1, 0, 1), envelope.ErrStale)
			spend(t, store(), claim(3, 1, 1), envelope.ErrReplay)
			spend(t, store(), claim(4, 350, 350), nil)
			if ahead > 4000 { // the clock is wrong a second time
				spend(t, store(), claim(5, ahead+400, ahead+400), nil)
				spend(t, store(), claim(6, 351, 351), nil)
			}
			spend(t, store(), claim(2, ahead, ahead), envelope.ErrReplay) // when that date comes
		}
	}
}

func TestDirStoreAfterACrashOrDamage(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	file, running := filepath.Join(dir, "nonces"), openDir(dir)
	spend(t, running, claim(1, 0, 0), nil)
	whole := must.Get(os.ReadFile(file))
	put := func(parts ...[]byte) { must.Succeed(t, os.WriteFile(file, slices.Concat(parts...), 0o600)) }

	mark := must.Get(os.ReadFile(filepath.Join(dir, "lock")))
	restoreMark := func() { must.Succeed(t, os.WriteFile(filepath.Join(dir, "lock"), mark, 0o600)) }

	// A batch can reach the disk in any order.
	for _, unfinished := range [][]byte{whole[32:63], make([]byte, 32), slices.Concat(make([]byte, 64), whole[32:])} {
		put(whole, unfinished)
		spend(t, openDir(dir), claim(2, 0, 0), nil)
		spend(t, openDir(dir), claim(1, 0, 0), envelope.ErrReplay)
		spend(t, openDir(dir), claim(2, 0, 0), envelope.ErrReplay)
		restoreMark()
	}
	damaged := [][]byte{
		nil, whole[:32], whole[:63], slices.Concat(whole, whole[32:]), slices.Concat(whole, make([]byte, 257*32)),
		slices.Concat(whole[:32], make([]byte, 32)), slices.Concat(whole[:32], make([]byte, 32), whole[32:]),
	}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, flipped)
	}
	for _, data := range damaged {
		put(data)
		wantErr(t, must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir})), envelope.ErrUnavailable)
		if !bytes.Equal(must.Get(os.ReadFile(file)), data) {
			t.Fatal("a damaged file was changed")
		}
	}
	put(whole[:32])
	spend(t, running, claim(2, 0, 0), envelope.ErrUnavailable)
	must.Succeed(t, os.Remove(file))
	spend(t, running, claim(2, 0, 0), envelope.ErrUnavailable)
	wantErr(t, must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir})), envelope.ErrUnavailable)
	must.Succeed(t, os.RemoveAll(dir))
	spend(t, running, claim(2, 0, 0), envelope.ErrUnavailable)
}

func TestDirStoreRefusesABadPlace(t *testing.T) {
	dir := t.TempDir()
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o600))
	for _, path := range []string{"", filepath.Join(dir, "file")} {
		if must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: path})) == nil {
			t.Errorf("opened %q", path)
		}
	}
	if runtime.GOOS == "windows" {
		return
	}
	for _, mode := range []fs.FileMode{0o720, 0o702} {
		must.Succeed(t, os.Chmod(dir, mode))
		if err := must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir})); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("mode %v: got %v", mode, err)
		}
	}
}

func TestDirStoreGivesUpOnAHeldLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "d")
		s, lock := openDir(dir), must.Get(os.Open(filepath.Join(dir, "lock")))
		must.Succeed(t, osfile.Lock(t.Context(), lock))
		first := make(chan error)
		go func() { first <- s.Spend(t.Context(), claim(1, 0, 0)) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, s.Spend(ctx, claim(1, 0, 0)), envelope.ErrUnavailable)
		wantErr(t, <-first, envelope.ErrUnavailable)
		lock.Close()
		spend(t, s, claim(1, 0, 0), nil)
	})
}

func TestDirStoreBetweenProcesses(t *testing.T) {
	const claims, variable = 60, "ENVELOPE_TEST_DIR"
	if dir := os.Getenv(variable); dir != "" {
		s := openDir(dir)
		for n := range envelope.UnixTime(claims) { // the clock runs on, so the file is rewritten too
			if s.Spend(t.Context(), claim(uint64(n), 20*n, 20*n)) == nil {
				fmt.Printf("accepted %d.\n", n)
			}
		}
		return
	}
	dir := filepath.Join(t.TempDir(), "d")
	outputs := make(chan []byte, 3)
	for range cap(outputs) {
		go func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gosec // this test binary
			child.Env = append(os.Environ(), variable+"="+dir)
			outputs <- must.Get(child.Output())
		}()
	}
	all := string(slices.Concat(<-outputs, <-outputs, <-outputs))
	for n := range claims {
		if got := strings.Count(all, fmt.Sprintf("accepted %d.", n)); got != 1 {
			t.Errorf("nonce %d was accepted %d times", n, got)
		}
	}
}

func TestSpentTellsWithoutSpending(t *testing.T) {
	for _, s := range []interface {
		envelope.NonceStore
		Spent(context.Context, envelope.Claim) bool
	}{
		envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}),
		openDir(filepath.Join(t.TempDir(), "d")),
	} {
		before := s.Spent(t.Context(), claim(1, 0, 0))
		if spend(t, s, claim(1, 0, 0), nil); before || !s.Spent(t.Context(), claim(1, 0, 0)) {
			t.Errorf("%T is wrong", s)
		}
	}
}
