package check

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/search"
)

// maxParts bounds the texts of a codec and the fields of a list.
const maxParts = 64

// Text checks that no free text alters authority.
func Text(ctx context.Context, s *session) (search.Property, search.Runner, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return nil, nil, err
	}
	count, ok := d.count()
	if !ok || len(d.Authorities) == 0 {
		return nil, nil, s.first.errorf(`check.describe must give a list of "authorities", and may give "texts" from 1 to %d`, maxParts)
	}
	p := search.Text{Texts: count, Ordinary: d.Ordinary}
	var authorities []jsontext.Value // as the adapter spelt them
	for _, a := range d.Authorities {
		if printed := canonical(a); !slices.Contains(p.Authorities, printed) {
			p.Authorities, authorities = append(p.Authorities, printed), append(authorities, a)
		}
	}
	s.indexes, s.parts = len(authorities), count
	s.finding = func(r *Report, f *search.Finding) {
		r.Texts, r.Authority, r.Got = f.Parts, jsontext.Value(p.Authorities[f.Index]), values(f.Got)
	}

	return p, func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		requests := make([]adapter.Request, len(inputs))
		for i, in := range inputs {
			requests[i] = adapter.Request{Op: "check.encode", In: corpus.Values{"authority": authorities[in.Index]}}
			corpus.Set(requests[i].In, "texts", in.Parts)
		}
		outcomes, wires, err := s.first.encode(ctx, requests)
		if err != nil {
			return nil, err
		}
		var encoded []int
		requests = requests[:0]
		for i, wire := range wires {
			if wire != nil {
				encoded, requests = append(encoded, i), append(requests, adapter.Request{Op: "check.decode", In: wire})
			}
		}
		readings, err := s.last.decode(ctx, requests)
		for k, r := range readings {
			i := encoded[k]
			switch o := &outcomes[i]; {
			case r.crash != "":
				o.Verdict, o.Message, o.Exited = search.Crashed, r.crash, true
				return outcomes[:i+1], nil
			case len(r.got) == 0:
				o.Verdict = search.Undecodable
			case len(r.got) > 1 || r.got[0] != p.Authorities[inputs[i].Index]:
				o.Verdict, o.Got = search.Violated, r.got
			}
		}
		if err != nil {
			return nil, err
		}
		return outcomes, nil
	}, nil
}

// Distinct checks that no two lists of fields give the same wire.
func Distinct(ctx context.Context, s *session) (search.Property, search.Runner, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return nil, nil, err
	}
	n := len(d.Fields)
	if n == 0 || n > maxParts {
		return nil, nil, s.first.errorf(`check.describe must give "fields", a list of 1 to %d strings`, maxParts)
	}
	if s.indexes, s.parts = 1, 2*n; s.Options.Replay != nil && len(s.Options.Replay.Parts) == n {
		s.parts = n // one list that crashed
	}
	s.finding = func(r *Report, f *search.Finding) { r.Fields = slices.Collect(slices.Chunk(f.Parts, n)) }

	return search.Distinct{Fields: d.Fields}, func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		requests := make([]adapter.Request, len(inputs))
		for i, in := range inputs {
			requests[i] = adapter.Request{Op: "check.join", In: corpus.Values{}}
			corpus.Set(requests[i].In, "fields", in.Parts)
		}
		outcomes, _, err := s.first.encode(ctx, requests)
		return outcomes, err
	}, nil
}

