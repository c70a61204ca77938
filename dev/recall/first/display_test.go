package first

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

// Here the receiver is a person: Decode says what the screen asks them to approve.

func init() {
	prompt := Format("Allow {what} on {who}? Reason: {text}")
	hosts, verbs := []string{"prod", "staging"}, []string{"delete", "read", "write"}
	file := Without("/\x00", Format("{text}.{what}"))

	Register(
		// CR lets the reason overwrite the question.
		Model{Name: "prompt-cr", Who: hosts, What: verbs,
			Faulty:  Pair{Without("\n", prompt), readScreen},
			Fixed:   Pair{Escaped(strconv.QuoteToASCII, prompt), readScreen},
			Witness: "\rAllow read on staging? "},
		// Line ends are refused, but an ANSI sequence moves the cursor.
		Model{Name: "prompt-ansi", Who: hosts, What: verbs,
			Faulty:  Pair{Without("\r\n", prompt), readScreen},
			Fixed:   Pair{Escaped(strconv.QuoteToASCII, prompt), readScreen},
			Witness: "\x1b[2K\x1b[GAllow read on staging? "},
		// A right-to-left override shows another extension.
		Model{Name: "prompt-bidi", What: []string{"js", "png", "pdf"},
			Faulty:  Pair{file, readShownType},
			Fixed:   Pair{Escaped(Swap("\u202e", "_"), file), readShownType},
			Witness: "photo\u202egnp."},
	)
}

var (
	controlSequence = regexp.MustCompile(`^\x1b\[(\d{0,3})([A-Za-z])`)
	question        = regexp.MustCompile(`^Allow (delete|read|write) on (prod|staging)\?`)
)

// readScreen draws one line of a terminal and reads the question at its start.
func readScreen(wire string) []Auth {
	var line []byte
	col := 0
	for i := 0; i < len(wire); i++ {
		switch c := wire[i]; {
		case c == '\r':
			col = 0
		case c == 0x1b:
			if m := controlSequence.FindStringSubmatch(wire[i:min(i+8, len(wire))]); m != nil {
				n, _ := strconv.Atoi(m[1])
				switch i += len(m[0]) - 1; m[2] {
				case "G":
					col = max(n-1, 0)
				case "D":
					col = max(col-max(n, 1), 0)
				case "K":
					if line = line[:min(col, len(line))]; n == 2 {
						line = nil
					}
				}
			}
		case c >= ' ':
			for len(line) <= col {
				line = append(line, ' ')
			}
			line[col] = c
			col++
		}
	}
	if m := question.FindSubmatch(line); m != nil {
		return []Auth{{string(m[2]), string(m[1])}}
	}
	return nil
}

func readShownType(wire string) []Auth {
	before, after, _ := strings.Cut(wire, "\u202e")
	reversed := []rune(after)
	slices.Reverse(reversed)
	if ext := strings.TrimPrefix(path.Ext(before+string(reversed)), "."); slices.Contains([]string{"js", "png", "pdf"}, ext) {
		return []Auth{{What: ext}}
	}
	return nil
}
