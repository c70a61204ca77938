package pgtest

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
)

// A Server is a private PostgreSQL on loopback, which a test may crash.
type Server struct {
	URL string

	t         testing.TB
	home      home
	bin       string
	arguments []string
	running   *os.Process
	exited    chan struct{}
	killed    bool
	log       bytes.Buffer // of the last start; read it only once exited is closed
}

// StartServer makes and starts a server with settings such as "fsync=on". It
// runs only where [URL] would.
func StartServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	bin, err := exec.Command("pg_config", "--bindir").Output()
	if err != nil || os.Getenv("GRANTWIRE_TEST_POSTGRES") == "" {
		unavailable(t, "this test needs GRANTWIRE_TEST_POSTGRES, and pg_config on the PATH")
	}
	s := &Server{t: t, bin: strings.TrimSpace(string(bin)), home: newHome(t)}
	t.Cleanup(s.stop)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	s.URL = fmt.Sprintf("postgres://postgres@%s/postgres", l.Addr())
	s.arguments = []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(l.Addr().(*net.TCPAddr).Port), "-k", ""}
	for _, setting := range settings {
		s.arguments = append(s.arguments, "-c", setting)
	}
	run(t, s.command("initdb", "-A", "trust", "-U", "postgres", "--no-sync", "-D", "data"))
	l.Close()
	s.Start()
	return s
}

func (s *Server) command(name string, arguments ...string) *exec.Cmd {
	return s.home.command(filepath.Join(s.bin, name), arguments...)
}

// A home is a directory and a user for a server that refuses to run as root.
type home struct {
	dir  string
	user *syscall.Credential
}

func newHome(t testing.TB) home {
	dir, err := os.MkdirTemp("/tmp", "pgtest") // t.TempDir is closed to the server's user
	must.Succeed(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	if os.Geteuid() != 0 {
		return home{dir: dir}
	}
	u, err := user.Lookup("postgres")
	must.Succeed(t, err)
	h := home{dir, new(syscall.Credential)}
	_, err = fmt.Sscan(u.Uid+" "+u.Gid, &h.user.Uid, &h.user.Gid)
	must.Succeed(t, err)
	must.Succeed(t, os.Chown(dir, int(h.user.Uid), int(h.user.Gid)))
	return h
}

func (h home) command(path string, arguments ...string) *exec.Cmd {
	cmd := exec.Command(path, arguments...) //nolint:gosec // the server's own programs
	// A test that panics or times out runs no cleanup.
	cmd.Dir, cmd.SysProcAttr = h.dir, &syscall.SysProcAttr{Credential: h.user, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Start starts the server after Kill, and waits until it has recovered.
func (s *Server) Start() {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if s.running == nil {
			s.launch()
		}
		if s.command("pg_isready", "-d", s.URL).Run() == nil {
			return
		}
		select {
		case <-s.exited:
			// After a kill, the port or the shared memory may be busy for a moment.
			if s.running = nil; !s.killed {
				s.t.Fatalf("PostgreSQL did not start:\n%s", &s.log)
			}
		default:
		}
	}
	s.stop()
	s.t.Fatalf("PostgreSQL did not start in time:\n%s", &s.log)
}

func (s *Server) launch() {
	cmd, exited := s.command("postgres", s.arguments...), make(chan struct{})
	s.log.Reset()
	cmd.Stderr = &s.log // every child has it too, so Wait outlasts them all
	if err := cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() { _ = cmd.Wait(); close(exited) }()
	s.running, s.exited = cmd.Process, exited
}

// stop lets the server free its shared memory, which Kill would leave behind.
func (s *Server) stop() {
	if s.running != nil {
		_ = s.running.Signal(syscall.SIGQUIT)
		<-s.exited
		s.running = nil
	}
}

// Kill sends SIGKILL to the server and each of its processes, so that nothing
// is flushed, and waits until they are gone.
func (s *Server) Kill() {
	if s.running == nil {
		return
	}
	parent := s.running
	s.running, s.killed = nil, true
	defer func() { <-s.exited }()
	// Each child has its own process group. Stopped, the parent makes no more.
	if parent.Signal(syscall.SIGSTOP) != nil {
		return
	}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		var pid, ppid int
		var name, state string
		stat, _ := os.ReadFile(path)
		_, err := fmt.Sscan(string(stat), &pid, &name, &state, &ppid)
		if err == nil && ppid == parent.Pid && name == "(postgres)" {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = parent.Kill()
}