// Agree checks that two readers find the same authority.
func Agree(ctx context.Context, s *session) (search.Property, search.Runner, error) {
	samples, requests, err := s.samples(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.indexes, s.parts = len(samples), 1
	s.finding = func(r *Report, f *search.Finding) {
		r.Got, r.Second = values(f.Got), values(f.Second)
		r.setWire(f.Parts[0])
	}

	return search.Agree{Samples: samples, Refusals: s.Op != ""}, func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		batch := make([]adapter.Request, len(inputs))
		for i, in := range inputs {
			batch[i] = adapter.Request{Op: requests[in.Index].Op, In: maps.Clone(requests[in.Index].In)}
			batch[i].In.SetText(cmp.Or(s.Input, "wire"), in.Parts[0])
		}
		var (
			second    []reading
			secondErr error
			wg        sync.WaitGroup
		)
		wg.Go(func() { second, secondErr = s.last.decode(ctx, batch) })
		first, err := s.first.decode(ctx, batch)
		if wg.Wait(); err != nil || secondErr != nil {
			return nil, cmp.Or(err, secondErr)
		}
		outcomes := make([]search.Outcome, min(len(first), len(second)))
		for i := range outcomes {
			a, b, o := first[i], second[i], &outcomes[i]
			o.Got, o.Second, o.Message = a.got, b.got, cmp.Or(a.crash, b.crash)
			switch {
			case o.Message != "":
				o.Verdict, o.Exited = search.Crashed, true
			case a.got == nil && b.got == nil, a.skipped || b.skipped:
				o.Verdict = search.Refused
			case slices.Equal(a.got, b.got):
				o.Verdict = search.Carried
			case (a.got == nil || b.got == nil) && s.Op == "": // a corpus operation also says what to refuse
				o.Verdict = search.Undecodable
			default:
				o.Verdict = search.Violated
			}
		}
		return outcomes, nil
	}, nil
}

// samples returns the ordinary wires, each with its request, which lacks the wire.
func (s *session) samples(ctx context.Context) (samples []string, requests []adapter.Request, err error) {
	if s.Op != "" {
		s.Options.Unicode = false
		cases, err := corpus.Builtin(s.Op)
		for _, c := range cases {
			if wire, err := c.In.Lookup(s.Input); err == nil && len(wire) <= 4096 {
				delete(c.In, s.Input)
				delete(c.In, s.Input+"_hex")
				samples, requests = append(samples, wire), append(requests, adapter.Request{Op: s.Op, In: c.In})
			}
		}
		return samples, requests, err
	}
	d, err := s.describe(ctx)
	if err != nil {
		return nil, nil, err
	}
	samples = d.Samples
	for _, text := range d.SamplesHex {
		wire, err := hex.DecodeString(text)
		if err != nil {
			return nil, nil, s.first.errorf(`check.describe: "samples_hex" must be pairs of hex digits`)
		}
		// These readers take bytes, and so know wire_hex.
		samples, s.Options.Unicode = append(samples, string(wire)), false
	}
	if len(samples) == 0 {
		return nil, nil, s.first.errorf(`check.describe must give "samples", a list of ordinary wires`)
	}
	return samples, slices.Repeat([]adapter.Request{{Op: "check.decode", In: corpus.Values{}}}, len(samples)), nil
}

// encode asks for wires. It also returns each as the input of a decoder, or nil.
func (c *client) encode(ctx context.Context, requests []adapter.Request) (outcomes []search.Outcome, wires []corpus.Values, err error) {
	answers, crash, err := c.ask(ctx, requests)
	outcomes, wires = make([]search.Outcome, len(answers)), make([]corpus.Values, len(answers))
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
	if crash != "" {
		outcomes = append(outcomes, search.Outcome{Verdict: search.Crashed, Message: crash, Exited: true})
	}
	return outcomes, wires, err
}

// A reading is what a decoder made of a wire.
type reading struct {
	got     []string // nil for a refusal
	crash   string
	skipped bool // a corpus operation that does not cover the input
}

// decode asks for authorities. Those of a corpus operation are all its outputs.
func (c *client) decode(ctx context.Context, requests []adapter.Request) ([]reading, error) {
	answers, crash, err := c.ask(ctx, requests)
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
	if crash != "" {
		readings = append(readings, reading{crash: crash})
	}
	return readings, err
}

func (c *client) badAnswer(op corpus.Op, a adapter.Answer, want string) error {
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
