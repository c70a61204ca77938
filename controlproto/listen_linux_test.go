package controlproto_test

import (
	"io"
	"io/fs"
	"strings"
	"testing"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
)

func TestLongestSocketPath(t *testing.T) {
	path := socketPath(t)
	path += strings.Repeat("x", 107-len(path))
	check(t, must(cp.Listen(path)).Close())
	wantErr(t, errOf(cp.Listen(path+"x")), cp.ErrTooLarge)
}

func TestListenHangsUpOnTheLiveHostThatItFinds(t *testing.T) {
	path := socketPath(t)
	live := must(cp.Listen(path))
	defer live.Close()
	wantErr(t, errOf(cp.Listen(path)), fs.ErrExist)
	probe := must(live.Accept())
	defer probe.Close()
	check(t, probe.SetReadDeadline(time.Now().Add(10*time.Second)))
	wantErr(t, errOf(probe.Read(make([]byte, 1))), io.EOF)
}
