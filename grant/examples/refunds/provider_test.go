package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/oidcauth"
	"github.com/grantwire/grantwire/keyfile"
)

// startProvider runs oidc-provider, which has a new key at each start.
func startProvider(t *testing.T, port string) (stop func()) {
	cmd := exec.CommandContext(t.Context(), "node", "demo/provider.mjs", port) //nolint:gosec // our own port
	cmd.Stderr = t.Output()
	must.Succeed(t, cmd.Start())
	stop = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if response, err := http.Get("http://127.0.0.1:" + port + "/jwks"); err == nil {
			response.Body.Close()
			return stop
		}
	}
	t.Fatal("the provider did not start")
	return nil
}

type tokens struct {
	Access string `json:"access_token"`
	ID     string `json:"id_token"`
}

const signInScript = `
import { auth } from "@modelcontextprotocol/sdk/client/auth.js";
import { signInAs } from "./signin.mjs";
const options = { serverUrl: process.argv[1], scope: "openid refunds" };
const sam = signInAs("sam", (authorizationCode) => auth(sam, { ...options, authorizationCode }));
await auth(sam, options);
console.log(JSON.stringify(sam.tokens()));`

// signInAt has the TypeScript SDK find the provider from a guard's metadata.
func signInAt(t *testing.T, resource string) (got tokens) {
	cmd := exec.Command("node", "--input-type=module", "-e", signInScript, resource) //nolint:gosec // our own server
	cmd.Dir, cmd.Stderr = "demo", os.Stderr
	must.Succeed(t, json.Unmarshal(must.Get(cmd.Output()), &got))
	if got.Access == "" || got.ID == "" {
		t.Fatal("the provider left out a token")
	}
	return got
}

func startGuard(t *testing.T, issuer string) (resource string) {
	web := httptest.NewUnstartedServer(nil)
	resource = "http://" + web.Listener.Addr().String() + "/mcp"
	config := oidcauth.Config{Issuer: issuer, Resource: resource, Scopes: []string{"refunds"}, Role: roleOf}
	approver := must.Get(must.Get(keyfile.Generate(keyfile.Ed25519)).VerifyKey())
	web.Config.Handler = must.Get(mcpguard.New(newServer(), mcpguard.Config{
		Book:     grant.NewBook(grant.Config{Roles: roles}),
		Approver: must.Get(approvals.NewQueue(approvals.Config{Approvers: []envelope.PublicKey{approver}})),
		SignIn:   must.Get(oidcauth.New(t.Context(), config)),
	}))
	web.Start()
	t.Cleanup(web.Close)
	return resource
}

func TestRealProvider(t *testing.T) {
	longtest.Skip(t)
	port := freePorts(1)[0]
	stop := startProvider(t, port)
	ours, other := startGuard(t, "http://127.0.0.1:"+port), startGuard(t, "http://127.0.0.1:"+port)
	expect := func(what, resource, token string, want int) {
		t.Helper()
		const call = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
		request := must.Get(http.NewRequest("POST", resource, strings.NewReader(call)))
		request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
		response := must.Get(http.DefaultClient.Do(request))
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: got %s, want %d", what, response.Status, want)
		}
	}

	first, foreign := signInAt(t, ours), signInAt(t, other)
	expect("an access token", ours, first.Access, 200)
	expect("an ID token", ours, first.ID, 401)
	expect("another server's token", ours, foreign.Access, 401)

	stop()
	expect("the provider is down, and its key is known", ours, first.Access, 200)
	expect("the provider is down, and its key is not known", other, foreign.Access, 503)

	startProvider(t, port)
	expect("the new key", ours, signInAt(t, ours).Access, 200)
	expect("the old key", ours, first.Access, 401)
}
