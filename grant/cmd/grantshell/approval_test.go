//go:build linux || darwin

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/dev/must"
)

// A desk is the grantwire command, as the person who decides has it.
type desk struct {
	testing.TB
	binary string
	env    []string
}

func buildGrantwire(t testing.TB) string {
	binary := filepath.Join(t.TempDir(), "grantwire")
	build := exec.Command("go", "build", "-o", binary, "github.com/grantwire/grantwire/cmd/grantwire") //nolint:gosec // ours
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return binary
}

func TestApprovals(t *testing.T) {
	t.Parallel()
	binary := buildGrantwire(t)
	for name, test := range map[string]func(desk){
		"Go client": testGoClient, "TypeScript client": testTypeScriptClient, "unprinted bearer": testUnprintedBearer,
		"review": testReview, "ssh-agent": testSSHAgent, "confirmations": testConfirmations,
		"surroundings": testSurroundings, "quorum": testQuorum, "audit": testAudit, "remote review": testRemoteReview,
		"largest call": testLargestCall, "long list": testLongList,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(desk{TB: t, binary: binary})
		})
	}
}

func (d desk) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.Context(), d.binary, append([]string{"mcp"}, args...)...) //nolint:gosec // our own command
	cmd.Env = append(os.Environ(), d.env...)
	return cmd
}

// run wants the output to hold this text, and a failure only if the text starts with "!".
func (d desk) run(want string, args ...string) {
	d.Helper()
	want, fails := strings.CutPrefix(want, "!")
	if out, err := d.command(args...).CombinedOutput(); (err != nil) != fails || !strings.Contains(string(out), want) {
		d.Fatalf("%s: %v, want %q in:\n%.2000s", args, err, want, out)
	}
}

type pendingCall struct {
	Digest, Tool, Arguments, Role, Label string
	GrantID                              string    `json:"grant_id"`
	ExpiresAt                            time.Time `json:"expires_at"`
}

func (d desk) awaitPending(h *hostRig) pendingCall {
	d.Helper()
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(50 * time.Millisecond) {
		var got struct{ Pending []pendingCall }
		out, err := d.command("pending", "--json", h.Socket).Output()
		must.Succeed(d, err)
		if must.Succeed(d, json.Unmarshal(out, &got)); len(got.Pending) > 0 {
			return got.Pending[0]
		}
	}
	d.Fatal("no request came")
	return pendingCall{}
}

func (d desk) needs(program, file string) {
	_, err := exec.LookPath(program)
	if _, statErr := os.Stat(file); (err != nil || statErr != nil) && os.Getenv("CI") != "true" {
		d.Skipf("needs %s and %s", program, file)
	}
}

func startAskingRig(t testing.TB, flags ...string) *hostRig {
	return startRig(t, append(flags, "--allow-input", "--ask", "--", "cat")...)
}

type withBearer string

