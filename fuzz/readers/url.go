package readers

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// URL reads an absolute or relative URL as a browser does, so a backslash is a slash
// in http and its kin. A path segment may not become empty, "." or "..", which
// percent-encoding alone does not prevent. A query parameter may vanish or move.
var URL = Reader{
	Name: "url", Read: readURL,
	Words: []string{"..", ".", "%2e%2e", ".%2E", "//a", `\\a`, "/\t/a", "a:", "@a", ":1", "&a=b"},
}

var (
	specialSchemes = []string{"", "http", "https", "ws", "wss", "ftp"}
	urlIgnored     = strings.NewReplacer("\t", "", "\n", "", "\r", "")
)

func trimURL(s string) string {
	return urlIgnored.Replace(strings.TrimFunc(s, func(r rune) bool { return r <= ' ' }))
}

// cutScheme returns the scheme in lower case, or none.
func cutScheme(s string) (scheme, rest string) {
	isLetter := func(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
	n := span(s, func(c byte) bool { return isLetter(c) || isDigit(c) || c == '+' || c == '-' || c == '.' })
	if n == len(s) || s[n] != ':' || !isLetter(s[0]) {
		return "", s
	}
	return strings.ToLower(s[:n]), s[n+1:]
}

func readURL(output string) (tokens []Token, err error) {
	s, fragment, _ := strings.Cut(trimURL(output), "#")
	s, query, _ := strings.Cut(s, "?")
	scheme, s := cutScheme(s)
	if scheme != "" {
		tokens = append(tokens, leaf("scheme", scheme))
	}
	special := slices.Contains(specialSchemes, scheme)
	if special {
		s = strings.ReplaceAll(s, `\`, "/")
	}
	if rest, found := strings.CutPrefix(s, "//"); found || special && scheme != "" {
		if special {
			rest = strings.TrimLeft(rest, "/")
		}
		n := until(rest, "/")
		authority, err := readAuthority(rest[:n], special)
		if err != nil {
			return nil, err
		}
		tokens, s = append(tokens, authority...), "/"+strings.TrimPrefix(rest[n:], "/")
	}
	for segment := range strings.SplitSeq(s, "/") {
		switch dots := strings.ReplaceAll(strings.ToLower(segment), "%2e", "."); dots {
		case "":
			tokens = append(tokens, Token{Kind: "slash"})
		case ".", "..":
			tokens = append(tokens, leaf("dot segment", dots))
		default:
			tokens = append(tokens, leaf("segment", segment))
		}
	}
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); parameter != "" {
			tokens = append(tokens, pair("parameter", name, leaf("value", value)))
		}
	}
	if fragment != "" {
		tokens = append(tokens, Token{Kind: "fragment", Value: fragment, Optional: true})
	}
	return tokens, nil
}

func readAuthority(s string, special bool) (tokens []Token, err error) {
	if at := strings.LastIndex(s, "@"); at >= 0 {
		user, password, _ := strings.Cut(s[:at], ":")
		if user != "" {
			tokens = append(tokens, Token{Kind: "user", Value: user, Optional: true})
		}
		if password != "" {
			tokens = append(tokens, Token{Kind: "password", Value: password, Optional: true})
		}
		s = s[at+1:]
	}
	host, port := s, ""
	if colon := strings.LastIndex(s, ":"); colon > strings.LastIndex(s, "]") {
		host, port = s[:colon], s[colon+1:]
	}
	if !isHost(host, special) {
		return nil, errors.New("the host is not valid")
	}
	if tokens = append(tokens, leaf("host", host)); port == "" {
		return tokens, nil
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("the port is not valid")
	}
	return append(tokens, leaf("port", port)), nil
}

func isHost(host string, special bool) bool {
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		address, err := netip.ParseAddr(host[1 : len(host)-1])
		return err == nil && address.Is6()
	}
	const forbidden = "\x00 #/:<>?@[\\]^|"
	if !special {
		return !strings.ContainsAny(host, forbidden)
	}
	host, err := url.PathUnescape(host)
	return err == nil && host != "" &&
		!strings.ContainsAny(host, forbidden+"%") && !strings.ContainsFunc(host, isASCIIControl)
}

func isASCIIControl(r rune) bool { return r < ' ' || r == 0x7f }
