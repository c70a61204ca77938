package first

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	. "github.com/grantwire/grantwire/dev/recall"
)

// Here the text is itself a name. An account registers an alias, which is
// refused if it is some account's name; the receiver says whom it resolves to.

func init() {
	accounts := []string{"bob", "mike", "admin"}
	same := func(s string) string { return s }
	register1 := func(canonical func(string) string) Encoder {
		return Unless(func(s string) bool { return slices.Contains(accounts, canonical(s)) }, Format("{who} {text}"))
	}
	resolve := func(canonical func(string) string) Decoder {
		return func(wire string) []Auth {
			owner, alias, _ := strings.Cut(wire, " ")
			if name := canonical(alias); slices.Contains(accounts, name) {
				owner = name
			}
			return []Auth{{Who: owner}}
		}
	}
	viaUpper := func(s string) string { return strings.ToLower(strings.ToUpper(s)) }
	prepare := func(s string) string { return norm.NFKC.String(strings.ToLower(s)) }
	prepareTwice := func(s string) string { return prepare(prepare(s)) }
	column := func(s string) string { return strings.TrimRight(s[:min(len(s), 60)], " ") }
	dropCR := func(s string) string { return strings.TrimSuffix(s, "\r") }
	trimmed := func(s string) string { return strings.TrimRight(s, " ") }
	domains := []string{"red.example", "blue.example", "corp.test"}

	Register(
		// Upper-casing maps dotless i onto I, so two addresses are one account.
		Model{Name: "name-dotless-i", Who: accounts,
			Faulty:  Pair{register1(strings.ToLower), resolve(viaUpper)},
			Fixed:   Pair{register1(viaUpper), resolve(viaUpper)},
			Witness: "m\u0131ke"},
		// The canonical form is not idempotent.
		Model{Name: "name-not-idempotent", Who: accounts,
			Faulty:  Pair{register1(prepare), resolve(prepareTwice)},
			Fixed:   Pair{register1(prepareTwice), resolve(prepareTwice)},
			Witness: "\u1d39ike"},
		// A column cuts the name after the check, and trailing spaces do not count.
		Model{Name: "name-column-cut", Who: accounts,
			Faulty:  Pair{register1(trimmed), resolve(column)},
			Fixed:   Pair{register1(column), resolve(column)},
			Witness: "admin" + strings.Repeat(" ", 55) + "x"},
		// A trailing CR is written bare and lost on reading.
		Model{Name: "name-trailing-cr", Who: accounts,
			Faulty:  Pair{register1(same), resolve(dropCR)},
			Fixed:   Pair{register1(same), resolve(same)},
			Witness: "admin\r"},
		// The issuer checks the suffix, and the verifier stops at NUL.
		Model{Name: "name-nul-prefix", Who: domains,
			Faulty:  Pair{Format("{text}.{who}"), readCommonName},
			Fixed:   Pair{Without("\x00", Format("{text}.{who}")), readCommonName},
			Witness: "www.corp.test\x00"},
		// Three-byte "utf8" storage cuts at the first four-byte character.
		Model{Name: "name-astral-cut", Who: domains,
			Faulty:  Pair{Matching(`^[^\x00-\x20]+$`, Format("{text}@{who}")), readMailDomain(true)},
			Fixed:   Pair{Matching(`^[^\x00-\x20]+$`, Format("{text}@{who}")), readMailDomain(false)},
			Witness: "a@corp.test\U0001d306"},
	)
}

func readCommonName(wire string) []Auth {
	name, _, _ := strings.Cut(wire, "\x00")
	labels := strings.Split(name, ".")
	if n := len(labels); n >= 2 && labels[n-1] != "" && labels[n-2] != "" {
		return []Auth{{Who: labels[n-2] + "." + labels[n-1]}}
	}
	return nil
}

func readMailDomain(threeBytes bool) Decoder {
	return func(wire string) []Auth {
		if i := strings.IndexFunc(wire, func(r rune) bool { return utf8.RuneLen(r) == 4 }); threeBytes && i >= 0 {
			wire = wire[:i]
		}
		if i := strings.LastIndex(wire, "@"); i >= 0 && strings.Contains(wire[i:], ".") {
			return []Auth{{Who: wire[i+1:]}}
		}
		return nil
	}
}
