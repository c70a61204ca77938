//go:build linux || darwin

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
)

var inputBash = slices.Concat([]string{"--allow-input"}, plainBash)

type bearerTransport string

func (b bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestHostWithGoSDK(t *testing.T) {
	t.Parallel()
	for _, version := range mcp.SupportedProtocolVersions() {
		h := startRig(t, inputBash...)
		transport := &mcp.StreamableClientTransport{
			Endpoint: h.MCPURL, HTTPClient: &http.Client{Transport: bearerTransport(h.mint(controlproto.Control))},
		}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport,
			&mcp.ClientSessionOptions{ProtocolVersion: version})
		must.Succeed(t, err)
		list, err := session.ListTools(t.Context(), nil)
		if must.Succeed(t, err); len(list.Tools) != 5 {
			t.Errorf("%s: %d tools", version, len(list.Tools))
		}
		for _, step := range [][3]string{
			{"shell_status", `{}`, `"running"`},
			{"shell_send", rigLine("echo sum=$((40+2))"), `"delivered"`},
			{"shell_wait", `{"cursor":0,"pattern":"sum=42"}`, `"matched"`},
			{"shell_output", `{}`, `sum=42`},
			{"shell_screen", `{}`, `sum=42`},
		} {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{
				Name: step[0], Arguments: json.RawMessage(step[1]),
			})
			must.Succeed(t, err)
			if got := result.Content[0].(*mcp.TextContent).Text; result.IsError || !strings.Contains(got, step[2]) {
				t.Errorf("%s: %s gave %s", version, step[0], got)
			}
		}
		must.Succeed(t, session.Close())
	}
}

func TestHostWithTypeScriptSDK(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("testdata/tsclient/node_modules"); err != nil {
		skip := t.Skip
		if os.Getenv("CI") == "true" {
			skip = t.Fatal
		}
		skip("run: npm ci --prefix grant/cmd/grantshell/testdata/tsclient")
	}
	h := startRig(t, inputBash...)
	node := exec.CommandContext(t.Context(), "node", "testdata/tsclient/client.mjs", h.MCPURL) //nolint:gosec // our own host's URL
	node.Stdin = strings.NewReader(h.mint(controlproto.Control))
	if out, err := node.CombinedOutput(); err != nil || !strings.Contains(string(out), "passed") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestHostListsWhatItEnforces(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flags, scopes, ttl, listed string
		lifetime                   time.Duration
		send                       int
	}{
		{"--allow-input", "observe", "900", "[observe]", 900 * time.Second, 403},
		{"--allow-input", "control", "86400", "[observe input]", time.Hour, 200},
		{"--allow-input", "controlInterrupt", "0", "[observe input interrupt]", 900 * time.Second, 200},
		{"", "control", "86400", "[observe]", time.Hour, 403},
		{"--read-only --allow-input", "control", "0", "[observe]", 900 * time.Second, 403},
	} {
		h := startRig(t, append(strings.Fields(c.flags), "--", "cat")...)
		var ask controlproto.Grant
		ask.Label, _ = controlproto.ParseLabel("Agent control 86400")
		ask.Scopes, _ = controlproto.ParseScopes(c.scopes)
		ask.TTL, _ = controlproto.ParseTTL(c.ttl)
		bearer, err := h.control.Grant(t.Context(), ask)
		must.Succeed(t, err)
		list, err := h.control.List(t.Context())
		must.Succeed(t, err)
		read, send := h.call(bearer.Reveal(), "shell_screen", "{}"), h.call(bearer.Reveal(), "shell_send", rigLine("x"))
		if g := list[0]; fmt.Sprint(g.Scopes) != c.listed || g.ExpiresAt.Sub(g.CreatedAt) != c.lifetime ||
			g.Label != ask.Label.Text() || read.Cols != 80 || send.Code != c.send {
			t.Errorf("%+v: listed %+v, read %s, sent %s", c, g, read.Body, send.Body)
		}
	}
}

func TestHostSendsOnce(t *testing.T) {
	t.Parallel()
	h := startRig(t, inputBash...)
	bearer, line := h.mint(controlproto.Control), rigLine("n=$((n+1))")
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			if got := h.call(bearer, "shell_send", line); got.Status != "delivered" {
				t.Error(got.Body)
			}
		})
	}
	wg.Wait()
	h.call(bearer, "shell_send", rigLine("echo count=$n."))
	if got := h.await(bearer, `count=\d+\.`); !strings.HasSuffix(got, "count=1.") {
		t.Error(got)
	}
}

