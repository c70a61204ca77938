package described

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/wire"
)

// The classes of a declared message's refusals.
const (
	Malformed    corpus.Class = "malformed"
	TooLarge     corpus.Class = "too-large"
	Invalid      corpus.Class = "invalid"
	OtherMessage corpus.Class = "other-message"
	UnknownKey   corpus.Class = "unknown-key"
	BadSignature corpus.Class = "bad-signature"
	BadKey       corpus.Class = "bad-key"
)

// maxWire keeps a case, with its outputs in hex, within an adapter's line.
const maxWire = 2 << 20

type generator struct {
	description
	message Message
	text    string // the description, compact
	cases   []corpus.Case
}

// Cases returns the cases that a description yields. Whether each is accepted
// follows from the rules. The outputs of one that is come from package strict.
func Cases(text []byte) ([]corpus.Case, error) {
	d, m, err := read(text)
	if err != nil {
		return nil, err
	}
	compact, _ := jsontext.AppendFormat(nil, text) // read has parsed it
	g := generator{description: d, message: m, text: string(compact)}
	all, err := d.trials()
	if err != nil {
		return nil, err
	}
	var accepted []Value
	for _, t := range all {
		if len(t.json) > d.MaxSize { // a fault can take a full message over
			t.reject = TooLarge
		}
		switch {
		case len(t.json) > maxWire:
		case t.reject != "":
			g.add("strict.decode", t, values("wire", t.json), nil)
		default:
			v, err := m.Decode([]byte(t.json))
			if err != nil {
				return nil, fmt.Errorf("the case %s should be accepted: %w", t.name, err)
			}
			data, _ := m.Encode(v) // it takes what Decode gives
			g.add("strict.decode", t, values("wire", t.json), g.signedBytes(v))
			g.add("strict.encode", t, values("wire", t.json), values("wire", string(data)))
			accepted = append(accepted, v)
		}
	}
	if len(accepted) == 0 {
		return nil, fmt.Errorf("the shortest message is over %d MiB, which is too long for a case", maxWire>>20)
	}
	g.addSigned(accepted)
	return g.cases, nil
}

func values(name, text string) corpus.Values {
	v := corpus.Values{}
	v.SetText(name, text)
	return v
}

func (g *generator) signedBytes(v Value) corpus.Values {
	signed, _ := g.message.SignedBytes(v) // it takes what Decode gives
	return values("signed_bytes", hex.EncodeToString(signed))
}

func (g *generator) add(op corpus.Op, t trial, in, want corpus.Values) {
	in.SetText("description", g.text)
	g.cases = append(g.cases, corpus.Case{
		ID: fmt.Sprintf("%s/%s/%s", op, g.Name, t.name), Op: op, Tag: t.tag, Why: t.why,
		In: in, Want: want, Reject: t.reject,
	})
}

// object joins the members that are not empty.
func object(members ...string) string {
	present := slices.DeleteFunc(slices.Clone(members), func(m string) bool { return m == "" })
	return "{" + strings.Join(present, ",") + "}"
}

// trials returns whole messages. The first is an ordinary one with every field.
func (d description) trials() (ts trials, _ error) {
	every, required := make([]string, len(d.Fields)), make([]string, len(d.Fields))
	ofField := make([]trials, len(d.Fields))
	for i, f := range d.Fields {
		if ofField[i] = f.trials(); ofField[i][0].reject != "" {
			return nil, fmt.Errorf("found no valid value for %q, within its limits and %d MiB", f.Key, maxWire>>20)
		}
		if every[i] = quote(f.Key) + ":" + ofField[i][0].json; f.Presence == "required" {
			required[i] = every[i]
		}
	}
	d.objectTrials(&ts, every, required)
	for i, f := range d.Fields {
		with := func(member string) string {
			return object(slices.Concat(required[:i], []string{member}, required[i+1:])...)
		}
		for _, t := range slices.Concat(f.memberTrials(every[i]), f.asMembers(ofField[i])) {
			t.name, t.json = f.Key+"/"+t.name, with(t.json)
			ts.add(t)
		}
		if f.Presence == "required" {
			ts.ambiguous(f.Key+"/missing", with(""), Malformed, "A required key has no default.")
		}
	}
	return ts, nil
}

func (d description) objectTrials(ts *trials, every, required []string) {
	full, short := object(every...), object(required...)
	reversed := slices.Clone(every)
	slices.Reverse(reversed)
	ts.accept("every-field", full, "An ordinary message.")
	ts.accept("required-fields", short, "A missing optional field signs with no items, and an added one not at all.")
	ts.accept("reversed", object(reversed...), "Keys come in any order.")
	ts.accept("white-space", " {\r\n\t"+strings.Join(every, " ,\n")+" }\n", "White space may stand between tokens.")
	if d.MaxSize < maxWire {
		longest := short + strings.Repeat(" ", d.MaxSize-len(short))
		ts.accept("max-size", longest, "A message may have max_size bytes.")
		ts.add(trial{"over-max-size", longest + " ", TooLarge, corpus.Strictness, "It is over max_size."})
	}
	ts.ambiguous("unknown-key", object(append(slices.Clone(required), `"?":1`)...), Malformed,
		"An unknown key is not signed, and the next reader may act on it.")
	ts.ambiguous("second-object", short+"{}", Malformed, "Nothing may follow the object.")
	ts.malformed("nul-after", short+"\x00", "Nothing may follow the object.")
	ts.malformed("byte-order-mark", "\ufeff"+short, "JSON has no byte order mark.")
	ts.malformed("other-space", "\u00a0"+short, "White space is a space, a tab, CR or LF.")
	ts.malformed("form-feed", "\f"+short, "White space is a space, a tab, CR or LF.")
	ts.malformed("comment", "/**/"+short, "JSON has no comments.")
	ts.malformed("trailing-comma", strings.TrimSuffix(full, "}")+",}", "JSON has no trailing comma.")
	ts.malformed("cut-short", strings.TrimSuffix(full, "}"), "The object is closed.")
	ts.malformed("in-an-array", "["+short+"]", "A message is an object.")
	ts.malformed("null", "null", "A message is an object.")
	ts.malformed("blank", " ", "A message is an object.")
}

