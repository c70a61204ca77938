package mcpguard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/mcpwire"
	"github.com/grantwire/grantwire/ratelog"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"

	jsonType   = "application/json"
	streamType = "text/event-stream"
)

// A transport serves a guard over Streamable HTTP.
type transport struct {
	guard    *guard
	signIn   *signIn // nil without [Config.SignIn]
	metadata string  // the URL that a challenge names

	log        *slog.Logger
	unknownLog *slog.Logger // for unauthenticated requests
	endedLog   *slog.Logger // for bearers of ended grants, which those cannot crowd out

	shutdowns sync.Map // from *http.Server to the context that its Shutdown ends
}

func newTransport(g *guard) (*transport, error) {
	t := &transport{guard: g, metadata: g.config.ResourceMetadata}
	t.log = cmp.Or(g.config.Logger, slog.New(slog.DiscardHandler))
	t.unknownLog, t.endedLog = ratelog.Logger(t.log), ratelog.Logger(t.log)
	if g.config.SignIn != nil {
		var err error
		if t.signIn, err = newSignIn(*g.config.SignIn); err != nil {
			return nil, err
		}
		t.metadata = cmp.Or(t.metadata, t.signIn.metadataURL.String())
	}
	return t, nil
}

// An exchange is one HTTP request with its response. The response is plain JSON, whose
// status a refusal can replace, unless something has to go out ahead of it.
type exchange struct {
	transport *transport
	w         http.ResponseWriter
	r         *http.Request
	request   request
	began     time.Time

	bearer      string
	token       *auth.TokenInfo      // if the bearer is an identity provider's
	endedID     controlproto.GrantID // if the bearer's grant has ended
	acceptsJSON bool
	bodySize    int64
	message     mcpwire.Message
	streaming   bool
}

func (t *transport) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if t.signIn != nil && t.signIn.servesMetadata(r) {
		t.signIn.metadata.ServeHTTP(w, r)
		return
	}
	x := &exchange{transport: t, w: w, r: r, began: time.Now()}
	x.request = request{client: x, revision: r.Header.Get(versionHeader), draining: t.shutdown(r)}
	x.acceptsJSON, x.request.streams = accepts(r.Header["Accept"])
	refused := x.serve()
	if refused != nil {
		x.refuse(refused)
	}
	x.log(refused)
}

// shutdown returns a context that ends when the request's server begins to shut down.
// Shutdown waits for every open request, and a stream would never end by itself.
func (t *transport) shutdown(r *http.Request) context.Context {
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	if server == nil {
		return context.Background()
	}
	found, known := t.shutdowns.Load(server)
	if !known {
		ctx, cancel := context.WithCancel(context.Background())
		server.RegisterOnShutdown(cancel)
		found, _ = t.shutdowns.LoadOrStore(server, ctx)
	}
	return found.(context.Context)
}

// serve answers the request, or returns why it does not.
func (x *exchange) serve() *refusal {
	r := &x.request
	if refused := x.authenticate(); refused != nil {
		return refused
	}
	if x.token != nil { // a stream must not outlast the token, though the grant does
		var cancel context.CancelFunc
		r.draining, cancel = context.WithDeadline(r.draining, x.token.Expiration)
		defer cancel()
	}
	if refused := x.transport.guard.admit(x.r.Context(), r); refused != nil {
		return refused
	}
	defer r.release()
	defer func() { r.holder.bodyBytes.Add(-x.bodySize) }()

	body, refused := x.readBody()
	if refused != nil {
		x.message.ID = peekID(body)
		return refused
	}
	var unreadable error
	if x.message, unreadable = mcpwire.Read(body); unreadable != nil {
		x.message.ID = peekID(body)
	}
	if refused := r.mayStart(); refused != nil {
		return refused
	}
	if err := x.checkRevision(); err != nil && !r.sessionless() { // see checkHeaders for the others
		return x.send(r.fail(x.message, badRequest, err))
	}
	if id := x.r.Header.Get(sessionHeader); id != "" && !r.sessionless() {
		if refused := r.joinSession(id); refused != nil {
			return refused
		}
	}

	switch {
	case x.r.Method != http.MethodPost:
		return x.serveSession()
	case mediaType(x.r.Header.Get("Content-Type")) != jsonType:
		return errNotJSON
	case !x.acceptsJSON && !r.streams:
		return errNotAcceptable
	case jsontext.Value(body).Kind() == '[' && r.negotiated() == batchRevision:
		return x.serveBatch(body)
	case unreadable != nil:
		return refuse(badRequest, "%v", unreadable)
	}
	response, refused := x.serveMessage(body)
	if refused != nil {
		return refused
	}
	if x.message.Method == methodInitialize && r.session != nil {
		x.w.Header().Set(sessionHeader, r.session.id)
	}
	return x.send(response)
}

