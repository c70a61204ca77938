package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"grantwire": main, "faulty": faultyAdapter, "codec": codecAdapter})
}

func TestScripts(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_STATE_HOME", env.WorkDir+"/state")
			env.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
			env.Setenv("CR", "\r")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": cmdExits, "capture": cmdCapture, "write": cmdWrite, "windows": cmdWindows,
			"again": cmdAgain, "gone": cmdGone, "host": cmdHost, "oldhost": cmdOldHost,
		},
	})
}

// exits CODE ARGS... runs grantwire, and wants that exit code.
func cmdExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("grantwire", args[1:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// capture VAR [KEY] sets VAR to the last output, or to one string of its JSON.
func cmdCapture(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		var object map[string]string
		ts.Check(json.Unmarshal([]byte(text), &object))
		text = object[args[1]]
	}
	ts.Setenv(args[0], text)
}

// write FILE TEXT [TIMES] writes text that has Go's escapes.
func cmdWrite(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	times, err := strconv.Atoi(append(args, "1")[2])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Repeat(text, times)), 0o600))
}

// windows FILE saves it again as PowerShell would: UTF-16 with CRLF.
func cmdWindows(ts *testscript.TestScript, _ bool, args []string) {
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// faulty FAULT WORD is our adapter, but for the lines that have WORD in them.
func faultyAdapter() {
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		answer := func() { _ = coreops.Table().Serve(strings.NewReader(line), os.Stdout) }
		if !strings.Contains(line, os.Args[2]) {
			answer()
			continue
		}
		switch fault := os.Args[1]; fault {
		case "crash":
			fmt.Fprintln(os.Stderr, "out of \x1b[31mmemory")
			os.Exit(3)
		case "hang":
			time.Sleep(time.Minute)
		case "crash-after":
			answer()
			os.Exit(4)
		case "twice":
			answer()
			answer()
		default:
			fmt.Println(fault)
		}
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) || cmd.Short == "" {
			t.Errorf("%s lacks a summary or an example of itself", cmd.CommandPath())
		}
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(newRootCommand())
}

func TestTargetsFitTheirOperations(t *testing.T) {
	zero := map[string]string{"string": `""`, "[]byte": `""`, "bool": "false", "int64": "0"}
	for target, known := range targetOps {
		text := failureHeader + "\n"
		for arg := range strings.SplitSeq(known.args, ", ") {
			_, typ, _ := strings.Cut(arg, " ")
			text += fmt.Sprintf("%s(%s)\n", typ, zero[typ])
		}
		f, err := parseFailureFile(target+"/0", []byte(text))
		answer := coreops.Table().Answer(adapter.Request{Op: f.op, In: f.in})
		if err != nil || answer.BadRequest || answer.Unsupported {
			t.Errorf("%s: %v, %+v", target, err, answer)
		}
	}
}

func FuzzInspect(f *testing.F) {
	cases, err := corpus.Builtin("control.decode", "envelope.verify", "verdict.verify", "seal.open")
	if err != nil {
		f.Fatal(err)
	}
	for _, c := range cases {
		f.Add(c.In.Text("wire") + c.In.Text("delivery") + cmp.Or(c.In.Text("verdict"), c.In.Text("envelope")))
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, fields, err := inspect(text)
		if err != nil && !strings.Contains(err.Error(), "byte") {
			t.Errorf("no place or size in %q", err)
		}
		for _, field := range fields {
			if strings.ContainsAny(field.String(), "\n\r\x1b\u009b\u202e\u200b") {
				t.Errorf("not escaped: %q", field)
			}
		}
	})
}

func FuzzFailureFile(f *testing.F) {
	f.Add("mcp grant \"a\\\xff\r\n")
	f.Fuzz(func(t *testing.T, wire string) {
		_, _ = parseFailureFile("FuzzControlDecode/0", []byte(failureHeader+wire))
		file, err := parseFailureFile("FuzzControlDecode/0", fmt.Appendf(nil, "%s\n[]byte(%q)\n", failureHeader, wire))
		if err != nil || file.in.Text("wire") != wire {
			t.Errorf("read %q as %q, %v", wire, file.in.Text("wire"), err)
		}
	})
}
