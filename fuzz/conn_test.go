package fuzz

import (
	"io"
	"net"
	"sync"
	"time"
)

// A scriptedConn gives its reads one at a time, and then ends. Nothing in it
// waits, so no test depends on how loaded the machine is.
type scriptedConn struct {
	net.Conn
	reads   []string
	writes  []string
	onWrite func(p string)
	onClose func()
}

func (c *scriptedConn) Read(p []byte) (int, error) {
	if len(c.reads) == 0 {
		return 0, io.EOF
	}
	n := copy(p, c.reads[0])
	if c.reads[0] = c.reads[0][n:]; c.reads[0] == "" {
		c.reads = c.reads[1:]
	}
	return n, nil
}

func (c *scriptedConn) Write(p []byte) (int, error) {
	if c.writes = append(c.writes, string(p)); c.onWrite != nil {
		c.onWrite(string(p))
	}
	return len(p), nil
}

func (c *scriptedConn) Close() error {
	if c.onClose != nil {
		c.onClose()
	}
	return nil
}

func (*scriptedConn) LocalAddr() net.Addr              { return nil }
func (*scriptedConn) SetDeadline(time.Time) error      { return nil }
func (*scriptedConn) SetReadDeadline(time.Time) error  { return nil }
func (*scriptedConn) SetWriteDeadline(time.Time) error { return nil }

// A oneListener gives one connection, and fails once that has been closed.
type oneListener struct {
	net.Listener
	conn   *scriptedConn
	closed chan struct{}
}

func listenOnce(conn *scriptedConn) *oneListener {
	l := &oneListener{conn: conn, closed: make(chan struct{})}
	conn.onClose = sync.OnceFunc(func() { close(l.closed) })
	return l
}

func (l *oneListener) Accept() (net.Conn, error) {
	if conn := l.conn; conn != nil {
		l.conn = nil
		return conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (*oneListener) Close() error { return nil }

// split cuts s into pieces of these sizes, and the rest.
func split(s string, sizes []byte) []string {
	var pieces []string
	for _, size := range sizes {
		if n := int(size); 0 < n && n < len(s) {
			pieces, s = append(pieces, s[:n]), s[n:]
		}
	}
	return append(pieces, s)
}
