// Package hostrpc turns the methods of an [approval.Host] into messages, once for the
// control socket and HTTP. A request is a strict message, and its reply is JSON.
package hostrpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/strict"
)

// MaxReply leaves room for a page that ends in the largest record.
const MaxReply = 16 * approval.MaxJSON

type method string

const (
	records method = "records"
	record  method = "record"
	decide  method = "decide"
)

// A Request is one call of a method.
type Request struct {
	method   method
	query    approval.Query
	digest   string // or its start
	decision []byte // as JSON
}

// Message declares a [Request].
var Message = strict.Define("approvals-v1",
	strict.Required("method", func(r *Request) *method { return &r.method }, strict.Enum(records, record, decide)),
	strict.Optional("open", func(r *Request) *bool { return &r.query.Open }, strict.Bool()),
	strict.Optional("grant", func(r *Request) *string { return &r.query.Grant }, strict.Text(1, 256)),
	strict.Optional("call", func(r *Request) *approval.Digest { return &r.query.Call },
		strict.Parsed(strict.Text(64, 64), approval.ParseDigest, approval.Digest.String)),
	strict.Optional("newest_first", func(r *Request) *bool { return &r.query.NewestFirst }, strict.Bool()),
	strict.Optional("after", func(r *Request) *approval.Cursor { return &r.query.After },
		strict.Int[approval.Cursor](1, 1<<63-1)),
	strict.Optional("limit", func(r *Request) *int { return &r.query.Limit }, strict.Int(1, 1<<31-1)),
	strict.Optional("digest", func(r *Request) *string { return &r.digest }, strict.Text(approval.MinPrefix, 64)),
	strict.Optional("decision", func(r *Request) *[]byte { return &r.decision }, strict.Bytes(1, 32<<10)),
)

type reply struct {
	Records []approval.Record `json:"records,omitempty"`
	Next    approval.Cursor   `json:"next,omitzero"`
	Error   string            `json:"error,omitempty"`
	Class   string            `json:"class,omitempty"`
}

// classes are the errors that keep their identity on the way.
var classes = map[string]error{
	"not_found":        approval.ErrNotFound,
	"unknown_approver": approval.ErrUnknownApprover,
	"expired":          approval.ErrExpired,
	"malformed":        approval.ErrMalformed,
	"unavailable":      envelope.ErrUnavailable,
}

// Serve returns the reply to a request, which may be a refusal, and whether the host
// could answer.
func Serve(ctx context.Context, host approval.Host, request Request) (_ []byte, available bool, _ error) {
	page, err := request.run(ctx, host)
	out := reply{Records: page.Records, Next: page.Next}
	if err != nil {
		out = reply{Error: strings.ToValidUTF8(err.Error(), "\ufffd")}
		if request.method != decide {
			out.Class = "unavailable" // nothing else can be wrong with reading
		}
		for name, class := range classes {
			if errors.Is(err, class) {
				out.Class = name
			}
		}
	}
	data, err := json.Marshal(out)
	return data, out.Class != "unavailable", err
}

func (r Request) run(ctx context.Context, host approval.Host) (none approval.Page, _ error) {
	switch r.method {
	case records:
		return host.Records(ctx, r.query)
	case record:
		if len(r.digest) < approval.MinPrefix {
			return none, approval.ErrNotFound
		}
		found, err := host.Record(ctx, r.digest)
		return approval.Page{Records: []approval.Record{found}}, err
	}
	var decision approval.Decision
	digest, err := approval.ParseDigest(r.digest)
	if err != nil || json.Unmarshal(r.decision, &decision, json.RejectUnknownMembers(true)) != nil {
		return none, errors.New("want a whole digest, and a decision in JSON")
	}
	return none, host.Decide(ctx, digest, decision)
}

// A Client sends a request and returns what [Serve] made of it.
type Client func(ctx context.Context, request Request) ([]byte, error)

// Records implements [approval.Host].
func (c Client) Records(ctx context.Context, query approval.Query) (approval.Page, error) {
	page, err := c.call(ctx, Request{method: records, query: query})
	if err == nil && page.Next != 0 && page.Next == query.After {
		return approval.Page{}, errors.New("the host's list does not move on")
	}
	return page, err
}

// Record implements [approval.Host]. A request computes its own digest, so the host
// cannot show one under the name of another.
func (c Client) Record(ctx context.Context, prefix string) (approval.Record, error) {
	page, err := c.call(ctx, Request{method: record, digest: prefix})
	if err != nil {
		return approval.Record{}, err
	}
	if len(page.Records) != 1 || !strings.HasPrefix(page.Records[0].Request.Digest().String(), prefix) {
		return approval.Record{}, errors.New("the host sent a request with another digest")
	}
	return page.Records[0], nil
}

// Decide implements [approval.Host].
func (c Client) Decide(ctx context.Context, digest approval.Digest, d approval.Decision) error {
	decision, err := json.Marshal(d)
	if err == nil {
		_, err = c.call(ctx, Request{method: decide, digest: digest.String(), decision: decision})
	}
	return err
}

func (c Client) call(ctx context.Context, request Request) (approval.Page, error) {
	data, err := c(ctx, request)
	if err != nil {
		return approval.Page{}, err
	}
	var got reply
	if err := json.Unmarshal(data, &got, json.RejectUnknownMembers(true)); err != nil {
		return approval.Page{}, fmt.Errorf("reading the host's reply: %w", err)
	}
	if got.Error != "" {
		return approval.Page{}, refusal{got.Error, classes[got.Class]}
	}
	return approval.Page{Records: got.Records, Next: got.Next}, nil
}

type refusal struct {
	text  string
	class error
}

func (r refusal) Error() string { return "the host refused: " + wire.Escape(r.text) }
func (r refusal) Unwrap() error { return r.class }
