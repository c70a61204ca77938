//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
)

func TestReplicasShareADatabase(t *testing.T) {
	for name, database := range map[string]func(testing.TB) string{
		"SQLite":     func(t testing.TB) string { return filepath.Join(t.TempDir(), "gate.db") },
		"PostgreSQL": pgtest.URL,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, db := newRoot(t), database(t)
			_, ann := newKey(t)
			bobKey, bob := newKey(t)
			stranger, _ := newKey(t)
			replica := func() *gate {
				return start(t, realServer(t, root),
					"--root", root, "--db", db, "--hold", "100ms", "--approver", ann, "--approver", bob)
			}
			a, b := replica(), replica()
			bearer, write := a.mint("editor"), arguments{"path": root + "/note", "content": "Hello"}
			contains(t, b.call(bearer, "write_file", write), "waiting for a person")
			digest := a.digestOf("Hello")

			a.signal(syscall.SIGTERM)
			b.signal(syscall.SIGKILL)
			if code := a.exitCode(); code != 0 || b.exitCode() == 0 {
				t.Fatalf("exit code %d: %s", code, &a.stderr)
			}
			a, b = replica(), replica()
			if _, err := tryGrantwire(t, "mcp", "pending", "--key", stranger, a.ApprovalsURL); err == nil {
				t.Error("a key that is no approver's read the calls")
			}
			grantwire(t, "mcp", "approve", "--key", bobKey, a.ApprovalsURL, digest)
			eventually(t, "the call has run", func() bool {
				return strings.HasPrefix(b.call(bearer, "write_file", write), "Successfully wrote")
			})
			read := arguments{"path": root + "/note"}
			contains(t, a.call(bearer, "read_text_file", read), "Hello")

			contains(t, grantwire(t, "mcp", "list", b.Socket), "Agent")
			grantwire(t, "mcp", "revoke-all", b.Socket)
			contains(t, a.call(bearer, "read_text_file", read), "status 401")
		})
	}
}

func TestReadsOfAnySize(t *testing.T) {
	longtest.Skip(t)
	t.Parallel()
	root := newRoot(t)
	file := func(name, start string, size int64, end string) string {
		f := must.Get(os.Create(filepath.Join(root, name)))
		defer f.Close()
		must.Get(f.WriteString(start))
		must.Succeed(t, f.Truncate(size)) // the rest is a hole
		must.Get(f.WriteAt([]byte(end), size-int64(len(end))))
		return f.Name()
	}
	text := strings.Repeat(strings.Repeat("x", 63)+"\n", maxRead/64)
	small, largest := file("small", "1\n2\n3", 5, ""), file("largest", text, maxRead, "")
	huge := file("huge", "first\nsecond\n", 1<<36, "\nlast")
	must.Succeed(t, syscall.Mkfifo(root+"/pipe", 0o600))
	g := start(t, realServer(t, root), "--root", root)
	bearer, other := g.mint("reader"), g.mint("reader")

	tooLarge := "error: " + errTooLarge.Error()
	for _, c := range []struct {
		in   arguments
		want string
	}{
		{arguments{"path": small, "head": 2}, "1\n2"},
		{arguments{"path": small, "tail": 1, "head": nil}, "3"},
		{arguments{"path": largest}, text},
		{arguments{"path": file("9MB", text, 9_000_000, "")}, tooLarge},
		{arguments{"path": file("escapes", "", 3<<20, "")}, tooLarge}, // each NUL takes 12 bytes
		{arguments{"path": huge}, tooLarge},
		{arguments{"path": huge, "head": 2}, "first\nsecond"},
		{arguments{"path": huge, "head": 3}, "error: " + errLongLine.Error()},
		{arguments{"path": small, "head": 9}, "1\n2\n3"},
		{arguments{"path": root + "/9MB", "head": maxRead}, tooLarge},
		{arguments{"path": root + "/escapes", "head": 1}, "error: " + errLongLine.Error()},
		{arguments{"path": huge, "tail": 1}, "last"},
		{arguments{"path": huge, "tail": 2}, tooLarge},
		{arguments{"paths": []string{small, largest}}, tooLarge},
		{arguments{"path": root + "/pipe"}, fmt.Sprintf("error: %q is not a regular file", root+"/pipe")},
	} {
		tool := "read_text_file"
		if c.in["paths"] != nil {
			tool = "read_multiple_files"
		}
		if got := g.call(bearer, tool, c.in); got != c.want {
			t.Errorf("%v: got %.200q, want %.200q", c.in, got, c.want)
		}
		contains(t, g.call(other, "read_text_file", arguments{"path": small}), "1\n2\n3")
	}
}

