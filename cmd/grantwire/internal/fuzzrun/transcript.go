package fuzzrun

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	keptLines        = 200 // at each end of the output
	longestLine      = 16 << 10
	progressInterval = 10 * time.Second
)

var (
	execCount  = regexp.MustCompile(`, execs: (\d+)`)
	failedSeed = regexp.MustCompile(`(?:--- FAIL|failure while testing seed corpus entry): ([^/\s]+)/([^/\s]+)`)
)

// A transcript reads a test binary's output as it comes, in bounded memory.
type transcript struct {
	target   string
	progress func(string)
	shown    time.Time

	partial    []byte
	head, tail []string

	firstStatus, lastStatus time.Time // when the engine reported its progress

	execs      int64
	failedSeed string
	deadline   bool // the fuzzing engine itself, not the target, reported a deadline
	finding    bool
}

func (t *transcript) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		t.partial = append(t.partial, line[:min(len(line), longestLine-len(t.partial))]...)
		if line[len(line)-1] == '\n' {
			t.flush()
		}
	}
	return len(p), nil
}

func (t *transcript) flush() {
	if len(t.partial) > 0 {
		t.line(strings.TrimRight(string(t.partial), "\r\n"))
		t.partial = t.partial[:0]
	}
}

// line looks for the engine's messages anywhere in a line, since the package may
// have printed text with no newline before them.
func (t *transcript) line(line string) {
	if before, status, ok := strings.Cut(line, "fuzz: elapsed: "); ok {
		if before != "" {
			t.line(before)
		}
		if t.lastStatus = time.Now(); !t.started() {
			t.firstStatus = t.lastStatus
		}
		if m := execCount.FindStringSubmatch(status); m != nil {
			t.execs, _ = strconv.ParseInt(m[1], 10, 64)
		}
		if time.Since(t.shown) >= progressInterval {
			t.shown = time.Now()
			t.progress("    " + status)
		}
		return
	}
	switch m := failedSeed.FindStringSubmatch(line); {
	case m != nil && m[1] == t.target && t.failedSeed == "":
		t.failedSeed, t.finding = m[2], true
	case strings.Contains(line, "fuzz: minimizing "), strings.Contains(line, "Failing input written to "),
		strings.Contains(line, "panic: "):
		t.finding = true
	case line == "    context deadline exceeded": // a target's own message would start with a file and line
		t.deadline = true
	}
	switch {
	case len(t.head) < keptLines:
		t.head = append(t.head, line)
	case len(t.tail) < keptLines:
		t.tail = append(t.tail, line)
	default:
		t.tail = append(t.tail[1:], line)
		t.tail[0] = "..."
	}
}

func (t *transcript) started() bool { return !t.firstStatus.IsZero() }

// onlyDeadline reports whether a failed run merely lost a race in the fuzzing
// engine, which before Go 1.27 can take the end of -fuzztime for an error.
func (t *transcript) onlyDeadline() bool { return t.started() && t.deadline && !t.finding }
