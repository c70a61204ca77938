package controlproto

import (
	"context"
	"fmt"
	"io"
	"net"
)

// A Client sends each request on a connection of its own, and never twice. It
// waits 5 seconds for a reply, or 25 for a verb about grants, and sends nothing
// to a Unix socket that another user listens on.
type Client struct {
	// Dial connects to the host. Its errors are returned as they are.
	Dial func(ctx context.Context) (net.Conn, error)
}

// NewClient returns a client for the Unix socket at path. If there is none,
// its errors match [os.ErrNotExist].
func NewClient(path string) Client {
	return Client{Dial: func(ctx context.Context) (net.Conn, error) { return dialSocket(ctx, path) }}
}

// A HostError is a refusal by the host.
type HostError struct{ Text Text }

func (e *HostError) Error() string { return "the host refused: " + e.Text.String() }

// Is matches the refusals that every host words alike.
func (e *HostError) Is(class error) bool {
	switch class {
	case ErrUnknownCommand, ErrBadPassword, ErrNoGrants:
		return string(e.Text) == class.Error() || class == ErrUnknownCommand && e.Text == unknownMCPCommand
	}
	return false
}

// An OldHostError means that the host predates grant-v2. The client does not
// fall back to the legacy verb, in which a label can alter the grant.
type OldHostError struct{}

func (*OldHostError) Error() string {
	return "this session's host is too old to mint a grant safely: " +
		"update it, and restart it when it is safe to (listing and revoking still work)"
}

// Ping returns the host's session id and process id.
func (c Client) Ping(ctx context.Context) (session SessionID, pid int, err error) {
	reply, err := c.do(ctx, Request{verb: VerbPing})
	return reply.Session, reply.PID, err
}

// Stop ends the session.
func (c Client) Stop(ctx context.Context) error {
	_, err := c.do(ctx, Request{verb: VerbStop})
	return err
}

// Resize sets the terminal's size.
func (c Client) Resize(ctx context.Context, size Size) error {
	_, err := c.do(ctx, NewResize(size))
	return err
}

// Rotate sets a new password, and returns the session's share URL if it has one.
func (c Client) Rotate(ctx context.Context, password Password) (shareURL Text, err error) {
	req, err := NewRotate(password)
	if err != nil {
		return "", err
	}
	reply, err := c.do(ctx, req)
	return reply.ShareURL, err
}

// Grant mints a grant. An old host gives an [*OldHostError].
func (c Client) Grant(ctx context.Context, grant Grant) (Bearer, error) {
	req, err := NewGrant(grant)
	if err != nil {
		return Bearer{}, err
	}
	reply, err := c.do(ctx, req)
	return reply.Bearer, err
}

// Revoke ends one grant.
func (c Client) Revoke(ctx context.Context, id GrantID) error {
	req, err := NewRevoke(id)
	if err != nil {
		return err
	}
	_, err = c.do(ctx, req)
	return err
}

// RevokeAll ends every grant.
func (c Client) RevokeAll(ctx context.Context) error {
	_, err := c.do(ctx, Request{verb: VerbRevokeAll})
	return err
}

// Attach returns a connection that carries the terminal's bytes both ways,
// from the first one after the reply. Once it has returned, ctx has no effect.
func (c Client) Attach(ctx context.Context) (net.Conn, error) {
	conn, _, err := c.open(ctx, VerbAttach, []byte("attach\n"), VerbAttach.maxReply())
	return conn, err
}

func (c Client) do(ctx context.Context, req Request) (Reply, error) {
	line, err := req.Encode()
	if err != nil {
		return Reply{}, err
	}
	conn, reply, err := c.open(ctx, req.verb, line, req.verb.maxReply())
	if err == nil {
		conn.Close()
	}
	return reply, err
}

// open leaves the connection open only if the host said yes.
func (c Client) open(ctx context.Context, verb Verb, line []byte, maxReply int) (net.Conn, Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, verb.timeout()*5/4)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return nil, Reply{}, err
	}
	conn, err := c.Dial(ctx)
	if err != nil {
		return nil, Reply{}, err
	}
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	reply, err := exchange(conn, verb, line, maxReply)
	// A reply that was read counts even if ctx ended with it: the host takes a
	// bearer that was read for delivered.
	if !keepOpen() && (err != nil || verb == VerbAttach) {
		err = fmt.Errorf("waiting for the host: %w", ctx.Err())
	}
	if err != nil {
		conn.Close()
		return nil, Reply{}, err
	}
	return conn, reply, nil
}

func exchange(conn net.Conn, verb Verb, line []byte, maxReply int) (Reply, error) {
	if err := checkPeer(conn); err != nil {
		return Reply{}, err
	}
	_, writeErr := conn.Write(line)
	reply, err := readReply(conn, verb, maxReply)
	switch {
	case writeErr != nil && (err != nil || reply.OK): // a host may refuse a line before its end, but not agree to it
		return Reply{}, fmt.Errorf("sending the request: %w", writeErr)
	case err != nil || reply.OK:
		return reply, err
	case verb == VerbGrant && reply.Error == unknownMCPCommand:
		return Reply{}, &OldHostError{}
	}
	return Reply{}, &HostError{reply.Error}
}

func readReply(conn net.Conn, verb Verb, limit int) (Reply, error) {
	var r io.Reader = conn
	if verb == VerbAttach {
		r = byteReader{conn}
	}
	line, err := readLine(r, nil, limit)
	if err != nil {
		return Reply{}, fmt.Errorf("reading the host's reply: %w", err)
	}
	return decodeReply(verb, line, limit)
}

// byteReader reads a byte at a time, to leave all after the reply unread.
type byteReader struct{ r io.Reader }

func (b byteReader) Read(p []byte) (int, error) { return b.r.Read(p[:1]) }
