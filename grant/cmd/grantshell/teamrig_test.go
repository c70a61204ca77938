//go:build linux || darwin

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/keyfile"
)

// run runs grantshell to its end.
func run(args ...string) (stdout, stderr string, code int) {
	var out, errs strings.Builder
	cmd := selfCommand(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	_ = cmd.Run()
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func mustRun(t testing.TB, args ...string) string {
	t.Helper()
	stdout, stderr, code := run(args...)
	if code != 0 {
		t.Fatalf("%v: exit %d: %s", args, code, stderr)
	}
	return strings.TrimSuffix(stdout, "\n")
}

// A person has a key, and is in the default team if there is a database.
type person struct {
	address envelope.Address
	keyPath string
	signer  *envelope.Signer
}

func newPerson(t *testing.T, db string, node uint32) person {
	p := person{address: envelope.NewAddress(1, node), keyPath: filepath.Join(t.TempDir(), "key")}
	key, err := keyfile.Generate(keyfile.Ed25519)
	must.Succeed(t, err)
	must.Succeed(t, key.WriteFile(p.keyPath))
	p.signer, err = key.Signer(p.address)
	must.Succeed(t, err)
	if db != "" {
		mustRun(t, "member", "add", "--db", db, p.address.String(), p.keyPath)
	}
	return p
}

func (p person) args(s *serviceRig, command string, rest ...string) []string {
	return slices.Concat([]string{
		command, "--accounts", s.URL, "--key", p.keyPath, "--address", p.address.String(),
	}, rest)
}

func (p person) client(s *serviceRig, base http.RoundTripper) *team.Client {
	identity, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: p.signer, Audience: "127.0.0.1", URL: s.URL, Base: base,
	})
	must.Succeed(s.t, err)
	client, err := team.NewClient(team.ClientConfig{URL: s.URL, Member: team.MemberAt(p.address), Identity: identity})
	must.Succeed(s.t, err)
	return client
}

// A serviceRig is the account service in a process of its own.
type serviceRig struct {
	URL string
	t   *testing.T
	db  string
	cmd *exec.Cmd
	log bytes.Buffer // of every run; read it between runs
	web *http.Transport
}

func startService(t *testing.T, db string) *serviceRig {
	s := &serviceRig{URL: "http://127.0.0.1:0", t: t, db: db, web: &http.Transport{MaxIdleConnsPerHost: 64}}
	s.start()
	t.Cleanup(func() { s.stop(os.Kill); s.web.CloseIdleConnections() })
	return s
}

// start keeps the address, which another test may hold for a moment.
func (s *serviceRig) start() {
	s.t.Helper()
	for range 100 {
		s.cmd = selfCommand("accounts", "--json", "--db", s.db, "--listen", strings.TrimPrefix(s.URL, "http://"))
		s.cmd.Stderr = &s.log
		out, err := s.cmd.StdoutPipe()
		must.Succeed(s.t, err)
		must.Succeed(s.t, s.cmd.Start())
		var line struct{ URL string }
		if json.NewDecoder(out).Decode(&line) == nil {
			if line.URL != s.URL {
				s.URL = line.URL
			}
			return
		}
		if _ = s.cmd.Wait(); !strings.HasSuffix(s.log.String(), "address already in use\n") {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.t.Fatalf("the service did not start: %s", &s.log)
}

func (s *serviceRig) stop(sig os.Signal) (code int) {
	_ = s.cmd.Process.Signal(sig)
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

// eventually waits for what takes a poll or two.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func (h *hostRig) want(bearer, tool, args string, codes ...int) rigResult {
	h.t.Helper()
	got := h.call(bearer, tool, args)
	if !slices.Contains(codes, got.Code) {
		h.t.Fatalf("%s: got %d, want %s: %s", tool, got.Code, fmt.Sprint(codes), got.Body)
	}
	return got
}
