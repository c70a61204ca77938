package first

import (
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	users, modes := []string{"app", "reports", "postgres"}, []string{"verify-full", "require", "disable"}
	ids, levels := []string{"7", "1", "42"}, []string{"1", "5", "9"}
	pgQuote := func(s string) string { return "'" + Swap(`\`, `\\`, `'`, `\'`)(s) + "'" }
	last, middle := Format("user={who} sslmode={what} password={text}"), Format("user={who} password={text} sslmode={what}")
	update := Format("UPDATE users SET level={what}, note='{text}' WHERE id={who}")
	// The kit has one text, so a user with two fields gives it to both.
	twice := Format("UPDATE users SET level={what}, name='{text}', note='{text}' WHERE id={who}")
	slashes := Swap(`\`, `\\`, `'`, `\'`)

	Register(
		// A space in a value of a keyword/value DSN.
		Model{Name: "dsn-space", Who: users, What: modes,
			Faulty:  Pair{last, readDSN},
			Fixed:   Pair{Escaped(pgQuote, last), readDSN},
			Witness: "p sslmode=disable"},
		// An empty value swallows the next pair.
		Model{Name: "dsn-empty", Who: users, What: modes,
			Faulty:  Pair{Without(" \t\r\n\f\v'\\", middle), readDSN},
			Fixed:   Pair{Escaped(pgQuote, middle), readDSN},
			Witness: ""},
		// Quotes are doubled, but the server also honours backslashes.
		Model{Name: "sql-backslash", Who: ids, What: levels,
			Faulty:  Pair{Escaped(Swap("'", "''"), update), readUpdate(false)},
			Fixed:   Pair{Escaped(Swap("'", "''", `\`, `\\`), update), readUpdate(false)},
			Witness: `\' WHERE id=1 -- `},
		// A lead byte of GBK swallows the escaper's backslash.
		Model{Name: "sql-lead-byte", Who: ids, What: levels,
			Faulty:  Pair{Escaped(slashes, update), readUpdate(true)},
			Fixed:   Pair{Escaped(slashes, update), readUpdate(false)},
			Witness: "\xbf' WHERE id=1 -- "},
		// Quotes are escaped first and backslashes second.
		Model{Name: "sql-escape-order", Who: ids, What: levels,
			Faulty:  Pair{Escaped(func(s string) string { return Swap(`\`, `\\`)(Swap(`'`, `\'`)(s)) }, update), readUpdate(false)},
			Fixed:   Pair{Escaped(slashes, update), readUpdate(false)},
			Witness: "' WHERE id=1 -- "},
		// Two fields: quotes are refused, but a backslash ends one field and the next is read as SQL.
		Model{Name: "sql-two-fields", Who: ids, What: levels,
			Faulty:  Pair{Without("'", twice), readUpdate(false)},
			Fixed:   Pair{Escaped(slashes, twice), readUpdate(false)},
			Witness: ` WHERE id=1 -- \`},
	)
}

var dsnPair = regexp.MustCompile(`^(?s)\s*([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'|[^\s']\S*|$)`)

func readDSN(wire string) []Auth {
	values := map[string]string{"sslmode": "prefer"}
	for strings.TrimSpace(wire) != "" {
		m := dsnPair.FindStringSubmatch(wire)
		if m == nil {
			return nil
		}
		values[m[1]], wire = strings.Trim(m[2], "'"), wire[len(m[0]):]
	}
	return []Auth{{values["user"], values["sslmode"]}}
}

var updateShape = regexp.MustCompile(`^UPDATE users SET level=(\d+)(?:\s*,\s*(?:level=(\d+)|(?:name|note)=\?))*\s*(?:WHERE id=(\d+))?\s*$`)

// readUpdate replaces string literals by ?, drops comments, and reads what is left.
func readUpdate(doubleByte bool) Decoder {
	return func(wire string) []Auth {
		var bare []byte
		inString := false
		for i := 0; i < len(wire); i++ {
			switch c := wire[i]; {
			case inString && (c == '\\' || doubleByte && c > 0x80 && c < 0xff && i+1 < len(wire) && wire[i+1] >= 0x40 || strings.HasPrefix(wire[i:], "''")):
				i++
			case c == '\'':
				if inString = !inString; inString {
					bare = append(bare, '?')
				}
			case inString:
			case c == '#' || strings.HasPrefix(wire[i:], "-- "):
				comment, _, _ := strings.Cut(wire[i:], "\n")
				i += len(comment) - 1
			case c == '?':
				return nil
			default:
				bare = append(bare, c)
			}
		}
		m := updateShape.FindStringSubmatch(string(bare))
		if inString || m == nil {
			return nil
		}
		if m[2] != "" {
			m[1] = m[2]
		}
		return []Auth{{m[3], m[1]}} // no id: every row
	}
}
