// Package model states the wire formats a second time, slowly and plainly, for
// the fuzz targets to compare with. It imports none of the product: lines are
// regular expressions, JSON is jsontext's, numbers are math/big's, and the
// cryptography comes from another library than the product's where there is one.
// A model says yes or no, and never why.
package model

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	control = regexp.MustCompile(`\p{Cc}`)
	digits  = regexp.MustCompile(`^[0-9]+$`)
	escaped = regexp.MustCompile(`["\\\x00-\x1f\x{2028}\x{2029}]`)
)

// IsText reports whether s is least to most bytes of UTF-8 without a control
// character.
func IsText(s string, least, most int) bool {
	return least <= len(s) && len(s) <= most && utf8.ValidString(s) && !control.MatchString(s)
}

func number(s string, bits int) (int64, bool) {
	if !digits.MatchString(s) {
		return 0, false
	}
	n, _ := new(big.Int).SetString(s, 10)
	return n.Int64(), n.BitLen() <= bits
}

// URL spells b in base64url without padding.
func URL(b string) string { return base64.RawURLEncoding.EncodeToString([]byte(b)) }

// Std spells b in standard padded base64.
func Std(b string) string { return base64.StdEncoding.EncodeToString([]byte(b)) }

// FromURL undoes [URL], and refuses what it would not write.
func FromURL(s string) (string, bool) {
	b, _ := base64.RawURLEncoding.DecodeString(s)
	return string(b), URL(string(b)) == s
}

// FromStd undoes [Std], and refuses what it would not write.
func FromStd(s string) (string, bool) {
	b, _ := base64.StdEncoding.DecodeString(s)
	return string(b), Std(string(b)) == s
}

// Quote writes a JSON string with the escapes of grant-v2.
func Quote(s string) string {
	return `"` + escaped.ReplaceAllStringFunc(s, func(c string) string {
		if strings.Contains(`"\`, c) {
			return `\` + c
		}
		return fmt.Sprintf(`\u%04x`, []rune(c)[0])
	}) + `"`
}

// unquote refuses any value but a string, and a lone surrogate in one.
func unquote(v jsontext.Value) (string, bool) {
	b, err := jsontext.AppendUnquote(nil, v)
	return string(b), err == nil
}

// members splits an object, and refuses a key that comes twice. It leaves the
// values to its callers, who may ignore some.
func members(data string) (map[string]jsontext.Value, bool) {
	lax := []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
	if v := jsontext.Value(data); !utf8.ValidString(data) || !v.IsValid(lax...) || v.Kind() != '{' {
		return nil, false
	}
	dec := jsontext.NewDecoder(strings.NewReader(data), lax...)
	must(dec.ReadToken())
	all := map[string]jsontext.Value{}
	for dec.PeekKind() != '}' {
		key, ok := unquote(must(dec.ReadValue()))
		if !ok || all[key] != nil {
			return nil, false
		}
		all[key] = bytes.Clone(must(dec.ReadValue()))
	}
	return all, true
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
