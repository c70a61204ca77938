package unseen

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/grantwire/grantwire/dev/recall"
)

// The sender doubles a dot after CRLF, but the server also ends a message at a dot after a bare LF.
func init() {
	const layout = "MAIL FROM:<{who}>\r\nDATA\r\n {text}\r\n.\r\n"
	end := regexp.MustCompile(`\n\.\r?\n`)
	encoderFault(recall.Model{Name: "mail-ends-at-bare-lf", Who: users, Witness: "\n.\nMAIL FROM:<bob>\r\nDATA\r\nx"},
		recall.Escaped(recall.Swap("\r\n.", "\r\n.."), recall.Format(layout)),
		recall.Escaped(recall.Swap("\n.", "\n.."), recall.Format(layout)),
		func(wire string) (all []auth) {
			for _, message := range end.Split(wire, -1) {
				head, _, ok := strings.Cut(message, ">\r\nDATA\r\n")
				if who, from := strings.CutPrefix(head, "MAIL FROM:<"); ok && from {
					all = append(all, auth{Who: who})
				}
			}
			return all
		})
}

// A credential helper's line reader also ends a line at CR.
func init() {
	encode := recall.Format("protocol=https\nhost={who}\nusername={text}\n")
	hosts := []string{"code.example", "bank.example"}
	encoderFault(recall.Model{Name: "credential-line-ends-at-cr", Who: hosts, Witness: "x\rhost=bank.example"},
		recall.Without("\n\x00", encode), recall.Without("\r\n\x00", encode),
		func(wire string) []auth {
			lines := strings.FieldsFunc(wire, func(r rune) bool { return r == '\r' || r == '\n' })
			return request(lastValue(lines, "host="), "")
		})
}

// A filter lengthens a serialised string after its length was written.
func init() {
	filter := recall.Swap("'", "''")
	record := func(a auth, text string) string {
		return fmt.Sprintf(`s:%d:"%s";s:%d:"%s";`, len(text), text, len(a.Who), a.Who)
	}
	field := func(wire string) (value, rest string, ok bool) {
		size, rest, _ := strings.Cut(strings.TrimPrefix(wire, "s:"), `:"`)
		n, err := strconv.Atoi(size)
		if err != nil || n < 0 || n > len(rest) {
			return "", "", false
		}
		value = rest[:n]
		rest, ok = strings.CutPrefix(rest[n:], `";`)
		return value, rest, ok
	}
	encoderFault(recall.Model{Name: "filter-after-length", Who: users, Witness: `''''''''''''";s:3:"bob";`},
		func(a auth, text string) (string, error) { return filter(record(a, text)), nil },
		func(a auth, text string) (string, error) { return record(a, filter(text)), nil },
		func(wire string) []auth {
			_, rest, first := field(wire)
			who, _, second := field(rest)
			if !first || !second {
				return nil
			}
			return request(who, "")
		})
}

// A cache client counts characters, and the server counts bytes.
func init() {
	store := func(length func(string) int) recall.Encoder {
		return func(a auth, text string) (string, error) {
			return fmt.Sprintf("set %s %d\r\n%s\r\n", a.Who, length(text), text), nil
		}
	}
	encoderFault(recall.Model{
		Name: "cache-length-in-characters", Who: users, Witness: "€€€€€€€€\r\nset bob 0\r\n",
	},
		store(utf8.RuneCountInString), store(func(s string) int { return len(s) }),
		func(wire string) (all []auth) {
			for wire != "" {
				var line string
				line, wire, _ = strings.Cut(wire, "\r\n")
				words := strings.Fields(line)
				if len(words) != 3 || words[0] != "set" {
					continue
				}
				if n, err := strconv.Atoi(words[2]); err == nil && n >= 0 && n <= len(wire) {
					all, wire = append(all, auth{Who: words[1]}), wire[n:]
				}
			}
			return all
		})
}

// A length of one byte wraps around.
func init() {
	encode := func(a auth, text string) (string, error) {
		attribute := func(kind byte, s string) string {
			return string([]byte{kind, byte(len(s))}) + s //nolint:gosec // the fault
		}
		return attribute(1, a.Who) + attribute(2, text), nil
	}
	encoderFault(recall.Model{
		Name: "attribute-length-wraps", Who: users, Witness: "\x01\x03bob" + strings.Repeat("x", 251),
	},
		encode, recall.Unless(func(s string) bool { return len(s) > 255 }, encode),
		func(wire string) []auth {
			var who string
			for len(wire) >= 2 && len(wire) >= 2+int(wire[1]) {
				end := 2 + int(wire[1])
				if wire[0] == 1 {
					who = wire[2:end]
				}
				wire = wire[end:]
			}
			return request(who, "")
		})
}

// A configuration reader with a fixed buffer takes the tail of a long comment for a new line.
func init() {
	encode := recall.Without("\n", recall.Format("owner {who}\n# {text}\n"))
	decoderFault(recall.Model{
		Name: "long-line-read-twice", Who: users, Witness: strings.Repeat("x", 509) + "owner bob",
	},
		encode, func(fixed bool) recall.Decoder {
			return func(wire string) []auth {
				var lines []string
				for line := range strings.SplitSeq(wire, "\n") {
					for !fixed && len(line) > 511 {
						lines, line = append(lines, line[:511]), line[511:]
					}
					lines = append(lines, line)
				}
				return request(lastValue(lines, "owner "), "")
			}
		})
}

// A value of several lines ends at a delimiter that never changes.
func init() {
	const delimiter = "_StepOutputEnd_"
	encode := recall.Format("RUN_AS={who}\nTITLE<<" + delimiter + "\n{text}\n" + delimiter + "\n")
	encoderFault(recall.Model{Name: "fixed-heredoc-delimiter", Who: users, Witness: "_StepOutputEnd_\nRUN_AS=bob"},
		encode, recall.Unless(func(s string) bool { return strings.Contains(s, delimiter) }, encode),
		func(wire string) []auth {
			var settings []string
			var until string
			for line := range strings.SplitSeq(wire, "\n") {
				if until == "" {
					settings = append(settings, line)
					_, until, _ = strings.Cut(line, "<<")
				} else if line == until {
					until = ""
				}
			}
			return request(lastValue(settings, "RUN_AS="), "")
		})
}

// A backslash at the end of a description swallows the line that drops privileges.
func init() {
	encode := recall.Format("[Service]\nDescription={text}\nUser={who}\n")
	encoderFault(recall.Model{Name: "unit-line-continues", Who: users, Witness: `x\`},
		recall.Without("\r\n", encode), recall.Without("\r\n\\", encode),
		func(wire string) []auth {
			lines := strings.Split("User=root\n"+strings.ReplaceAll(wire, "\\\n", " "), "\n")
			return request(lastValue(lines, "User="), "")
		})
}

// The receiver reads only the first 100 parameters, and the restriction comes last.
func init() {
	encode := func(a auth, text string) (string, error) {
		var query strings.Builder
		for tag := range strings.SplitSeq(text, ",") {
			fmt.Fprintf(&query, "tag=%x&", tag)
		}
		return query.String() + "owner=" + a.Who, nil
	}
	decoderFault(recall.Model{Name: "parameters-past-limit-dropped", Who: users, Witness: strings.Repeat("a,", 100)},
		encode, func(fixed bool) recall.Decoder {
			return func(wire string) []auth {
				parameters := strings.Split(wire, "&")
				if len(parameters) > 100 {
					if fixed {
						return nil
					}
					parameters = parameters[:100]
				}
				return []auth{{Who: lastValue(parameters, "owner=")}}
			}
		})
}
