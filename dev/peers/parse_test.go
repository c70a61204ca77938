package peers

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
)

var (
	grantLine    = []byte("mcp grant-v2 eyJsYWJlbCI6IkFnZW50IGNvbnRyb2wgODY0MDAiLCJzY29wZXMiOiJvYnNlcnZlIiwidHRsIjo5MDB9\n")
	envelopeLine = "pilot-req-v1|0001abcd1234|1790000000|0123456789abcdef|" +
		"c149bd11789fc76c01fc5c424ee524579b1b3ce571fdd2aba1957855e1119378|api.example.com"
)

func BenchmarkGrantDecode(b *testing.B)   { runEach(b, grantDecoders) }
func BenchmarkEnvelopeParse(b *testing.B) { runEach(b, envelopeParsers) }

func plain(op func() bool) func() func() bool { return func() func() bool { return op } }

var grantDecoders = []contender{
	{"grantwire", plain(func() bool {
		req, err := controlproto.Decoder{}.Decode(grantLine)
		return err == nil && req.Grant().TTL.Seconds() == 900
	})},
	{"encoding-json", plain(func() bool { return decodeGrantLine(grantLine, walkTokens) == 900 })},
	{"json-v2", plain(func() bool { return decodeGrantLine(grantLine, unmarshalV2) == 900 })},
}

var envelopeParsers = []contender{
	{"grantwire", plain(func() bool {
		e, err := envelope.Parse(envelopeLine)
		return err == nil && e.Time == 1790000000
	})},
	{"split", plain(func() bool { return splitEnvelope(envelopeLine) == 1790000000 })},
}

type grantFields struct {
	Label  *string `json:"label"`
	Scopes *string `json:"scopes"`
	TTL    *int64  `json:"ttl"`
}

// decodeGrantLine does all but the JSON, and returns the lifetime or -1.
func decodeGrantLine(line []byte, readJSON func([]byte) (grantFields, bool)) int64 {
	fields := strings.Split(strings.TrimSuffix(string(line), "\n"), " ")
	if len(fields) != 3 || fields[0] != "mcp" || fields[1] != "grant-v2" ||
		len(fields[2]) > 1536 || strings.ContainsAny(fields[2], "\r\n") {
		return -1
	}
	data, err := strictURL.DecodeString(fields[2])
	if err != nil {
		return -1
	}
	g, ok := readJSON(data)
	if !ok || g.Label == nil || g.Scopes == nil || g.TTL == nil ||
		len(*g.Label) > 256 || strings.ContainsFunc(*g.Label, unicode.IsControl) ||
		*g.Scopes != "observe" && *g.Scopes != "control" && *g.Scopes != "controlInterrupt" {
		return -1
	}
	return *g.TTL
}

var strictURL = base64.RawURLEncoding.Strict()

// walkTokens is what encoding/json needs to refuse a duplicate key, or one in
// another letter case.
func walkTokens(data []byte) (g grantFields, ok bool) {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if open, err := dec.Token(); err != nil || open != json.Delim('{') || !utf8.Valid(data) {
		return g, false
	}
	for dec.More() {
		key, keyErr := dec.Token()
		value, valueErr := dec.Token()
		text, isText := value.(string)
		number, isNumber := value.(json.Number)
		switch {
		case keyErr != nil || valueErr != nil:
			return g, false
		case key == "label" && isText && g.Label == nil:
			g.Label = &text
		case key == "scopes" && isText && g.Scopes == nil:
			g.Scopes = &text
		case key == "ttl" && isNumber && g.TTL == nil && number[0] != '-':
			ttl, err := number.Int64()
			if err != nil {
				return g, false
			}
			g.TTL = &ttl
		default:
			return g, false
		}
	}
	closing, err := dec.Token()
	_, end := dec.Token()
	return g, err == nil && closing == json.Delim('}') && end == io.EOF
}

func unmarshalV2(data []byte) (g grantFields, ok bool) {
	ok = jsonv2.Unmarshal(data, &g, jsonv2.RejectUnknownMembers(true)) == nil
	return g, ok
}

// splitEnvelope gets one spelling the plain way, and returns the time or -1.
func splitEnvelope(line string) int64 {
	f := strings.Split(line, "|")
	if len(f) != 6 {
		return -1
	}
	address, addressErr := strconv.ParseUint(f[1], 16, 48)
	seconds, timeErr := strconv.ParseInt(f[2], 10, 64)
	nonce, nonceErr := hex.DecodeString(f[3])
	hash, hashErr := hex.DecodeString(f[4])
	if addressErr != nil || timeErr != nil || nonceErr != nil || hashErr != nil || len(nonce) != 8 || len(hash) != 32 ||
		f[5] == "" || len(f[5]) > 64 || strings.Trim(f[5], "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" ||
		line != fmt.Sprintf("pilot-req-v1|%012x|%d|%x|%x|%s", address, seconds, nonce, hash, f[5]) {
		return -1
	}
	return seconds
}

func TestAllocations(t *testing.T) {
	if n := testing.AllocsPerRun(100, func() { grantDecoders[0].setUp()() }); n > 1 {
		t.Errorf("decoding a grant allocates %v times", n)
	}
	if n := testing.AllocsPerRun(100, func() { envelopeParsers[0].setUp()() }); n > 0 {
		t.Errorf("parsing an envelope allocates %v times", n)
	}
}
