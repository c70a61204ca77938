package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Reply is a host's answer. Fields of other verbs are zero.
type Reply struct {
	OK                                bool
	ID                                string
	PID                               int64
	Error, Bearer, ShareURL, Password string
	Grants                            []Listed
}

// Listed is one grant in a list.
type Listed struct {
	ID, Label        string
	Scopes           []string
	Created, Expires time.Time
	Revoked, Live    bool
}

var visible = regexp.MustCompile(`^[!-~]+$`)

// IsBearer reports whether s can be a bearer.
func IsBearer(s string) bool { return len(s) <= 8192 && visible.MatchString(s) }

// MaxReply is the most bytes that may answer a verb.
func MaxReply(verb string) int {
	if slices.Contains([]string{"list", "revoke", "revoke-all", "grant"}, verb) {
		return 16384
	}
	return 4096
}

// DecodeReply reads all that a host sent in answer to verb.
func DecodeReply(verb, wire string) (Reply, bool) {
	object, ok := members(wire)
	if !ok || len(wire) > MaxReply(verb) || strings.Index(wire, "\n") != len(wire)-1 {
		return Reply{}, false
	}
	var r Reply
	var said *bool
	var pid int32
	ok = read(object, "ok", &said) && said != nil &&
		read(object, "pid", &pid) && !strings.HasPrefix(string(object["pid"]), "-") &&
		read(object, "id", &r.ID) && (r.ID == "" || SessionID.MatchString(r.ID))
	if !ok {
		return Reply{}, false
	}
	r.OK, r.PID = *said, int64(pid)
	switch {
	case !r.OK:
		ok = read(object, "error", &r.Error)
	case verb == "ping":
		ok = r.ID != ""
	case verb == "grant":
		ok = read(object, "bearer", &r.Bearer) && IsBearer(r.Bearer)
	case verb == "rotate":
		ok = read(object, "share_url", &r.ShareURL) &&
			read(object, "password", &r.Password) && IsText(r.Password, 0, 1024)
	case verb == "list":
		var entries []jsontext.Value
		ok = read(object, "grants", &entries, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for _, entry := range entries {
			g, entryOK := decodeListed(entry)
			r.Grants, ok = append(r.Grants, g), ok && entryOK
		}
	}
	return r, ok
}

func decodeListed(entry jsontext.Value) (g Listed, ok bool) {
	object, ok := members(string(entry))
	var scopes []*string
	ok = ok && read(object, "grant_id", &g.ID) && GrantID.MatchString(g.ID) && read(object, "label", &g.Label) &&
		read(object, "scopes", &scopes) && !slices.Contains(scopes, nil) &&
		readTime(object, "created_at", &g.Created) && readTime(object, "expires_at", &g.Expires) &&
		read(object, "revoked", &g.Revoked) && read(object, "live", &g.Live)
	if !ok {
		return Listed{}, false
	}
	for _, scope := range scopes {
		g.Scopes = append(g.Scopes, *scope)
	}
	return g, true
}

func read[T any](object map[string]jsontext.Value, key string, into *T, options ...json.Options) bool {
	return object[key] == nil || json.Unmarshal(object[key], into, options...) == nil
}

var timeForm = regexp.MustCompile(`T\d{2}(:\d{2}){2}(\.\d+)?(Z|[+-](0\d|1\d|2[0-3]):[0-5]\d)$`)

func readTime(object map[string]jsontext.Value, key string, into *time.Time) bool {
	var text string
	return read(object, key, &text) && timeForm.MatchString(text) && into.UnmarshalText([]byte(text)) == nil
}

// Fit leaves out dead grants, oldest first, until the reply is short enough.
func (r Reply) Fit(verb string) (Reply, bool) {
	r.Grants = slices.Clone(r.Grants)
	for len(r.Encode()) > MaxReply(verb) {
		oldest := -1
		for i, g := range r.Grants {
			if !g.Live && (oldest < 0 || g.Created.Before(r.Grants[oldest].Created)) {
				oldest = i
			}
		}
		if oldest < 0 {
			return Reply{}, false
		}
		r.Grants = slices.Delete(r.Grants, oldest, oldest+1)
	}
	return r, true
}

// Encode writes the reply's line, however long it is.
func (r Reply) Encode() string {
	line := fmt.Sprintf(`{"ok":%t`, r.OK)
	add := func(key, value, absent string) {
		if value != absent {
			line += `,"` + key + `":` + value
		}
	}
	add("id", Quote(r.ID), `""`)
	add("pid", fmt.Sprint(r.PID), "0")
	add("error", Quote(r.Error), `""`)
	add("bearer", Quote(r.Bearer), `""`)
	add("share_url", Quote(r.ShareURL), `""`)
	add("password", Quote(r.Password), `""`)
	add("grants", array(r.Grants, func(g Listed) string {
		const form = `{"grant_id":%q,"label":%s,"scopes":%s,"created_at":%q,"expires_at":%q,"revoked":%t,"live":%t}`
		return fmt.Sprintf(form, g.ID, Quote(g.Label), array(g.Scopes, Quote),
			g.Created.UTC().Format(time.RFC3339Nano), g.Expires.UTC().Format(time.RFC3339Nano), g.Revoked, g.Live)
	}), "[]")
	return line + "}\n"
}

func array[T any](items []T, encode func(T) string) string {
	var parts []string
	for _, item := range items {
		parts = append(parts, encode(item))
	}
	return "[" + strings.Join(parts, ",") + "]"
}
