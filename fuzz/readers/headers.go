package readers

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"net/mail"
	"regexp"
	"slices"
	"strings"
)

// Headers reads the head of an HTTP or mail message, with or without a start line
// and a body. A bare CR or LF ends a line, and a folded line is part of its header.
// A header may vanish or move. The addresses in To, From and their kin are parsed, and
// so are the parameters of Content-Type, Content-Disposition and cookies.
var Headers = Reader{
	Name: "headers", Read: readHeaders, CanSpell: hasNoNUL,
	Words: []string{
		"\r\na: b", "\na: b", "\ra: b", "\r\n\r\n", "\r\n ", "<a@b>", "a@b,", "; a=b", "=?utf-8?q?=0Aa:_b?=",
	},
}

var (
	startLine = regexp.MustCompile(`^(?:HTTP/\S+ |[A-Z]+ .* HTTP/\S+$)`)

	addressParser = mail.AddressParser{WordDecoder: &mime.WordDecoder{
		CharsetReader: func(_ string, r io.Reader) (io.Reader, error) { return r, nil },
	}}
)

func readHeaders(s string) (tokens []Token, err error) {
	if line, rest := cutLine(s); startLine.MatchString(line) {
		words := strings.Split(line, " ")
		if strings.HasPrefix(line, "HTTP/") { // the reason may have spaces, or be left out
			status, reason, _ := strings.Cut(strings.TrimPrefix(line, words[0]+" "), " ")
			words = []string{words[0], status, reason}
		}
		for _, word := range words {
			tokens = append(tokens, leaf("start line", word))
		}
		s = rest
	}
	for s != "" {
		var line string
		if line, s = cutLine(s); line == "" {
			return append(tokens, leaf("body", s)), nil
		}
		folded := []string{line}
		for s != "" && (s[0] == ' ' || s[0] == '\t') {
			line, s = cutLine(s)
			folded = append(folded, line)
		}
		name, value, found := strings.Cut(strings.Join(folded, ""), ":")
		if !found || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("a line is not a header: %.40q", folded[0])
		}
		parts, err := headerValue(strings.ToLower(name), strings.Trim(value, " \t"))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		tokens = append(tokens, pair("header", name, parts...))
	}
	return tokens, nil
}

func headerValue(name, value string) ([]Token, error) {
	switch strings.TrimPrefix(name, "resent-") {
	case "from", "sender", "reply-to", "to", "cc", "bcc":
		return addresses(value)
	case "content-type", "content-disposition":
		return parameters(value, true)
	case "cookie", "set-cookie":
		return parameters(value, false)
	}
	return []Token{leaf("value", value)}, nil
}

func addresses(value string) (tokens []Token, err error) {
	if value == "" {
		return nil, nil
	}
	// RFC 5322, section 4.1, has readers accept the controls that net/mail refuses.
	list, err := addressParser.ParseList(strings.Map(func(r rune) rune {
		if isASCIIControl(r) && r != '\t' {
			return '\ufffd'
		}
		return r
	}, value))
	for _, a := range list {
		tokens = append(tokens, leaf("display name", a.Name), leaf("address", a.Address))
	}
	return tokens, err
}

// parameters splits a value at semicolons. A cookie knows no quotes.
func parameters(s string, isMIME bool) (tokens []Token, err error) {
	for s != "" {
		n := until(s, "=;")
		name, value := strings.TrimSpace(s[:n]), strings.TrimPrefix(s[n:], "=")
		end := until(value, ";")
		if isMIME && strings.HasPrefix(value, `"`) {
			if end, err = quoted(value, backslash); err != nil {
				return nil, err
			}
		}
		value, s = value[:end], strings.TrimLeft(value[end:], " \t")
		if s != "" && s[0] != ';' {
			return nil, errors.New("a quote stands within a parameter")
		}
		s = strings.TrimPrefix(s, ";")

		// name* and name*0 spell the parameter name again, or in pieces (RFC 2231).
		if base, _, extended := strings.Cut(name, "*"); extended && isMIME {
			if name = base; slices.ContainsFunc(tokens, func(t Token) bool { return t.Value == base }) {
				continue
			}
		}
		if name != "" || value != "" {
			tokens = append(tokens, pair("parameter", name, leaf("value", value)))
		}
	}
	return tokens, nil
}
