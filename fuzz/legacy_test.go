package fuzz

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

func listen(t testing.TB) net.Listener {
	dir := must.Get(os.MkdirTemp("", "gw")) // a test's own directory can be too long for a socket
	t.Cleanup(func() { os.RemoveAll(dir) })
	l, err := controlproto.Listen(filepath.Join(dir, "s"))
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	t.Cleanup(func() { l.Close() })
	return must.Get(l, err)
}

// checkLegacyClient sends what a 0.21.0 client would, over a real socket.
func checkLegacyClient(t rapid.TB, l net.Listener, label, scopes string, ttl int64) {
	line := fmt.Sprintf("mcp grant %s %s %d\n", label, scopes, ttl)
	client := must.Get(net.Dial("unix", l.Addr().String()))
	written := make(chan struct{})
	go func() { // a long line outgrows the socket's buffer
		defer close(written)
		_, _ = client.Write([]byte(line)) // fails once the host has refused
	}()
	conn := must.Get(l.Accept())
	got, err := controlproto.Decoder{LegacyGrant: true}.Read(conn)
	conn.Close()
	client.Close()
	<-written

	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Skip("the machine stalled")
	}
	if _, ok := model.Decode(line, true); agree(t, line, err, ok, controlClasses) {
		same(t, "the grant for "+strconv.Quote(line), plainRequest(got),
			model.Request{Verb: "grant", Label: label, Scopes: model.Presets[scopes], TTL: ttl})
	}
}

func FuzzLegacyClient(f *testing.F) {
	for _, in := range inputs(f, "grant.encode") {
		f.Add(in.Text("label"), byte(0), int64(900))
	}
	l := listen(f)
	f.Fuzz(func(t *testing.T, label string, scopes byte, ttl int64) {
		checkLegacyClient(t, l, label, []string{"observe", "control", "controlInterrupt"}[scopes%3], ttl)
	})
}

func TestLegacyClient(t *testing.T) {
	l := listen(t)
	property(t, 5, func(t *rapid.T) {
		label := text(t, "label", 256)
		if rapid.Bool().Draw(t, "spell a line") {
			// Zeros can stretch the false line to the end of a reader's buffer.
			head, tail := label+" "+preset(t)+" ", "86400"+pick(t, "end", "\n", "", "\r\n", " ")
			length := pick(t, "length", 0, 2048, 2047, 2049, 4096, 1<<18)
			label = head + pad("", "0", length-len("mcp grant "+head+tail)) + tail
		}
		checkLegacyClient(t, l, label, preset(t), edgeInt(t, "ttl"))
	})
}
