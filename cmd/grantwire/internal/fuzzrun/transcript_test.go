package fuzzrun

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

// The engine's race at the end of -fuzztime cannot be had on demand, so a
// script stands in for the test binary. The command's tests use real ones.
func TestEndOfFuzzTime(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	const (
		status   = "echo 'fuzz: elapsed: 1s, execs: 42 (42/sec), new interesting: 0 (total: 1)'\n"
		header   = "echo '--- FAIL: FuzzX (1.00s)'\n"
		deadline = "echo '    context deadline exceeded'\n"
		store    = "mkdir -p testdata/fuzz/FuzzX; touch testdata/fuzz/FuzzX/abc\n"
	)
	for name, test := range map[string]struct {
		script string
		want   Status
		replay string
	}{
		"the race":             {status + header + deadline, Passed, ""},
		"the race, with a log": {status + header + "echo '    x_test.go:9: ready'\n" + deadline, Passed, ""},
		"the target's own":     {status + header + "echo '    x_test.go:9: context deadline exceeded'\n", Failed, `'^FuzzX$'`},
		"before any fuzzing":   {header + deadline, Failed, `'^FuzzX$'`},
		"while minimizing":     {status + store + header + deadline, Failed, `'^FuzzX$/^abc$'`},
		"nowhere to write": {status + "echo 'fuzz: minimizing 9-byte failing input file'\n" + header + deadline,
			Failed, `'^FuzzX$'`},
		"a seed": {status + "echo 'failure while testing seed corpus entry: FuzzX/seed#1'\n" +
			header + deadline, Failed, `'^FuzzX$/^seed#1$'`},
		"after half a line": {"printf 50%%\n" + status + header + deadline, Passed, ""},
		"a seed, mid-line": {status + "echo '50%failure while testing seed corpus entry: FuzzX/seed#1'\n" +
			header + deadline, Failed, `'^FuzzX$/^seed#1$'`},
		"silence": {status, Failed, `'^FuzzX$'`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			binary := filepath.Join(dir, "x.test")
			script := "#!/bin/sh\ncase $2 in -test.fuzz=*) ;; *) exit 0;; esac\n" + test.script + "echo FAIL; exit 1\n"
			if err := os.WriteFile(binary, []byte(script), 0o700); err != nil { //nolint:gosec // it must run
				t.Fatal(err)
			}
			j := job{Runner: Runner{Progress: func(string) {}}, Target: Target{"x", "FuzzX", dir}, binary: binary}
			got, err := j.run(context.Background(), time.Second)
			if err != nil || got.Status != test.want || !strings.Contains(got.Replay, test.replay) {
				t.Errorf("got %+v, %v; want %s and %s", got.Status+Status(" "+got.Replay), err, test.want, test.replay)
			}
		})
	}
}

func TestTranscriptIsBounded(t *testing.T) {
	log := &transcript{}
	fmt.Fprint(log, "fir")
	fmt.Fprintln(log, "st")
	for range 10 * keptLines {
		fmt.Fprintln(log, strings.Repeat("x", 2*longestLine))
	}
	fmt.Fprint(log, "last")
	log.flush()
	out := Target{Name: "FuzzX"}.failure(log, "").Output
	if len(out) != 2*keptLines || out[0] != "first" || len(out[1]) != longestLine ||
		out[keptLines] != "..." || out[len(out)-1] != "last" {
		t.Errorf("kept %d lines, from %.10q to %.10q", len(out), out[0], out[len(out)-1])
	}
}

func FuzzTranscript(f *testing.F) {
	f.Add("fuzz: elapsed: 3s, execs: 7 (2/sec)\n--- FAIL: FuzzX (3s)\n    context deadline exceeded\n", uint8(30))
	f.Add("    --- FAIL: FuzzX/seed#0 (0.00s)\r\nFAIL", uint8(9))
	f.Fuzz(func(t *testing.T, output string, at uint8) {
		read := func(parts ...string) string {
			log := &transcript{target: "FuzzX", progress: func(string) {}}
			for _, part := range parts {
				fmt.Fprint(log, part)
			}
			log.flush()
			return fmt.Sprintf("%q %q %q %d %t", log.head, log.tail, log.failedSeed, log.execs, log.onlyDeadline())
		}
		cut := min(int(at), len(output))
		if whole, split := read(output), read(output[:cut], output[cut:]); whole != split {
			t.Errorf("in one write: %s\nin two: %s", whole, split)
		}
	})
}
