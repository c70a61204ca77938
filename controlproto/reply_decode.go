package controlproto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/internal/wire"
)

// DecodeReply reads the line that answers verb. It ignores unknown keys and
// those of other verbs, and takes null for absent. A refusal by the host is a
// Reply with OK false, not an error.
func DecodeReply(verb Verb, data []byte) (Reply, error) {
	line, err := cutLine(data, verb.maxReply())
	if err != nil {
		return Reply{}, err
	}
	if !utf8.Valid(line) || !json.Valid(line) {
		return Reply{}, fmt.Errorf("%w: the reply is not JSON in UTF-8", ErrMalformed)
	}
	o := readObject(line, &err)
	if !o.has("ok") {
		o.fail("lacks ok")
	}
	r := Reply{
		OK:      member[bool](o, "ok"),
		Session: parsedMember(o, "id", ParseSessionID),
		PID:     int(member[int32](o, "pid")),
	}
	switch {
	case !r.OK:
		r.Error = Text(member[exactString](o, "error"))
	case verb == VerbGrant:
		r.Bearer = parsedMember(o, "bearer", ParseBearer)
	case verb == VerbRotate:
		r.ShareURL = Text(member[exactString](o, "share_url"))
		r.Password = parsedMember(o, "password", ParsePassword)
	case verb == VerbList:
		for _, entry := range member[[]json.RawMessage](o, "grants") {
			r.Grants = append(r.Grants, readGrantInfo(readObject(entry, &err)))
		}
	}
	if err == nil {
		err = r.checkRequired(verb)
	}
	if err != nil {
		return Reply{}, err
	}
	return r, nil
}

func readGrantInfo(o object) GrantInfo {
	g := GrantInfo{
		ID:        parsedMember(o, "grant_id", ParseGrantID),
		Label:     Text(member[exactString](o, "label")),
		CreatedAt: parsedMember(o, "created_at", parseTime),
		ExpiresAt: parsedMember(o, "expires_at", parseTime),
		Revoked:   member[bool](o, "revoked"),
		Live:      member[bool](o, "live"),
	}
	// A missing time would show as the year 1, and a live grant as long expired.
	for _, key := range []string{"grant_id", "created_at", "expires_at"} {
		if member[exactString](o, key) == "" {
			o.fail("lacks a grant's " + key)
		}
	}
	for _, scope := range member[[]exactString](o, "scopes") {
		g.Scopes = append(g.Scopes, Scope(scope))
	}
	return g
}

// parseTime is apart from JSON because time.Time's own reader takes no escapes.
func parseTime(s string) (t time.Time, err error) {
	err = t.UnmarshalText([]byte(s))
	return t, err
}

// An object holds members by their exact keys. Decoding into a struct would
// let "OK" stand for "ok", and the later of two copies win.
type object struct {
	members map[string]json.RawMessage
	err     *error // the first fault in the whole reply
}

// readObject takes data that is known to be valid JSON.
func readObject(data []byte, err *error) object {
	o := object{map[string]json.RawMessage{}, err}
	dec := json.NewDecoder(bytes.NewReader(data))
	if open, _ := dec.Token(); open != json.Delim('{') {
		o.fail("has another value where an object must be")
		return o
	}
	for dec.More() {
		token, _ := dec.Token()
		key, _ := token.(string)
		var value json.RawMessage
		if dec.Decode(&value) != nil || o.members[key] != nil {
			o.fail("has a key twice")
			break
		}
		o.members[key] = value
	}
	return o
}

func (o object) fail(reason string) {
	if *o.err == nil {
		*o.err = fmt.Errorf("%w: the reply %s", ErrMalformed, reason)
	}
}

func (o object) has(key string) bool {
	return o.members[key] != nil && string(o.members[key]) != "null"
}

type memberType interface {
	bool | int32 | exactString | []exactString | []json.RawMessage
}

func member[T memberType](o object, key string) (value T) {
	// The JSON error is dropped because it can quote a secret.
	if o.has(key) && json.Unmarshal(o.members[key], &value) != nil {
		o.fail("has an invalid " + key)
	}
	return value
}

func parsedMember[T SessionID | GrantID | Bearer | Password | time.Time](o object, key string, parse func(string) (T, error)) (value T) {
	if s := member[exactString](o, key); s != "" {
		var err error
		if value, err = parse(string(s)); err != nil {
			o.fail("has an invalid " + key)
		}
	}
	return value
}

// exactString refuses the lone surrogates that encoding/json would repair.
type exactString string

func (s *exactString) UnmarshalJSON(data []byte) error {
	text, err := wire.Unquote(bytes.Clone(data))
	*s = exactString(text)
	return err
}