func (b withBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func testGoClient(d desk) {
	log := filepath.Join(d.TempDir(), "log")
	h := startAskingRig(d, "--log", log)
	var minted struct{ Bearer, ID string }
	out, err := d.command("grant", "--json", h.Socket, "My Agent", "controlInterrupt").Output()
	must.Succeed(d, err)
	must.Succeed(d, json.Unmarshal(out, &minted))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(d.Context(),
		&mcp.StreamableClientTransport{
			Endpoint: h.MCPURL, HTTPClient: &http.Client{Transport: withBearer(minted.Bearer)},
		}, nil)
	must.Succeed(d, err)
	defer session.Close()

	for _, c := range []struct{ tool, arguments, verb, result string }{
		{"shell_send", rigLine("refused-line"), "deny", "denied"},
		{"shell_interrupt", `{"operation_id":"00000000-0000-4000-8000-000000000000"}`, "deny", "denied"},
		{"shell_send", rigLine("approved-line"), "approve", "delivered"},
	} {
		done := make(chan string, 1)
		go func() {
			result, err := session.CallTool(d.Context(), &mcp.CallToolParams{
				Name: c.tool, Arguments: json.RawMessage(c.arguments),
			})
			text, _ := json.Marshal(result)
			done <- fmt.Sprint(string(text), err)
		}()
		got := d.awaitPending(h)
		want := pendingCall{got.Digest, c.tool, c.arguments, "controlInterrupt", "My Agent", minted.ID, got.ExpiresAt}
		if got != want || got.ExpiresAt.IsZero() {
			d.Errorf("got %+v, want %+v", got, want)
		}
		d.run(got.Digest, "pending", h.Socket)
		d.run("!32 to 64 hex digits", c.verb, h.Socket, got.Digest[:31])
		d.run(c.tool, c.verb, h.Socket, got.Digest[:32])
		if result := <-done; !strings.Contains(result, c.result) {
			d.Errorf("%s: got %s", c.verb, result)
		}
		d.run("!no longer pending", "approve", h.Socket, got.Digest)
	}
	text, err := os.ReadFile(log)
	if screen := h.await(minted.Bearer, "approved-line"); strings.Contains(screen, "refused") || err != nil ||
		strings.Count(string(text), "approval-decision-v2") != 3 || strings.Contains(string(text), "-line") {
		d.Errorf("the screen has %q, and the log:\n%s", screen, text)
	}
	d.run("!unknown role", "grant", "--role", "admin", h.Socket, "a")
	d.run("!takes the place of SCOPES", "grant", "--role", "observe", h.Socket, "a", "observe", "60")
	d.run("!asks for no approvals", "pending", startRig(d, "--", "cat").Socket)
}

func testTypeScriptClient(d desk) {
	d.needs("node", "testdata/tsclient/node_modules")
	h := startAskingRig(d, "--hold", "300ms")
	bearer := h.mint(controlproto.Control)
	node := exec.CommandContext(d.Context(), "node", "testdata/tsclient/approval.mjs", h.MCPURL, "from-node") //nolint:gosec // our own host's URL
	node.Stdin, node.Stderr = strings.NewReader(bearer), os.Stderr
	out, err := node.StdoutPipe()
	must.Succeed(d, err)
	must.Succeed(d, node.Start())
	lines := bufio.NewScanner(out)
	for range 2 {
		if !lines.Scan() {
			d.Fatal("the call was not held twice")
		}
	}
	d.run("from-node", "approve", h.Socket, d.awaitPending(h).Digest)
	_, _ = io.Copy(io.Discard, out)
	must.Succeed(d, node.Wait())
	h.await(bearer, "from-node")
	d.run(`{"pending":[],"approved":[]}`, "pending", "--json", h.Socket)
}

func testUnprintedBearer(d desk) {
	h := startRig(d, "--", "cat")
	d.run("gw_", "grant", h.Socket, "agent", "observe") // an earlier one with the same label stays
	live := func() (n int) {
		grants, err := h.control.List(d.Context())
		must.Succeed(d, err)
		for _, g := range grants {
			if g.Live {
				n++
			}
		}
		return n
	}
	for _, args := range [][]string{
		{h.Socket, "agent", "observe"}, {"--json", h.Socket, "agent", "observe"},
		{"--role", "observe", h.Socket, "agent"},
	} {
		for _, fault := range []string{"closed", "blocked", "read-only"} {
			r, w, err := os.Pipe()
			must.Succeed(d, err)
			cmd := d.command(append([]string{"grant"}, args...)...)
			switch cmd.Stdout = w; fault {
			case "closed":
				r.Close()
			case "read-only":
				cmd.Stdout = r
			case "blocked":
				must.Succeed(d, w.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
				for err == nil {
					_, err = w.Write(make([]byte, 4096))
				}
			}
			must.Succeed(d, cmd.Start())
			if fault == "blocked" {
				for start := time.Now(); live() < 2 && time.Since(start) < time.Minute; {
					time.Sleep(10 * time.Millisecond)
				}
				must.Succeed(d, cmd.Process.Signal(syscall.SIGTERM))
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || live() != 1 {
				d.Errorf("%s, %s: %v, and %d grants are live", args, fault, err, live())
			}
			r.Close()
			w.Close()
		}
	}
}

func TestPublicHost(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--public-host", "Shell.Example.com:8443", "--", "cat")
	bearer := h.mint(controlproto.Observe)
	for name, want := range map[string]int{"shell.example.com": 200, "other.example.com": 403} {
		r, _ := http.NewRequest(http.MethodPost, h.MCPURL,
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		r.Host, r.Header = name, http.Header{
			"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"},
		}
		response, err := h.web.Do(r)
		must.Succeed(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: got %s", name, response.Status)
		}
	}
	for _, flags := range []string{
		"--public-host https://a.example", "--ask", "--hold 1s", "--approver a", "--allow-input --ask --hold 0s",
	} {
		cmd := selfCommand(append([]string{"host"}, strings.Fields(flags+" -- true")...)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 {
			t.Errorf("%s: %s", flags, out)
		}
	}
}

func TestApprovalsWalkThrough(t *testing.T) {
	t.Parallel()
	server := filepath.Join(doctest.Clone(),
		"grant/policy/testdata/node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js")
	desk{TB: t}.needs("node", server)
	doctest.Page{
		Path: "docs/approvals.md", Needs: []string{"curl", "jq"}, Before: "unset XDG_CONFIG_HOME\n",
		Edits: []string{
			"npx -y @modelcontextprotocol/server-filesystem", "node " + server,
			`grantwire mcp approve "$SESSION" "$DIGEST"`, `grantwire mcp pending "$SESSION" | sed "s|$PWD|…|" > display
diff <(sed -n '/The call/,/└/p' display) <(sed -n '/^├─ The call/,/└/p' "$CLONE/docs/approvals.md")
grantwire mcp approve "$SESSION" "$(grep -om1 '[0-9a-f]\{32\}' display | sed -n 1p)"`,
			`$ grantwire control stop "$SESSION"`, "```\n```sh\n" + `head -c 75000 /dev/urandom | base64 > big
write "$(cat big)" | grep 'has not run'
grantwire mcp approve "$SESSION" "$(grantwire mcp pending --json "$SESSION" | jq -r .pending[-1].digest)" 2> shown
write "$(cat big)"; [ "$(cat site/note.txt)" = "$(cat big)" ]; grep -qF -- "$(tail -n 1 big)" shown
grantwire control stop "$SESSION"; wait $!`,
		},
	}.Run(t)
}
