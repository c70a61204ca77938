package team_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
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

// A body is taken only if it has just the keys of its route, each once, and one
// that is refused has no effect.
func FuzzRequestBodies(f *testing.F) {
	routes := []struct {
		method, path string
		keys         []string
	}{
		{"PUT", "", []string{"team"}},
		{"POST", "/commands", []string{"action", "signed"}},
		{"POST", "/mcp/team", []string{"requestId", "recipientPublicKey", "signature"}},
		{"POST", "/mcp/team-requests/REQUEST/delivery", []string{"grantId", "expiresAt", "delivery", "signature"}},
		{"POST", "/mcp/team-requests/REQUEST/revoke-ack", []string{"refusal"}},
	}
	f.Add(uint8(0), `{}`)
	f.Add(uint8(0), `null`)
	f.Add(uint8(0), `{"team":"TEAM"}`)
	f.Add(uint8(1), `{"action":"withdraw","signed":"x"}`)
	f.Add(uint8(1), `{"action":"remove","signed":"x"}`)
	f.Add(uint8(1), `{"action":"show","signed":"\u0000"}`)
	f.Add(uint8(2), `{"requestId":"../x","recipientPublicKey":"KEY","signature":"x"}`)
	for _, more := range append(wider, ``) {
		f.Add(uint8(2),
			`{`+strings.TrimPrefix(more+`,"requestId":"r","recipientPublicKey":"KEY","signature":"x"}`, ","))
	}
	for _, ends := range []string{"SOON", "LATE", "0", "9223372036854775807"} {
		f.Add(uint8(3), `{"grantId":"0000000000000000000000","expiresAt":`+ends+`,"delivery":SEALED,"signature":"x"}`)
	}
	f.Add(uint8(3), `{"grantId":"0000000000000000000000","expiresAt":SOON,"bearer":"hunter2"}`)
	f.Add(uint8(3), `{"grantId":"0000000000000000000000","expiresAt":SOON,"delivery":"hunter2","signature":"x"}`)
	f.Add(uint8(4), `{"refusal":"not-covered"}`)
	f.Add(uint8(4), `{"refusal":"hunter2"}`)
	r := newRig(f, teamtest.SQLite(f), accounts.Limits{})
	f.Fuzz(func(t *testing.T, n uint8, body string) {
		route, w := routes[int(n)%len(routes)], newWorld(t, r)
		w.step(op{Kind: allow})
		w.step(op{Kind: ask, Who: 1})
		q, limit := w.requests[0].Load(), r.now().Add(12*time.Hour).UnixMilli()
		sealed := must.Get(seal.Seal(q.key.PublicKey(), seal.Vault{Session: "s", Account: "a"}, []byte("x")))
		fill := strings.NewReplacer("REQUEST", q.RequestID, "TEAM", string(w.name), "KEY", q.key.PublicKey().String(),
			"SEALED", fmt.Sprintf("%q", sealed), "SOON", fmt.Sprint(limit), "LATE", fmt.Sprint(limit+1))
		body, caller := fill.Replace(body), asMember(w.people[0])
		if strings.Contains(route.path, "REQUEST") {
			caller = w.asHost(0)
		}
		_, before := r.do(w.asHost(0), "GET", w.path(0)+"/poll", "")
		status, reply := r.do(caller, route.method, w.path(0)+fill.Replace(route.path), body)
		_, after := r.do(w.asHost(0), "GET", w.path(0)+"/poll", "")
		if strings.Contains(reply, "hunter2") {
			t.Fatalf("the reply repeats the body: %s", reply)
		}
		if taken := status == 200 || status == 504; taken == (before == after) || !taken && status/100 != 4 {
			t.Fatalf("%d %s changed\n%s to\n%s", status, reply, before, after)
		} else if !taken {
			return
		}
		var got struct{ ExpiresAt int64 }
		_ = json.Unmarshal([]byte(body), &got)
		keys, values := members(body)
		undeclared := func(k string) bool { return !slices.Contains(route.keys, k) }
		if len(keys) != len(values) || slices.ContainsFunc(keys, undeclared) || got.ExpiresAt > limit {
			t.Fatalf("took %s", body)
		}
	})
}