// memberTrials varies the key of an ordinary member.
func (f field) memberTrials(member string) (ts trials) {
	escaped := fmt.Sprintf(`"\u%04x%s`, f.Key[0], member[2:])
	ts.accept("escaped", escaped, "A key may have escapes.")
	ts.ambiguous("twice", member+","+member, Malformed, "Readers keep the first or the last of two equal keys.")
	ts.ambiguous("twice-escaped", member+","+escaped, Malformed, "An escape does not make another key.")
	if upper := strings.ToUpper(f.Key); upper != f.Key {
		ts.ambiguous("in-upper-case", strings.Replace(member, f.Key, upper, 1), Malformed, "Letter case counts.")
	}
	return ts
}

// asMembers puts the key before each value, and adds the field's zero if the wire can have it.
func (f field) asMembers(values trials) (ts trials) {
	if f.Zero != nil && f.allowsZero() {
		zero := *f.Zero
		if f.Type != "int" && f.Type != "bool" {
			zero = quote(zero)
		}
		ts.accept("zero", quote(f.Key)+":"+zero, "A field with its zero is written and signed as one that is left out.")
	}
	for _, t := range values {
		t.json = quote(f.Key) + ":" + t.json
		ts.add(t)
	}
	return ts
}

func (f field) allowsZero() bool {
	switch {
	case f.Parsed:
		return true // or the description would have none
	case f.Type == "int":
		return f.Min <= 0 && 0 <= f.Max
	}
	return f.Type != "enum" && f.Least == 0
}

// addSigned adds signed messages of the first value, which has every field.
func (g *generator) addSigned(accepted []Value) {
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	stranger := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))
	parts := func(key ed25519.PrivateKey, v Value) []string {
		signed, _ := g.message.Sign(key, v) // the key and the value are valid
		return strings.SplitN(string(signed), " ", 4)
	}
	good, foreign := parts(key, accepted[0]), parts(stranger, accepted[0])
	name, public, signature, data := good[0], good[1], good[2], good[3]
	signed := func(parts ...string) string { return strings.Join(parts, " ") }
	add := func(t trial, public string) {
		in, want := values("signed", t.json), g.signedBytes(accepted[0])
		if in.SetText("public_key", public); t.reject != "" {
			want = nil
		}
		g.add("strict.verify", t, in, want)
	}

	var ts trials
	const spelling = "A signed message has one spelling."
	ts.accept("ordinary", signed(good...), "The signature is Ed25519 over the signed bytes.")
	ts.ambiguous("stranger", signed(foreign...), UnknownKey, "The key that a message names is not trusted for that.")
	ts.ambiguous("signature-of-a-stranger", signed(name, public, foreign[2], data), BadSignature, "Another key signed.")
	ts.ambiguous("other-name", signed(name[1:], public, signature, data), OtherMessage, "The name is the message's.")
	ts.malformed("line-end", signed(good...)+"\n", spelling)
	ts.malformed("white-space", signed(name, public, signature, "{ "+data[1:]), spelling)
	ts.malformed("no-padding", signed(name, public, strings.TrimRight(signature, "="), data), spelling)
	ts.ambiguous("no-signature", signed(name, public, "", data), Malformed, "A signature is required.")
	ts.ambiguous("high-s", signed(name, public, withHighS(signature), data), BadSignature,
		"S is below the group's order.")
	for _, v := range accepted {
		if other := parts(key, v)[3]; other != data {
			ts.ambiguous("other-value", signed(name, public, signature, other), BadSignature,
				"Another value was signed.")
			break
		}
	}
	for _, t := range ts {
		add(t, public)
	}
	identity := append([]byte{1}, make([]byte, 63)...) // R is the identity, and S is 0
	weak := wire.Std.Encode(identity[:ed25519.PublicKeySize])
	add(trial{
		"small-order-key", signed(name, weak, wire.Std.Encode(identity), data), BadKey, corpus.Security,
		"Anyone can sign for a point of small order.",
	}, weak)
}

// withHighS adds the order of the group to a signature's S, which is little-endian.
func withHighS(signature string) string {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	raw, _ := wire.Std.Decode(signature)
	s := raw[32:]
	slices.Reverse(s)
	order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
	slices.Reverse(s)
	return wire.Std.Encode(raw)
}
