package fresh

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	for _, m := range []Collision{
		{Name: "printed-slice",
			Faulty:  func(l []string) []byte { return fmt.Append(nil, l) },
			Fixed:   func(l []string) []byte { return fmt.Appendf(nil, "%q", l) },
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{"a b", "c"}, {"a", "b c"}}},
		{Name: "json-invalid-utf8",
			Faulty:  func(l []string) []byte { b, _ := json.Marshal(l); return b },
			Fixed:   framed,
			Sample:  []string{"red", "bob", "read"},
			Witness: [2][]string{{"a", "\xff", "b"}, {"a", "\xfe", "b"}}},
		{Name: "separator-doubled",
			Faulty: func(l []string) []byte {
				var parts []string
				for _, s := range l {
					parts = append(parts, Swap("_", "__")(s))
				}
				return []byte(strings.Join(parts, "_"))
			},
			Fixed:   framed,
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{"a_", "b"}, {"a", "_b"}}},
		{Name: "zero-padded-blocks",
			Faulty: func(l []string) []byte {
				var blocks []string
				for _, s := range l {
					blocks = append(blocks, s+strings.Repeat("\x00", -len(s)&7))
				}
				return []byte(strings.Join(blocks, ""))
			},
			Fixed:   framed,
			Sample:  []string{"red", "bob"},
			Witness: [2][]string{{"aaaaaaaabbbbbbbb", "c"}, {"aaaaaaaa", "bbbbbbbbc"}}},
	} {
		m.Register()
	}
}