// serveMessage serves x.message, which was read from body.
func (x *exchange) serveMessage(body []byte) (*jsonrpc.Response, *refusal) {
	r := &x.request
	if x.message.Method == "" {
		message, _ := jsonrpc.DecodeMessage(body) // nil on an error
		response, ok := message.(*jsonrpc.Response)
		if !ok {
			return nil, refuse(badRequest, "it is not a JSON-RPC response")
		}
		r.answer(response)
		return nil, nil
	}
	if err := x.checkHeaders(); err != nil {
		return r.fail(x.message, badRequest, err), nil
	}
	if x.message.Method == methodListen && !r.streams {
		return nil, errNotAcceptable
	}
	return r.serve(x.message)
}

// serveSession serves a GET, which listens to a session, or a DELETE, which ends it.
func (x *exchange) serveSession() *refusal {
	switch r := &x.request; {
	case r.session == nil:
		return errBadMethod
	case x.r.Method == http.MethodDelete:
		r.endSession()
		return x.reply(http.StatusNoContent, nil)
	case !r.streams:
		return errNotAcceptable
	default:
		return r.listen()
	}
}

// serveBatch serves the messages in turn, each as if it had come alone.
func (x *exchange) serveBatch(body []byte) *refusal {
	r := &x.request
	bodies, messages, err := readBatch(body, x.transport.guard.config.MaxCalls)
	if err != nil {
		return refuse(badRequest, "%v", err)
	}
	var responses [][]byte
	var unanswered *refusal // of a message to which no response is due
	for i, body := range bodies {
		x.message = messages[i]
		if i > 0 { // the last one took time
			if refused := r.maySend(); refused != nil {
				return refused
			}
		}
		response, refused := x.serveMessage(body)
		switch due := x.message.Method != "" && x.message.ID != nil; {
		case refused != nil && (refused.ofGrant() || r.ctx.Err() != nil):
			return r.withhold(refused)
		case due && refused != nil:
			responses = append(responses, errorBody(x.message.ID, refusalError(refused)))
		case due:
			responses = append(responses, encode(response))
		case refused != nil:
			unanswered = refused
		case response != nil:
			unanswered = refuse(badRequest, "%v", response.Error)
		}
		x.log(refused)
		x.message, r.outcome = mcpwire.Message{}, allowed
	}
	switch {
	case responses != nil:
		return x.reply(http.StatusOK, fmt.Appendf(nil, "[%s]", bytes.Join(responses, []byte(","))))
	case unanswered != nil:
		return unanswered
	}
	return x.reply(http.StatusAccepted, nil)
}

func readBatch(body []byte, limit int) (bodies []jsontext.Value, messages []mcpwire.Message, _ error) {
	if json.Unmarshal(body, &bodies) != nil || len(bodies) == 0 || len(bodies) > limit {
		return nil, nil, fmt.Errorf("a batch must be 1 to %d messages, in valid Unicode and with no key twice", limit)
	}
	for _, body := range bodies {
		message, err := mcpwire.Read(body)
		if err != nil {
			return nil, nil, err
		}
		if message.Method == methodInitialize || message.Method == methodListen {
			return nil, nil, errors.New(message.Method + " cannot be in a batch")
		}
		messages = append(messages, message)
	}
	return bodies, messages, nil
}
