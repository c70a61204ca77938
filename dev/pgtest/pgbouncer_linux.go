package pgtest

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
)

// PgBouncer starts a PgBouncer in transaction mode in front of the database at
// direct, a result of [URL], and returns the URL to connect to. Transactions
// take turns on a few server connections, so session state shows up as errors.
func PgBouncer(t testing.TB, direct string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil { // Debian's
			unavailable(t, "this test needs pgbouncer")
		}
	}
	u, err := url.Parse(direct)
	must.Succeed(t, err)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	target := fmt.Sprintf("host=%s port=%s user=%s", u.Hostname(), cmp.Or(u.Port(), "5432"), u.User.Username())
	if password, ok := u.User.Password(); ok {
		target += " password=" + password
	}
	h := newHome(t)
	config := fmt.Sprintf(`[databases]
* = %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
max_client_conn = 500
log_connections = 0
log_disconnections = 0
`, target, l.Addr().(*net.TCPAddr).Port)
	//nolint:gosec // the directory is private
	must.Succeed(t, os.WriteFile(filepath.Join(h.dir, "pgbouncer.ini"), []byte(config), 0o644))
	cmd := h.command(program, "pgbouncer.ini")
	cmd.Stderr = t.Output()
	l.Close()
	must.Succeed(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })

	u.Host, u.RawQuery = l.Addr().String(), "sslmode=disable"
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", u.Host)
		if err == nil {
			conn.Close()
			return u.String()
		}
		if time.Now().After(deadline) {
			t.Fatal("PgBouncer did not start: ", err)
		}
	}
}
