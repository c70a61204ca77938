package team_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// members reads an object's members in order, repeats included, with a decoder
// that the product does not use.
func members(body string) (keys []string, values map[string]string) {
	d, values := json.NewDecoder(strings.NewReader(body)), map[string]string{}
	if open, _ := d.Token(); open != json.Delim('{') || !json.Valid([]byte(body)) || !utf8.ValidString(body) {
		return []string{"no object"}, nil
	}
	for d.More() {
		var value json.RawMessage
		key, _ := d.Token()
		_ = d.Decode(&value)
		keys, values[key.(string)] = append(keys, key.(string)), string(value)
	}
	return keys, values
}

// A body is taken only if it has just the keys of its route, each once, and says
// what then happens.
func FuzzRequestBodies(f *testing.F) {
	routes := []struct {
		method, path string
		keys         []string
	}{
		{"PUT", "", []string{"team"}},
		{"PUT", "/automation", []string{"mcpTeamAccess", "version"}},
		{"POST", "/mcp/team", []string{"recipientPublicKey", "scopes"}},
		{"POST", "/mcp/team-requests/REQUEST/grant", []string{"grantId", "expiresAt", "bearer"}},
	}
	f.Add(uint8(0), `{}`)
	f.Add(uint8(0), `null`)
	f.Add(uint8(0), `{"team":"TEAM"}`)
	f.Add(uint8(1), `{"mcpTeamAccess":false}`)
	f.Add(uint8(1), `{"mcpTeamAccess":true,"version":VERSION}`)
	f.Add(uint8(1), `{"mcpTeamAccess":true}`)
	f.Add(uint8(1), `{"mcpTeamAccess":null}`)
	f.Add(uint8(2), `{"recipientPublicKey":"KEY","scopes":["observe"]}`)
	for _, more := range wider {
		f.Add(uint8(2), `{"recipientPublicKey":"KEY",`+more+`}`)
	}
	for _, ends := range []string{"SOON", "LATE", "0", "9223372036854775807"} {
		f.Add(uint8(3), `{"grantId":"0000000000000000000000","expiresAt":`+ends+`,"bearer":"hunter2"}`)
	}
	f.Add(uint8(3), `{"grantId":"0000000000000000000000","expiresAt":SOON,"bearer":"hunter2 \n"}`)
	r := newRig(f, teamtest.SQLite(f), accounts.Limits{})
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		route, w := routes[int(n)%len(routes)], newWorld(t, r)
		w.step(op{Kind: allow})
		w.step(op{Kind: ask, Who: 1})
		q, version, limit := w.requests[0].Load(), fmt.Sprint(w.sessions[0].version+1), r.now().Add(12*time.Hour).UnixMilli()
		fill := strings.NewReplacer("REQUEST", q.RequestID, "TEAM", string(w.name), "VERSION", version, "KEY", q.key.PublicKey().String(),
			"SOON", fmt.Sprint(limit), "LATE", fmt.Sprint(limit+1))
		body, caller := fill.Replace(body), asMember(w.people[0])
		if route.keys[0] == "grantId" {
			caller = w.asHost(0)
		}
		status, reply := r.do(caller, route.method, w.path(0)+fill.Replace(route.path), body)
		on := must(r.client(w.people[0], r.Client().Transport).Consent(background, w.sessions[0].id)).On
		if strings.Contains(reply, "hunter2") {
			t.Fatalf("the reply repeats the body: %s", reply)
		}
		if status != 200 {
			if status/100 != 4 || !on || w.step(op{Kind: fetch, Who: 1}) != "pending" {
				t.Fatalf("a refusal is no 4xx, or had an effect: %d %s", status, reply)
			}
			return
		}
		keys, values := members(body)
		if len(keys) != len(values) || slices.ContainsFunc(keys, func(k string) bool { return !slices.Contains(route.keys, k) }) {
			t.Fatalf("took the keys %q", keys)
		}
		var got struct {
			Scopes    []string
			ExpiresAt int64
			Bearer    string
		}
		_ = json.Unmarshal([]byte(body), &got)
		ok := map[string]func() bool{
			"team":               func() bool { return !on },
			"mcpTeamAccess":      func() bool { return values["mcpTeamAccess"] == fmt.Sprint(on) && (!on || values["version"] == version) },
			"recipientPublicKey": func() bool { return got.Scopes == nil || slices.Equal(got.Scopes, []string{"observe"}) },
			"grantId": func() bool {
				_, reply := r.do(asMember(w.people[1]), "GET", w.path(0)+"/mcp/team/"+q.RequestID, "")
				_, fetched := members(reply)
				reply = strings.Replace(reply, fetched["grantId"], `"`+grantOf(0).String()+`"`, 1)
				return got.ExpiresAt <= limit && got.ExpiresAt > r.now().UnixMilli() && w.open(op{Who: 1}, q, reply) == got.Bearer
			},
		}[route.keys[0]]()
		if !ok {
			t.Fatalf("took %s", body)
		}
	})
}

