package controlproto

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"syscall"
	"time"
)

// ioTimeout is how long a host waits for a client: for its line, for it to take
// the reply, and for it to hang up after a bearer.
const ioTimeout = time.Second

// Read reads the one request of a connection, waiting at most a second. It
// refuses another user's Unix socket. Answer an error with [Refusal], unless
// it is an [*UnknownCommandError] for a verb of your own.
func (d Decoder) Read(conn net.Conn) (Request, error) {
	data, err := readRequest(conn, func([]byte) int { return maxLine })
	if err != nil {
		return Request{}, err
	}
	return d.Decode(data)
}

// readRequest reads a line whose start decides its limit.
func readRequest(conn net.Conn, limit func(start []byte) int) ([]byte, error) {
	if err := checkPeer(conn); err != nil {
		return nil, err
	}
	if err := conn.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return nil, err
	}
	defer conn.SetReadDeadline(time.Time{}) //nolint:errcheck // fails only once conn is closed
	data, err := readLine(conn, nil, maxLine)
	if err == nil && !bytes.Contains(data, []byte("\n")) {
		data, err = readLine(conn, data, limit(data))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the line lacks its LF: %w", ErrMalformed, err)
	}
	return data, nil
}

// readLine appends to line until it has an LF or limit bytes. It asks for one byte
// more than the limit, so that whatever came with the line is seen.
func readLine(r io.Reader, line []byte, limit int) ([]byte, error) {
	for len(line) < limit {
		n := len(line)
		end := min(2*n+32<<10, limit+1)
		line = slices.Grow(line, end-n)
		m, err := r.Read(line[n:end])
		switch line = line[:n+m]; {
		case len(line) >= limit, bytes.IndexByte(line[n:], '\n') >= 0:
			return line, nil
		case errors.Is(err, io.EOF):
			return nil, io.ErrUnexpectedEOF
		case err != nil:
			return nil, err
		}
	}
	return line, nil
}

// WriteReply writes the reply to verb. With the verb "", it carries a refusal,
// a plain yes, or the result of [CustomVerb.Reply].
// If the reply cannot be encoded, the client gets a refusal and the caller the
// error.
//
// After a bearer it waits up to a second for the client to hang up, and any
// error matches [ErrUndelivered].
func WriteReply(conn net.Conn, verb Verb, reply Reply) error {
	return writeReply(conn, verb, reply, reply.Bearer.Reveal() != "")
}

func writeReply(conn net.Conn, verb Verb, reply Reply, credential bool) error {
	line, err := reply.Encode(verb)
	if err == nil && reply.OK && !reply.fits(verb) {
		err = fmt.Errorf("%w: the reply has a field that does not belong to its verb", ErrMalformed)
	}
	if err != nil {
		line, _ = Refusal(errCannotReply(err)).Encode(verb)
	}
	err = errors.Join(err, writeLine(conn, line))
	if !credential {
		return err
	}
	if err == nil && !reply.OK {
		err = errors.New("a refusal carries none")
	}
	if err == nil {
		err = awaitHangUp(conn)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUndelivered, err)
	}
	return nil
}

func errCannotReply(err error) error {
	return fmt.Errorf("the host ran the request, but cannot send its reply: %w", err)
}

func writeLine(conn net.Conn, line []byte) error {
	if err := conn.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	defer conn.SetWriteDeadline(time.Time{}) //nolint:errcheck // fails only once conn is closed
	_, err := conn.Write(line)
	return err
}

// awaitHangUp catches a client that left with the reply still in the kernel's
// buffer. The write succeeded then, but the close arrives as a reset. A client
// that has shut down its own sending side cannot be watched.
func awaitHangUp(conn net.Conn) error {
	if c, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = c.CloseWrite() // frees a client that reads to the end
	}
	if conn.SetReadDeadline(time.Now().Add(ioTimeout)) != nil {
		return nil
	}
	if _, err := conn.Read(make([]byte, 1)); errors.Is(err, syscall.ECONNRESET) {
		return err
	}
	return nil
}
