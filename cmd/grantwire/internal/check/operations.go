package check

import (
	"bytes"
	"cmp"
	"context"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

// writer returns a runner that only asks for wires. fill gives a request its inputs.
func (c *client) writer(op corpus.Op, fill func(corpus.Values, search.Input)) search.Runner {
	return func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		outcomes, _, err := c.encode(ctx, requestsFor(op, inputs, fill))
		return outcomes, err
	}
}

func requestsFor(op corpus.Op, inputs []search.Input, fill func(corpus.Values, search.Input)) []adapter.Request {
	requests := make([]adapter.Request, len(inputs))
	for i, in := range inputs {
		requests[i] = adapter.Request{Op: op, In: corpus.Values{}}
		fill(requests[i].In, in)
	}
	return requests
}

// encode asks for wires. It also returns each as the input of a decoder, or nil.
func (c *client) encode(ctx context.Context, requests []adapter.Request) ([]search.Outcome, []corpus.Values, error) {
	answers, failure, err := c.ask(ctx, requests)
	outcomes, wires := make([]search.Outcome, len(answers)), make([]corpus.Values, len(answers))
	for i, a := range answers {
		if a.Reject != "" && !a.BadRequest {
			outcomes[i] = search.Outcome{Verdict: search.Refused, Message: cmp.Or(a.Message, string(a.Reject))}
			continue
		}
		wire, err := a.Out.Lookup("wire")
		if raw := a.Out["wire"]; err != nil && raw.Kind() == '"' {
			// A lone surrogate, which a JavaScript string can have, is U+FFFD as bytes.
			err = json.Unmarshal(raw, &wire, jsontext.AllowInvalidUTF8(true))
		}
		if err != nil {
			return nil, nil, c.badAnswer(requests[i].Op, a, `"wire", a string`)
		}
		maps.DeleteFunc(a.Out, func(name string, _ jsontext.Value) bool { return name != "wire" && name != "wire_hex" })
		outcomes[i], wires[i] = search.Outcome{Verdict: search.Carried, Wire: wire}, a.Out
	}
	if failure != nil {
		outcomes = append(outcomes, *failure)
	}
	return outcomes, wires, err
}

// A reading is what a decoder made of a wire.
type reading struct {
	got     []string // nil for a refusal
	failure *search.Outcome
	skipped bool // a corpus operation that does not cover the input
}

// decode asks for authorities. Those of a corpus operation are all its outputs.
func (c *client) decode(ctx context.Context, requests []adapter.Request) ([]reading, error) {
	answers, failure, err := c.ask(ctx, requests)
	readings := make([]reading, len(answers))
	for i, a := range answers {
		var authorities []jsontext.Value
		switch op := requests[i].Op; {
		case op != "check.decode" && a.Out == nil:
			readings[i].skipped = a.Unsupported || a.BadRequest
		case op != "check.decode":
			out, _ := a.Out.MarshalJSON() // it was parsed from JSON
			authorities = append(authorities, out)
		case a.Reject != "" && !a.BadRequest:
		case json.Unmarshal(a.Out["authorities"], &authorities, jsontext.AllowInvalidUTF8(true)) != nil:
			return nil, c.badAnswer(op, a, `"authorities", a list`)
		}
		for _, authority := range authorities {
			readings[i].got = append(readings[i].got, canonical(authority))
		}
	}
	if failure != nil {
		readings = append(readings, reading{failure: failure})
	}
	return readings, err
}

func (c *client) badAnswer(op corpus.Op, a adapter.Answer, want string) error {
	if c.Module != "" && a.Unsupported {
		return c.errorf("%s", a.Message)
	}
	line, _ := json.Marshal(a, jsontext.AllowInvalidUTF8(true)) // it was parsed from JSON
	return c.errorf("%s must be refused, or answered with %s; the answer was %.200s", op, want, line)
}

// canonical spells equal JSON values alike. Integers keep all their digits.
func canonical(v jsontext.Value) string {
	v = bytes.Clone(v)
	_ = v.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowInvalidUTF8(true)) // it was parsed from JSON
	return string(v)
}

func values(printed []string) (list []jsontext.Value) {
	for _, p := range printed {
		list = append(list, jsontext.Value(p))
	}
	return list
}
