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

	// Verbs are the host's own, and come before the built-in ones.
	Verbs []Handler

	// MaxConns caps open connections, at 512 by default; more wait their turn.
	// At most half may be attached, so that a revocation always gets in.
	MaxConns int

	// Logger records panics and undelivered bearers. Nil means [slog.Default].
	Logger *slog.Logger

	attached atomic.Int64
}

// Serve answers connections until ctx ends or l fails. It then closes l, cancels
// the handlers, and waits until their replies are written. It returns nil if
// ctx ended it, so Stop may simply cancel ctx. If l fails, other than by being
// closed, Serve revokes every grant, since nobody else could, unless the grants
// are [SharedGrants] that other hosts can reach.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	err := checkHandlers(s.Verbs)
	if s.Session == (SessionID{}) || s.MaxConns < 0 {
		err = errors.New("controlproto: a Server needs a Session, and a MaxConns that is not negative")
	}
	if err != nil {
		l.Close()
		return err
	}
	if err = s.accept(ctx, l); err != nil && !errors.Is(err, net.ErrClosed) && s.Grants != nil && !s.sharesGrants() {
		err = errors.Join(err, s.call(context.WithoutCancel(ctx), VerbRevokeAll, s.Grants.RevokeAll))
	}
	return err
}

func (s *Server) accept(ctx context.Context, l net.Listener) error {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closeListener := sync.OnceFunc(func() { l.Close() })
	defer closeListener()
	context.AfterFunc(ctx, closeListener)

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
		if t, ok := errors.AsType[temporary](err); !ok || !t.Temporary() {
			return err
		}
		time.Sleep(acceptRetry)
	}
}

type temporary interface {
	error
	Temporary() bool
}

func (s *Server) maxConns() int { return cmp.Or(s.MaxConns, defaultMaxConns) }

// An answer is a reply and, if it holds a credential, the way to revoke that.
type answer struct {
	Reply
	undo  func(context.Context) error
	grant GrantID // for the log, if known
}

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	keepOpen := context.AfterFunc(ctx, func() { conn.Close() })
	line, err := readRequest(conn, func(start []byte) int { return s.handlerFor(start).maxLine })
	if !keepOpen() {
		return
	}

	req, custom := Request{verb: verbCustom}, s.handlerFor(line)
	if err == nil && custom.serve == nil {
		req, err = s.Decoder.Decode(line)
	}
	var a answer
	if err == nil && req.verb == VerbAttach && s.Attach != nil {
		var accepted bool
		if accepted, err = s.attach(ctx, conn); accepted {
			return
		}
	} else if err == nil {
		err = s.call(ctx, req.verb, func(ctx context.Context) (err error) {
			if custom.serve != nil {
				a, err = custom.serve(ctx, line)
			} else {
				a, err = s.handle(ctx, req)
			}
			return err
		})
	}
	if a.OK = true; err != nil {
		a.Reply = Refusal(err)
	}
	if err := writeReply(conn, req.verb, s.stamp(a.Reply), a.undo != nil); err != nil && a.undo != nil {
		undoErr := s.call(context.WithoutCancel(ctx), VerbRevoke, a.undo) // a shutdown must not cancel this
		s.logger().Warn("revoking a grant whose bearer was not delivered",
			"verb", cmp.Or(custom.name, string(req.verb)), "grant", a.grant, "cause", err, "revoked", undoErr == nil)
	}
}

func (s *Server) handle(ctx context.Context, req Request) (a answer, err error) {
	switch verb := req.verb; {
	case verb == VerbPing:
	case verb == VerbStop && s.Stop != nil:
		err = s.Stop(ctx)
	case verb == VerbResize && s.Resize != nil:
		err = s.Resize(ctx, req.size)
	case verb == VerbRotate && s.Rotate != nil:
		a.Password = req.password
		a.ShareURL, err = s.Rotate(ctx, req.password)
	case !verb.isMCP():
		err = ErrUnknownCommand
	case s.Grants == nil:
		err = ErrNoGrants
	case verb == VerbGrant:
		if a.grant, a.Bearer, err = s.Grants.Mint(ctx, req.grant); err == nil {
			a.undo = func(ctx context.Context) error { return s.Grants.Revoke(ctx, a.grant) }
		}
	case verb == VerbList:
		a.Grants, err = s.list(ctx)
	case verb == VerbRevoke:
		err = s.Grants.Revoke(ctx, req.id)
	case verb == VerbRevokeAll:
		err = s.Grants.RevokeAll(ctx)
	}
	return a, err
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
	err = s.recovering(VerbAttach, func() error { return s.Attach(ctx, accept) })
	return handedOver.Load(), cmp.Or(err, errors.New("the host did not accept the attachment"))
}

// call runs a handler within its verb's timeout.
func (s *Server) call(ctx context.Context, verb Verb, handler func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, verb.timeout())
	defer cancel()
	return s.recovering(verb, func() error { return handler(ctx) })
}

// recovering turns a panic into an error. The panic's value may hold a secret, so
// only its type is logged.
func (s *Server) recovering(verb Verb, handler func() error) (err error) {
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
