// Package coreops runs the corpus's operations on the formats.
package coreops

import (
	"maps"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/mcpwire"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

// Table returns the operations of the codecs. They use the public API
// alone, but for the fixed nonce of envelope.sign.
func Table() adapter.Table {
	decode := decodeRequest(controlproto.Decoder{LegacyGrant: true})
	decodeNoLegacy := decodeRequest(controlproto.Decoder{})
	return adapter.Table{Refusals: coreRefusals, Operations: map[corpus.Op]adapter.Operation{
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
		"verdict.approves":         {Run: verdictApproves},
		"verdict.keyring":          {Run: verifyVerdictByKeyring},
		"verdict.issue":            {Run: issueVerdict},
		"mcp.read":                 {Run: readMCP, Judge: byArguments},
		"strict.decode":            {Run: decodeDeclared},
		"strict.encode":            {Run: encodeDeclared},
		"strict.verify":            {Run: verifyDeclared},
		"seal.key":                 {Run: parseSealKey},
		"seal.seal":                {Run: sealSecret, Judge: byOpening},
		"seal.open":                {Run: openDelivery},
	}}
}

var coreRefusals = []adapter.Refusal{
	{Err: envelope.ErrUnavailable, Class: "unavailable"},
	{Err: controlproto.ErrMalformed, Class: "malformed"},
	{Err: controlproto.ErrTooLarge, Class: "too-large"},
	{Err: controlproto.ErrUnknownCommand, Class: "unknown-command"},
	{Err: controlproto.ErrBadLabel, Class: "bad-label"},
	{Err: controlproto.ErrBadScopes, Class: "bad-scopes"},
	{Err: controlproto.ErrBadTTL, Class: "bad-ttl"},
	{Err: controlproto.ErrBadPassword, Class: "bad-password"},
	{Err: envelope.ErrMalformed, Class: "malformed"},
	{Err: envelope.ErrBadKey, Class: "bad-key"},
	{Err: envelope.ErrUnknownSender, Class: "unknown-sender"},
	{Err: envelope.ErrBadSignature, Class: "bad-signature"},
	{Err: envelope.ErrStale, Class: "stale"},
	{Err: envelope.ErrWrongAudience, Class: "wrong-audience"},
	{Err: envelope.ErrWrongBody, Class: "wrong-body"},
	{Err: envelope.ErrReplay, Class: "replay"},
	{Err: envelope.ErrWrongEnvelope, Class: "wrong-envelope"},
	{Err: mcpwire.ErrAmbiguous, Class: "malformed"},
	{Err: seal.ErrMalformed, Class: "malformed"},
	{Err: seal.ErrTooLarge, Class: "too-large"},
	{Err: seal.ErrBadKey, Class: "bad-key"},
	{Err: seal.ErrBadBinding, Class: "bad-binding"},
	{Err: seal.ErrCannotOpen, Class: "cannot-open"},
	{Err: strict.ErrMalformed, Class: described.Malformed},
	{Err: strict.ErrTooLarge, Class: described.TooLarge},
	{Err: strict.ErrInvalid, Class: described.Invalid},
	{Err: strict.ErrOtherMessage, Class: described.OtherMessage},
	{Err: strict.ErrUnknownKey, Class: described.UnknownKey},
	{Err: strict.ErrBadSignature, Class: described.BadSignature},
	{Err: strict.ErrBadKey, Class: described.BadKey},
}

type runFunc = func(*adapter.Inputs, corpus.Values) error

// byDecoding lets another encoder spell its line in any way that our decoder
// reads the same. Ours must match byte for byte.
func byDecoding(decode runFunc) func(corpus.Case, corpus.Values, bool) adapter.Comparison {
	return func(c corpus.Case, out corpus.Values, foreign bool) adapter.Comparison {
		if !foreign || len(out) != 1 || c.Want.Equal(out) {
			return adapter.Comparison{Want: c.Want, Got: out}
		}
		want, ok := adapter.ReadBack(decode, c.In, c.Want)
		if !ok {
			return adapter.Comparison{Want: c.Want, Got: out}
		}
		got, _ := adapter.ReadBack(decode, c.In, out)
		return adapter.Comparison{Want: want, Got: got}
	}
}

func byOpening(c corpus.Case, out corpus.Values, _ bool) adapter.Comparison {
	if len(out) != 1 {
		return adapter.Comparison{Want: c.Want, Got: out}
	}
	in := maps.Clone(c.In)
	maps.Copy(in, c.OpenWith)
	got, _ := adapter.ReadBack(openDelivery, in, out)
	return adapter.Comparison{Want: c.Want, Got: got}
}
