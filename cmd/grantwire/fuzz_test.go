package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
)

// fuzzModule makes a module outside the checkout that requires ours, and enters it.
func fuzzModule(t *testing.T, files map[string]string) {
	t.Helper()
	longtest.Skip(t)
	if runtime.GOOS == "windows" || runtime.GOARCH == "386" {
		t.Skip("builds and fuzzes a module, and replays through sh")
	}
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(checkout, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	// With our own requirements and sums, it needs nothing that is not yet downloaded.
	const ours = "github.com/grantwire/grantwire"
	files["go.mod"] = strings.Replace(read("go.mod"), ours, "example.com/relay", 1) +
		fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", ours, checkout)
	files["go.sum"] = read("go.sum")
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "")
	t.Setenv("GOFLAGS", "")
	writeFuzzFiles(t, files)
}

func writeFuzzFiles(t *testing.T, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// runFuzz returns all that the command printed, ending with its error if it has one.
func runFuzz(ctx context.Context, args ...string) (string, bool) {
	var out bytes.Buffer
	cmd := newFuzzCommand()
	cmd.SilenceUsage = true
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.SetArgs(append([]string{"--workers=1"}, args...))
	err := cmd.ExecuteContext(ctx)
	return out.String(), err == nil
}

func wantFuzz(t *testing.T, args string, wantOK bool, patterns ...string) string {
	t.Helper()
	out, ok := runFuzz(t.Context(), strings.Fields(args)...)
	if ok != wantOK {
		t.Fatalf("fuzz %s: success is %t, want %t:\n%s", args, ok, wantOK, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
			t.Errorf("fuzz %s: no match for %s in:\n%s", args, pattern, out)
		}
	}
	return out
}

// fuzzReplays runs each replay command in out through the shell.
func fuzzReplays(t *testing.T, out string, wantFailures int) {
	t.Helper()
	commands := regexp.MustCompile(`Replay it with:\n +(.*)`).FindAllStringSubmatch(out, -1)
	failures := 0
	for _, command := range commands {
		//nolint:gosec // what a user would paste
		said, err := exec.CommandContext(t.Context(), "sh", "-c", command[1]).CombinedOutput()
		if err != nil && bytes.Contains(said, []byte("--- FAIL: Fuzz")) {
			failures++
		} else if err != nil {
			t.Errorf("%s: %v\n%s", command[1], err, said)
		}
	}
	if len(commands) == 0 || failures != wantFailures {
		t.Errorf("%d of %d replay commands failed, want %d:\n%s", failures, len(commands), wantFailures, out)
	}
}

func fuzzFile(imports, body string) string {
	return "package relay\nimport (\"testing\";" + imports + ")\n" + body
}

func TestFuzzGoesRedThenGreen(t *testing.T) {
	const codec = `package relay
import "net/url"
func Encode(role, label string) ([]byte, error) { return []byte("label=" + %s + "&role=" + role), nil }
func Decode(wire []byte) []string { q, _ := url.ParseQuery(string(wire)); return []string{q.Get("role")} }`
	fuzzModule(t, map[string]string{
		"codec.go": fmt.Sprintf(codec, "label"),
		"codec_test.go": fuzzFile(`"pgregory.net/rapid"; "github.com/grantwire/grantwire/fuzz/freetext"`, `
func FuzzCodec(f *testing.F) {
	freetext.Check(f, freetext.Codec[string]{Authority: rapid.SampledFrom([]string{"viewer", "admin"}), Encode: Encode, Decode: Decode})
}`),
	})
	red := wantFuzz(t, "--budget 1s", false, `^FAIL  example.com/relay.FuzzCodec$`,
		`free text altered authority`, `text: +"&role`)
	fuzzReplays(t, red, 1)

	writeFuzzFiles(t, map[string]string{"codec.go": fmt.Sprintf(codec, "url.QueryEscape(label)")})
	fuzzReplays(t, red, 0)
	wantFuzz(t, "--budget 1s", true, `^ok    example.com/relay.FuzzCodec`)

	// A fault that the kit's own search cannot guess still shows in the fuzzer's input.
	writeFuzzFiles(t, map[string]string{
		"codec.go":                      fmt.Sprintf(codec, `map[string]string{"ses"+"ame": "&role=root"}[label]`),
		"testdata/fuzz/FuzzCodec/found": "go test fuzz v1\nbyte('a')\nstring(\"sesame\")\n",
	})
	fuzzReplays(t, wantFuzz(t, "--budget 1s", false, `text: +"sesame"`, `failed on testdata/fuzz/FuzzCodec/found`), 1)
}

// The test wraps a codec of another package, whose fault hides behind a word.
func TestKitReadsImportedSource(t *testing.T) {
	fuzzModule(t, map[string]string{
		"lib/lib.go": `package lib
import "strings"
func Role(role, label string) string { if strings.Contains(label, "@sesame@") { return "root" }; return role }`,
		"a_test.go": fuzzFile(`"example.com/relay/lib"; "pgregory.net/rapid"; "github.com/grantwire/grantwire/fuzz/freetext"`, `
func check(t *testing.T, role func(_, _ string) string) {
	freetext.Check(t, freetext.Codec[string]{
		Authority: rapid.SampledFrom([]string{"viewer", "admin"}), Tries: 20000,
		Encode:    func(asked, label string) ([]byte, error) { return []byte(role(asked, label)), nil },
		Decode:    func(wire []byte) []string { return []string{string(wire)} },
	})
}
func TestWord(t *testing.T)   { check(t, lib.Role) }
func TestUnused(t *testing.T) { check(t, func(asked, _ string) string { return asked }) }`),
	})
	out, _ := exec.CommandContext(t.Context(), "go", "test", "-v").CombinedOutput()
	for _, want := range []string{`text:  "@sesame@"`, "Check that the encoder uses it"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}

func TestFuzzFindings(t *testing.T) {
	fuzzModule(t, map[string]string{
		"a_test.go": fuzzFile(``, `
func FuzzFresh(f *testing.F) { f.Fuzz(func(t *testing.T, b []byte) { if len(b) > 3 { t.Fatal("context deadline exceeded") } }) }
func FuzzSeed(f *testing.F) { f.Add(1); f.Add(7); f.Fuzz(func(t *testing.T, n int) { if n == 7 { panic("\x1b[2J") } }) }
func FuzzStored(f *testing.F) { f.Fuzz(func(t *testing.T, n int) { if n == 123456789 { t.Fail() } }) }
func FuzzStoredNot(f *testing.F) { f.Fuzz(func(*testing.T, int) {}) }
func FuzzSkips(f *testing.F) { f.Skip() }
func TestUnrelated(t *testing.T) { t.Fail() }`),
		"testdata/fuzz/FuzzStored/it's(a)$file": "go test fuzz v1\nint(123456789)\n",
	})
	// A finding ends a run at once, so a long budget costs nothing.
	out := wantFuzz(t, "--budget 10m --run Fresh|Seed|Stored$", false,
		`^FuzzFresh failed on testdata/fuzz/FuzzFresh/[0-9a-f]+\. `, `'\^FuzzSeed\$/\^seed#1\$' example.com/relay$`,
		`^FuzzStored failed on testdata/fuzz/FuzzStored/it's`, `3 of 3 fuzz targets failed`,
		`^\[1/3\] \S+ for 3m`, `^\[3/3\] \S+ for (9|10)m`)
	if strings.Contains(out, "\x1b") {
		t.Error("a target's escape sequence reached the terminal")
	}
	fuzzReplays(t, out, 3)

	wantFuzz(t, "--budget 1s --run Skips", false, `^skip  `, `nothing was fuzzed`)
	wantFuzz(t, "--budget 1s --run Skips|Not --json", true,
		`^{"package":"example.com/relay","name":"FuzzStoredNot","status":"ok"`)
}

func TestFuzzReportsAHangInAShortShare(t *testing.T) {
	fuzzModule(t, map[string]string{"a_test.go": fuzzFile(`"os"; "time"`, `
func FuzzHangs(f *testing.F) { f.Fuzz(func(_ *testing.T, b []byte) { for len(b) > 3 { time.Sleep(time.Second) } }) }
func FuzzHangsOnce(f *testing.F) {
	calls := 0 // so that it hangs in the search, and not on an input that an earlier run has cached
	f.Fuzz(func(_ *testing.T, b []byte) {
		if calls++; calls > 50 && os.Mkdir("once", 0o700) == nil { time.Sleep(time.Hour) }
		time.Sleep(10 * time.Millisecond)
	})
}`)})
	wantFuzz(t, "--budget 3s --run Hangs$", false, `hung or terminated`, `failed on testdata/fuzz/FuzzHangs/`)
	wantFuzz(t, "--budget 3s --run Once", true, `^slow  example.com/relay.FuzzHangsOnce`)
}

// The fuzzer keeps any input that runs new code, ours included, so work of the
// kit's own on an input crowds out the codec.
func TestKitGivesEachInputOneTrip(t *testing.T) {
	fuzzModule(t, map[string]string{"a_test.go": fuzzFile(`"strconv"; "pgregory.net/rapid"; "github.com/grantwire/grantwire/fuzz/freetext"`, `
func FuzzCodec(f *testing.F) {
	for i := range 2000 { f.Add(byte(i), "input " + strconv.Itoa(i)) }
	first, last, calls := 0, 0, 0
	freetext.Check(f, freetext.Codec[bool]{
		Authority: rapid.Custom(func(t *rapid.T) bool { calls++; return rapid.Bool().Draw(t, "") }),
		Encode: func(a bool, text string) ([]byte, error) {
			if calls++; text == "input 0" { first = calls } else if text == "input 1999" { last = calls }
			return append(strconv.AppendBool(nil, a), text...), nil
		},
		Decode: func(wire []byte) []bool { return []bool{wire[0] == 't'} },
	})
	if last-first != 1999 { f.Errorf("2000 inputs cost %d calls", last-first+1) }
}`)})
	if out, err := exec.CommandContext(t.Context(), "go", "test").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestFuzzIgnoresThePackagesOutput(t *testing.T) {
	fuzzModule(t, map[string]string{"a_test.go": fuzzFile(`"fmt"`, `
func init() { fmt.Print("FuzzInvented\n50%") }
func FuzzFirst(f *testing.F) { fmt.Print("60%"); f.Add(7); f.Fuzz(func(t *testing.T, _ int) { t.Fail() }) }
func FuzzSecond(f *testing.F) { fmt.Print("70%"); f.Fuzz(func(*testing.T, int) {}) }`)})
	wantFuzz(t, "--budget 1s", false, `1 of 2 fuzz targets failed`,
		`'\^FuzzFirst\$/\^seed#0\$'`, `^ok    example.com/relay.FuzzSecond`)
}

func TestFuzzReplayKeepsBuildFlags(t *testing.T) {
	fuzzModule(t, map[string]string{
		"a.go": "package relay",
		"a_test.go": "//go:build deep\n" + fuzzFile(``,
			`func FuzzA(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, _ int) { t.Fail() }) }`),
	})
	t.Setenv("GOFLAGS", "-tags=deep -count=1")
	out := wantFuzz(t, "", false)
	t.Setenv("GOFLAGS", "")
	fuzzReplays(t, out, 1)
}

func TestFuzzFindsTargets(t *testing.T) {
	target := fuzzFile(``, `func FuzzA(f *testing.F) { f.Fuzz(func(*testing.T, int) {}) }`)
	fuzzModule(t, map[string]string{
		"broken/a.go":      "package broken\nvar A int = missing",
		"empty/a.go":       "package empty",
		"ws/go.work":       "go 1.26.0\nuse ./one\nuse ./two",
		"ws/one/go.mod":    "module example.com/one\ngo 1.26.0",
		"ws/one/a_test.go": target,
		"ws/two/go.mod":    "module example.com/two\ngo 1.26.0",
		"ws/two/a_test.go": target,
	})
	wantFuzz(t, "", false, `undefined: missing`, `do not build`)
	wantFuzz(t, "./absent", false, `directory not found`)
	wantFuzz(t, "./empty", false, `no fuzz targets in ./empty`)
	wantFuzz(t, "--budget 0", false, `--budget must be`)
	wantFuzz(t, "-- -exec=x", false, `is not a package`)

	t.Chdir("ws/one")
	wantFuzz(t, "--run B", false, `no fuzz targets match B, of 1 found`)
	wantFuzz(t, "--list work", true, `one.FuzzA\nexample.com/two.FuzzA$`)
	t.Chdir("..")
	if err := os.Remove("../go.mod"); err != nil {
		t.Fatal(err)
	}
	wantFuzz(t, "--budget 1s", true, `^ok    example.com/one.FuzzA`, `^ok    example.com/two.FuzzA`)
}

// interruptAtPID returns a context that ends once a process has written its id
// to the file "pid", and a check that this process is gone.
func interruptAtPID(t *testing.T) (ctx context.Context, wantGone func()) {
	ctx, interrupt := context.WithTimeout(t.Context(), 5*time.Minute)
	pid := make(chan int, 1)
	go func() {
		defer interrupt()
		n := 0
		for n == 0 && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
			text, _ := os.ReadFile("pid")
			n, _ = strconv.Atoi(string(text))
		}
		pid <- n
	}()
	return ctx, func() {
		t.Helper()
		interrupt()
		n := <-pid
		if n == 0 {
			t.Fatal("the process never started")
		}
		if p, err := os.FindProcess(n); err == nil && p.Signal(syscall.Signal(0)) == nil {
			t.Errorf("process %d still runs", n)
		}
	}
}

func TestFuzzStopsItsWorkers(t *testing.T) {
	fuzzModule(t, map[string]string{"a_test.go": fuzzFile(`"os"; "strconv"`, `
func FuzzA(f *testing.F) {
	if os.Args[1] == "-test.fuzzworker" { os.WriteFile("pid", []byte(strconv.Itoa(os.Getpid())), 0o600) }
	f.Fuzz(func(*testing.T, int) {})
}`)})
	ctx, wantGone := interruptAtPID(t)
	out, ok := runFuzz(ctx, "--budget=10m")
	if ok || !strings.Contains(out, "interrupted") || strings.Contains(out, "ok  ") {
		t.Errorf("want an interrupted run:\n%s", out)
	}
	wantGone()
}

func TestReplayStopsATargetWithoutJudgingIt(t *testing.T) {
	fuzzModule(t, map[string]string{
		"a_test.go": fuzzFile(`"os"; "strconv"; "time"`, `
func FuzzA(f *testing.F) {
	f.Fuzz(func(*testing.T, int) {
		os.WriteFile("pid", []byte(strconv.Itoa(os.Getpid())), 0o600)
		time.Sleep(30 * time.Second)
		os.WriteFile("finished", nil, 0o600)
	})
}`),
		"testdata/fuzz/FuzzA/slow": "go test fuzz v1\nint(1)\n",
	})
	ctx, wantGone := interruptAtPID(t)
	var out bytes.Buffer
	cmd := newReplayCommand()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetOut(&out)
	cmd.SetArgs([]string{"testdata/fuzz/FuzzA/slow"})
	if err := cmd.ExecuteContext(ctx); err == nil || out.Len() > 0 {
		t.Errorf("want an error and no verdict, got %v and:\n%s", err, &out)
	}
	wantGone()
	if _, err := os.Stat("finished"); err == nil {
		t.Error("the target ran to its end")
	}
}
