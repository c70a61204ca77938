package fuzz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// Rapid's integers lean to their ends, and its booleans do not.
var threeHeads = rapid.Map(rapid.SliceOfN(rapid.Bool(), 3, 3), func(coins []bool) bool {
	return !slices.Contains(coins, false)
})

// rarely is true about one time in eight, and shrinks to false.
func rarely(t *rapid.T, label string) bool {
	return threeHeads.Draw(t, label)
}

func bytesOf(t *rapid.T, label string, n int) string {
	return string(rapid.SliceOfN(rapid.Byte(), n, n).Draw(t, label))
}

var trouble = freetext.Text("mcp", "grant", "stop", "observe", "control",
	"controlInterrupt", "input", "label", "scopes", "ttl", "mcp-team:")

// text draws free text, which is at times padded to either side of limit.
func text(t *rapid.T, label string, limit int) string {
	s := trouble.Draw(t, label)
	if !rarely(t, "as it is") {
		s = clean(s)
	}
	if rarely(t, "long") {
		s = pad(s, pick(t, "padding", "x", `"`, "<", "é", "\u2028"), limit+pick(t, "over", 0, 1, -1))
	}
	return s
}

// validText draws 1 to limit bytes of UTF-8 without control characters.
func validText(t *rapid.T, label string, limit int) string {
	s := pad(clean(text(t, label, limit)), "x", 1)
	return strings.ToValidUTF8(s[:min(len(s), limit)], "")
}

func clean(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return -1
		}
		return r
	}, s)
}

func pad(s, with string, length int) string {
	n := max(0, length-len(s))
	return s + strings.Repeat(with, n/len(with)) + strings.Repeat("x", n%len(with))
}

// edgeInt draws from the ends of the integer types, and from around the number
// of seconds that overflows a Duration.
func edgeInt(t *rapid.T, label string) int64 {
	edge := pick[int64](t, label, 1, 900, math.MaxUint16, math.MaxInt32,
		math.MaxUint32, math.MaxInt64/1_000_000_000, 1<<53, math.MaxInt64-1)
	return edge + pick[int64](t, "beside it", 0, 1, -1)
}

// numeral draws a number as someone might spell it.
func numeral(t *rapid.T, label string) string {
	if rarely(t, "any numeral") {
		return freetext.Number().Draw(t, label)
	}
	if rarely(t, "odd numeral") {
		return pick(t, label, "", "00", "01", "-0", "-1", "+1", "1.0",
			"1.", "1e3", "1E+3", "1e", "0x10", "1_0", "٣", "1:", "/",
			"9223372036854775808", "18446744073709551616", "18446744073709552516", "00000000000000000000001")
	}
	return fmt.Sprint(edgeInt(t, label))
}

func scopesText(t *rapid.T) string {
	if rapid.Bool().Draw(t, "list") {
		names := rapid.SampledFrom([]string{"observe", "input", "interrupt", "observe", "input", "control", "", "Input"})
		list := strings.Join(rapid.SliceOfN(names, 1, 4).Draw(t, "scopes"), ",")
		if rarely(t, "long list") { // 127 bytes or a few more: a valid list's length is odd
			list = "observe" + strings.Repeat(",input", 19) + pick(t, "last", ",input", ",observe", ",input,interrupt")
		}
		return list
	}
	return preset(t)
}

func preset(t *rapid.T) string { return pick(t, "preset", "observe", "control", "controlInterrupt") }

// spoil makes one small change of the kind that a lax parser overlooks.
func spoil(t *rapid.T, s string) string {
	at := rapid.IntRange(0, len(s)).Draw(t, "at")
	if rapid.Bool().Draw(t, "from the end") {
		at = len(s) - at
	}
	head, tail := s[:at], s[at:]
	rest := tail[min(1, len(tail)):]
	extra := pick(t, "extra", "\n", " ", "\r", "\t", "0", "=", "|", "+", "/", "-",
		"_", "A", "g", ",", ".", ":", "`", "{", "\x00", "\x1f", "\f", "\u00a0", "\xff")
	switch pick(t, "change", "insert", "replace", "delete", "cut", "upper", "flip") {
	case "insert":
		return head + extra + tail
	case "replace":
		return head + extra + rest
	case "delete":
		return head + rest
	case "cut":
		return head
	case "upper":
		return head + strings.ToUpper(tail)
	}
	if tail == "" {
		return s + s
	}
	return head + string([]byte{tail[0] ^ 1<<rapid.IntRange(0, 7).Draw(t, "bit")}) + rest
}

func maybeSpoil(t *rapid.T, s string) string {
	if rarely(t, "spoil") {
		return spoil(t, s)
	}
	return s
}

// maybeRespell may turn base64 into text that a lax decoder reads the same.
func maybeRespell(t *rapid.T, s string) string {
	body := strings.TrimRight(s, "=")
	if body == "" || !rarely(t, "respell") {
		return s
	}
	last := len(body) - 1
	return pick(t, "spelling",
		s[:last]+string([]byte{s[last] + 1})+s[last+1:], // sets an unused bit, if there is one
		s[:last]+"\r"+s[last:], s+"\n", body, s+"=", s+"==",
		strings.NewReplacer("-", "+", "_", "/", "+", "-", "/", "_").Replace(s))
}

// jsonString spells s with any of JSON's escapes, and at times with a bad one.
func jsonString(t *rapid.T, s string) string {
	quoted := model.Quote(s)
	if rarely(t, "escape") {
		format, quoted := pick(t, "case", `\u%04x`, `\u%04X`), `"`
		for _, unit := range utf16.Encode([]rune(s)) {
			quoted += fmt.Sprintf(format, unit)
		}
		return quoted + `"`
	}
	if rarely(t, "add an escape") && rapid.Bool().Draw(t, "really") {
		return quoted[:len(quoted)-1] + pick(t, "escape", `\/`, `\ud800`,
			`\udc00`, `\ud800\u0041`, `\udc00\ud800`, `\ud83d\ude00`, `\ud83d\ud83d`,
			`\b`, `\f`, `\n`, `\r`, `\t`, `\'`, `\x41`, `\u12`, `\u+123`,
			`\U0041`, `\ufffd`, `\u0000`, "\t", "\xc0\xaf", "\xed\xa0\x80") + `"`
	}
	return quoted
}

// A member is a key, and a value in JSON.
type member struct{ key, value string }

// jsonObject spells an object in any order and spacing, at times with a fault.
func jsonObject(t *rapid.T, members ...member) string {
	members = rapid.Permutation(members).Draw(t, "members")
	if rarely(t, "fault") {
		first := members[0]
		switch pick(t, "fault", "twice", "in place of another", "missing", "unknown", "case", "type") {
		case "twice":
			members = append(members, first)
		case "in place of another":
			members[len(members)-1] = first
		case "missing":
			members = members[1:]
		case "unknown":
			members = append(members, member{"admin", "true"})
		case "case":
			members[0].key = strings.ToUpper(first.key)
		case "type":
			members[0].value = pick(t, "value", "null", "true", "1", `"1"`, "[]", "[null]", "{}", "["+first.value+"]")
		}
	}
	space := pick(t, "space", "", "", " ", "\t\r", "\n")
	var parts []string
	for _, m := range members {
		key := model.Quote(m.key)
		if rarely(t, "odd key") {
			key = jsonString(t, m.key)
		}
		parts = append(parts, space+key+space+":"+space+m.value+space)
	}
	return maybeSpoil(t, space+"{"+strings.Join(parts, ",")+"}"+space)
}
