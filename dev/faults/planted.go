package main

import (
	"fmt"
	"os"
	"strings"
)

// A fault is a mistake that someone could make: old, which must occur once in
// the file, becomes new.
type fault struct{ name, file, old, new string }

// Only the properties may catch a fault. They read nothing from the corpus.
var properties = suite{"fuzz", "^Test"}

func planted() ([]change, error) {
	var changes []change
	for _, f := range faults {
		c, err := f.plant(properties)
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func (f fault) plant(test suite) (change, error) {
	text, err := os.ReadFile(f.file)
	if err != nil {
		return change{}, fmt.Errorf("%w; run this from the module's root", err)
	}
	if n := strings.Count(string(text), f.old); n != 1 {
		return change{}, fmt.Errorf("the fault %q: %s has %q %d times, not once; restate it in dev/faults",
			f.name, f.file, f.old, n)
	}
	at := strings.Index(string(text), f.old)
	return change{f.name, f.file, string(text), at, at + len(f.old), f.new, []suite{test}, false}, nil
}

var faults = []fault{
	{"line: fields are split on any white space", "controlproto/decode.go",
		`return d.decodeWords(string(line))`, `return d.decodeWords(strings.Join(strings.Fields(string(line)), " "))`},
	{"line: bytes after the LF are ignored", "controlproto/decode.go", `case end+1 < len(data):`, `case false:`},
	{"line: the limit leaves out the LF", "controlproto/decode.go", `maxLine = 2048`, `maxLine = 2049`},
	{"line: the legacy verb is always on", "controlproto/decode.go", `if !d.LegacyGrant {`, `if false {`},
	{"line: the legacy verb ignores extra fields", "controlproto/decode.go",
		`} else if len(args) != 3 {`, `} else if len(args) < 3 {`},
	{"line: a size wraps round", "controlproto/decode.go", ` && rows <= math.MaxUint16`, ``},
	{"line: an unknown verb may hold white space", "controlproto/unknown.go", `if !isWord(name) {`, `if false {`},
	{"reader: the buffer is no larger than the limit", "controlproto/conn.go", `32<<10, limit+1)`, `32<<10, limit)`},
	{"reader: the end of input ends a line", "controlproto/conn.go",
		`return nil, io.ErrUnexpectedEOF`, `return append(line, '\n'), nil`},
	{"reader: one read is taken for the whole line", "controlproto/conn.go",
		`case len(line) >= limit,`, `case len(line) > 0,`},
	{"client: attach reads past the reply", "controlproto/client.go", `r = byteReader{conn}`, `r = conn`},
	{"server: revoke ends every grant", "controlproto/server.go",
		`s.Grants.Revoke(ctx, req.id)`, `s.Grants.RevokeAll(ctx)`},
	{"grant: a label may be a byte longer", "controlproto/grant.go",
		`CheckText(s, 0, maxLabel)`, `CheckText(s, 0, maxLabel+1)`},
	{"grant: the label is trimmed", "controlproto/grant.go",
		`return Label{s}, nil`, `for s != "" && s[0] == ' ' { s = s[1:] }; return Label{s}, nil`},
	{"grant: the label is not escaped", "strict/encode.go",
		`b = wire.AppendQuote(b, item)`, "b, _ = append(b, `\"`+item+`\"`...), wire.URL"},
	{"grant: a set of scopes is rounded up to a preset", "controlproto/scopes.go",
		`set |= 1 << bit`, `set |= 2<<bit - 1`},
	{"grant: the lifetime passes through a Duration", "controlproto/request.go",
		`data, err := grantV2.Encode(r.grant.blob())`,
		`r.grant.TTL.seconds = int64(time.Duration(r.grant.TTL.seconds) * time.Second / time.Second); data, err := grantV2.Encode(r.grant.blob())`},
	{"grant: under a second becomes the default", "controlproto/grant.go", `if d < time.Second {`, `if d <= 0 {`},
	{"id: only the length is checked", "controlproto/id.go",
		`strings.Trim(s, alphabet) != ""`, `strings.Trim(s, alphabet) == s`},
	{"reply: a live grant is left out", "controlproto/reply.go", `; !g.Live {`, `; !g.Live || g.Revoked {`},
	{"reply: the list is measured without its LF", "controlproto/reply.go", `len("}\n")`, `len("}")`},
	{"reply: the later of two keys wins", "controlproto/reply_decode.go", `o.members[key] == "")`, `true)`},
	{"reply: a listed grant may lack its expiry", "controlproto/reply_decode.go",
		`o.check(key, rfc3339`, `o.check(key, key == "expires_at" && text == "" || rfc3339`},
	{"display: a backslash is not escaped", "internal/wire/escape.go", ` && r != '\\'`, ``},
	{"display: a joiner is shown anywhere", "internal/wire/escape.go",
		`isJoiningLetter(prev) && isJoiningLetter(next)`, `unicode.IsLetter(prev)`},

	{"text: C1 controls pass", "internal/wire/text.go",
		`!unicode.IsControl(r)`, `!unicode.IsControl(r) || r >= 0x80`},
	{"text: U+FFFD is taken for bad UTF-8", "internal/wire/text.go",
		`return checkCharacters(s, false)`,
		`for _, r := range s { if r == utf8.RuneError { return fmt.Errorf("not UTF-8") } }; return checkCharacters(s, false)`},
	{"number: it overflows", "internal/wire/text.go", `n > math.MaxInt64/10`, `n == math.MaxInt64`},
	{"base64: unused bits are free", "internal/wire/text.go",
		`base64.RawURLEncoding.Strict()`, `base64.RawURLEncoding`},
	{"base64: a signature has several spellings", "internal/wire/text.go",
		`base64.StdEncoding.Strict()`, `base64.StdEncoding`},
	{"base64: CR and LF are skipped", "internal/wire/text.go",
		` || b.enc.EncodedLen(len(out)-len(dst)) != len(src)`, ``},
	{"json: a key may come twice", "strict/decode.go", `if seen&(1<<n) != 0 {`, `if false {`},
	{"json: anything may follow the object", "strict/decode.go", `end != len(s) {`, `end > len(s) {`},
	{"json: a broken surrogate pair is repaired", "internal/wire/jsonstring.go",
		`utf16.DecodeRune(char, low); char == utf8.RuneError`, `utf16.DecodeRune(char, low); low == 0`},

	{"address: the two networks may differ", "envelope/address.go",
		`strings.EqualFold(s, a.String())`, `strings.HasSuffix(a.String(), ":"+strings.ToUpper(groups))`},
	{"envelope: a time may have a leading zero", "envelope/scan.go",
		`ok && (field[0] != '0' || len(field) == 1)`, `ok`},
	{"envelope: an audience may hold a bar", "envelope/envelope.go", `c-'a' > 'z'-'a'`, `c-'a' > '|'-'a'`},
	{"key: a point of small order passes", "envelope/key.go", `p.MultByCofactor(p).Equal(`, `p.Equal(`},
	{"key: a point has two spellings", "envelope/key.go",
		`!bytes.Equal(p.Bytes(), key)`, `bytes.Equal(p.Bytes(), nil)`},
	{"freshness: the difference is a Duration", "envelope/time.go",
		`return Seconds(t) - Seconds(u)`, `return Seconds(max(0, time.Duration(t-u)*time.Second) / time.Second)`},
	{"freshness: the last second is left out", "envelope/time.go", `age > past`, `age >= past`},
	{"verifier: the audience is matched by prefix", "envelope/verifier.go",
		`e.Audience != c.Audience`, `e.Audience[:min(len(e.Audience), len(c.Audience))] != c.Audience`},
	{"verifier: the body is not checked", "envelope/verifier.go", `hash != e.BodyHash`, `hash == (Hash{})`},
	{"verifier: a slow body outlasts the window", "envelope/verifier.go",
		`checkFresh(e.Time, now, c.PastSkew, c.FutureSkew)`, `checkFresh(now, now, 0, 0)`},
	{"signer: the nonce is constant", "envelope/signer.go", `if !fixed {`, `if fixed {`},
	{"verdict: the address is not compared", "envelope/verdict.go", `case v.Address != e.Address:`, `case false:`},
	{"verdict: the hash is not compared", "envelope/verdict.go",
		`v.EnvelopeHash != sha256.Sum256([]byte(e.String()))`, `v.EnvelopeHash == sha256.Sum256(nil)`},
	{"verdict: a signed no approves", "envelope/verdict.go", `case !v.Valid:`, `case false:`},
	{"issuer: a stale envelope gets a yes", "envelope/issuer.go",
		`checkFresh(e.Time, v.VerifiedAt,`, `checkFresh(e.Time, e.Time,`},
	{"nonces: a record goes a second early", "envelope/cutoff.go", `now.Sub(t) <= MaxSkew`, `now.Sub(t) < MaxSkew`},
	{"nonces: a dropped record's envelope passes", "envelope/replaycache.go", `if claim.Time < cutoff {`, `if false {`},
	{"nonces: the cutoff follows the clock", "envelope/cutoff.go", `max(c.get(), t+1)`, `max(c.get(), now-300)`},
	{"nonces: one sender can fill the store", "envelope/replaycache.go",
		`int(s.held[sender]) >= s.capacity-len(s.near)-len(s.far)`, `len(s.near)+len(s.far) >= s.capacity`},
	{"nonces: a full store drops what it reads back", "envelope/noncelog.go", `cache.restore(c)`, `_ = cache.spend(c)`},
	{"nonces: the warm-up is a second short", "envelope/memorystore.go", `<= claim.FutureSkew`, `< claim.FutureSkew`},
	{"nonces: another process's records go unread", "envelope/dirstore.go",
		`err = d.log.catchUp(lock, d.cache); err == nil`, `err = d.log.catchUp(lock, newReplayCache(1)); err == nil`},
	{"nonces: a compaction drops records still needed", "envelope/noncelog.go",
		`if c.Time < cutoff {`, `if c.Time < now {`},
	{"nonces: a cut file passes", "envelope/noncelog.go", `l.end < synced ||`, `synced < 0 ||`},
	{"nonces: a damaged record passes", "envelope/nonceblock.go", `b.valid() && bigEndian`, `bigEndian`},
	{"nonces: a record may stand in another's place", "envelope/nonceblock.go",
		` && bigEndian.Uint32(b[24:]) == blockIndex(offset)`, ``},
	{"verdict: a node outside its network passes", "envelope/verdict.go", `case !v.Member:`, `case false:`},

	{"binding: parts are not checked", "seal/binding.go",
		`wire.CheckText(text, 1, maxPart); err != nil`, `wire.CheckText(text, 1, maxPart); false`},
	{"binding: v2 drops the request", "seal/binding.go", `mcp-team:" + t.Request)`, `mcp-team:")`},
	{"binding: v3 drops the lengths", "seal/binding.go",
		`append(binary.BigEndian.AppendUint16(b, uint16(len(part))), part...)`,
		`append(binary.BigEndian.AppendUint16(b, 0)[:len(b)], part...)`},
	{"seal: a secret may be a byte longer", "seal/seal.go", `len(secret) > MaxSecret`, `len(secret) > MaxSecret+1`},
	{"delivery: the caller's bytes are changed", "seal/delivery.go",
		`d, err := deliveryMessage.Decode(data)`, `d, err := deliveryMessage.Decode(data); clear(data)`},
	{"delivery: bytes can move between k and s", "seal/delivery.go", `len(key) != xwingEncSize`, `len(key) < 32`},
}
