// Package mcpwire reads which method, tool and arguments a JSON-RPC body names,
// for a gateway that decides on a message and then passes its bytes to a server.
//
// The server's reader may take the first or the last of two keys, ignore case,
// mend bad text, round a number or read on after the message. So [Read] accepts
// only a body that all of those read alike:
//
//   - one object in valid Unicode, with "jsonrpc":"2.0" and nothing after it;
//   - no key twice in any object, nor in two cases except inside an argument's value;
//   - no key of the protocol in another case, such as "Method";
//   - either a method, or a result or an error;
//   - an id that is a string, or an integer in plain digits below 2^53 in size;
//   - params and arguments that are objects, and names that are strings.
//
// Arguments keep their bytes, so no number in them is rounded. An argument's value
// may be a map, such as an environment with http_proxy and HTTP_PROXY. Before you
// decide on what is inside one, or show it to a person, call [Check].
package mcpwire

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/unambiguous"
)

// ErrAmbiguous is the class of every refusal. No error repeats the input.
var ErrAmbiguous = errors.New("not one unambiguous JSON-RPC message")

// A Call is what a request or notification asks for.
type Call struct {
	Method    string
	Name      string         // of the tool or prompt, also in a completion's reference
	URIs      []string       // of the resources to read, complete or subscribe to
	Arguments jsontext.Value // an object, or nil
}

// A Message is a request, a notification, or a response, which has no Method.
// Its values point into the body.
type Message struct {
	Call
	ID     jsontext.Value // nil in a notification
	Params jsontext.Value // an object, or nil
	Meta   jsontext.Value // the _meta of Params: an object, or nil
}

// Read reads one message. It refuses a batch: read each element of one alone.
func Read(body []byte) (Message, error) {
	var r reader
	err := unambiguous.Decode(body, func(d *unambiguous.Decoder) error {
		r.Decoder = d
		return r.message()
	})
	if err != nil {
		return Message{}, classify(err)
	}
	return r.Message, nil
}

// Check refuses a JSON value in which any object has two keys that are equal under
// case folding.
func Check(value jsontext.Value) error { return classify(unambiguous.Check(value)) }

func classify(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrAmbiguous, err)
	}
	return nil
}

// Members calls yield with each key and value of an object, until it returns
// false. Nil is the empty object. A value points into the object.
func Members(object jsontext.Value, yield func(key string, value jsontext.Value) bool) error {
	if len(object) == 0 {
		return nil
	}
	more := true
	err := unambiguous.Decode(object, func(d *unambiguous.Decoder) error {
		if d.PeekKind() != '{' {
			return errors.New("want an object")
		}
		return d.Object(func(key []byte) error {
			value, err := d.Capture(d.CheckExact)
			more = more && err == nil && yield(string(key), value)
			return err
		})
	})
	return classify(err)
}

type reader struct {
	*unambiguous.Decoder
	Message
}

func (r *reader) message() error {
	if r.PeekKind() == '[' {
		return errors.New("it is a batch")
	}
	var version string
	var hasMethod, paramsFirst bool
	var answers int
	keys := []string{"jsonrpc", "id", "method", "params", "result", "error"}
	_, err := r.object("the body", keys, func(key string) (err error) {
		switch key {
		case "jsonrpc":
			version, err = r.text(key)
		case "id":
			r.ID, err = r.ReadValue()
		case "method":
			hasMethod = true
			r.Method, err = r.text(key)
		case "params":
			if paramsFirst = !hasMethod; paramsFirst {
				r.Params, err = r.Capture(r.CheckExact)
			} else {
				err = r.params()
			}
		default:
			answers++
			err = r.Check()
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case version != "2.0":
		return errors.New(`"jsonrpc" must be "2.0"`)
	case hasMethod && (r.Method == "" || answers > 0), !hasMethod && (answers != 1 || r.ID == nil):
		return errors.New("it must have either a method, or an id and one of a result and an error")
	case r.ID != nil && !validID(r.ID):
		return errors.New(`"id" must be a string, or an integer in plain digits below 2^53 in size`)
	case !paramsFirst:
		return nil
	}
	// What the keys mean depends on the method, which is known only now.
	return unambiguous.Decode(r.Params, func(d *unambiguous.Decoder) error {
		r.Decoder = d
		return r.params()
	})
}

func validID(id jsontext.Value) bool {
	n, err := strconv.ParseInt(string(id), 10, 54)
	return id.Kind() == '"' || err == nil && n != -1<<53 && string(id) != "-0"
}

// params reads what the method acts on.
func (r *reader) params() error {
	keys, inner := []string{"_meta"}, []string(nil)
	switch r.Method {
	case "tools/call", "prompts/get":
		keys = []string{"name", "arguments", "_meta", "inputResponses", "requestState"}
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		keys = []string{"_meta", "uri"}
	case "completion/complete":
		keys, inner = []string{"_meta", "ref"}, []string{"name", "uri"}
	case "subscriptions/listen":
		keys, inner = []string{"_meta", "notifications"}, []string{"resourceSubscriptions"}
	}
	uri := func() error {
		uri, err := r.text("uri")
		r.URIs = append(r.URIs, uri)
		return err
	}
	var member func(key string) error
	member = func(key string) (err error) {
		switch key {
		case "name":
			r.Name, err = r.text(key)
		case "arguments":
			if r.PeekKind() != '{' {
				return r.null(key, "an object")
			}
			r.Arguments, err = r.Capture(func() error { return r.Object(func([]byte) error { return r.CheckExact() }) })
		case "_meta":
			r.Meta, err = r.object(key, nil, nil)
		case "uri":
			err = uri()
		case "ref", "notifications":
			_, err = r.object(key, inner, member)
		case "resourceSubscriptions":
			if r.PeekKind() != '[' {
				return r.null(key, "an array")
			}
			err = r.Array(uri)
		default:
			err = r.Check()
		}
		return err
	}
	var err error
	r.Params, err = r.object("params", keys, member)
	return err
}

// object consumes an object and returns its bytes, or nil for null. It leaves the
// values of the known keys to member, and checks the others.
func (r *reader) object(name string, known []string, member func(key string) error) (jsontext.Value, error) {
	if r.PeekKind() != '{' {
		return nil, r.null(name, "an object")
	}
	return r.Capture(func() error {
		return r.Object(func(key []byte) error {
			if i := slices.IndexFunc(known, func(exact string) bool { return exact == string(key) }); i >= 0 {
				return member(known[i])
			}
			for _, exact := range known {
				if strings.EqualFold(string(unambiguous.Fold(key)), exact) {
					return fmt.Errorf("the key %q must be spelled in just that case", exact)
				}
			}
			return r.Check()
		})
	})
}

func (r *reader) null(name, want string) error {
	value, err := r.ReadValue()
	if err == nil && value.Kind() != 'n' {
		return fmt.Errorf("%s must be %s", name, want)
	}
	return err
}

func (r *reader) text(key string) (string, error) {
	if r.PeekKind() != '"' {
		return "", cmp.Or(r.Check(), fmt.Errorf("%q must be a string", key))
	}
	text, err := r.Text()
	return string(text), err
}
