package freetext_test

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/textproto"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

type (
	encoder = func(grant, string) ([]byte, error)
	decoder = func([]byte) []grant
)

func codec(e encoder, d decoder) freetext.Codec[grant] {
	return freetext.Codec[grant]{Authority: grants, Encode: e, Decode: d}
}

func TestFaultyCodecs(t *testing.T) {
	longtest.Skip(t)
	const (
		line  = "%s %s %d\n"
		query = "scopes=%[2]s&ttl=%[3]d&label=%[1]s"
	)
	hiddenKey := codec(printf(query), func(w []byte) []grant {
		if q, _ := url.ParseQuery(string(w)); q.Get("sudo") == "true" {
			return one("controlInterrupt", q.Get("ttl"))
		}
		return decodeQuery(w)
	})
	hiddenKey.Words = []string{"sudo"}

	for name, c := range map[string]freetext.Codec[grant]{
		"pipes":                 codec(printf("%s|%s|%d"), split("|")),
		"odd delimiter":         codec(printf("%s~^~%s~^~%d"), split("~^~")),
		"NUL":                   codec(printf("%s\x00%s\x00%d"), split("\x00")),
		"key=value, last wins":  codec(printf("scopes=%[2]s;ttl=%[3]d;label=%[1]s"), pairs(`(\w+)=([^;]*)`)),
		"query, first wins":     codec(printf("label=%s&scopes=%s&ttl=%d"), decodeQuery),
		"query, hidden key":     hiddenKey,
		"query, decoded twice":  codec(through(url.QueryEscape, printf("label=%s&scopes=%s&ttl=%d")), unescaped(unescaped(decodeQuery))),
		"CSV":                   codec(printf("%s,%s,%d\n"), decodeCSV),
		"CSV in quotes":         codec(printf("%[2]q,%[3]d,\"%[1]s\"\n"), decodeCSV),
		"JSON, text last":       codec(printf(`{"scopes":"%[2]s","ttl":%[3]d,"label":"%[1]s"}`), decodeJSON),
		"JSON, text first":      codec(printf(`{"label":"%s","scopes":"%s","ttl":%d}`), decodeJSON),
		"JSON in base64":        codec(encoded(printf(`{"scopes":"%[2]s","ttl":%[3]d,"label":"%[1]s"}`)), decoded(decodeJSON)),
		"XML":                   codec(printf("<g><scopes>%[2]s</scopes><ttl>%[3]d</ttl><label>%[1]s</label></g>"), decodeXML),
		"headers":               codec(printf(headers), decodeHeaders),
		"headers, bare LF":      codec(through(replace("\r\n", ""), printf(headers)), decodeHeaders),
		"lines, text last":      codec(printf("%[2]s %[3]d %[1]s\n"), lines(pairs(`^(?P<scopes>\w+) (?P<ttl>\d+) `))),
		"lines, fields counted": codec(printf(line), lines(exactFields)),
		"Unicode space":         codec(refusing(" \t\r\n\v\f", printf(line)), func(w []byte) []grant { return split(" ")(squeeze(w)) }),
		"backslash not escaped": codec(through(replace(`"`, `\"`), printf(`scopes=%[2]s ttl=%[3]d label="%[1]s"`)), pairs(`(\w+)=("(?:\\.|[^"\\])*"|\w*)`)),
		"runes cut to bytes":    codec(refusing("|", through(lowBytes, printf("%s|%s|%d"))), split("|")),
		"cut at 100":            codec(refusing(" \n", printf(line)), cut(100, split(" "))),
		"cut at 2048, counted":  codec(refusing("\n", printf("%s %[3]d %[2]s.\n")), cut(2048, pairs(`^\S+ (?P<ttl>\d+) (?P<scopes>\w+)\.\n?$`))),
		"long line read as two": codec(refusing("\r\n", printf("%[2]s %[3]d %[1]s\n")), readLines),
		"length wraps":          codec(encodeShortLength, decodeShortLength),
		"path": codec(printf("/%[2]s/%[3]d/%[1]s"), func(w []byte) []grant {
			return split("/")([]byte(path.Clean(string(w))))
		}),
	} {
		t.Run(name, func(t *testing.T) {
			report := mustFail(t, c)
			text := reportedText(t, report)
			asked := regexp.MustCompile(`asked: {Scopes:(\w+) TTL:(\d+)}`).FindStringSubmatch(report)
			want := one(asked[1], asked[2])
			wire, err := c.Encode(want[0], text)
			if got := c.Decode(wire); err != nil || len(got) == 0 || slices.Equal(got, want) {
				t.Errorf("the reported text does not alter %v: got %v, %v", want, got, err)
			}
		})
	}
}

func TestCorrectCodecs(t *testing.T) {
	matching := func(pattern string) encoder {
		re := regexp.MustCompile(pattern)
		return func(g grant, text string) ([]byte, error) {
			if !re.MatchString(text) {
				return nil, errors.New("bad label")
			}
			return encodeLegacy(g, text)
		}
	}
	ids := codec(matching(`^[0-9a-f]{22}$`), decodeLegacy)
	ids.Ordinary = rapid.StringMatching(`[0-9a-f]{22}`)

	for name, c := range map[string]freetext.Codec[grant]{
		"JSON":            codec(encodeJSON, decodeJSON),
		"JSON, cut":       codec(encodeJSON, cut(200, decodeJSON)),
		"query":           codec(through(url.QueryEscape, printf("label=%s&scopes=%s&ttl=%d")), decodeQuery),
		"CSV":             codec(through(replace(`"`, `""`), printf("\"%s\",%s,%d\n")), decodeCSV),
		"headers":         codec(refusing("\r\n", printf(headers)), decodeHeaders),
		"narrow alphabet": codec(matching(`^[a-z]{1,16}$`), decodeLegacy),
		"only ids":        ids,
		"decoder refuses": codec(printf("%s %s %d\n"), exactFields),
	} {
		t.Run(name, func(t *testing.T) {
			c.Tries = 20_000
			freetext.Check(t, c)
		})
	}
}

