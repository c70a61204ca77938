//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/dev/must"
)

// bin holds the grantwire command and the control sockets, whose paths must be short.
var bin string

// TestMain also lets the test binary stand for filegate, and for a server that misbehaves.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "slow-server" {
		serveSlowly()
		return
	}
	if os.Getenv("BE_FILEGATE") != "" {
		main()
		return
	}
	bin = must.Get(os.MkdirTemp("/tmp", "filegate"))
	defer os.RemoveAll(bin)
	m.Run()
}

// serveSlowly marks each write as begun, and finishes it once a file lets it. It
// outlives its input.
func serveSlowly() {
	type write struct {
		Path    string `json:"path"`
		Content string `json:"content"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "slow"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "write_file"},
		func(_ context.Context, _ *mcp.CallToolRequest, in write) (*mcp.CallToolResult, any, error) {
			err := os.WriteFile(in.Path+".begun", nil, 0o600)
			for range 6000 {
				if exists(in.Path + ".go") {
					break
				}
				time.Sleep(10 * time.Millisecond)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "written"}}}, nil, err
		})
	log.Print(server.Run(context.Background(), &mcp.StdioTransport{}))
	time.Sleep(time.Minute)
}

func slowServer() []string { return []string{"--", must.Get(os.Executable()), "slow-server"} }

func realServer(t *testing.T, root string) []string {
	const script = "../../policy/testdata/node/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
	if !exists(script) && os.Getenv("CI") != "true" {
		t.Skip("run: npm ci --prefix grant/policy/testdata/node")
	}
	return []string{"--", "node", script, root}
}

func exists(path string) bool { return must.Err(os.Stat(path)) == nil }

func newRoot(t *testing.T) string { return must.Get(filepath.EvalSymlinks(t.TempDir())) }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until ", what)
		}
	}
}

var build = sync.OnceValue(func() error {
	return exec.Command("go", "build", "-C", "../../..", "-o", bin, "./cmd/grantwire").Run() //nolint:gosec // ours
})

func tryGrantwire(t *testing.T, args ...string) (string, error) {
	must.Succeed(t, build())
	cmd := exec.Command(filepath.Join(bin, "grantwire"), args...) //nolint:gosec // our own command
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%q: %w: %s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func grantwire(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tryGrantwire(t, args...)
	must.Succeed(t, err)
	return out
}

// newKey returns the files of a private key and of its public half.
func newKey(t *testing.T) (private, public string) {
	private = filepath.Join(t.TempDir(), "key")
	line := grantwire(t, "keygen", "--type", "ed25519", "-o", private)
	must.Succeed(t, os.WriteFile(private+".pub", []byte(line), 0o600))
	return private, private + ".pub"
}

// A gate is a filegate process.
type gate struct {
	addresses
	t      *testing.T
	cmd    *exec.Cmd
	stdout io.Reader
	stderr bytes.Buffer
}

func launch(t *testing.T, args ...string) *gate {
	socket := filepath.Join(must.Get(os.MkdirTemp(bin, "")), "control")
	g := &gate{t: t}
	args = append([]string{"--json", "--socket", socket}, args...)
	g.cmd = exec.Command(must.Get(os.Executable()), args...) //nolint:gosec // ourselves
	g.cmd.Env = append(g.cmd.Environ(), "BE_FILEGATE=1", "HOME="+t.TempDir(), "XDG_CONFIG_HOME=")
	g.stdout, g.cmd.Stderr = must.Get(g.cmd.StdoutPipe()), &g.stderr
	must.Succeed(t, g.cmd.Start())
	t.Cleanup(func() {
		if g.cmd.ProcessState == nil {
			g.signal(syscall.SIGTERM)
			g.exitCode()
		}
	})
	return g
}

func start(t *testing.T, server []string, flags ...string) *gate {
	t.Helper()
	g := launch(t, append(flags, server...)...)
	if err := json.NewDecoder(g.stdout).Decode(&g.addresses); err != nil {
		t.Fatalf("filegate exited with %d: %s", g.exitCode(), &g.stderr)
	}
	return g
}

func (g *gate) signal(s os.Signal) { must.Succeed(g.t, g.cmd.Process.Signal(s)) }

// exitCode also waits for the server and its children, which share standard error.
func (g *gate) exitCode() int {
	g.t.Helper()
	late := time.AfterFunc(30*time.Second, func() { _ = g.cmd.Process.Kill() })
	_ = g.cmd.Wait()
	if !late.Stop() {
		g.t.Errorf("filegate or its server did not end: %s", &g.stderr)
	}
	return g.cmd.ProcessState.ExitCode()
}

func (g *gate) mint(role string) string {
	return grantwire(g.t, "mcp", "grant", "--role", role, g.Socket, "Agent")
}

// digestOf waits for the request that shows this text.
func (g *gate) digestOf(text string) (digest string) {
	eventually(g.t, "a request is pending", func() bool {
		var list struct{ Pending []json.RawMessage }
		must.Succeed(g.t, json.Unmarshal([]byte(grantwire(g.t, "mcp", "pending", "--json", g.Socket)), &list))
		for _, entry := range list.Pending {
			var request struct{ Digest string }
			if must.Succeed(g.t, json.Unmarshal(entry, &request)); bytes.Contains(entry, []byte(text)) {
				digest = request.Digest
			}
		}
		return digest != ""
	})
	return digest
}

type arguments map[string]any

// call returns a result's text. That of anything else starts with "error" or "status".
func (g *gate) call(bearer, tool string, in arguments) string {
	return post(g.MCPURL, "", bearer, tool, in)
}

func post(url, host, bearer, tool string, in arguments) string {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
		tool, must.Get(json.Marshal(in)))
	req := must.Get(http.NewRequest("POST", url, strings.NewReader(body)))
	req.Host = host
	req.Header = http.Header{
		"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"}, "Accept": {"application/json"},
	}
	resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
	if err != nil {
		return "error: " + err.Error()
	}
	defer resp.Body.Close()
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	switch err := json.NewDecoder(resp.Body).Decode(&reply); {
	case err != nil || len(reply.Result.Content) == 0:
		return "status " + resp.Status
	case reply.Result.IsError:
		return "error: " + reply.Result.Content[0].Text
	}
	return reply.Result.Content[0].Text
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %.300q, want %q in it", got, want)
	}
}
