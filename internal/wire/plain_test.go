package wire

import (
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestSkipPlainAgreesWithTheStandardLibrary(t *testing.T) {
	edges := []byte{'a', '"', 0x7f, 0x80, 0xbf, 0xc0}
	for first := range 1 << 16 {
		for _, third := range edges {
			for _, fourth := range edges {
				whole := string([]byte{byte(first >> 8 & 0xff), byte(first & 0xff), third, fourth})
				for _, s := range []string{whole[:1+(int(third)+int(fourth))%3], whole} {
					want := 0
					for want < len(s) {
						char, size := utf8.DecodeRuneInString(s[want:])
						if size == 1 && char == utf8.RuneError ||
							unicode.IsControl(char) || char == '"' || char == '\\' {
							break
						}
						want += size
					}
					if got := skipPlain(s, 0); got != want {
						t.Fatalf("%+q: got %d, want %d", s, got, want)
					}
				}
			}
		}
	}
}

func TestSkipASCIIStopsAtTheFirstOtherByte(t *testing.T) {
	plain := func(c byte) bool { return ' ' <= c && c <= '~' && c != '"' && c != '\\' }
	for at := range 11 {
		for pair := range 1 << 16 {
			text := []byte("a b~a b~a b~")
			text[at], text[at+1] = byte(pair), byte(pair>>8)
			want := 0
			for want < len(text) && plain(text[want]) {
				want++
			}
			if got := skipASCII(string(text), 0); got != want {
				t.Fatalf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}
