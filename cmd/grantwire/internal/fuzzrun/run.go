package fuzzrun

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// minFuzzTime is what a target gets however little of the budget is left.
const minFuzzTime = time.Second

// hangTimeout is how long a target may take over its seeds, or run past its share,
// before it counts as hung.
const hangTimeout = 3 * time.Minute

// The fuzzing engine reports a hang only once an input has run for ten seconds.
// If its time ends sooner, it kills that worker and passes. The sign is that it
// ends late, and the target is then fuzzed again for hangSearch.
const hangSearch = 30 * time.Second

// A Runner fuzzes targets one after another.
type Runner struct {
	Budget   time.Duration     // for all targets; building is not counted
	Workers  int               // 0 for one a core
	Progress func(line string) // called with what is under way
	Done     func(Result)      // called as each target ends
}

// Run goes on past a target that fails. It returns an error only if it could
// not run them all.
func (r Runner) Run(ctx context.Context, targets []Target) error {
	cache, err := goOutput(ctx, "env", "GOCACHE")
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "grantwire-fuzz-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	binaries := map[string]string{}
	for _, t := range targets {
		if binaries[t.Package] != "" {
			continue
		}
		r.Progress("building " + t.Package)
		binaries[t.Package] = filepath.Join(scratch, strconv.Itoa(len(binaries))+".test.exe")
		if _, err := goOutput(ctx, "test", "-c", "-fuzz=.", "-o", binaries[t.Package], t.Package); err != nil {
			return err
		}
	}

	end := time.Now().Add(r.Budget)
	for i, t := range targets {
		// What one target leaves over, or overruns, is spread over the rest.
		share := max(time.Until(end)/time.Duration(len(targets)-i), minFuzzTime)
		r.Progress(fmt.Sprintf("[%d/%d] %s for %s", i+1, len(targets), t, share.Round(100*time.Millisecond)))
		// This is where "go test -fuzz" keeps its corpus, so the two build on each other.
		job := job{Runner: r, Target: t, binary: binaries[t.Package], corpus: filepath.Join(cache, "fuzz", t.Package)}
		result, err := job.run(ctx, share)
		if result.Status == Failed || err == nil {
			r.Done(result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type job struct {
	Runner
	Target
	binary, corpus string
}

func (j job) run(ctx context.Context, share time.Duration) (Result, error) {
	start, only := time.Now(), runPattern(j.Name, "")

	// Seeds and stored failures run apart, as the fuzzer may not get through
	// them in its share, and would then pass.
	log, failed, err := j.test(ctx, 2*hangTimeout, "-test.run="+only, "-test.timeout="+hangTimeout.String())
	if err != nil {
		return Result{}, err
	}
	if failed {
		return j.failure(log, log.failedSeed), nil
	}

	result, err := j.fuzz(ctx, max(share-time.Since(start), minFuzzTime))
	if err != nil || result.Status != Slow {
		return result, err
	}
	j.Progress(fmt.Sprintf("    an input was still running at the end; looking for a hang for %s", hangSearch))
	again, err := j.fuzz(ctx, hangSearch)
	if again.Status == Passed && result.Execs > 0 { // with none, the workers were only slow to start
		again.Status = Slow
	}
	return again, err
}

// fuzz runs the fuzzing engine once.
func (j job) fuzz(ctx context.Context, share time.Duration) (Result, error) {
	args := []string{
		"-test.run=^$", "-test.fuzz=" + runPattern(j.Name, ""),
		"-test.fuzzcachedir=" + j.corpus, "-test.fuzztime=" + share.String(),
		// By default, one input that adds coverage can hold a worker for a minute.
		"-test.fuzzminimizetime=" + min(max(share/100, 200*time.Millisecond), 2*time.Second).String(),
	}
	if j.Workers > 0 {
		args = append(args, "-test.parallel="+strconv.Itoa(j.Workers))
	}
	before := j.stored()
	log, failed, err := j.test(ctx, share+hangTimeout, args...)

	// When time runs out during minimization, the file is the only sign of a finding.
	written := slices.DeleteFunc(j.stored(), func(name string) bool { return slices.Contains(before, name) })
	switch {
	case len(written) > 0 && (failed || err != nil):
		return j.failure(log, written[0]), err
	case err != nil:
		return Result{}, err
	case failed && !log.onlyDeadline():
		return j.failure(log, log.failedSeed), nil
	case !log.started():
		return Result{Target: j.Target, Status: Skipped}, nil
	case log.lastStatus.Sub(log.firstStatus) > share+workerKilledAfter:
		return Result{Target: j.Target, Status: Slow, Execs: log.execs}, nil
	}
	return Result{Target: j.Target, Status: Passed, Execs: log.execs}, nil
}

// test runs the test binary as "go test" would.
func (j job) test(ctx context.Context, limit time.Duration, args ...string) (log *transcript, failed bool, err error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	log = &transcript{target: j.Name, progress: j.Progress, shown: time.Now()}
	args = append(args, "-test.paniconexit0")
	err = child{path: j.binary, dir: j.dir, args: args, stdout: log, stderr: log}.run(limited)
	log.flush()
	switch {
	case ctx.Err() != nil:
		return log, false, ctx.Err()
	case limited.Err() != nil:
		log.line(fmt.Sprintf("still running after %s, and stopped", limit.Round(time.Second)))
		log.finding = true
		return log, true, nil
	case exited(err):
		return log, true, nil
	}
	return log, false, err
}

func (t Target) storeDir() string { return filepath.Join(t.dir, "testdata", "fuzz", t.Name) }

// stored returns the names of the target's files of failing input.
func (t Target) stored() (names []string) {
	entries, _ := os.ReadDir(t.storeDir()) // most targets have no such directory
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
