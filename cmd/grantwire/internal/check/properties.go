package check

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/inert"
	"github.com/grantwire/grantwire/internal/search"
)

// maxParts bounds the texts of a codec and the fields of a list.
const maxParts = 64

// Inert checks that no text changes the structure of a writer's output.
func Inert(ctx context.Context, s *session) (plan, error) {
	d, err := s.describe(ctx)
	if err != nil && !errors.Is(err, errNoDescription) { // nothing in it is required
		return plan{}, err
	}
	s.Options.Words = slices.Concat(d.Words, s.Reader.Words)
	fill := func(v corpus.Values, in search.Input) { v.SetText("text", in.Parts[0]) }
	return plan{
		property: search.Inert{Language: s.Reader.Name, Ordinary: d.Ordinary},
		example:  d.example(1), indexes: 1,
		runner: func(w worker) search.Runner {
			return inert.Runner(s.Reader, d.Ordinary, w.first.writer("check.write", fill))
		},
		evidence: func(r *Finding, f *search.Finding) {
			if r.Texts = f.Parts; f.Verdict == search.Violated || f.Verdict == search.Unreadable {
				r.setWire(f.Wire)
			}
		},
	}, nil
}

// Text checks that no free text alters authority.
func Text(ctx context.Context, s *session) (plan, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return plan{}, err
	}
	count, ok := d.count()
	if len(d.Authorities) == 0 {
		return plan{}, s.lacks(`"authorities", a list`)
	} else if !ok {
		return plan{}, s.first.errorf(`"texts" must be a number from 1 to %d`, maxParts)
	}
	p := search.Text{Texts: count, Ordinary: d.Ordinary}
	var authorities []jsontext.Value // as the program spelt them
	for _, a := range d.Authorities {
		if printed := canonical(a); !slices.Contains(p.Authorities, printed) {
			p.Authorities, authorities = append(p.Authorities, printed), append(authorities, a)
		}
	}
	return plan{
		property: p, example: d.example(count), indexes: len(authorities),
		runner: func(w worker) search.Runner { return w.roundTrip(authorities, p.Authorities) },
		evidence: func(r *Finding, f *search.Finding) {
			r.Texts, r.Authority, r.Got = f.Parts, jsontext.Value(p.Authorities[f.Index]), values(f.Got)
		},
	}, nil
}

// roundTrip encodes and decodes. It has each authority as it is spelt and as it prints.
func (w worker) roundTrip(spelt []jsontext.Value, printed []string) search.Runner {
	fill := func(v corpus.Values, in search.Input) {
		v["authority"] = spelt[in.Index]
		corpus.Set(v, "texts", in.Parts)
	}
	return func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		outcomes, wires, err := w.first.encode(ctx, requestsFor("check.encode", inputs, fill))
		if err != nil {
			return nil, err
		}
		var encoded []int
		var requests []adapter.Request
		for i, wire := range wires {
			if wire != nil {
				encoded, requests = append(encoded, i), append(requests, adapter.Request{Op: "check.decode", In: wire})
			}
		}
		readings, err := w.last.decode(ctx, requests)
		if err != nil {
			return nil, err
		}
		for k, r := range readings {
			i := encoded[k]
			switch o := &outcomes[i]; {
			case r.failure != nil:
				r.failure.Wire = o.Wire
				return append(outcomes[:i], *r.failure), nil
			case len(r.got) == 0:
				o.Verdict = search.Undecodable
			case len(r.got) > 1 || r.got[0] != printed[inputs[i].Index]:
				o.Verdict, o.Got = search.Violated, r.got
			}
		}
		return outcomes, nil
	}
}

// Distinct checks that no two lists of fields give the same wire.
func Distinct(ctx context.Context, s *session) (plan, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return plan{}, err
	}
	n := len(d.Fields)
	if n == 0 || n > maxParts {
		return plan{}, s.lacks(fmt.Sprintf(`"fields", a list of 1 to %d strings`, maxParts))
	}
	fill := func(v corpus.Values, in search.Input) { corpus.Set(v, "fields", in.Parts) }
	return plan{
		property: search.Distinct{Fields: d.Fields}, example: search.Input{Parts: d.Fields}, indexes: 1,
		runner:   func(w worker) search.Runner { return w.first.writer("check.join", fill) },
		evidence: func(r *Finding, f *search.Finding) { r.Fields = slices.Collect(slices.Chunk(f.Parts, n)) },
	}, nil
}

// Agree checks that two readers find the same authority.
func Agree(ctx context.Context, s *session) (plan, error) {
	samples, requests, err := s.samples(ctx)
	if err != nil {
		return plan{}, err
	}
	p := search.Agree{Samples: samples, Refusals: s.Op != ""}
	request := func(in search.Input) adapter.Request {
		r := adapter.Request{Op: requests[in.Index].Op, In: maps.Clone(requests[in.Index].In)}
		if s.Op == "" && !s.Options.Unicode { // a reader of bytes never gets a string
			r.In.SetText("wire_hex", hex.EncodeToString([]byte(in.Parts[0])))
		} else {
			r.In.SetText(cmp.Or(s.Input, "wire"), in.Parts[0])
		}
		return r
	}
	return plan{
		property: p, example: search.Input{Parts: samples[:1]}, indexes: len(samples),
		runner: func(w worker) search.Runner { return w.compare(p, request) },
		evidence: func(r *Finding, f *search.Finding) {
			r.Got, r.Second = values(f.Got), values(f.Second)
			r.setWire(f.Parts[0])
		},
	}, nil
}

// compare sends each input to both readers.
func (w worker) compare(p search.Agree, request func(search.Input) adapter.Request) search.Runner {
	return func(ctx context.Context, inputs []search.Input) ([]search.Outcome, error) {
		batch := make([]adapter.Request, len(inputs))
		for i, in := range inputs {
			batch[i] = request(in)
		}
		var (
			second    []reading
			secondErr error
			wg        sync.WaitGroup
		)
		wg.Go(func() { second, secondErr = w.last.decode(ctx, batch) })
		first, err := w.first.decode(ctx, batch)
		if wg.Wait(); err != nil || secondErr != nil {
			return nil, cmp.Or(err, secondErr)
		}
		outcomes := make([]search.Outcome, min(len(first), len(second)))
		for i := range outcomes {
			a, b, o := first[i], second[i], &outcomes[i]
			switch failure := cmp.Or(a.failure, b.failure); {
			case failure != nil:
				*o = *failure
			case a.got == nil && b.got == nil, a.skipped || b.skipped:
				o.Verdict = search.Refused
			case slices.Equal(a.got, b.got):
				o.Verdict = search.Carried
			case (a.got == nil || b.got == nil) && !p.Refusals:
				o.Verdict = search.Undecodable
			default:
				o.Verdict = search.Violated
			}
			o.Got, o.Second = a.got, b.got
		}
		return outcomes, nil
	}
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
		if err == nil && len(samples) == 0 {
			err = fmt.Errorf("the corpus has no short %s for %s", s.Input, s.Op)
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
		return nil, nil, s.lacks(`"samples", a list of ordinary wires`)
	}
	decode := adapter.Request{Op: "check.decode", In: corpus.Values{}}
	return samples, slices.Repeat([]adapter.Request{decode}, len(samples)), nil
}
