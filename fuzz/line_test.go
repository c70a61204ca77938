package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

var controlClasses = []error{
	controlproto.ErrMalformed, controlproto.ErrTooLarge, controlproto.ErrUnknownCommand,
	controlproto.ErrBadLabel, controlproto.ErrBadScopes, controlproto.ErrBadTTL, controlproto.ErrBadPassword,
}

func plainRequest(r controlproto.Request) model.Request {
	var scopes []string
	for _, scope := range r.Grant().Scopes.List() {
		scopes = append(scopes, string(scope))
	}
	return model.Request{
		Verb: string(r.Verb()), Cols: int64(r.Size().Cols), Rows: int64(r.Size().Rows),
		Password: r.Password().Reveal(), GrantID: r.GrantID().String(),
		Label: string(r.Grant().Label.Text()), Scopes: strings.Join(scopes, ","), TTL: r.Grant().TTL.Seconds(),
	}
}

func checkDecode(t rapid.TB, wire string) {
	for _, decoder := range []controlproto.Decoder{{}, {LegacyGrant: true}} {
		want, ok := model.Decode(wire, decoder.LegacyGrant)
		read, err := decoder.Read(&scriptedConn{reads: []string{wire}})
		if agree(t, wire, err, ok, controlClasses) {
			same(t, "the request read", plainRequest(read), want)
		}

		data := []byte(wire)
		got, err := decoder.Decode(data)
		same(t, "the caller's bytes", string(data), wire)
		clear(data) // the request must not share them
		if agree(t, wire, err, ok, controlClasses) {
			same(t, "the request", plainRequest(got), want)
			same(t, "the line written back", string(must.Get(got.Encode())), want.Encode())
		}
		if unknown, ok := errors.AsType[*controlproto.UnknownCommandError](err); ok {
			checkPassedOn(t, wire, unknown.Fields())
		}
	}
}

// checkPassedOn checks a line that a host may give to its old parser, which
// splits on any white space and must find none of our verbs there.
func checkPassedOn(t rapid.TB, wire string, fields []string) {
	line := strings.Join(fields, " ")
	if wire != line+"\n" && wire != line+"\r\n" || !model.IsText(line, 1, 2047) {
		t.Fatalf("%q was passed on as %q", wire, fields)
	}
	for _, verb := range []string{
		"ping", "stop", "attach", "resize", "rotate", "mcp list",
		"mcp revoke", "mcp revoke-all", "mcp grant", "mcp grant-v2",
	} {
		if strings.HasPrefix(strings.Join(strings.Fields(line), " ")+" ", verb+" ") {
			t.Fatalf("%q was passed on, and a lax parser reads it as %s", wire, verb)
		}
	}
}

func FuzzControlDecode(f *testing.F) {
	for _, in := range inputs(f, "control.decode") {
		f.Add([]byte(in.Text("wire")))
	}
	f.Fuzz(func(t *testing.T, wire []byte) { checkDecode(t, string(wire)) })
}

func TestControlDecode(t *testing.T) {
	property(t, 40, func(t *rapid.T) {
		var fields []string
		verb := pick(t, "verb", "mcp grant", "resize", "rotate", "mcp revoke", "mcp grant-v2",
			"ping", "stop", "attach", "mcp list", "mcp revoke-all", "mcp", "status")
		switch verb {
		case "mcp grant":
			fields = []string{verb, text(t, "label", 256), scopesText(t), numeral(t, "ttl")}[:pick(t, "fields", 4, 3)]
		case "resize":
			fields = []string{verb, numeral(t, "cols"), numeral(t, "rows")}
		case "rotate":
			fields = []string{verb, maybeRespell(t, model.URL(text(t, "password", 1024)))}
		case "mcp revoke":
			fields = []string{verb, maybeSpoil(t, model.URL(bytesOf(t, "id", 16)))}
		case "mcp grant-v2":
			fields = []string{verb, maybeRespell(t, model.URL(grantJSON(t)))}
		default:
			fields = []string{verb}
		}
		if rarely(t, "one more field") {
			fields = append(fields, text(t, "field", 2000))
		}
		line, end := strings.Join(fields, " "), pick(t, "end", "\n", "\r\n")
		if rarely(t, "other space") {
			line = strings.Replace(line, " ",
				pick(t, "before", "", " ")+freetext.Space().Draw(t, "space")+pick(t, "after", "", " "), 1)
		}
		if last := strings.LastIndex(line, " ") + 1; rarely(t, "zeros up to the limit") {
			line = line[:last] + pad("", "0", pick(t, "length", 2048, 2049, 2047)-len(line+end)) + line[last:]
		}
		if rarely(t, "other end") {
			end = pick(t, "end", "", "\r", "\r\r\n", " \n", "\n\n", "\nstop\n", end+"x")
		}
		checkDecode(t, maybeSpoil(t, line+end))
	})
}

