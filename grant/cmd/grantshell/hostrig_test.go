//go:build linux || darwin

package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
)

var plainBash = []string{"--", "env", "HISTFILE=", "bash", "--norc", "--noprofile"}

// A hostRig is a headless host in a process of its own.
type hostRig struct {
	host.Addresses
	t       testing.TB
	cmd     *exec.Cmd
	control controlproto.Client
	web     *http.Client
}

// rigSocket is short enough for a socket, which t.TempDir is not everywhere.
func rigSocket(t testing.TB) string {
	dir, err := os.MkdirTemp("/tmp", "gs")
	must.Succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func startRig(t testing.TB, args ...string) *hostRig {
	t.Helper()
	socket := rigSocket(t)
	h := &hostRig{t: t, control: controlproto.NewClient(socket), web: &http.Client{Transport: &http.Transport{}}}
	h.cmd = selfCommand(slices.Concat([]string{"host", "--json", "--socket", socket}, args)...)
	h.cmd.Stderr = os.Stderr
	out, err := h.cmd.StdoutPipe()
	must.Succeed(t, err)
	must.Succeed(t, h.cmd.Start())
	t.Cleanup(func() {
		h.web.CloseIdleConnections()
		if h.cmd.ProcessState == nil {
			if err := h.control.Stop(context.Background()); err != nil || h.exit() != 0 {
				t.Errorf("stop: %v, %v", err, h.cmd.ProcessState)
				_ = h.cmd.Process.Kill()
			}
		}
	})
	must.Succeed(t, json.NewDecoder(out).Decode(&h.Addresses))
	return h
}

func (h *hostRig) exit() int {
	defer time.AfterFunc(time.Minute, func() { _ = h.cmd.Process.Kill() }).Stop()
	_ = h.cmd.Wait()
	return h.cmd.ProcessState.ExitCode()
}

func (h *hostRig) mint(scopes controlproto.Scopes) string {
	h.t.Helper()
	bearer, err := h.control.Grant(h.t.Context(), controlproto.Grant{Scopes: scopes})
	must.Succeed(h.t, err)
	return bearer.Reveal()
}

type rigResult struct {
	Code                  int    `json:"-"`
	Body                  string `json:"-"`
	Text, Status, Outcome string
	Cursor                int64
	Cols, Rows            int
	Lost, More            bool
}

func (h *hostRig) call(bearer, tool, args string) rigResult {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
		tool, args)
	r, _ := http.NewRequest(http.MethodPost, h.MCPURL, strings.NewReader(body))
	r.Header = http.Header{
		"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"}, "Accept": {"*/*"},
	}
	response, err := h.web.Do(r)
	if err != nil {
		return rigResult{Body: err.Error()}
	}
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	var reply struct {
		Result struct{ StructuredContent rigResult }
	}
	_ = json.Unmarshal(got, &reply) // a refusal is not JSON
	result := reply.Result.StructuredContent
	result.Code, result.Body = response.StatusCode, string(got)
	return result
}

func rigLine(text string) string {
	var b [6]byte
	rand.Read(b[:])
	return fmt.Sprintf(`{"text":%q,"enter":true,"operation_id":"00000000-0000-4000-8000-%x"}`, text, b)
}

// await returns the output up to the first match.
func (h *hostRig) await(bearer, pattern string) string {
	h.t.Helper()
	got := h.call(bearer, "shell_wait", fmt.Sprintf(`{"cursor":0,"pattern":%q}`, pattern))
	if got.Outcome != "matched" {
		h.t.Fatalf("waiting for %s: %.500s", pattern, got.Body)
	}
	return got.Text
}
