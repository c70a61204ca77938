// Package pgtest gives tests a real PostgreSQL. It imports no driver, and works
// through the server's own programs.
package pgtest

import (
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// URL returns a new, empty database on the server that GRANTWIRE_TEST_POSTGRES
// names, and drops it after the test.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("GRANTWIRE_TEST_POSTGRES")
	if server == "" {
		unavailable(t, "GRANTWIRE_TEST_POSTGRES is not set")
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("GRANTWIRE_TEST_POSTGRES is not a URL")
	}
	name := "test_" + strings.ToLower(rand.Text())
	psql := func(statement string) {
		run(t, exec.Command("psql", "-X", "-d", server, "-c", statement)) //nolint:gosec // the tester's own server
	}
	psql("CREATE DATABASE " + name)
	t.Cleanup(func() { psql("DROP DATABASE " + name + " WITH (FORCE)") })
	u.Path = "/" + name
	return u.String()
}

// unavailable skips the test, except in CI, where a skip would hide a gap.
func unavailable(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

func run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd.Path, err, out)
	}
}