const headers = "Label: %s\r\nScopes: %s\r\nTtl: %d\r\n\r\n"

// printf encodes the text, the scopes and the lifetime, in that order.
func printf(format string) encoder {
	return func(g grant, text string) ([]byte, error) {
		return fmt.Appendf(nil, format, text, g.Scopes, g.TTL), nil
	}
}

func through(f func(string) string, e encoder) encoder {
	return func(g grant, text string) ([]byte, error) { return e(g, f(text)) }
}

func replace(from, to string) func(string) string { return strings.NewReplacer(from, to).Replace }

func lowBytes(s string) string {
	return strings.Map(func(r rune) rune { return r & unicode.MaxLatin1 }, s)
}

func refusing(chars string, e encoder) encoder {
	return func(g grant, text string) ([]byte, error) {
		if text == "" || strings.ContainsAny(text, chars) {
			return nil, errors.New("bad label")
		}
		return e(g, text)
	}
}

func encoded(e encoder) encoder {
	return func(g grant, text string) ([]byte, error) {
		wire, err := e(g, text)
		return base64.StdEncoding.AppendEncode([]byte("grant "), wire), err
	}
}

func encodeJSON(g grant, text string) ([]byte, error) {
	return json.Marshal(map[string]any{"label": text, "scopes": g.Scopes, "ttl": g.TTL})
}

func encodeShortLength(g grant, text string) ([]byte, error) {
	return fmt.Appendf([]byte{byte(len(text) & 0xff)}, "%s|%s|%d|", text, g.Scopes, g.TTL), nil
}

// one returns the request, if it is valid.
func one(scopes, ttl string) []grant {
	n, err := strconv.Atoi(strings.TrimSpace(ttl))
	if err != nil || !slices.Contains(presets, scopes) {
		return nil
	}
	return []grant{{scopes, n}}
}

func split(separator string) decoder {
	return func(w []byte) []grant {
		if f := strings.Split(string(w), separator); len(f) >= 3 {
			return one(f[1], f[2])
		}
		return nil
	}
}

func squeeze(w []byte) []byte { return bytes.Join(bytes.Fields(w), []byte(" ")) }

func exactFields(w []byte) []grant {
	if f := strings.Fields(string(w)); len(f) == 3 {
		return one(f[1], f[2])
	}
	return nil
}

// pairs reads named groups or, without them, every key and value. The last wins.
func pairs(pattern string) decoder {
	re := regexp.MustCompile(pattern)
	return func(w []byte) []grant {
		values := map[string]string{}
		for _, m := range re.FindAllStringSubmatch(string(w), -1) {
			if names := re.SubexpNames(); names[1] != "" {
				values[names[1]], values[names[2]] = m[1], m[2]
			} else {
				values[m[1]] = m[2]
			}
		}
		return one(values["scopes"], values["ttl"])
	}
}

func lines(d decoder) decoder {
	return func(w []byte) (all []grant) {
		for line := range bytes.Lines(w) {
			all = append(all, d(line)...)
		}
		return all
	}
}

// readLines ignores that ReadLine gives a long line in parts.
func readLines(w []byte) (all []grant) {
	r := bufio.NewReader(bytes.NewReader(w))
	for {
		line, _, err := r.ReadLine()
		if err != nil {
			return all
		}
		all = append(all, split(" ")(append([]byte("- "), line...))...)
	}
}

func cut(limit int, d decoder) decoder {
	return func(w []byte) []grant { return d(w[:min(len(w), limit)]) }
}

func unescaped(d decoder) decoder {
	return func(w []byte) []grant {
		s, _ := url.QueryUnescape(string(w))
		return d([]byte(s))
	}
}

func decoded(d decoder) decoder {
	return func(w []byte) []grant {
		inner, _ := base64.StdEncoding.AppendDecode(nil, bytes.TrimPrefix(w, []byte("grant ")))
		return d(inner)
	}
}

func decodeShortLength(w []byte) []grant { return split("|")(w[1+int(w[0]):]) }

func decodeQuery(w []byte) []grant {
	q, _ := url.ParseQuery(string(w))
	return one(q.Get("scopes"), q.Get("ttl"))
}

func decodeCSV(w []byte) (all []grant) {
	records, _ := csv.NewReader(bytes.NewReader(w)).ReadAll()
	for _, f := range records {
		if len(f) == 3 {
			if g := one(f[1], f[2]); g != nil {
				all = append(all, g...)
			} else {
				all = append(all, one(f[0], f[1])...)
			}
		}
	}
	return all
}

func decodeJSON(w []byte) []grant {
	var g grant
	if json.NewDecoder(bytes.NewReader(w)).Decode(&g) != nil {
		return nil
	}
	return one(g.Scopes, strconv.Itoa(g.TTL))
}

func decodeXML(w []byte) []grant {
	var g struct {
		Scopes string `xml:"scopes"`
		TTL    string `xml:"ttl"`
	}
	if xml.Unmarshal(w, &g) != nil {
		return nil
	}
	return one(g.Scopes, g.TTL)
}

func decodeHeaders(w []byte) []grant {
	h, err := textproto.NewReader(bufio.NewReader(bytes.NewReader(w))).ReadMIMEHeader()
	if err != nil {
		return nil
	}
	return one(h.Get("Scopes"), h.Get("Ttl"))
}
