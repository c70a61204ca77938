//go:build linux || darwin

package main

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/seal"
)

const planted = "PLANTED9secret7value"

// A secret goes wherever one belongs, and wherever a slip could put it. Neither
// the answers nor the logs may have it. Each package tests its own types.
func TestPlantedSecretsStayHidden(t *testing.T) {
	db, log := teamtest.SQLite(t), filepath.Join(t.TempDir(), "log")
	s, owner := startService(t, db), newPerson(t, db, 1)
	h := startRig(t, owner.args(s, "--allow-input", "--log", log, "cat")...)
	// Printing a host reads all of it, so it must be paused for that.
	paused, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	var pause atomic.Bool
	pausable := roundTripper(func(r *http.Request) (*http.Response, error) {
		if pause.CompareAndSwap(true, false) {
			close(paused)
			<-resume
		}
		return s.web.RoundTrip(r)
	})
	l, own := newLibrarySession(s, owner, pausable), h.mint(controlproto.Control)
	request, err := l.owner.Ask(t.Context(), l.id, seal.V2)
	must.Succeed(t, err)
	got, err := request.Wait(t.Context(), nil)
	must.Succeed(t, err)
	var shown strings.Builder

	reportPath := s.URL + "/api/cli/sessions/" + l.id.String() + "/mcp/team-requests/x/delivery"
	for _, target := range []string{h.MCPURL, reportPath, s.URL + "/api/cli/sessions/" + l.id.String() + "/mcp/team"} {
		for _, bearer := range []string{planted, planted + " x", own, l.Token().Reveal()} {
			for _, body := range []string{`{"bearer":"` + planted + `"}`, `{"bearer":"` + planted} {
				r, _ := http.NewRequest(http.MethodPost, target+"?access_token="+planted, strings.NewReader(body))
				r.Header = http.Header{
					"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"}, "Accept": {"*/*"},
				}
				resp, err := h.web.Do(r)
				must.Succeed(t, err)
				fmt.Fprintln(&shown, resp.Header)
				_, _ = io.Copy(&shown, resp.Body)
				resp.Body.Close()
			}
		}
	}
	shown.WriteString(h.want(own, "shell_send", rigLine(planted), 200).Body)
	shown.WriteString(h.want(own, "shell_send", strings.Replace(rigLine(planted), planted, planted+`\n`, 1), 200).Body)
	password, _ := controlproto.ParsePassword(planted)
	_, err = h.control.Rotate(t.Context(), password)
	must.Succeed(t, err)

	keyText, err := os.ReadFile(owner.keyPath)
	must.Succeed(t, err)
	block, _ := pem.Decode(keyText)
	t.Setenv("GRANTWIRE_DB", "postgres://u:"+planted+"@"+strings.TrimPrefix(s.URL, "http://")+"/x?connect_timeout=1")
	for _, args := range [][]string{
		{"accounts"}, {"accounts", "--help"}, {"member", "list"},
		{"accounts", "--db", "postgres://u:" + planted + "@bad host/x"},
		{"accounts", "--db", "host=/nowhere password=" + planted},
		{"member", "list", "--db", "postgres:/u:" + planted + "@127.0.0.1/x"},
		{"member", "add", "--db", db, "000100000009", "--", string(keyText)},
		{"accounts", "--db", db, "--tls-cert", owner.keyPath, "--tls-key", string(keyText)},
		{"accounts", "--db", db, "--tls-cert", owner.keyPath, "--tls-key", owner.keyPath},
		{
			"team", "--accounts", "https://u:" + planted + "@127.0.0.1", "--key", owner.keyPath, "--address",
			"000100000001", l.id.String(),
		},
		{"team", "--accounts", s.URL, "--key", string(keyText), "--address", "000100000001", l.id.String()},
		owner.args(s, "team", planted), owner.args(s, "team", l.id.String(), planted),
	} {
		stdout, stderr, _ := run(args...)
		if stdout+stderr == "" {
			t.Errorf("%s said nothing", args[0])
		}
		shown.WriteString(stdout + stderr)
	}

	s.stop(syscall.SIGTERM)
	hostLog, err := os.ReadFile(log)
	if err != nil || len(hostLog) == 0 || s.log.Len() == 0 {
		t.Fatalf("a log is empty: %v", err)
	}
	pause.Store(true)
	<-paused
	all := shown.String() + string(hostLog) + s.log.String()
	for _, secret := range []string{
		planted, own, got.Bearer.Reveal(), l.Token().Reveal(), strings.Split(string(keyText), "\n")[1][24:],
		string(block.Bytes[16:]),
	} {
		for line := range strings.Lines(all) {
			if leaktest.Shows(line, []byte(secret)) {
				t.Errorf("a secret shows in: %s", line)
			}
		}
		leaktest.Check(t, l.Host, []byte(secret))
		leaktest.Check(t, request, []byte(secret))
		leaktest.Check(t, l.book, []byte(secret))
	}
}

func TestAStoreHidesItsPassword(t *testing.T) {
	u, err := url.Parse(pgtest.URL(t))
	must.Succeed(t, err)
	password, set := u.User.Password()
	if !set { // then the server asks for none
		password, u.User = planted, url.UserPassword(u.User.Username(), planted)
	}
	leaktest.Check(t, teamtest.Open(t, u.String()), []byte(password))
}
