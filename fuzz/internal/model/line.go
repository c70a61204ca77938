package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Request is a control line's meaning. Fields of other verbs are zero.
type Request struct {
	Verb       string
	Cols, Rows int64
	Password   string
	GrantID    string
	Label      string
	Scopes     string // a comma list in the order observe, input, interrupt
	TTL        int64
}

// Presets maps each preset to its scopes.
var Presets = map[string]string{
	"observe":          "observe",
	"control":          "observe,input",
	"controlInterrupt": "observe,input,interrupt",
}

var (
	wholeLine  = regexp.MustCompile(`^([^\r\n]*)\r?\n$`)
	bareLine   = regexp.MustCompile(`^(?:(ping|stop|attach)|mcp (list|revoke-all))$`)
	resizeLine = regexp.MustCompile(`^resize ([0-9]+) ([0-9]+)$`)
	rotateLine = regexp.MustCompile(`^rotate ([\w-]+)$`)
	revokeLine = regexp.MustCompile(`^mcp revoke ([\w-]{22})$`)
	grantLine  = regexp.MustCompile(`^mcp grant-v2 ([\w-]+)$`)
	legacyLine = regexp.MustCompile(`^mcp grant ([^\pZ]+) ([^ ]+)(?: ([0-9]+))?$`)
	scopeList  = regexp.MustCompile(`^((observe|input|interrupt),)+$`)

	// GrantID and SessionID match the two kinds of id.
	GrantID   = regexp.MustCompile(`^[\w-]{22}$`)
	SessionID = regexp.MustCompile(`^[\w-]{32}$`)
)

// Decode reads all that a client sent.
func Decode(wire string, legacy bool) (Request, bool) {
	if len(wire) > 2048 || !wholeLine.MatchString(wire) {
		return Request{}, false
	}
	line := wholeLine.FindStringSubmatch(wire)[1]
	if m := bareLine.FindStringSubmatch(line); m != nil {
		return Request{Verb: m[1] + m[2]}, true
	}
	if m := resizeLine.FindStringSubmatch(line); m != nil {
		cols, colsOK := number(m[1], 16)
		rows, rowsOK := number(m[2], 16)
		return Request{Verb: "resize", Cols: cols, Rows: rows}, colsOK && rowsOK
	}
	if m := rotateLine.FindStringSubmatch(line); m != nil {
		password, ok := FromURL(m[1])
		return Request{Verb: "rotate", Password: password}, ok && IsText(password, 1, 1024)
	}
	if m := revokeLine.FindStringSubmatch(line); m != nil {
		return Request{Verb: "revoke", GrantID: m[1]}, true
	}
	if m := grantLine.FindStringSubmatch(line); m != nil {
		return decodeBlob(m[1])
	}
	if m := legacyLine.FindStringSubmatch(line); m != nil && legacy {
		return Grant(m[1], m[2], "0"+m[3])
	}
	return Request{}, false
}

func decodeBlob(blob string) (Request, bool) {
	data, ok := FromURL(blob)
	object, _ := members(data)
	label, labelOK := unquote(object["label"])
	scopes, scopesOK := unquote(object["scopes"])
	if len(blob) > 1536 || !ok || len(object) != 3 || !labelOK || !scopesOK {
		return Request{}, false
	}
	return Grant(label, scopes, string(object["ttl"]))
}

// Grant reads a grant's three values as a user types them.
func Grant(label, scopes, ttl string) (Request, bool) {
	set := Presets[scopes]
	if len(scopes) <= 128 && scopeList.MatchString(scopes+",") {
		named := slices.DeleteFunc([]string{"observe", "input", "interrupt"}, func(scope string) bool {
			return !slices.Contains(strings.Split(scopes, ","), scope)
		})
		set = strings.Join(named, ",")
	}
	seconds, ok := number(ttl, 63)
	r := Request{Verb: "grant", Label: label, Scopes: set, TTL: seconds}
	return r, ok && len(ttl) <= 2048 && r.Preset() != "" && IsText(label, 0, 256)
}

// Preset names the request's scopes, or is empty if no preset has them.
func (r Request) Preset() string {
	for name, set := range Presets {
		if set == r.Scopes {
			return name
		}
	}
	return ""
}

// Encode writes the request's line.
func (r Request) Encode() string {
	switch r.Verb {
	case "resize":
		return fmt.Sprintf("resize %d %d\n", r.Cols, r.Rows)
	case "rotate":
		return "rotate " + URL(r.Password) + "\n"
	case "revoke":
		return "mcp revoke " + r.GrantID + "\n"
	case "list", "revoke-all":
		return "mcp " + r.Verb + "\n"
	case "grant":
		blob := fmt.Sprintf(`{"label":%s,"scopes":%q,"ttl":%d}`, Quote(r.Label), r.Preset(), r.TTL)
		return "mcp grant-v2 " + URL(blob) + "\n"
	}
	return r.Verb + "\n"
}
