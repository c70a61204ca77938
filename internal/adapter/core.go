package adapter

import (
	"maps"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/seal"
)

// Core returns the operations of the three codecs. They use the public API
// alone, but for the fixed nonce of envelope.sign.
func Core() Table {
	decode := decodeRequest(controlproto.Decoder{LegacyGrant: true})
	decodeNoLegacy := decodeRequest(controlproto.Decoder{})
	return Table{Refusals: coreRefusals, Operations: map[corpus.Op]Operation{
		"control.decode":           {Run: decode},
		"control.decode-no-legacy": {Run: decodeNoLegacy},
		"grant.encode":             {Run: encodeGrant, Judge: byDecoding(decodeNoLegacy)},
		"control.encode":           {Run: encodeRequest, Judge: byDecoding(decodeNoLegacy)},
		"reply.decode":             {Run: decodeReply},
		"reply.encode":             {Run: encodeReply, Judge: byDecoding(decodeReply)},
		"address.parse":            {Run: parseAddress},
		"envelope.sign":            {Run: signEnvelope},
		"envelope.verify":          {Run: verifyEnvelope},
		"envelope.steps":           {Run: runSteps, Judge: judgeSteps},
		"verdict.verify":           {Run: verifyVerdict},
		"verdict.keyring":          {Run: verifyVerdictByKeyring},
		"verdict.issue":            {Run: issueVerdict},
		"seal.key":                 {Run: parseSealKey},
		"seal.seal":                {Run: sealSecret, Judge: byOpening},
		"seal.open":                {Run: openDelivery},
	}}
}

var coreRefusals = []Refusal{
	{envelope.ErrUnavailable, "unavailable"},
	{controlproto.ErrMalformed, "malformed"},
	{controlproto.ErrTooLarge, "too-large"},
	{controlproto.ErrUnknownCommand, "unknown-command"},
	{controlproto.ErrBadLabel, "bad-label"},
	{controlproto.ErrBadScopes, "bad-scopes"},
	{controlproto.ErrBadTTL, "bad-ttl"},
	{controlproto.ErrBadPassword, "bad-password"},
	{envelope.ErrMalformed, "malformed"},
	{envelope.ErrBadKey, "bad-key"},
	{envelope.ErrUnknownSender, "unknown-sender"},
	{envelope.ErrBadSignature, "bad-signature"},
	{envelope.ErrStale, "stale"},
	{envelope.ErrWrongAudience, "wrong-audience"},
	{envelope.ErrWrongBody, "wrong-body"},
	{envelope.ErrReplay, "replay"},
	{envelope.ErrWrongEnvelope, "wrong-envelope"},
	{seal.ErrMalformed, "malformed"},
	{seal.ErrTooLarge, "too-large"},
	{seal.ErrBadKey, "bad-key"},
	{seal.ErrBadBinding, "bad-binding"},
	{seal.ErrCannotOpen, "cannot-open"},
}

type runFunc = func(*Inputs, corpus.Values) error

// byDecoding lets another encoder spell its line in any way that our decoder
// reads the same. Ours must match byte for byte.
func byDecoding(decode runFunc) func(corpus.Case, corpus.Values, bool) Comparison {
	return func(c corpus.Case, out corpus.Values, foreign bool) Comparison {
		if !foreign || len(out) != 1 || c.Want.Equal(out) {
			return Comparison{Want: c.Want, Got: out}
		}
		want, ok := readBack(decode, c.In, c.Want)
		if !ok {
			return Comparison{Want: c.Want, Got: out}
		}
		got, _ := readBack(decode, c.In, out)
		return Comparison{Want: want, Got: got}
	}
}

func byOpening(c corpus.Case, out corpus.Values, _ bool) Comparison {
	if len(out) != 1 {
		return Comparison{Want: c.Want, Got: out}
	}
	in := maps.Clone(c.In)
	maps.Copy(in, c.OpenWith)
	got, _ := readBack(openDelivery, in, out)
	return Comparison{Want: c.Want, Got: got}
}

// readBack runs an encoder's output through a decoder. If that refuses, it
// returns the output with the reason.
func readBack(decode runFunc, in, out corpus.Values) (corpus.Values, bool) {
	merged, decoded := maps.Clone(in), corpus.Values{}
	maps.Copy(merged, out)
	var fault error
	inputs := newInputs(merged, &fault)
	if inputs.Fail(decode(inputs, decoded)); fault == nil {
		return decoded, true
	}
	out = maps.Clone(out)
	out.SetText("cannot_be_read_back", fault.Error())
	return out, false
}
