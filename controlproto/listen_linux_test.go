package controlproto_test

import (
	"io"
	"io/fs"
	"strings"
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