// The guard's model shows that no time passes between a revocation and the end of
// a call. The limit here allows for a loaded machine, and -v shows the real time.
func TestHostEndsAWaitWithItsGrant(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--", "yes", "TERMINAL-TEXT")
	password, _ := controlproto.ParsePassword("new")
	for name, end := range map[string]func() error{
		"revoke": func() error {
			list, _ := h.control.List(t.Context())
			return h.control.Revoke(t.Context(), list[0].ID)
		},
		"revoke-all": func() error { return h.control.RevokeAll(t.Context()) },
		"rotate":     func() error { _, err := h.control.Rotate(t.Context(), password); return err },
	} {
		bearer, done := h.mint(controlproto.Observe), make(chan rigResult)
		go func() { done <- h.call(bearer, "shell_wait", `{"pattern":"(.?){200}never"}`) }()
		time.Sleep(300 * time.Millisecond)
		start := time.Now()
		must.Succeed(t, end())
		got := <-done
		t.Log(name, time.Since(start))
		if got.Code != 401 || strings.Contains(got.Body, "TERMINAL") || time.Since(start) > 20*time.Second {
			t.Errorf("%s: %.200s", name, got.Body)
		}
	}
}

func TestHostWithProgramThatDoesNotRead(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--allow-input", "--", "sh", "-c",
		`stty raw -echo; i=0; while [ $i -lt 20000 ]; do printf '\033[c'; i=$((i+1)); done; echo asked; exec sleep 600`)
	bearer := h.mint(controlproto.Control)
	h.await(bearer, "asked")
	long := func() rigResult { return h.call(bearer, "shell_send", rigLine(strings.Repeat("x", 8192))) }
	if got := long(); !strings.Contains(got.Body, "nothing was typed") {
		t.Error(got.Body)
	}
	revoked := make(chan rigResult)
	go func() { revoked <- long() }()
	if got := h.call(bearer, "shell_screen", "{}"); got.Text != "asked" {
		t.Error(got.Body)
	}
	must.Succeed(t, h.control.RevokeAll(t.Context()))
	if got := <-revoked; got.Code != 401 && !strings.Contains(got.Body, "nothing was typed") {
		t.Errorf("the revoked send gave %s", got.Body)
	}
}

func TestHostAnswersQueriesAndResizes(t *testing.T) {
	t.Parallel()
	h := startRig(t, inputBash...)
	bearer := h.mint(controlproto.Control)
	must.Succeed(t, h.control.Resize(t.Context(), controlproto.Size{Cols: 65535, Rows: 65535}))
	must.Succeed(t, h.control.Resize(t.Context(), controlproto.Size{}))
	h.call(bearer, "shell_send",
		rigLine(`read -rsd R -p $'\e[999;999H\e[6n' at; echo "at=${at#*[} $(stty size) $TERM [$GRANTWIRE_TEST_SELF]"`))
	h.await(bearer, `at=256;512 256 512 xterm-256color \[\]`)
	if got := h.call(bearer, "shell_status", "{}"); got.Cols != 512 || got.Rows != 256 {
		t.Error(got.Body)
	}
}

