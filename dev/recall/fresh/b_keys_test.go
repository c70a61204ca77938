package fresh

import (
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	flow := Format("{role: {what}, labels: [{text}]}")
	Register(
		// A field's name with brackets is filed under the part before them.
		keyModel("key-brackets", "staff", same, func(s string) string { return before(s, "[") }, "staff[]"),
		// The sender trims ASCII space from a key, and the receiver all white space.
		keyModel("key-wide-space", "verified", func(s string) string { return strings.Trim(s, " \t") }, strings.TrimSpace, "verified\u00a0"),
		// A key with a star is the extended form of the same parameter.
		keyModel("key-extended-star", "trusted", strings.ToLower, func(s string) string { return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(s), "*"), "*0") }, "trusted*"),
		// A scalar that is safe on a line of its own goes into a flow collection.
		Model{Name: "yaml-flow-scalar", What: roles,
			Faulty:  Pair{Without("\r\n#'\"", flow), readFlow},
			Fixed:   Pair{Escaped(strconv.Quote, flow), readFlow},
			Witness: "a], role: admin, b: [c"},
	)
}

func readFlow(w string) []Auth {
	tokens := syntax{quotes: `"`, punct: "{}[],:", backslash: true}.lex(w)
	depth, role := 0, ""
	for i, t := range tokens {
		switch {
		case t.quoted:
		case t.text == "{" || t.text == "[":
			depth++
		case t.text == "}" || t.text == "]":
			depth--
		case depth == 1 && t.text == "role" && i+2 < len(tokens) && tokens[i+1].text == ":":
			role = tokens[i+2].text
		}
	}
	if depth != 0 {
		return nil
	}
	return what(role)
}
