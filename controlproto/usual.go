package controlproto

import "github.com/grantwire/grantwire/internal/wire"

// usualGrant is a short cut for the line that every encoder writes for a short
// ASCII label. It never refuses: any other line takes the long way.
func usualGrant(line []byte) (g Grant, ok bool) {
	var buf [192]byte // too small for a label that is too long
	blob := after(line, "mcp grant-v2 ")
	if len(blob) > len(buf)/3*4 {
		return g, false
	}
	data, _ := wire.URL.AppendDecode(buf[:0], blob)
	data = after(data, `{"label":"`)
	n := 0
	for n < len(data) && wire.IsPlain(data[n]) {
		n++
	}
	label := data[:n]
	data = after(data[n:], `","scopes":"`)
	for g.Scopes = Observe; g.Scopes.valid(); g.Scopes++ {
		rest := after(data, presetNames[g.Scopes])
		// One digit or more, with no leading zero, and then the end.
		if rest = after(rest, `","ttl":`); len(rest) > 1 && rest[len(rest)-1] == '}' && (rest[0] != '0' || len(rest) == 2) {
			g.TTL.seconds, ok = wire.ParseDigits(rest[:len(rest)-1])
			g.Label.text = string(label)
			return g, ok
		}
	}
	return g, false
}

// after returns nothing if b lacks the prefix, so each later step fails too.
func after(b []byte, prefix string) []byte {
	if len(b) < len(prefix) || string(b[:len(prefix)]) != prefix {
		return nil
	}
	return b[len(prefix):]
}
