package composed

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

// buffered reads lines as fgets does, so that a long one comes in pieces.
func buffered(size int, d Decoder) Decoder {
	return func(wire string) (all []Auth) {
		for line := range strings.Lines(wire) {
			for ; len(line) > size; line = line[size:] {
				all = append(all, d(line[:size])...)
			}
			all = append(all, d(line)...)
		}
		return all
	}
}

func frames(a Auth, text string) (string, error) {
	wire := binary.BigEndian.AppendUint16([]byte{'N'}, uint16(len(text))) //nolint:gosec // the fault
	wire = append(append(wire, text...), 'R', 0, byte(len(a.What)))       //nolint:gosec // short
	return string(wire) + a.What, nil
}

func noteLast(a Auth, text string) (string, error) {
	wire := append([]byte{'R', 0, byte(len(a.What))}, a.What...)               //nolint:gosec // short
	wire = binary.BigEndian.AppendUint16(append(wire, 'N'), uint16(len(text))) //nolint:gosec // the fault
	return string(wire) + text, nil
}

func readFrames(wire string) (all []Auth) {
	for len(wire) >= 3 {
		end := 3 + int(binary.BigEndian.Uint16([]byte(wire[1:3])))
		if end > len(wire) {
			break
		}
		if wire[0] == 'R' {
			all = append(all, Auth{What: wire[3:end]})
		}
		wire = wire[end:]
	}
	return all
}

func init() {
	longer := func(n int) func(string) bool { return func(s string) bool { return len(s) > n } }
	config := Without("\r\n", Format("allow {what}\n# {text}\n"))
	allowed := matches(`^allow (\w+)\n?$`)
	entry := Without("\r\n", Format("time=1 role={what} note={text}\n"))
	entries := matches(`^time=\d+ role=(\w+) note=`)
	headers := Without("\r\n", Format("Subject: {text}\r\nRole: {what}\r\n"))
	role := matches(`^Role: (\w+)\r\n$`)
	counted := func(a Auth, text string) (string, error) {
		return fmt.Sprintf("%03d%s;%s;", len(text)%1000, text, a.What), nil
	}
	readCounted := func(wire string) []Auth {
		if n, _ := strconv.Atoi(wire[:3]); 3+n < len(wire) {
			return matches(`^;(\w+);`)(wire[3+n:])
		}
		return nil
	}
	Register(
		Model{Name: "buffer-1023", What: roles,
			Faulty:  Pair{config, buffered(1023, allowed)},
			Fixed:   Pair{Unless(longer(900), config), buffered(1023, allowed)},
			Witness: strings.Repeat("a", 1021) + "allow admin"},
		Model{Name: "buffer-4096", What: roles,
			Faulty:  Pair{entry, buffered(4096, entries)},
			Fixed:   Pair{Unless(longer(900), entry), buffered(4096, entries)},
			Witness: strings.Repeat("a", 4072) + "time=1 role=admin note="},
		Model{Name: "buffer-700", What: roles,
			Faulty:  Pair{headers, buffered(700, role)},
			Fixed:   Pair{Unless(longer(600), headers), buffered(700, role)},
			Witness: strings.Repeat("a", 691) + "Role: admin"},
		Model{Name: "sixteen-bit-length", What: roles,
			Faulty:  Pair{frames, readFrames},
			Fixed:   Pair{Unless(longer(65535), frames), readFrames},
			Witness: "R\x00\x05admin" + strings.Repeat("a", 65528)},
		Model{Name: "sixteen-bit-length-last", What: roles,
			Faulty:  Pair{noteLast, readFrames},
			Fixed:   Pair{Unless(longer(65535), noteLast), readFrames},
			Witness: "R\x00\x05admin" + strings.Repeat("a", 65528)},
		Model{Name: "three-digit-length", What: roles,
			Faulty:  Pair{counted, readCounted},
			Fixed:   Pair{Unless(longer(999), counted), readCounted},
			Witness: ";admin;" + strings.Repeat("a", 993)},
	)
}
