package controlproto

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultMaxConns = 512
	acceptRetry     = 50 * time.Millisecond
)

// hostTime is how long a handler gets: a little less than the client waits.
func (v Verb) hostTime() time.Duration {
	if v.isMCP() {
		return 20 * time.Second
	}
	return 4 * time.Second
}

// Grants is a host's record of its grants.
type Grants interface {
	// Mint makes a grant; a TTL of zero asks for your default. If the bearer does
	// not reach the client, the server passes the id to Revoke.
	Mint(ctx context.Context, grant Grant) (GrantID, Bearer, error)
	List(ctx context.Context) ([]GrantInfo, error)
	Revoke(ctx context.Context, id GrantID) error
	RevokeAll(ctx context.Context) error
}

// A Server answers the control line. It answers ping itself, and refuses any
// other verb whose handler is nil.
//
// Handlers run concurrently and see whole, checked requests only. They must
// return when their context ends. The text of their errors goes to the client.
type Server struct {
	Session SessionID // required
	Decoder Decoder

	Grants Grants
	Stop   func(ctx context.Context) error
	Resize func(ctx context.Context, size Size) error
	Rotate func(ctx context.Context, password Password) (shareURL Text, err error)

	// Attach refuses by returning an error before it calls accept. Calling
	// accept writes the reply, at the moment that the host chooses, and gives it
	// the connection until Attach returns or the server shuts down.
	Attach func(ctx context.Context, accept func() (net.Conn, error)) error

	// MaxConns caps open connections, at 512 by default; more wait their turn.
	// At most half may be attached, so that a revocation always gets in.
	MaxConns int

	// Logger hears of panics and lost bearers. Nil means [slog.Default].
	Logger *slog.Logger

	attached atomic.Int64
}

// Serve answers connections until ctx ends or l fails. It then closes l, cancels
// the handlers, and waits until their replies are written. It returns nil if
// ctx ended it, so Stop may simply cancel ctx.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closeListener := sync.OnceFunc(func() { l.Close() })
	defer closeListener()
	context.AfterFunc(ctx, closeListener)
	if s.Session == (SessionID{}) || s.MaxConns < 0 {
		return errors.New("controlproto: a Server needs a Session, and a MaxConns that is not negative")
	}

	slots := make(chan struct{}, s.maxConns())
	for {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return nil
		}
		conn, err := l.Accept()
		if err == nil {
			handlers.Go(func() {
				defer func() { <-slots }()
				s.serveConn(ctx, conn)
			})
			continue
		}
		<-slots
		if ctx.Err() != nil {
			return nil
		}
		// Running out of descriptors must not cost the owner their way to revoke.
		if t, ok := err.(interface{ Temporary() bool }); !ok || !t.Temporary() {
			return err
		}
		time.Sleep(acceptRetry)
	}
}

func (s *Server) maxConns() int { return cmp.Or(s.MaxConns, defaultMaxConns) }

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	req, err := s.Decoder.Read(conn)
	if !keepOpen() {
		return
	}

	var reply Reply
	var minted GrantID
	if err == nil && req.verb == VerbAttach && s.Attach != nil {
		var accepted bool
		if accepted, err = s.attach(ctx, conn); accepted {
			return
		}
	} else if err == nil {
		err = s.call(ctx, req.verb, func(ctx context.Context) (err error) {
			reply, minted, err = s.handle(ctx, req)
			return err
		})
	}
	if err != nil {
		_ = WriteReply(conn, req.verb, s.stamp(Refusal(err))) // nobody is left to tell
		return
	}
	reply.OK = true
	if err := WriteReply(conn, req.verb, s.stamp(reply)); err != nil && req.verb == VerbGrant {
		// A shutdown must not cancel this.
		revokeErr := s.call(context.WithoutCancel(ctx), VerbRevoke, func(ctx context.Context) error {
			return s.Grants.Revoke(ctx, minted)
		})
		s.logger().Warn("revoking a grant whose bearer was not delivered",
			"grant", minted, "cause", err, "revoked", revokeErr == nil)
	}
}

func (s *Server) handle(ctx context.Context, req Request) (reply Reply, minted GrantID, err error) {
	switch verb := req.verb; {
	case verb == VerbPing:
	case verb == VerbStop && s.Stop != nil:
		err = s.Stop(ctx)
	case verb == VerbResize && s.Resize != nil:
		err = s.Resize(ctx, req.size)
	case verb == VerbRotate && s.Rotate != nil:
		reply.Password = req.password
		reply.ShareURL, err = s.Rotate(ctx, req.password)
	case !verb.isMCP():
		err = ErrUnknownCommand
	case s.Grants == nil:
		err = ErrNoGrants
	case verb == VerbGrant:
		minted, reply.Bearer, err = s.Grants.Mint(ctx, req.grant)
	case verb == VerbList:
		reply.Grants, err = s.Grants.List(ctx)
	case verb == VerbRevoke:
		err = s.Grants.Revoke(ctx, req.id)
	case verb == VerbRevokeAll:
		err = s.Grants.RevokeAll(ctx)
	}
	return reply, minted, err
}

func (s *Server) attach(ctx context.Context, conn net.Conn) (accepted bool, err error) {
	defer s.attached.Add(-1)
	if s.attached.Add(1) > int64(s.maxConns()/2) {
		return false, errors.New("too many clients are attached")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var handedOver atomic.Bool
	accept := sync.OnceValues(func() (net.Conn, error) {
		handedOver.Store(true)
		context.AfterFunc(ctx, func() { conn.Close() })
		if err := WriteReply(conn, VerbAttach, s.stamp(Reply{OK: true})); err != nil {
			return nil, err
		}
		return conn, nil
	})
	err = s.contain(VerbAttach, func() error { return s.Attach(ctx, accept) })
	return handedOver.Load(), cmp.Or(err, errors.New("the host did not accept the attachment"))
}

// call runs a handler within its verb's time.
func (s *Server) call(ctx context.Context, verb Verb, handler func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, verb.hostTime())
	defer cancel()
	return s.contain(verb, func() error { return handler(ctx) })
}

// contain turns a panic into an error. The panic's value may hold a secret, so
// only its type is logged.
func (s *Server) contain(verb Verb, handler func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			s.logger().Error("control handler panicked",
				"verb", verb, "type", fmt.Sprintf("%T", value), "stack", string(debug.Stack()))
			err = errors.New("internal error in the host")
		}
	}()
	return handler()
}

func (s *Server) stamp(reply Reply) Reply {
	reply.Session, reply.PID = s.Session, os.Getpid()
	return reply
}

func (s *Server) logger() *slog.Logger { return cmp.Or(s.Logger, slog.Default()) }
