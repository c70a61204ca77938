package fresh

import (
	"fmt"
	"slices"
	"strconv"

	. "github.com/grantwire/grantwire/dev/recall"
)

func framed(list []string) (b []byte) {
	for _, s := range list {
		b = fmt.Appendf(b, "%d:%s", len(s), s)
	}
	return b
}

func joined(f func(string) string, end string) func([]string) []byte {
	return func(list []string) (b []byte) {
		for _, s := range list {
			b = append(b, f(s)+end...)
		}
		return b
	}
}

func init() {
	for _, m := range []Collision{
		{Name: "plain-colon",
			Faulty:  joined(same, ":"),
			Fixed:   framed,
			Sample:  []string{"red", "bob", "read"},
			Witness: [2][]string{{"a:b", "c", "d"}, {"a", "b:c", "d"}}},
		{Name: "escape-not-escaped",
			Faulty:  joined(Swap("|", `\|`), "|"),
			Fixed:   joined(Swap("|", `\|`, `\`, `\\`), "|"),
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{`a\`, "b|c"}, {`a|b\`, "c"}}},
		{Name: "length-no-colon",
			Faulty:  joined(func(s string) string { return strconv.Itoa(len(s)) + s }, ""),
			Fixed:   framed,
			Sample:  []string{"bob", "report"},
			Witness: [2][]string{{"2", "abcdefghij0"}, {"11abcdefghij", ""}}},
		{Name: "empty-skipped",
			Faulty: func(l []string) []byte {
				return framed(slices.DeleteFunc(slices.Clone(l), func(s string) bool { return s == "" }))
			},
			Fixed:   framed,
			Sample:  []string{"red", "bob", "read"},
			Witness: [2][]string{{"a", "", "b"}, {"a", "b", ""}}},
	} {
		m.Register()
	}
}