// script answers each request with the next of its replies, and then with {}.
func script(t *testing.T, replies ...string) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		if path := r.URL.EscapedPath(); !strings.HasPrefix(path, "/api/") || strings.ContainsAny(path, "%.") || strings.Count(path, "/") > 8 {
			t.Errorf("a reply has led to %s", r.URL)
		}
		replies = append(replies, "{}")
		body := replies[0]
		replies = replies[1:]
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func FuzzLiveAnswer(f *testing.F) {
	for _, seed := range []string{yes, `{"authorized":false}`, `{"\u0061uthorized":true,"x":[{}]}`, `{"authorized":true,"authorized":true}`, `[true]`, `null`, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := liveCheck("http://localhost", script(t, body)).Authorized(background, someone, grantOf(0))
		keys, values := members(body)
		says := values["authorized"] == "true" && len(keys) == len(values) && len(body) <= 1024
		if err == nil && (got != says || !json.Valid([]byte(body))) || err != nil && (got || !errors.Is(err, team.ErrUnavailable)) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

// No reply makes a host mint more than a team grant or touch the owner's, gives
// a teammate a bearer that was not sealed to them, or confirms a withdrawal that
// it does not state.
func FuzzReplyBodies(f *testing.F) {
	for _, seed := range []string{
		`{"token":"t","team":"red"}`, `{"mcpTeamAccess":false,"version":1,"team":"red"}`, `{"mcpTeamAccess":true,"version":1,"team":"red"}`, `{"team":"red"}`,
		`{"requestId":"r","expiresAt":1}`, `{"requestId":"../../automation"}`, `{"status":"pending"}`,
		`{"status":"issued","grantId":"OWNERS","expiresAt":1,"sealedToRecipient":false,"bearer":"bare"}`,
		`{"issues":[{"requestId":"r","requesterUid":"x control 86400","action":"issue","scopes":["input"]}],"revocations":[]}`,
		`{"issues":[{"requestId":"../x","requesterUid":"x","action":"issue"}],"revocations":[{"requestId":"r?","requesterUid":"x","action":"revoke"}]}`,
		`{"revocations":[{"requestId":"r","requesterUid":"x","action":"revoke","grantId":"OWNERS"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		session, book := controlproto.NewSessionID(), grant.NewBook(grant.Config{MaxScopes: controlproto.Control})
		defer book.Close()
		own, _, _ := book.Mint(background, controlproto.Grant{Scopes: controlproto.Control})
		body = strings.ReplaceAll(body, "OWNERS", own.String())
		client := func(transport http.RoundTripper) *team.Client {
			return must(team.NewClient(team.ClientConfig{URL: "http://localhost", Member: someone, Identity: transport}))
		}

		for _, opened := range []string{body, `{"token":"t","team":"red"}`} {
			host := must(team.NewHost(team.HostConfig{Owner: client(script(t, opened)), Session: session, Book: book, Transport: script(t, body), Logger: quiet}))
			_, _ = host.Sync(background), host.Sync(background)
		}
		for _, g := range must(book.List(background)) {
			if g.ID != own && (len(g.Scopes) != 1 || !strings.HasPrefix(string(g.Label), "team:") || g.ExpiresAt.Sub(g.CreatedAt) > time.Hour) || !book.Live(own) {
				t.Errorf("the host has %+v", g)
			}
		}

		_, values := members(body)
		if _, err := client(script(t, body)).Withdraw(background, session); err == nil && values["mcpTeamAccess"] != "false" {
			t.Error("a withdrawal was confirmed")
		}

		ended, cancel := context.WithCancel(background) // one fetch, and no waiting
		cancel()
		for _, asked := range []string{body, `{"requestId":"r"}`} {
			if request, err := client(script(t, asked, body)).Ask(background, session, seal.V2); err == nil {
				if _, err := request.Wait(ended, nil); err == nil {
					t.Error("a teammate took a bearer")
				}
			}
		}
	})
}