func TestInstructionsAskForTheNamedApproversKey(t *testing.T) {
	for want, f := range map[string]hostFlags{
		"mcp review 's'\n":           {ask: true},
		"mcp review --key KEY 's'\n": {ask: true, approvers: []string{"approver.pub"}},
	} {
		var out strings.Builder
		cmd := newHostCommand()
		cmd.SetErr(&out)
		f.config.Socket = "s"
		if f.printInstructions(cmd, host.Addresses{Socket: "s"}); !strings.Contains(out.String(), want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

func TestHostExitStatus(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		script string
		signal syscall.Signal
		status int
	}{
		{`trap '' HUP; sleep 5 & echo ready; read x; exit 7`, 0, 7},
		{`echo ready; read x; kill -9 $$`, 0, 137},
		{`echo ready; read x`, syscall.SIGTERM, 143},
		{`trap 'exit 9' USR1; echo ready; read x`, syscall.SIGUSR1, 9},
		{`trap '' TERM; echo ready; read x`, syscall.SIGTERM, 129},
	} {
		t.Run(strconv.Itoa(c.status), func(t *testing.T) {
			t.Parallel()
			h := startRig(t, "--allow-input", "--", "sh", "-c", c.script)
			bearer := h.mint(controlproto.Control)
			if h.await(bearer, "ready"); c.signal == 0 {
				h.call(bearer, "shell_send", rigLine("go"))
			} else {
				must.Succeed(t, h.cmd.Process.Signal(c.signal))
			}
			status := h.exit()
			if _, err := os.Stat(h.Socket); status != c.status || err == nil {
				t.Errorf("%s: status %d, want %d; the socket: %v", c.script, status, c.status, err)
			}
		})
	}
}

func readUntil(t *testing.T, r io.Reader, want string) string {
	t.Helper()
	var seen strings.Builder
	for b := make([]byte, 1); !strings.HasSuffix(seen.String(), want); seen.Write(b) {
		if _, err := io.ReadFull(r, b); err != nil {
			t.Fatalf("waiting for %q: %v after %q", want, err, &seen)
		}
	}
	return seen.String()
}

func TestHostOnATerminal(t *testing.T) {
	t.Parallel()
	for status, end := range map[int]func(*exec.Cmd, *os.File){
		3:   func(_ *exec.Cmd, keys *os.File) { fmt.Fprint(keys, "\r") },
		130: func(_ *exec.Cmd, keys *os.File) { fmt.Fprint(keys, "\x03") },
		143: func(cmd *exec.Cmd, _ *os.File) { _ = cmd.Process.Signal(syscall.SIGTERM) },
	} {
		outer, inner, err := pty.Open()
		must.Succeed(t, err)
		defer outer.Close()
		defer inner.Close()
		must.Succeed(t, pty.Setsize(outer, &pty.Winsize{Cols: 100, Rows: 30}))
		stty := exec.Command("stty", "erase", "^H")
		stty.Stdin = inner
		must.Succeed(t, stty.Run())
		before, _ := term.GetState(int(outer.Fd()))
		cmd := selfCommand("host", "--socket", rigSocket(t), "sh", "-c",
			`stty -a; stty size; until [ "$(stty size)" = "10 50" ]; do sleep 0.05; done; echo resized; read x; exit 3`)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		must.Succeed(t, cmd.Start())
		defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill(); inner.Close() }).Stop()

		banner := readUntil(t, outer, "30 100")
		if !strings.Contains(banner, "grantwire mcp grant") || !strings.Contains(banner, "/mcp") {
			t.Errorf("no instructions in %q", banner)
		} else if !strings.Contains(banner, "erase = ^H") {
			t.Errorf("the command lacks the terminal's settings: %q", banner)
		}
		must.Succeed(t, pty.Setsize(outer, &pty.Winsize{Cols: 50, Rows: 10}))
		readUntil(t, outer, "resized\r\n")
		during, _ := term.GetState(int(outer.Fd()))
		end(cmd, outer)
		_ = cmd.Wait()
		after, _ := term.GetState(int(outer.Fd()))
		if got := cmd.ProcessState.ExitCode(); got != status || *during == *before || *after != *before {
			t.Errorf("status %d, want %d; raw: %t; restored: %t", got, status, *during != *before, *after == *before)
		}
	}
}

func TestHostWithGrantwire(t *testing.T) {
	t.Parallel()
	grantwire := filepath.Join(t.TempDir(), "grantwire")
	run := func(stdin string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...) //nolint:gosec // our own programs
		cmd.Dir, cmd.Stdin, cmd.Env = "../../..", strings.NewReader(stdin), selfCommand().Env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
		return string(out)
	}
	run("", "go", "build", "-o", grantwire, "./cmd/grantwire")
	self, _ := os.Executable()
	run("", grantwire, "replay", "--require", "all", "--against", "'"+self+"' adapter", "grant/testdata/corpus")

	h := startRig(t, "--", "sh", "-c", `echo earlier; read x; seq 100000; echo "got $x"`)
	h.await(strings.TrimSpace(run("", grantwire, "mcp", "grant", h.Socket, "My Agent", "observe")), "earlier")
	stalled := exec.CommandContext(t.Context(), grantwire, "control", "attach", h.Socket) //nolint:gosec // our own program
	unread, err := stalled.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, stalled.Start())
	readUntil(t, unread, "earlier")
	got := run("typed\n", grantwire, "control", "attach", h.Socket)
	if !strings.Contains(got, "earlier") || !strings.HasSuffix(got, "100000\r\ngot typed\r\n") || h.exit() != 0 {
		t.Errorf("attach showed %.100q … %q", got, got[max(0, len(got)-100):])
	}
	_, _ = io.Copy(io.Discard, unread)
	if _ = stalled.Wait(); stalled.ProcessState.ExitCode() != 1 {
		t.Errorf("an attach that was dropped ended with %v", stalled.ProcessState)
	}
}

