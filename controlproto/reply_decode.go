package controlproto

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/internal/wire"
)

// DecodeReply reads the line that answers verb. It ignores unknown keys and
// those of other verbs, and takes null for absent. A refusal by the host is a
// Reply with OK false, not an error.
func DecodeReply(verb Verb, data []byte) (Reply, error) {
	return decodeReply(verb, data, verb.maxReply())
}

func decodeReply(verb Verb, data []byte, limit int) (Reply, error) {
	line, err := cutLine(data, limit)
	if err != nil {
		return Reply{}, err
	}
	if !utf8.Valid(line) || !json.Valid(line) {
		return Reply{}, fmt.Errorf("%w: the reply is not JSON in UTF-8", ErrMalformed)
	}
	o := splitObject(string(line), &err)
	r := Reply{OK: o.bool("ok"), Session: parsed(o, "id", ParseSessionID)}
	o.check("ok", o.get("ok") != "")
	if raw := o.get("pid"); raw != "" {
		pid, ok := wire.ParseDigits(raw)
		o.check("pid", ok && pid <= math.MaxInt32)
		r.PID = int(pid)
	}
	switch {
	case !r.OK:
		r.Error = Text(o.text("error"))
	case verb == VerbGrant:
		r.Bearer = parsed(o, "bearer", ParseBearer)
	case verb == VerbRotate:
		r.ShareURL, r.Password = Text(o.text("share_url")), parsed(o, "password", ParsePassword)
	case verb == VerbList:
		for _, entry := range o.list("grants") {
			r.Grants = append(r.Grants, readGrantInfo(splitObject(entry, &err)))
		}
	case verb == verbCustom:
		r.result = hide(o.get("result"))
	}
	if err == nil {
		err = r.checkRequired(verb)
	}
	if err != nil {
		return Reply{}, err
	}
	return r, nil
}

// Package time also takes a one-digit hour, a comma, and offsets such as +24:60.
var rfc3339 = regexp.MustCompile(`^[\d-]{10}T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)

func readGrantInfo(o object) GrantInfo {
	g := GrantInfo{Label: Text(o.text("label")), Revoked: o.bool("revoked"), Live: o.bool("live")}
	g.ID = parsed(o, "grant_id", ParseGrantID)
	o.check("grant_id", g.ID != GrantID{})
	// A missing time would show as the year 1, and a live grant as long expired.
	for key, t := range map[string]*time.Time{"created_at": &g.CreatedAt, "expires_at": &g.ExpiresAt} {
		text := o.text(key)
		o.check(key, rfc3339.MatchString(text) && t.UnmarshalText([]byte(text)) == nil)
	}
	for _, scope := range o.list("scopes") {
		g.Scopes = append(g.Scopes, Scope(o.unquote("scopes", scope)))
	}
	return g
}

// An object holds each member's JSON under its exact key. Decoding into a struct
// would let "OK" stand for "ok", and the later of two copies win.
type object struct {
	members map[string]string
	err     *error // the first in the whole reply
}

// splitObject takes data that is known to be valid JSON.
func splitObject(data string, err *error) object {
	o := object{map[string]string{}, err}
	more, i, fault := wire.Open(data, 0, '{')
	for ; more && fault == 0; more, i, _ = wire.More(data, i, '{') {
		var key string
		key, i, fault = wire.ReadKey(data, i)
		o.check("key, or has one twice", o.members[key] == "")
		o.members[key], i = wire.ReadRaw(data, i)
	}
	o.check("object", fault == 0)
	return o
}

func (o object) check(what string, ok bool) {
	if !ok && *o.err == nil {
		*o.err = fmt.Errorf("%w: the reply has a missing or invalid %s", ErrMalformed, what)
	}
}

func (o object) get(key string) string {
	if raw := o.members[key]; raw != "null" {
		return raw
	}
	return ""
}

func (o object) bool(key string) bool {
	raw := o.get(key)
	o.check(key, raw == "" || raw == "true" || raw == "false")
	return raw == "true"
}

func (o object) text(key string) string { return o.unquote(key, cmp.Or(o.get(key), `""`)) }

func (o object) unquote(key, raw string) string {
	text, _, fault := wire.ReadString(raw, 0)
	o.check(key, !fault.Fatal())
	return text
}

func (o object) list(key string) (items []string) {
	raw := cmp.Or(o.get(key), "[]")
	more, i, fault := wire.Open(raw, 0, '[')
	o.check(key, fault == 0)
	for ; more; more, i, _ = wire.More(raw, i, '[') {
		var item string
		item, i = wire.ReadRaw(raw, i)
		items = append(items, item)
	}
	return items
}

func parsed[T SessionID | GrantID | Bearer | Password](o object, key string, parse func(string) (T, error)) (value T) {
	if s := o.text(key); s != "" {
		var err error
		value, err = parse(s)
		o.check(key, err == nil)
	}
	return value
}