func checkBlob(t rapid.TB, json string) { checkDecode(t, "mcp grant-v2 "+model.URL(json)+"\n") }

// FuzzGrantBlob works on the JSON, which base64 hides from FuzzControlDecode.
func FuzzGrantBlob(f *testing.F) {
	seeds := 0
	for _, in := range inputs(f, "control.decode") {
		json, ok := model.FromURL(strings.TrimPrefix(strings.TrimSpace(in.Text("wire")), "mcp grant-v2 "))
		if ok && strings.Contains(json, "{") {
			f.Add(json)
			seeds++
		}
	}
	if seeds == 0 {
		f.Fatal("no seeds")
	}
	f.Fuzz(func(t *testing.T, json string) { checkBlob(t, json) })
}

func grantJSON(t *rapid.T) string {
	json := jsonObject(t, member{"label", jsonString(t, text(t, "label", 256))},
		member{"scopes", jsonString(t, scopesText(t))}, member{"ttl", numeral(t, "ttl")})
	if rarely(t, "space up to the limit") {
		json = pad(json, " ", 1536/4*3+pick(t, "over", 0, 1))
	}
	return json
}

func TestGrantBlob(t *testing.T) {
	property(t, 40, func(t *rapid.T) { checkBlob(t, grantJSON(t)) })
}

func parseGrant(label, scopes, ttl string) (controlproto.Grant, error) {
	l, labelErr := controlproto.ParseLabel(label)
	s, scopesErr := controlproto.ParseScopes(scopes)
	seconds, ttlErr := controlproto.ParseTTL(ttl)
	return controlproto.Grant{Label: l, Scopes: s, TTL: seconds}, errors.Join(labelErr, scopesErr, ttlErr)
}

func checkGrantEncode(t rapid.TB, label, scopes, ttl string) {
	want, ok := model.Grant(label, scopes, ttl)
	grant, err := parseGrant(label, scopes, ttl)
	if !agree(t, fmt.Sprint([]string{label, scopes, ttl}), err, ok, controlClasses) {
		return
	}
	wire := must.Get(must.Get(controlproto.NewGrant(grant)).Encode())
	same(t, "the line", string(wire), want.Encode())
	same(t, "what the host sees", plainRequest(must.Get(controlproto.Decoder{}.Decode(wire))), want)
	for _, scope := range []string{"observe", "input", "interrupt"} {
		same(t, "having "+scope, grant.Scopes.Has(controlproto.Scope(scope)), strings.Contains(want.Scopes, scope))
	}
}

func FuzzGrantEncode(f *testing.F) {
	for _, in := range inputs(f, "grant.encode") {
		f.Add(in.Text("label"), in.Text("scopes"), in.Text("ttl"))
	}
	f.Fuzz(func(t *testing.T, label, scopes, ttl string) { checkGrantEncode(t, label, scopes, ttl) })
}

func TestGrantEncode(t *testing.T) {
	property(t, 20, func(t *rapid.T) {
		checkGrantEncode(t, text(t, "label", 256), maybeSpoil(t, scopesText(t)), numeral(t, "ttl"))
	})
}

// The check that we offer to others, on our own codec.
func TestFreeTextNeverAltersAGrant(t *testing.T) {
	type authority struct{ Scopes, TTL string }
	freetext.Check(t, freetext.Codec[authority]{
		Authority: rapid.Custom(func(t *rapid.T) authority {
			return authority{preset(t), fmt.Sprint(edgeInt(t, "ttl"))}
		}),
		Encode: func(a authority, label string) ([]byte, error) {
			grant, err := parseGrant(label, a.Scopes, a.TTL)
			if err != nil {
				return nil, err
			}
			return must.Get(controlproto.NewGrant(grant)).Encode()
		},
		Decode: func(wire []byte) (found []authority) {
			for line := range bytes.Lines(wire) {
				if r, err := (controlproto.Decoder{LegacyGrant: true}).Decode(line); err == nil {
					found = append(found, authority{r.Grant().Scopes.String(), fmt.Sprint(r.Grant().TTL.Seconds())})
				}
			}
			return found
		},
	})
}

// A TTL of zero asks for the default, so no Duration may round to it.
func TestLifetimeNeverGrows(t *testing.T) {
	property(t, 2, func(t *rapid.T) {
		d := time.Duration(edgeInt(t, "count")) * pick(t, "unit",
			time.Nanosecond, time.Millisecond, time.Second, -time.Second)
		ttl, err := controlproto.NewTTL(d)
		if agree(t, d.String(), err, d >= time.Second, controlClasses) {
			same(t, "the seconds", ttl.Seconds(), d.Milliseconds()/1000)
		}
	})
}