// script answers each request with the next of its replies, and then with {}.
func script(t *testing.T, replies ...string) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		path := r.URL.EscapedPath()
		if !strings.HasPrefix(path, "/api/") || strings.ContainsAny(path, "%.") || strings.Count(path, "/") > 8 {
			t.Errorf("a reply has led to %s", r.URL)
		}
		replies = append(replies, "{}")
		body := replies[0]
		replies = replies[1:]
		return &http.Response{StatusCode: 200, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func FuzzLiveAnswer(f *testing.F) {
	for _, seed := range []string{
		yes, `{"authorized":false}`, `{"\u0061uthorized":true,"x":[{}]}`, `{"authorized":true,"authorized":true}`,
		`[true]`, `null`, "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, err := liveCheck("http://localhost", script(t, body)).Authorized(background, someone, grantOf(0))
		keys, values := members(body)
		says := values["authorized"] == "true" && len(keys) == len(values) && len(body) <= 1024
		if err == nil && (got != says || !json.Valid([]byte(body))) ||
			err != nil && (got || !errors.Is(err, team.ErrUnavailable)) {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

// No reply without a signature makes a host mint or touch the owner's grants,
// gives a teammate a bearer, or passes for the host's status.
func FuzzReplyBodies(f *testing.F) {
	for _, seed := range []string{
		`{"token":"t","team":"red"}`, `{"team":"red"}`, `{"status":"pending"}`, `{"signed":"a b c {}"}`,
		`{"members":[{"member":"x"}]}`,
		`{"status":"issued","grantId":"OWNERS","expiresAt":1,"bearer":"bare"}`,
		`{"mcpTeamAccess":true,"requests":[{"requestId":"r","requesterUid":"x control 86400","signature":"a b c"}]}`,
		`{"requests":[{"requestId":"../x","requesterUid":"x"}],"revocations":["r?"]}`, `{"revocations":["OWNERS"]}`,
		`{"command":{"commandId":"c","action":"allow","body":"a b c {}"}}`,
		`{"command":{"commandId":"../..","action":"remove"}}`,
	} {
		f.Add(seed)
	}
	signer, known := newSigner(), filepath.Join(f.TempDir(), "known")
	f.Fuzz(func(t *testing.T, body string) {
		book := grant.NewBook(grant.Config{MaxScopes: controlproto.Control})
		defer book.Close()
		own, _, _ := book.Mint(background, controlproto.Grant{Scopes: controlproto.Control})
		body = strings.ReplaceAll(body, "OWNERS", own.String())
		client := func(replies ...string) *team.Client {
			return must.Get(team.NewClient(team.ClientConfig{
				URL: "http://localhost", Member: someone, Identity: script(t, replies...), Signer: signer,
				KnownMembers: known,
			}))
		}
		session := client().NewSessionID()

		for _, opened := range []string{body, `{"token":"t","team":"red"}`} {
			host := must.Get(team.NewHost(team.HostConfig{
				Owner: client(opened), Session: session, Book: book, Transport: script(t, body), Logger: quiet,
			}))
			_, _ = host.Sync(background), host.Sync(background)
		}
		if list := must.Get(book.List(background)); len(list) != 1 || !list[0].Live {
			t.Errorf("the host has %+v", list)
		}

		_, withdrawErr := client(body).Withdraw(background, session)
		if _, allowErr := client(body, body).Allow(background, session, 0); withdrawErr == nil || allowErr == nil {
			t.Error("the service spoke for the host")
		}

		ended, cancel := context.WithCancel(background) // one fetch, and no waiting
		cancel()
		if _, err := must.Get(client("{}", body).Ask(background, session, seal.V2)).Wait(ended, nil); err == nil {
			t.Error("a teammate took a bearer")
		}
	})
}
