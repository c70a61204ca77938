package search

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"html"
	"io"
	"net/url"
	"regexp"
	"strings"
)

// A layer is what a wire holds under some encodings. Encoding a faulty format
// does not mend it.
type layer struct {
	text string
	wrap func(string) string // makes a wire of other text; nil if that is not supported
}

var (
	blobPattern = regexp.MustCompile(`[A-Za-z0-9+/_-]{8,}={0,6}`)

	blobCodings = []interface {
		DecodeString(string) ([]byte, error)
		EncodeToString([]byte) string
	}{
		hexCoding{}, base64.RawURLEncoding, base64.StdEncoding, base64.URLEncoding, base64.RawStdEncoding,
		base32.StdEncoding, base32.StdEncoding.WithPadding(base32.NoPadding),
	}

	unescapers = []func(string) string{
		func(s string) string { s, _ = url.QueryUnescape(s); return s },
		html.UnescapeString,
		strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\/`, "/", `\n`, "\n", `\r`, "\r", `\t`, "\t",
			`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace,
		strings.NewReplacer("=\r\n", "", "=3D", "=", "\r\n ", "").Replace, // quoted-printable, and folded lines
		strings.NewReplacer(`""`, `"`, `'\''`, "'", "''", "'").Replace,
		func(s string) string { // ASCII in UTF-16
			if strings.Count(s, "\x00") < len(s)/3 {
				return s
			}
			return strings.ReplaceAll(s, "\x00", "")
		},
	}

	decompressors = []func(io.Reader) (io.Reader, error){
		func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
		func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil },
	}
)

type hexCoding struct{}

func (hexCoding) DecodeString(s string) ([]byte, error) { return hex.DecodeString(s) }
func (hexCoding) EncodeToString(b []byte) string        { return hex.EncodeToString(b) }

// peel returns the wire and the layers within it, outermost first. Some are noise
// that only happens to decode.
func peel(wire string) []layer {
	const maxLayers, maxSize = 24, 64 << 10
	layers, seen := []layer{{wire, func(s string) string { return s }}}, map[string]bool{wire: true, "": true}
	for i := 0; i < len(layers); i++ {
		outer := layers[i]
		add := func(text string, wrap func(string) string) {
			if seen[text] || len(layers) == maxLayers {
				return
			}
			inner := layer{text: text}
			if wrap != nil && outer.wrap != nil {
				inner.wrap = func(s string) string { return outer.wrap(wrap(s)) }
			}
			seen[text], layers = true, append(layers, inner)
		}
		if isText(outer.text) || i == 0 {
			for _, unescape := range unescapers {
				add(unescape(outer.text), nil)
			}
		}
		if !isText(outer.text) {
			add(unescapers[len(unescapers)-1](outer.text), nil)
			for _, open := range decompressors {
				if r, err := open(strings.NewReader(outer.text)); err == nil {
					text, _ := io.ReadAll(io.LimitReader(r, maxSize)) // as far as it goes
					add(string(text), nil)
				}
			}
		}
		for _, at := range blobPattern.FindAllStringIndex(outer.text, 16) {
			// A key's "=" looks like padding, and its prefix like a part of the blob.
			blob := outer.text[at[0]:at[1]]
			for _, start := range []int{at[0], at[0] + 1 + strings.IndexAny(blob, "_-/")} {
				for _, coding := range blobCodings {
					text, err := coding.DecodeString(outer.text[start:at[1]])
					if err == nil && (len(blob) >= 16 || isText(string(text))) {
						add(string(text), func(s string) string {
							return outer.text[:start] + coding.EncodeToString([]byte(s)) + outer.text[at[1]:]
						})
					}
				}
			}
		}
	}
	return layers
}

// isText reports whether nearly all of s is printable ASCII or white space.
func isText(s string) bool {
	other := 0
	for i := range len(s) {
		if c := s[i]; c > '~' || c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			other++
		}
	}
	return other*10 <= len(s)
}