func TestHostLegacyGrant(t *testing.T) {
	t.Parallel()
	for _, on := range []bool{false, true} {
		conn, err := net.Dial("unix", startRig(t, fmt.Sprint("--legacy-grant=", on), "cat").Socket)
		must.Succeed(t, err)
		fmt.Fprint(conn, "mcp grant Agent observe 900\n")
		if reply, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(reply, `"bearer"`) != on {
			t.Errorf("on=%t: %s", on, reply)
		}
		conn.Close()
	}
}

func TestHostRefusals(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"":                          "2 want a command",
		"--listen 0.0.0.0:0 -- cat": "2 need TLS",
		"--listen :0 -- cat":        "2 need TLS",
		"--listen 80 -- cat":        "2 HOST:PORT",
		"--tls-cert c -- cat":       "2 tls-key",
		"-- no-such-program":        "1 not found",
	} {
		cmd := selfCommand(strings.Fields("host " + args)...)
		out, _ := cmd.CombinedOutput()
		if strconv.Itoa(cmd.ProcessState.ExitCode()) != want[:1] || !strings.Contains(string(out), want[2:]) {
			t.Errorf("%s: %v: %s", args, cmd.ProcessState, out)
		}
	}
}

func TestHostOverTLSWithLog(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // has a certificate, and a client that trusts it
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must.Succeed(t, err)
	both, log := filepath.Join(t.TempDir(), "pem"), filepath.Join(t.TempDir(), "log")
	must.Succeed(t, os.WriteFile(both, slices.Concat(
		[]byte("\ufeff"), // as some editors save it
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), 0o600))

	h := startRig(t, "--tls-cert", both, "--tls-key", both, "--log", log, "--allow-input", "cat")
	if h.web = donor.Client(); !strings.HasPrefix(h.MCPURL, "https://127.0.0.1:") {
		t.Fatal(h.MCPURL)
	}
	bearer := h.mint(controlproto.Control)
	h.call(bearer, "shell_send", rigLine("TERMINAL-TEXT"))
	h.await(bearer, "TERMINAL-TEXT")
	logged, _ := os.ReadFile(log)
	if got := string(logged); !strings.Contains(got, `"tool":"shell_send"`) ||
		strings.Contains(got, "TERMINAL") || strings.Contains(got, bearer) {
		t.Errorf("the log: %s", got)
	}
}

func TestHostOutlastsSilentConnections(t *testing.T) {
	longtest.Skip(t)
	t.Parallel()
	h := startRig(t, "cat")
	bearer := h.mint(controlproto.Observe)
	var last net.Conn
	for range 1100 {
		conn, err := net.Dial("tcp", strings.Split(h.MCPURL, "/")[2])
		must.Succeed(t, err)
		defer conn.Close()
		last = conn
	}
	if got := h.call(bearer, "shell_status", "{}"); got.Code != 200 {
		t.Error(got.Body)
	}
	must.Succeed(t, last.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(last); err != nil {
		t.Errorf("a silent connection was kept: %v", err)
	}
}

// TestHostSoak reads a host under yes, and compares its memory early and late.
func TestHostSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("GRANTWIRE_SOAK"))
	if err != nil {
		t.Skip("set GRANTWIRE_SOAK=5m")
	}
	h := startRig(t, "yes")
	bearer := h.mint(controlproto.Observe)
	var peaks [5]int // KiB, in each fifth of the run
	var printed int64
	for start := time.Now(); time.Since(start) < length; {
		fifth := min(time.Since(start)*5/length, 4)
		printed = h.call(bearer, "shell_wait", `{"pattern":"never","timeout_ms":1000}`).Cursor
		if got := h.call(bearer, "shell_screen", "{}"); !strings.HasPrefix(got.Text, "y\ny") {
			t.Fatal(got.Body)
		}
		out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(h.cmd.Process.Pid)).Output() //nolint:gosec // a number
		must.Succeed(t, err)
		rss, err := strconv.Atoi(strings.TrimSpace(string(out)))
		must.Succeed(t, err)
		peaks[fifth] = max(peaks[fifth], rss)
	}
	if t.Logf("%d MB of output; peak resident KiB: %v", printed/1e6, peaks); peaks[4] > peaks[0]*5/4 {
		t.Error("memory grew")
	}
}
