package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/check"
	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/dev/longtest"
)

// codec MODE [DESCRIPTION] answers the check operations for a query string. MODE
// names a fault of the codec, or what the adapter does on seeing a semicolon.
func codecAdapter() {
	type object = map[string]any
	mode, describe := os.Args[1], `{"authorities":[{"role":"viewer"},{"role":"admin"}],"fields":["ann","viewer"],"samples":["role=viewer","role=admin"]}`
	if len(os.Args) > 2 {
		describe = os.Args[2]
	}
	escape := url.QueryEscape
	if mode == "raw" {
		escape = strings.Clone
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<24)
	for n := 0; lines.Scan(); n++ {
		var request struct {
			Op string
			In struct {
				Authority     struct{ Role string }
				Texts, Fields []string
				Wire, Text    string
			}
		}
		if err := json.Unmarshal(lines.Bytes(), &request); err != nil {
			panic(err)
		}
		in, out := request.In, object{}
		switch semicolon := strings.Contains(lines.Text(), ";"); {
		case mode == "crash" && semicolon, mode == "tired" && n == 20:
			fmt.Fprintln(os.Stderr, "out of \x1b[31mmemory")
			os.Exit(3)
		case mode == "hang" && semicolon:
			time.Sleep(time.Minute)
		case mode == "rubbish" && semicolon:
			fmt.Println("listening...")
		case mode == "twice" && semicolon:
			fmt.Println(`{"reject":"twice"}`)
		case mode == "blank":
			fmt.Println("\r")
		case mode == "slow":
			time.Sleep(10 * time.Millisecond)
		}
		switch request.Op {
		case "check.describe":
			fmt.Printf("{\"out\":%s}\n", describe)
			continue
		case "check.encode":
			out["wire"] = "label=" + url.QueryEscape(
				strings.Join(in.Texts[1:], ""),
			) + escape(
				in.Texts[0],
			) + "&role=" + in.Authority.Role
		case "check.write":
			out["wire"] = "https://example.test/?q=" + escape(in.Text) + "&page=1"
		case "check.join":
			out["wire"] = escape(in.Fields[0]) + "&" + escape(in.Fields[1])
		case "check.decode":
			query, _ := url.ParseQuery(in.Wire)
			found := []object{}
			if roles := query["role"]; mode == "deaf" && n > 2000 {
				found = nil
			} else if roles != nil && mode == "last" {
				found = append(found, object{"role": roles[len(roles)-1]})
			} else if roles != nil {
				found = append(found, object{"role": roles[0]})
			}
			out["authorities"] = found
		}
		line, _ := json.Marshal(object{"out": out})
		fmt.Printf("%s\n", line)
	}
}

// again runs the replay command of the last report's first finding, and wants it to fail.
func cmdAgain(ts *testscript.TestScript, _ bool, _ []string) {
	command := regexp.MustCompile(`Replay (?:it|them) with:\n +(.*)\n`).FindStringSubmatch(ts.ReadFile("stdout"))
	if command == nil || ts.Exec("sh", "-c", command[1]) == nil {
		ts.Fatalf("the report does not end with a command that fails")
	}
}

// gone FILE wants the process whose id is in the file to have ended.
func cmdGone(ts *testscript.TestScript, _ bool, args []string) {
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(args[0])))
	ts.Check(err)
	for range 200 {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if p, err := os.FindProcess(
			pid,
		); err != nil || p.Signal(syscall.Signal(0)) != nil ||
			strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
	ts.Fatalf("process %d is still running", pid)
}

func FuzzReplayToken(f *testing.F) {
	f.Add("qlYqULKKVkrOtSyOCjHIiazyyExPKrdViq0FBAAA__8")
	f.Fuzz(func(t *testing.T, token string) {
		if in, err := check.ParseToken(token); (in == nil) == (err == nil) {
			t.Errorf("got %v and %v", in, err)
		}
	})
}

func TestKitGuide(t *testing.T) {
	longtest.Skip(t)
	doctest.Page{Path: "docs/kit.md", Needs: []string{"python3"}}.Run(t)
}
