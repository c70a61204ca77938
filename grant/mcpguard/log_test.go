package mcpguard_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestLog(t *testing.T) {
	var log bytes.Buffer
	f := newFixture(t, mcpguard.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for range 100 { // unauthenticated clients are rate-limited apart
		f.post(controlproto.NewBearer(), call("observe"))
	}
	if n := strings.Count(log.String(), "outcome=bad-bearer"); n != 60 {
		t.Errorf("unauthenticated clients got %d lines", n)
	}
	bearer := f.mint(controlproto.Observe)
	for _, body := range []string{call("observe"), call("input"), call(secret), message(secret, "{}")} {
		f.post(bearer, body)
	}
	f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
		if mcpguard.GrantFrom(ctx) != must.Get(f.book.Check(bearer)) {
			t.Error("the tool has the wrong grant")
		}
		panic(secret)
	}
	f.post(bearer, call("observe")).want(t, 200, false)
	for _, want := range []string{"allowed grant=%s method=tools/call tool=observe", "lacks-scope grant=%s method=tools/call tool=input", "undeclared grant=%s", "panicked grant=%s"} {
		if want = fmt.Sprintf("outcome="+want, must.Get(f.book.Check(bearer))); !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
	if !strings.Contains(log.String(), `msg="mcp handler panicked" type=string stack=`) {
		t.Errorf("the log lacks the panic's stack:\n%s", &log)
	}
	id := must.Get(f.book.Check(bearer)).ID()
	f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return f.book.RevokeAll(ctx) }
	f.post(bearer, call("observe"))
	f.post(bearer, call("observe"))
	if n := strings.Count(log.String(), "outcome=revoked grant="+id.String()); n != 2 {
		t.Errorf("want a revoked call and a refused one, got %d", n)
	}
	if strings.Contains(log.String(), secret) || strings.Contains(log.String(), bearer.Reveal()) {
		t.Errorf("the log has a secret:\n%s", &log)
	}
}

func TestLogRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		f := newFixture(t, mcpguard.Config{
			Book:      grant.NewBook(grant.Config{Roles: policy.Roles{"r": {Tools: policy.Tools{"hidden": {Ask: true}}}}}),
			Methods:   map[string]controlproto.Scope{"future/peek": "input"},
			LiveCheck: liveFunc(func() (bool, error) { return false, errors.New("down") }),
			Approver:  newPerson(t, never).queue,
			Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == slog.TimeKey || a.Key == slog.MessageKey || a.Key == "grant" || a.Key == "duration" {
					return slog.Attr{}
				}
				return a
			}})),
		})
		check := func(r *http.Request, want ...string) {
			t.Helper()
			log.Reset()
			if f.do(r); log.String() != "level="+strings.Join(want, "\nlevel=")+"\n" {
				t.Errorf("got %q, want %q", &log, want)
			}
		}
		bearer, ping := f.mint(controlproto.Observe), message("ping", "{}")
		for body, want := range map[string]string{
			ping:                         "INFO outcome=allowed method=ping",
			message("future/peek", "{}"): "WARN outcome=lacks-scope method=future/peek",
			message("prompts/get", `{"name":"input"}`): "WARN outcome=undeclared method=prompts/get",
		} {
			check(request("http://localhost/", bearer, body), want)
		}
		check(sessionless(bearer, "future/poke", "", `"a":1`), "WARN outcome=undeclared")
		check(calling(f.mintRole("r"), "hidden"), "INFO outcome=pending method=tools/call tool=hidden")
		check(calling(f.mintTeam(), "observe"), "WARN outcome=unavailable method=tools/call tool=observe cause=down")
		check(batch(bearer, call("input"), ping), "WARN outcome=lacks-scope method=tools/call tool=input", "INFO outcome=allowed method=ping", "INFO outcome=allowed")
		check(batch(bearer, ping, ping).WithContext(hungUp()), "INFO outcome=disconnected method=ping")
		check(calling(f.mint(controlproto.Observe), "block"), "WARN outcome=expired method=tools/call tool=block")
	})
}
