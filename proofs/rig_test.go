// Package proofs_test holds the Go code to the Lean specification, so that the
// theorems in Theorems.lean are about it. docs/proofs.md says what that shows.
package proofs_test

import (
	"bufio"
	"encoding/hex"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

var adapterFlag = flag.String("adapter", "", "compare with this build of the Lean adapter, and build none")

const builtAdapter = ".lake/build/bin/adapter"

var (
	scratch string
	skipped error
)

func TestMain(m *testing.M) {
	scratch = must.Get(os.MkdirTemp("", "proofs"))
	defer os.RemoveAll(scratch)
	m.Run()
	if skipped == nil {
		return
	}
	// Without -v, go test hides all that a passing package prints. It does turn
	// this line into "[no tests to run]", and a terminal can be told why.
	fmt.Println("testing: warning: no tests to run")
	if tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		fmt.Fprintln(tty, skipped)
		tty.Close()
	}
}

func run(dir, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...) //nolint:gosec // the test's own programs
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), err
}

// leanSources reads the Lake project. The go command repeats a cached pass unless
// a file that the test opened has changed.
var leanSources = sync.OnceValue(func() map[string]string {
	sources := map[string]string{}
	for _, pattern := range []string{"*.lean", "[A-Z]*/*.lean", "lakefile.toml"} {
		for _, name := range must.Get(filepath.Glob(pattern)) {
			sources[name] = string(must.Get(os.ReadFile(name)))
		}
	}
	return sources
})

var findLean = sync.OnceValue(func() error {
	_, version, _ := strings.Cut(strings.TrimSpace(string(must.Get(os.ReadFile("lean-toolchain")))), ":v")
	if out, _ := run(".", "lake", "--version"); !strings.Contains(out, "(Lean version "+version+")") {
		return fmt.Errorf("the proofs and their comparison with the Go code need Lean %s; see docs/proofs.md", version)
	}
	return nil
})

func needLean(t *testing.T) {
	t.Helper()
	if err := findLean(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		skipped = fmt.Errorf("skipped: %w", err)
		t.Skip(err)
	}
	leanSources()
}

var buildAdapter = sync.OnceValues(func() (string, error) {
	if *adapterFlag != "" {
		return *adapterFlag, nil
	}
	_, err := run(".", "lake", "build", "adapter")
	return must.Get(filepath.Abs(builtAdapter)), err
})

var buildCommand = sync.OnceValues(func() (string, error) {
	// As in leanSources: the command has packages that this test does not import.
	for _, dir := range []string{"../cmd/grantwire", "../controlproto", "../internal"} {
		if err := filepath.WalkDir(dir, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	path := filepath.Join(scratch, "grantwire.exe")
	_, err := run(".", "go", "build", "-buildvcs=false", "-o", path, "../cmd/grantwire")
	return path, err
})

func built(t *testing.T, build func() (string, error)) string {
	t.Helper()
	needLean(t)
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// An object holds an operation's inputs or outputs: strings of any bytes, int64s,
// booleans, and slices of strings or objects. A nil object is a refusal.
type object map[string]any

func (o object) MarshalJSON() ([]byte, error) {
	plain := map[string]any{}
	for name, value := range o {
		if s, ok := value.(string); ok && !utf8.ValidString(s) {
			name, value = name+"_hex", hex.EncodeToString([]byte(s))
		} else if n, ok := value.(int64); ok {
			value = strconv.FormatInt(n, 10)
		}
		plain[name] = value
	}
	return json.Marshal(plain)
}

func (o object) String() string {
	if o == nil {
		return "refused"
	}
	return string(must.Get(json.Marshal(o)))
}

// text reads an output of an adapter.
func (o object) text(name string) string {
	if digits, ok := o[name+"_hex"].(string); ok {
		return string(must.Get(hex.DecodeString(digits)))
	}
	return o[name].(string)
}

// unless returns o, or a refusal if there is an error.
func (o object) unless(err error) object {
	if err != nil {
		return nil
	}
	return o
}

// An implementation answers operations.
type implementation func(op string, in object) object

func startLean(t *testing.T) implementation { return start(t, built(t, buildAdapter)) }
func startGo(t *testing.T) implementation   { return start(t, built(t, buildCommand), "adapter") }

func start(t *testing.T, name string, args ...string) implementation {
	cmd := exec.CommandContext(t.Context(), name, args...) //nolint:gosec // the test's own programs
	cmd.Stderr = t.Output()
	requests, answers := json.NewEncoder(must.Get(cmd.StdinPipe())), bufio.NewReader(must.Get(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the context has killed it
	return func(op string, in object) object {
		var answer struct {
			Out        object
			Reject     string
			BadRequest bool `json:"bad_request"`
		}
		sendErr := requests.Encode(object{"op": op, "in": in})
		line, readErr := answers.ReadBytes('\n')
		err := errors.Join(sendErr, readErr, json.Unmarshal(line, &answer))
		if err != nil || answer.BadRequest || (answer.Out == nil) == (answer.Reject == "") {
			panic(fmt.Sprintf("%s answered %s %v with %q, %v", name, op, in, line, err))
		}
		return answer.Out
	}
}

// A comparison fails on any difference between the two sides, and if it saw too few
// acceptances or refusals of an operation to show anything.
type comparison struct {
	lean              implementation
	accepted, refused map[string]int
}

// generated runs a property for rounds times -rapid.checks inputs.
func generated(t *testing.T, rounds int, property func(*rapid.T, comparison)) {
	c := comparison{startLean(t), map[string]int{}, map[string]int{}}
	rapid.Check(t, func(t *rapid.T) {
		for range rounds {
			property(t, c)
		}
	})
	t.Logf("accepted %v, refused %v", c.accepted, c.refused)
	for op, accepted := range c.accepted {
		if refused := c.refused[op]; min(accepted, refused)*50 < accepted+refused {
			t.Errorf("%s: %d accepted and %d refused; each should be 2%% or more", op, accepted, refused)
		}
	}
}

// ask returns the specification's answer.
func (c comparison) ask(op string, in object) object {
	out := c.lean(op, in)
	c.accepted[op] += min(len(out), 1)
	c.refused[op] += 1 - min(len(out), 1)
	return out
}

// same compares the specification's answer with that of the Go code.
func (c comparison) same(t *rapid.T, op string, in, ours object) {
	if theirs := c.ask(op, in); theirs.String() != ours.String() {
		t.Fatalf("%s: %s %v\n  Go: %v\nLean: %v", disagree, op, in, ours, theirs)
	}
}

const disagree = "Go and Lean disagree"

// mutated runs the kit's search on two decoders. The kit lets one reader refuse what
// the other accepts. Here that is a difference, so such a refusal counts as an authority.
func mutated(t *testing.T, samples []string, ours, theirs func(wire string) object) {
	var last *string
	var answers [2]object
	read := func(side int) func([]byte) []string {
		return func(data []byte) []string {
			if wire := string(data); last == nil || *last != wire {
				last, answers = &wire, [2]object{ours(wire), theirs(wire)}
			}
			if answers[0] == nil && answers[1] == nil {
				return nil
			}
			return []string{answers[side].String()}
		}
	}
	freetext.Agree(t, freetext.Readers[string]{Samples: samples, First: read(0), Second: read(1), Tries: 20000})
}
