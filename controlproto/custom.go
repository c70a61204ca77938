package controlproto

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

// A CustomVerb is a verb of your own, with a declared request and result.
// Its line is its name and the request's JSON in base64url, which is left out if
// it is {}. The result travels in the reply, under the key "result".
type CustomVerb[Req, Res any] struct {
	name    string
	request *strict.Message[Req]
	result  *strict.Message[Res]
}

var verbName = regexp.MustCompile(`^[!-~]{1,64}( [!-~]{1,64}){0,7}$`)

// isReserved reports whether a built-in request could start with these words.
func isReserved(name string) bool {
	verb, args := cutVerb(name)
	decodeArgs, known := builtIn[verb]
	return name == "mcp" || decodeArgs != nil || known && len(args) == 0
}

// DefineVerb declares a verb. Use [strict.Empty] for a request or result that
// says nothing. The name is one or more words of visible ASCII, such as "deploy"
// or "stop web". DefineVerb panics on any other, and on one that a host without
// the verb could take for a built-in request.
func DefineVerb[Req, Res any](
	name string, request *strict.Message[Req], result *strict.Message[Res],
) CustomVerb[Req, Res] {
	if !verbName.MatchString(name) || isReserved(name) || request == nil || result == nil {
		panic(fmt.Sprintf("controlproto: the verb %q needs two messages, "+
			"and a name that no built-in request starts with", name))
	}
	return CustomVerb[Req, Res]{name, request, result}
}

func (v CustomVerb[Req, Res]) maxLine() int {
	return len(v.name+" \r\n") + base64.RawURLEncoding.EncodedLen(v.request.MaxSize())
}

// Encode returns the request's one line, with its LF.
func (v CustomVerb[Req, Res]) Encode(req Req) ([]byte, error) {
	data, err := v.request.Encode(req)
	if err != nil {
		return nil, err
	}
	if string(data) == "{}" {
		return []byte(v.name + "\n"), nil
	}
	return []byte(v.name + " " + wire.URL.Encode(data) + "\n"), nil
}

// Decode reads a request from all that the client sent.
func (v CustomVerb[Req, Res]) Decode(data []byte) (none Req, _ error) {
	line, err := cutRequest(data, v.maxLine())
	if err != nil {
		return none, err
	}
	if string(line) == v.name {
		return v.request.Decode([]byte("{}"))
	}
	blob, named := strings.CutPrefix(string(line), v.name+" ")
	data, ok := wire.URL.Decode(blob)
	if !named || !ok {
		return none, errForm(v.name + " BLOB, in base64url, unpadded, with unused bits zero")
	}
	return v.request.Decode(data)
}

// Call sends a request, and waits up to 25 seconds for its result. A host without
// the verb gives a [*HostError].
func (v CustomVerb[Req, Res]) Call(ctx context.Context, c Client, req Req) (none Res, _ error) {
	line, err := v.Encode(req)
	if err != nil {
		return none, err
	}
	conn, reply, err := c.open(ctx, verbCustom, line, verbCustom.maxReply()+v.result.MaxSize())
	if err != nil {
		return none, err
	}
	conn.Close()
	result, err := v.result.Decode([]byte(cmp.Or(reply.result.reveal(), "{}")))
	if err != nil {
		return none, fmt.Errorf("%w: the host's result: %w", ErrMalformed, err)
	}
	return result, nil
}

// Reply returns the reply that carries a result, for a host with its own accept
// loop to pass to [WriteReply].
func (v CustomVerb[Req, Res]) Reply(result Res) (Reply, error) {
	data, err := v.result.Encode(result)
	if err != nil {
		return Reply{}, errCannotReply(err)
	}
	return Reply{OK: true, result: hide(string(data))}, nil
}

// A Handler serves one [CustomVerb], as an element of [Server.Verbs].
type Handler struct {
	name    string
	maxLine int
	serve   func(ctx context.Context, line []byte) (answer, error)
}

// Handle returns a handler that gets whole, checked requests and 20 seconds.
func (v CustomVerb[Req, Res]) Handle(handle func(context.Context, Req) (Res, error)) Handler {
	return v.HandleWithUndo(handle, nil)
}

// HandleWithUndo is Handle for a result that holds a credential. If that does not
// reach the client, the server passes it to undo, which should revoke it.
func (v CustomVerb[Req, Res]) HandleWithUndo(
	handle func(context.Context, Req) (Res, error), undo func(context.Context, Res) error,
) Handler {
	return Handler{v.name, v.maxLine(), func(ctx context.Context, line []byte) (a answer, _ error) {
		req, err := v.Decode(line)
		if err != nil {
			return a, err
		}
		result, err := handle(ctx, req)
		if err != nil {
			return a, err
		}
		if undo != nil {
			a.undo = func(ctx context.Context) error { return undo(ctx, result) }
		}
		a.Reply, err = v.Reply(result)
		return a, err
	}}
}

// handlerFor returns the handler with the longest name that starts the line.
func (s *Server) handlerFor(line []byte) (found Handler) {
	for _, h := range s.handlers() {
		if len(h.name) > len(found.name) && startsWithWords(line, h.name) {
			found = h
		}
	}
	return found
}

func checkHandlers(handlers []Handler) error {
	seen := map[string]bool{"": true}
	for _, h := range handlers {
		if seen[h.name] {
			return errors.New("controlproto: each of a Server's Verbs must come from DefineVerb, " +
				"under a name of its own")
		}
		seen[h.name] = true
	}
	return nil
}
