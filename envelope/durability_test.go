package envelope_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

// After each acceptance, the power is cut: a copy gets only what had been synced.
func TestAcceptedRecordsSurviveALossOfPower(t *testing.T) {
	var onDisk []byte
	envelope.InterceptSync(t, func(f *os.File, sync func(*os.File) error) error {
		if strings.HasPrefix(filepath.Base(f.Name()), "nonces") {
			onDisk = must.Get(os.ReadFile(f.Name()))
		}
		closed := must.Get(os.Open(f.Name()))
		if closed.Close(); sync(closed) == nil {
			t.Error("the sync does not reach the file")
		}
		return sync(f)
	})
	dir := filepath.Join(t.TempDir(), "d")
	s := openDir(dir)
	afterPowerLoss := func(c envelope.Claim) {
		t.Helper()
		image := filepath.Join(t.TempDir(), "d")
		must.Succeed(t, os.Mkdir(image, 0o700))
		must.Succeed(t, os.WriteFile(filepath.Join(image, "nonces"), onDisk, 0o600))
		spend(t, openDir(image), c, envelope.ErrReplay)
	}
	for _, c := range []envelope.Claim{claim(1, 0, 0), claim(2, 200, 0)} {
		spend(t, s, c, nil)
		afterPowerLoss(c)
	}

	// A compacted log is synced before it takes the old one's place.
	var synced []string
	envelope.InterceptSync(t, func(f *os.File, sync func(*os.File) error) error {
		synced = append(synced, filepath.Base(f.Name()))
		return sync(f)
	})
	spend(t, s, claim(2, 200, 400), envelope.ErrReplay)
	if len(synced) == 0 || synced[0] != "nonces.new" {
		t.Errorf("synced %q", synced)
	}
	afterPowerLoss(claim(2, 200, 400))
}

func TestDirStoreRecoversFromAFullDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "d")
	s, noRoomFor := must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: dir, Capacity: 8})), ""
	envelope.InterceptSync(t, func(f *os.File, sync func(*os.File) error) error {
		if filepath.Base(f.Name()) == noRoomFor {
			return errDown
		}
		return sync(f)
	})
	spend(t, s, claim(0, 0, 0), nil)
	noRoomFor = "nonces"
	for n := range uint64(20) {
		spend(t, s, claim(1+n, 0, 0), envelope.ErrUnavailable)
	}
	noRoomFor = ""
	spend(t, s, claim(1, 0, 0), nil)
	spend(t, openDir(dir), claim(2, 0, 0), nil)
	spend(t, s, claim(0, 0, 0), envelope.ErrReplay)

	// With room for records but not for a copy, one call reports that.
	noRoomFor = "nonces.new"
	spend(t, s, claim(3, 400, 400), envelope.ErrUnavailable)
	spend(t, s, claim(3, 400, 400), nil)
	if files := must.Get(os.ReadDir(dir)); len(files) != 2 {
		t.Errorf("the copy was left behind: %v", files)
	}
	noRoomFor = ""
	spend(t, s, claim(4, 430, 430), nil)
	if size := must.Get(os.Stat(filepath.Join(dir, "nonces"))).Size(); size != 3*32 {
		t.Errorf("the file has %d bytes, want a header and two records", size)
	}
}

func TestDirStoreSurvivesKill(t *testing.T) {
	const variable = "ENVELOPE_TEST_KILL_DIR"
	nth := func(n uint64) envelope.Claim { // the clock runs fast, so kills meet compactions too
		at := envelope.UnixTime(n & 0xffffffff)
		return claim(n, at, at)
	}
	if dir := os.Getenv(variable); dir != "" {
		s := openDir(dir)
		var next atomic.Uint64
		var group sync.WaitGroup
		for range 32 {
			group.Go(func() {
				for n := next.Add(1); n < 100_000; n = next.Add(1) {
					if s.Spend(t.Context(), nth(n)) == nil {
						fmt.Println(n)
					}
				}
			})
		}
		group.Wait()
		return
	}
	dir, accepted := filepath.Join(t.TempDir(), "d"), map[uint64]bool{}
	for round := range 8 {
		//nolint:gosec // this test binary
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stderr = append(os.Environ(), variable+"="+dir), t.Output()
		lines, got := bufio.NewScanner(must.Get(child.StdoutPipe())), 0
		must.Succeed(t, child.Start())
		for lines.Scan() {
			var n uint64
			if _, err := fmt.Sscan(lines.Text(), &n); err != nil || accepted[n] {
				t.Fatalf("round %d: %q is no new nonce", round, lines.Text())
			}
			if accepted[n], got = true, got+1; got == 100+97*round {
				must.Succeed(t, child.Process.Kill())
			}
		}
		if child.Wait() == nil || got < 100 {
			t.Fatalf("round %d ended by itself, after %d", round, got)
		}
	}
	s := openDir(dir)
	for n := range accepted {
		if s.Spend(t.Context(), nth(n)) == nil {
			t.Fatalf("nonce %d was accepted again", n)
		}
	}
}

func TestGroupCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		s := envelope.GroupCommit(func(ctx context.Context, claims []envelope.Claim, refusals []error) error {
			sizes = append(sizes, len(claims))
			time.Sleep(time.Second)
			for i, c := range claims {
				if c.Nonce[7]%2 == 1 {
					refusals[i] = envelope.ErrReplay
				}
			}
			return ctx.Err()
		})
		start := time.Now()
		var group sync.WaitGroup
		for n := range uint64(302) {
			// The first waiter gives up while its batch commits, and the second before.
			timeout, want := time.Hour, []error{nil, envelope.ErrReplay}[n%2]
			switch n {
			case 1:
				timeout, want = 1500*time.Millisecond, envelope.ErrUnavailable
			case 2:
				timeout, want = time.Millisecond, envelope.ErrUnavailable
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			group.Go(func() { wantErr(t, s.Spend(ctx, claim(n, 0, 0)), want) })
			synctest.Wait()
		}
		group.Wait()
		if fmt.Sprint(sizes) != "[1 256 44]" || time.Since(start) > 3*time.Second+5*time.Millisecond {
			t.Errorf("batches of %v took %v", sizes, time.Since(start))
		}
	})
}

// SQLite's wait for a lock, like a hung disk, does not end with its context.
func TestGroupCommitKeepsDeadlinesWhileACommitIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := envelope.GroupCommit(func(context.Context, []envelope.Claim, []error) error {
			time.Sleep(time.Minute)
			return errDown
		})
		for timeout, want := range map[time.Duration]time.Duration{
			time.Second: time.Second, time.Hour: 10 * time.Second,
		} {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			start := time.Now()
			wantErr(t, s.Spend(ctx, claim(1, 0, 0)), envelope.ErrUnavailable)
			if cancel(); time.Since(start) != want {
				t.Errorf("with %v, Spend took %v", timeout, time.Since(start))
			}
			time.Sleep(time.Minute)
		}
	})
}

// Each caller works for a while between claims, as a verifier does.
func TestGroupCommitGathersOnlyUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		commits := 0
		s := envelope.GroupCommit(func(context.Context, []envelope.Claim, []error) error {
			commits++
			time.Sleep(100 * time.Microsecond)
			return nil
		})
		processor := make(chan struct{}, 1)
		run := func(callers, each int) time.Duration {
			start := time.Now()
			var group sync.WaitGroup
			for range callers {
				group.Go(func() {
					for range each {
						processor <- struct{}{}
						time.Sleep(50 * time.Microsecond)
						<-processor
						spend(t, s, claim(0, 0, 0), nil)
					}
				})
			}
			group.Wait()
			return time.Since(start)
		}
		for _, callers := range []int{64, 8} {
			commits = 0
			took, work := run(callers, 12800/callers), 12800*50*time.Microsecond
			if 12800/commits < callers*3/8 || took > work*105/100 {
				t.Errorf("%d callers: %d commits, and %v for %v of work", callers, commits, took, work)
			}
			time.Sleep(100 * time.Millisecond)
			if took := run(1, 100); took != 100*150*time.Microsecond {
				t.Errorf("a lone caller took %v", took)
			}
			time.Sleep(time.Second)
		}
	})
}

// Claims pile up behind a slow disk, and then there is nothing to wait for.
func TestGroupCommitKeepsASlowDiskBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var idle time.Duration
		var last time.Time
		s := envelope.GroupCommit(func(context.Context, []envelope.Claim, []error) error {
			if !last.IsZero() {
				idle += time.Since(last)
			}
			time.Sleep(10 * time.Millisecond)
			last = time.Now()
			return nil
		})
		var group sync.WaitGroup
		for range 1500 {
			group.Go(func() { spend(t, s, claim(0, 0, 0), nil) })
			time.Sleep(101 * time.Microsecond)
		}
		if group.Wait(); idle > 10*time.Millisecond { // once to count the callers, and once for the last few
			t.Errorf("the disk was idle for %v", idle)
		}
	})
}

func TestGroupCommitAfterABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := envelope.GroupCommit(func(context.Context, []envelope.Claim, []error) error {
			time.Sleep(time.Millisecond)
			return nil
		})
		var group sync.WaitGroup
		burst := func() {
			for range 20 {
				group.Go(func() { spend(t, s, claim(0, 0, 0), nil) })
				synctest.Wait()
			}
		}
		burst()
		group.Wait()
		burst() // is counted, so the next batch would wait for ten
		group.Wait()
		time.Sleep(5 * time.Millisecond)
		start := time.Now()
		if spend(t, s, claim(0, 0, 0), nil); time.Since(start) != time.Millisecond {
			t.Errorf("a lone claim took %v", time.Since(start))
		}
	})
}

// The machine boots with its clock an hour slow, and corrects it at once.
func TestMemoryStoreWarmUpOutlastsAClockCorrection(t *testing.T) {
	s := envelope.NewMemoryStore(envelope.MemoryConfig{Start: time.Unix(epoch-3600, 0)})
	s.StepClock(time.Hour)
	spend(t, s, claim(1, -5, 1), envelope.ErrUnavailable)
	spend(t, s, claim(1, 300, 300), envelope.ErrUnavailable)
	spend(t, s, claim(1, 301, 301), nil)
}
