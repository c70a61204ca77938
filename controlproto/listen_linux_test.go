package controlproto_test

import (
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

func TestLongestSocketPath(t *testing.T) {
	path := socketPath(t)
	path += strings.Repeat("x", 107-len(path))
	must.Succeed(t, must.Get(cp.Listen(path)).Close())
	must.Be(t, must.Err(cp.Listen(path+"x")), cp.ErrTooLarge)

	// A relative path is made absolute whenever that fits.
	t.Chdir(filepath.Dir(path))
	l := must.Get(cp.Listen(filepath.Base(path)))
	defer l.Close()
	if l.Addr().String() != path {
		t.Errorf("it listens on %s", l.Addr())
	}
}

func TestListenInARemovedDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	must.Succeed(t, os.Remove(dir))
	wantText(t, must.Err(cp.Listen("s")), "getwd")
}

func TestAcceptOutlastsALackOfDescriptors(t *testing.T) {
	path := socketPath(t)
	l := must.Get(cp.Listen(path))
	defer l.Close()
	must.Get(net.Dial("unix", path)).Close()
	must.Get(net.Dial("unix", path)).Close()
	must.Get(l.Accept()).Close()
	var limit syscall.Rlimit
	must.Succeed(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, err := l.Accept()
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	must.Be(t, err, syscall.EMFILE)
	must.Get(l.Accept()).Close()
}

func TestListenHangsUpOnTheLiveHostThatItFinds(t *testing.T) {
	path := socketPath(t)
	live := must.Get(cp.Listen(path))
	defer live.Close()
	must.Be(t, must.Err(cp.Listen(path)), fs.ErrExist)
	probe := must.Get(live.Accept())
	defer probe.Close()
	must.Succeed(t, probe.SetReadDeadline(time.Now().Add(10*time.Second)))
	must.Be(t, must.Err(probe.Read(make([]byte, 1))), io.EOF)
}
