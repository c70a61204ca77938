package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/stricttools"
	"github.com/grantwire/grantwire/strict"
	"github.com/grantwire/grantwire/strict/stricttest"
)

func TestTicket(t *testing.T) {
	longtest.Skip(t)
	stricttest.Check(t, ticket, Ticket{
		Tenant: "acme", Expires: time.Unix(1e9, 0), Targets: []string{"web"}, Labels: map[string]string{"env": "test"},
		Note: "one\ntwo",
	})
}

func TestFromGoThroughNodeToPython(t *testing.T) {
	node, python := stricttools.Node(t), stricttools.Python(t)
	t.Setenv("PYTHONPATH", "../../strict/python")
	t.Setenv("PYTHONUTF8", "1")
	write := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		must.Get(0, os.WriteFile(path, data, 0o600))
		return path
	}
	run := func(input []byte, command, script string, args ...string) ([]byte, error) {
		must.Get(os.ReadFile(script))                                                          // so that a change to it ends a cached pass
		cmd := exec.CommandContext(t.Context(), command, append([]string{script}, args...)...) //nolint:gosec // ours
		cmd.Stdin = bytes.NewReader(input)
		return cmd.CombinedOutput()
	}
	public, private, _ := ed25519.GenerateKey(nil)
	der, publicText := must.Get(x509.MarshalPKCS8PrivateKey(private)), base64.StdEncoding.EncodeToString(public)
	key := write(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	old, urgent := must.Get(sign(ticket, key, 0)), must.Get(sign(nextTicket, key, 9))
	expired := must.Get(ticket.Sign(private, Ticket{Tenant: "acme", Targets: []string{"a"}}))

	const job = "acme ['web-1', 'web-2'] {'env': 'staging', 'team': 'billing'} priority "
	for name, c := range map[string]struct {
		signed []byte
		reader *strict.Message[Ticket]
		want   string
	}{
		"this year's":           {old, ticket, job + "None\nRestart both.\nThen tell Zoë.\n"},
		"old ticket, new relay": {old, nextTicket, job + "None\n"},
		"new ticket, old relay": {must.Get(sign(nextTicket, key, 0)), ticket, job + "None\n"},
		"priority, new relay":   {urgent, nextTicket, job + "9\n"},
		"priority, old relay":   {urgent, ticket, "malformed: unknown key"},
		"changed on the way":    {bytes.Replace(old, []byte("staging"), []byte("prod"), 1), ticket, "bad-signature: "},
		"expired":               {expired, ticket, "Error: the ticket has expired"},
	} {
		description := write(c.reader.Describe())
		out, err := run(append(c.signed, '\n'), node, "relay.mjs", description, publicText)
		if err == nil {
			out, err = run(out, python, "worker.py", description)
		}
		if !strings.Contains(string(out), c.want) || (err == nil) != strings.HasPrefix(c.want, job) {
			t.Errorf("%s: %v\n%s", name, err, out)
		}
	}
	if signed, err := sign(ticket, key, 9); err == nil {
		t.Errorf("the old message dropped the priority: %s", signed)
	}
}