func TestStopDuringACall(t *testing.T) {
	for name, finishes := range map[string]bool{"that finishes": true, "that hangs": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := newRoot(t)
			key, public := newKey(t)
			g := start(t, slowServer(), "--root", root, "--approver", public, "--db", t.TempDir()+"/gate.db")
			bearer := g.mint("editor")
			write := func(content string) chan string {
				answer := make(chan string, 1)
				in := arguments{"path": root + "/a", "content": content}
				go func() { answer <- g.call(bearer, "write_file", in) }()
				return answer
			}
			running, held := write("approved text"), write("undecided text")
			grantwire(t, "mcp", "approve", "--key", key, g.Socket, g.digestOf("approved text"))
			g.digestOf("undecided text")
			eventually(t, "the call runs", func() bool { return exists(root + "/a.begun") })

			g.signal(syscall.SIGTERM)
			contains(t, <-held, "has not run")
			if finishes {
				must.Succeed(t, os.WriteFile(root+"/a.go", nil, 0o600))
				contains(t, <-running, "written")
			}
			if code := g.exitCode(); code != 0 || strings.Contains(g.stderr.String(), "did not finish") == finishes {
				t.Errorf("exit code %d: %s", code, &g.stderr)
			}
		})
	}
}

func TestStopWhileTheServerHangsAtItsStart(t *testing.T) {
	t.Parallel()
	root := newRoot(t)
	g := launch(t, "--root", root, "--", "sh", "-c", `trap '' TERM; sleep 60 & touch "$0"; wait`, root+"/started")
	eventually(t, "the server starts", func() bool { return exists(root + "/started") })
	g.signal(syscall.SIGTERM)
	if code := g.exitCode(); code != 0 {
		t.Errorf("exit code %d: %s", code, &g.stderr)
	}
}

func TestBehindALoadBalancer(t *testing.T) {
	t.Parallel()
	root, address := newRoot(t), freeAddress()
	g := start(t, slowServer(), "--root", root, "--hold", "1ms", "--listen", address, "--url", "https://Files.example/")
	contains(t, g.MCPURL, "https://Files.example/mcp")
	contains(t, g.ApprovalsURL, "https://Files.example/approvals/")
	bearer, write := g.mint("editor"), arguments{"path": root + "/a", "content": ""}
	contains(t, post("http://"+address+"/mcp", "files.example", bearer, "write_file", write), "waiting for a person")
	contains(t, post("http://"+address+"/mcp", "other.example", bearer, "write_file", write), "status 403")
	health := must.Get(http.Get("http://" + address + "/healthz"))
	health.Body.Close()
	contains(t, health.Status, "200")
}

func freeAddress() string {
	l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	root, closed := newRoot(t), freeAddress()
	for _, c := range []struct{ flag, value, want string }{
		{"--db", "postgres://u:hunter2@" + closed + "/db", "opening the database"},
		{"--db", "postgres://u:hunter2@127.0.0.1:port/db", "a URL like postgres://"},
		{"--db", "postgres://u:hunter2%zz@" + closed + "/db", "a URL like postgres://"},
		{"--db", "mysql://u:hunter2@" + closed + "/db", "a URL like postgres://"},
		{"--db", root + "/gate.db", "under --root"},
		{"--url", "https://u:hunter2@files.example", "no user, password"},
		{"--url", "http://files.example", "must be https"},
		{"--url", "https://files.example/mcp", "no path"},
		{"--listen", ":0", "need TLS"},
		{"--approver", root + "/missing.pub", "missing.pub"},
	} {
		g := launch(t, append([]string{"--root", root, c.flag, c.value}, slowServer()...)...)
		if code := g.exitCode(); code <= 0 || strings.Contains(g.stderr.String(), "hunter2") {
			t.Errorf("%s: exit code %d: %s", c.value, code, &g.stderr)
		}
		contains(t, g.stderr.String(), c.want)
	}
}

func TestEndsWithItsServer(t *testing.T) {
	t.Parallel()
	g := launch(t, "--root", newRoot(t), "--", "false")
	if g.exitCode() != 1 {
		t.Error("filegate did not fail")
	}
	contains(t, g.stderr.String(), "starting the filesystem server")

	root := newRoot(t)
	server := []string{"--", "sh", "-c", `echo $$ > "$0"; exec "$1" slow-server`, root + "/pid", os.Args[0]}
	g = start(t, server, "--root", root)
	pid := must.Get(strconv.Atoi(strings.TrimSpace(string(must.Get(os.ReadFile(root + "/pid"))))))
	must.Succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	if g.exitCode() != 1 {
		t.Error("filegate did not fail")
	}
	contains(t, g.stderr.String(), "the filesystem server ended")
}
