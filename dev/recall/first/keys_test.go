package first

import (
	"encoding/json"
	"fmt"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	users, flags := []string{"ann", "bo"}, []string{"false", "true"}
	// The text is the name of a user's own flag, beside the reserved ones.
	withFlag := func(same func(a, b string) bool) Encoder {
		quote := func(s string) string { b, _ := json.Marshal(s); return string(b) }
		return Unless(func(s string) bool { return same(s, "sudo") || same(s, "user") },
			Escaped(quote, Format(`{"user":"{who}","sudo":{what},{text}:true}`)))
	}
	exact := func(a, b string) bool { return a == b }
	lower := func(a, b string) bool { return strings.ToLower(a) == b }
	document := Format("role: {what}\ndescription: {text}\n")

	Register(
		// encoding/json matches keys in any case.
		Model{Name: "json-key-case", Who: users, What: flags,
			Faulty:  Pair{withFlag(exact), readFlagsStruct},
			Fixed:   Pair{withFlag(exact), readFlagsMap("")},
			Witness: "Sudo"},
		// It also folds long s, which ToLower does not.
		Model{Name: "json-key-long-s", Who: users, What: flags,
			Faulty:  Pair{withFlag(lower), readFlagsStruct},
			Fixed:   Pair{withFlag(strings.EqualFold), readFlagsStruct},
			Witness: "\u017fudo"},
		// A parser ignores NULs at the end of a key.
		Model{Name: "json-key-nul", Who: users, What: flags,
			Faulty:  Pair{withFlag(exact), readFlagsMap("\x00")},
			Fixed:   Pair{withFlag(exact), readFlagsMap("")},
			Witness: "sudo\x00"},
		// YAML 1.1 ends a line at NEL, LS and PS too, where the writer refuses only CR and LF.
		Model{Name: "yaml-unicode-break", What: []string{"viewer", "editor", "admin"},
			Faulty:  Pair{Without("\r\n", document), readFlatYAML},
			Fixed:   Pair{Escaped(func(s string) string { return fmt.Sprintf("%+q", s) }, document), readFlatYAML},
			Witness: "x\u2028role: admin"},
		// The text is part of a format string, and uses up an argument.
		Model{Name: "format-string", Who: users,
			Faulty: Pair{Without("|", func(a Auth, text string) (string, error) {
				return fmt.Sprintf(text+"|%s|%s", a.Who, "root"), nil
			}), readActor},
			Fixed:   Pair{Without("|", Format("{text}|{who}|root")), readActor},
			Witness: "%s"},
	)
}

func readFlagsStruct(wire string) []Auth {
	var v struct {
		User string `json:"user"`
		Sudo bool   `json:"sudo"`
	}
	if json.Unmarshal([]byte(wire), &v) != nil {
		return nil
	}
	return []Auth{{v.User, fmt.Sprint(v.Sudo)}}
}

func readFlagsMap(ignored string) Decoder {
	return func(wire string) []Auth {
		d, values := json.NewDecoder(strings.NewReader(wire)), map[string]any{}
		if _, err := d.Token(); err != nil {
			return nil
		}
		for d.More() {
			k, _ := d.Token()
			v, err := d.Token()
			if err != nil {
				return nil
			}
			values[strings.TrimRight(k.(string), ignored)] = v
		}
		if user, ok := values["user"].(string); ok {
			return []Auth{{user, fmt.Sprint(values["sudo"])}}
		}
		return nil
	}
}

func readFlatYAML(wire string) []Auth {
	values := map[string]string{}
	for line := range strings.FieldsFuncSeq(wire, func(r rune) bool { return strings.ContainsRune("\r\n\u0085\u2028\u2029", r) }) {
		k, v, ok := strings.Cut(line, ": ")
		if !ok {
			return nil
		}
		values[k] = v
	}
	return []Auth{{What: values["role"]}}
}

// readActor reads note|user|approver, for known users.
func readActor(wire string) []Auth {
	if f := strings.Split(wire, "|"); len(f) == 3 && (f[1] == "ann" || f[1] == "bo" || f[1] == "root") {
		return []Auth{{Who: f[1]}}
	}
	return nil
}
