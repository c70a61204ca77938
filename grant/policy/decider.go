package policy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/mcpwire"
)

// A Caller is who makes a call. It has no label, since free text never alters authority.
type Caller struct {
	Grant   controlproto.GrantID
	Role    string
	Subject string // verified by an identity provider; empty for a minted bearer
}

// A Decider judges a whole call. [By] makes one, and the zero Decider has no say.
type Decider struct {
	decide func(context.Context, Caller, jsontext.Value) Decision
	err    error // a mistake in the declaration
}

// IsZero reports whether d is the zero Decider.
func (d Decider) IsZero() bool { return d.decide == nil }

// By returns the Decider that gives a call's arguments to decide, as a T. Use the struct
// that the tool itself takes. A call is denied if it has a name that T lacks, also in
// another case, since the tool might read what decide did not. An argument that is left
// out has its zero value; list it in [Tool.Args] to require it.
//
// The model reads the reason of a denial. The function may be called concurrently, and
// more than once for a call: it is asked again just before an approved call runs.
// Its answer may change: behind the guard, the repeat of a call that has a request for
// approval still joins that request. Looking for one costs each call a read of the store.
func By[T any](decide func(ctx context.Context, caller Caller, arguments T) Decision) Decider {
	if decide == nil {
		deny := func(context.Context, Caller, jsontext.Value) Decision { return refused }
		return Decider{deny, errors.New("By needs a function")}
	}
	return Decider{decide: func(ctx context.Context, caller Caller, arguments jsontext.Value) Decision {
		if len(arguments) == 0 {
			arguments = jsontext.Value("{}")
		}
		var in T
		switch {
		case arguments.Kind() != '{' || mcpwire.Check(arguments) != nil:
			return ambiguous
		case !shortNumbers(arguments):
			return Decision{Reason: "a number must have at most 400 characters, and three digits in its exponent"}
		case json.Unmarshal(withoutZeroFractions(arguments), &in, json.RejectUnknownMembers(true)) != nil:
			return Decision{
				Reason: "the arguments must have just the names and types in the schema, and integers in plain digits",
			}
		}
		switch decision := decide(ctx, caller, in); decision.Verdict {
		case Allow:
			return allowed
		case Ask:
			return Decision{Verdict: Ask, Reason: cmp.Or(decision.Reason, asks.Reason)}
		default:
			return Decision{Reason: cmp.Or(decision.Reason, refused.Reason)}
		}
	}}
}

// withoutZeroFractions returns valid JSON with 100 for 100.0, which a schema takes for an
// integer, and Go's decoder does not.
func withoutZeroFractions(value jsontext.Value) (out []byte) {
	copied := int64(0)
	for tokens := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
		token, err := tokens.ReadToken()
		if err != nil {
			return append(out, value[copied:]...)
		}
		if token.Kind() != '0' {
			continue
		}
		if _, fraction, has := strings.Cut(token.String(), "."); has && strings.Trim(fraction, "0") == "" {
			end := tokens.InputOffset()
			out, copied = append(out, value[copied:end-int64(len(fraction)+1)]...), end
		}
	}
}

var refused = Decision{Reason: "the role does not allow this call"}
