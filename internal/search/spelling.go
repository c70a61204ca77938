package search

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"html"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// escapeStyles write an ASCII character in ways that some reader turns back into it.
var escapeStyles = []func(c byte) string{
	sprintf("%%%02X"), sprintf("%%%02x"), sprintf("%%25%02X"), sprintf("%%2525%02X"), sprintf("%%u%04X"),
	sprintf(`\x%02x`), sprintf(`\u%04x`), sprintf(`\U%08x`), sprintf(`\u{%x}`), sprintf(`\%03o`), sprintf(`\%02x`),
	sprintf("&#%d;"), sprintf("&#x%x;"), sprintf("&#%d"), sprintf("&amp;#%d;"), sprintf("=%02X"),
	func(c byte) string { return strings.Trim(strconv.QuoteToASCII(string(rune(c))), `"`) },
	func(c byte) string { return strings.Replace(html.EscapeString(string(rune(c))), "#34", "quot", 1) },
	func(c byte) string { return "+" + base64.RawStdEncoding.EncodeToString([]byte{0, c}) + "-" }, // UTF-7
	func(c byte) string { return string([]byte{0xc0 | c>>6, 0x80 | c&0x3f}) },                     // overlong UTF-8
	func(c byte) string { return fmt.Sprintf("%%%02x%%%02x", 0xc0|c>>6, 0x80|c&0x3f) },
	func(c byte) string { return string([]byte{c | 0x80}) }, // on a 7-bit channel
	shifted(0x80), shifted(0x100), shifted(0x5600), shifted(0x10000), // once cut to 7, 8 or 16 bits
	shifted(0xfee0), shifted(0xe0000), // full width, and tags
}

func sprintf(layout string) func(byte) string {
	return func(c byte) string { return fmt.Sprintf(layout, c) }
}

func shifted(by rune) func(byte) string {
	return func(c byte) string { return string(rune(c) + by) }
}

// escapeCharacters go before a delimiter. They swallow the escape that a writer adds, or
// make the writer overlook the delimiter.
var escapeCharacters = []string{
	`\`, `\\`, "^", "%", "\x00", "\xbf", "\x81", "\xc2", "\xe0", "\xf0", "\u00a5", "\U0001f600", "\x1b(J",
}

// lookalikes become an ASCII character by case folding, normalisation, loss of
// accents or a best-fit code page; or they do its job for some reader.
var lookalikes = map[byte]string{
	'\n': "\r\v\f\x1c\x1e\u0085\u2028\u2029\x00;%", '\r': "\n\v\f\u0085\u2028", '\t': " \v\u00a0", 0: " \n\t",
	' ': "\t\n\r\v\f+\x1f\u0085\u00a0\u1680\u2003\u2028\u202f\u3000\ufeff\u00a8", '!': "\ufe57\u01c3",
	'"': "'`\u201c\u201d\u201e\u02ba\u2033", '#': "\ufe5f", '$': "\ufe69", '%': "\ufe6a\u066a", '&': ";\ufe60",
	'\'': "\"`\u2018\u2019\u02bc\u02b9\u2032\u00b4\u0149", '(': "\ufe59\u207d", ')': "\ufe5a\u207e",
	'*': "\ufe61\u2217", '+': " \ufe62\u207a", ',': ";\ufe50\u201a\u3001",
	'-': "_\u00ad\u2010\u2013\u2014\u2212\ufe63", '.': "\u3002\uff61\u2024\ufe52\u2025", '/': "\\\u2215\u2044\u2100",
	':': "=\ufe55\u2236\ua789\u2a74", ';': "&,\n\u037e\ufe54", '<': "\ufe64\u2039\u226e\u3008",
	'=': ":\ufe66\u207c\u2260", '>': "\ufe65\u203a\u226f\u3009", '?': "\ufe56\u2047\u00bf\U0001f600", '@': "\ufe6b",
	'[': "\ufe47", '\\': "/\u00a5\u20a9\u2216\ufe68\u8868", ']': "\ufe48", '_': "-. [\ufe4d", '`': "\u1fef",
	'{': "\ufe5b", '|': "\u00a6\u2223", '}': "\ufe5c", '~': "\u02dc", '0': "oO\u0660\u2070", '1': "lI\u0661\u00b9",
	'2': "\u0662\u00b2", '3': "\u0663\u00b3", 'a': "áäªᴬа", 'b': "ḃᵇᴮ", 'c': "çᶜℂс", 'd': "ďᵈᴰԁ", 'e': "éëᵉᴱе",
	'f': "ḟᶠℱ", 'g': "ğᵍᴳ", 'h': "ĥʰᴴһ", 'i': "ıİíⁱᴵіl1", 'j': "ĵʲᴶј", 'k': "\u212aķᵏᴷ", 'l': "ĺłˡᴸI1", 'm': "ḿᵐᴹм",
	'n': "ñⁿᴺ", 'o': "óöøºᴼо0", 'p': "ṕᵖᴾр", 'q': "ℚԛ", 'r': "ŕʳᴿ", 's': "ſśˢѕ", 't': "ťᵗᵀ", 'u': "úüᵘᵁ", 'v': "ṽᵛⱽ",
	'w': "ŵʷᵂ", 'x': "ẋˣх", 'y': "ýʸу", 'z': "žᶻℤ",
}

// foldings are pairs: letters, and a character that becomes them when its case is
// folded or it is normalised.
var foldings = []string{
	"i", "İ", "i", "ı", "s", "ſ", "k", "\u212a", "I", "İ", "I", "ı", "S", "ſ", "K", "\u212a", "ss", "ß", "ss", "ẞ",
	"st", "ﬆ", "fi", "ﬁ", "fl", "ﬂ", "ff", "ﬀ", "ae", "æ", "oe", "ö", "m", "rn", "..", "\u2025",
}

// A spelling holds the ways to write one ASCII character.
type spelling struct {
	styled []string // the same index is the same style for every character
	alike  []string
}

var spellings = sync.OnceValue(func() (table [128]spelling) {
	for c := range byte(128) {
		s, char := &table[c], string(rune(c))
		for _, style := range escapeStyles {
			s.styled = append(s.styled, style(c))
		}
		lower := unicode.ToLower(rune(c))
		s.alike = strings.Split(lookalikes[byte(lower)], "")
		if unicode.IsLetter(lower) {
			// Bold small, bold capital, circled and full width; then with a combining accent.
			s.alike = append(s.alike, string(0x1d41a+lower-'a'), string(0x1d400+lower-'a'), string(0x24d0+lower-'a'),
				shifted(0xfee0)(c), char+"\u0301")
			continue
		}
		for _, escape := range escapeCharacters {
			s.styled = append(s.styled, escape+char)
		}
		s.styled = append(s.styled, char+char, char+char+char, char+"\u0338", char+" ", " "+char)
		switch c {
		case '\n':
			s.alike = append(s.alike, "\r\n", "\n\r", "\r\r\n", "\x85")
		case ' ':
			s.alike = slices.Insert(s.alike, 2, "/**/", "${IFS}", "\xa0")
		}
	}
	return table
})

// trimmed are forms of a name with an end that many readers cut off.
var trimmed = []string{
	"VAL ", " VAL", "VAL\t", "VAL\n", "VAL\r", "VAL\x00", "VAL.", "VAL/", "\ufeffVAL", "VALx", "xVAL",
	"VAL" + strings.Repeat(" ", 64) + "x", "VAL" + strings.Repeat(" ", 300) + "x",
}

// joints part the words of a name.
var joints = regexp.MustCompile(`[-_. ]`)

// wrappers enclose a name, and leave it the same name for some reader.
var wrappers = []string{
	`"VAL"`, "'VAL'", "`VAL`", "<VAL>", "[VAL]", "(VAL)", "{VAL}", "VAL[]", "VAL[0]", "VAL(x)", "(x)VAL", "VAL*",
	"VAL*0", "VAL;x=y", "./VAL", "x/../VAL", "VAL/.", "VAL/x/..", "VAL..", "VAL. ", "VAL:80", "VAL::$DATA", "VAL~1",
	"xn--VAL-", "www.VAL", "<![CDATA[VAL]]>", "{VAL,x}", "x|VAL", "VAL?", "/*VAL*/", "<!--VAL-->", "#VAL\n", "//VAL\n",
	";VAL\n",
}

// encodings rewrite a whole text in a form that some reader decodes unasked.
var encodings = []func(string) string{
	func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
	func(s string) string { return "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(s)) + "?=" },
	func(s string) string { return "=?utf-8?q?" + respellMarks(s, sprintf("=%02X")) + "?=" },
	func(s string) string { return "utf-8''" + respellMarks(s, sprintf("%%%02X")) },
	func(s string) string { return fmt.Sprintf("%x", s) },
	func(s string) string { return fmt.Sprintf("0x%x", s) },
	strconv.Quote, strings.ToUpper, strings.ToLower, reverse,
	func(s string) string { return "\u202e" + reverse(s) },
}

func reverse(s string) string {
	chars := strings.Split(s, "")
	slices.Reverse(chars)
	return strings.Join(chars, "")
}

// numerals write n for a lax parser, or for one that wraps or rounds.
func numerals(n *big.Int) (forms []string) {
	for _, layout := range []string{
		"0%d", "00%d", "+%d", "-%d", "%d.0", "%d.9", "%d.", "%de0", "%de1", "%d0e-1",
		"0x%x", "0%o", "0o%o", "0b%b", "0_%d", "%d_0", "%dx", "%d.0000000000000000001",
	} {
		forms = append(forms, fmt.Sprintf(layout, n))
	}
	for _, bits := range []uint{8, 16, 31, 32, 53, 63, 64} {
		wrap := new(big.Int).Lsh(big.NewInt(1), bits)
		forms = append(forms, new(big.Int).Add(n, wrap).String(), new(big.Int).Sub(n, wrap).String())
	}
	return append(forms, "9007199254740993", "1e400")
}

// addresses write an IPv4 address as inet_aton takes it, and within IPv6.
func addresses(ip [4]byte) (forms []string) {
	n := binary.BigEndian.Uint32(ip[:])
	for _, layout := range []string{
		"0%o.%d.%d.%d", "0x%x.%d.%d.%d", "%d.%d.%d.0%d", "%03d.%03d.%03d.%03d",
		"::ffff:%d.%d.%d.%d", "[::ffff:%d.%d.%d.%d]", "[::ffff:%x%02x:%x%02x]",
	} {
		forms = append(forms, fmt.Sprintf(layout, ip[0], ip[1], ip[2], ip[3]))
	}
	return append(forms, fmt.Sprint(n), fmt.Sprintf("0x%x", n), fmt.Sprintf("%d.%d", ip[0], n&0xffffff),
		"0.0.0.0", "[::]", "[::1]")
}

// char returns the string of one ASCII character.
func char(c byte) string { return string([]byte{c}) }

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// respellBytes rewrites each ASCII character of s.
func respellBytes(s string, spell func(byte) string) string {
	var b strings.Builder
	for i := range len(s) {
		if s[i] < 128 {
			b.WriteString(spell(s[i]))
		} else {
			b.WriteByte(s[i])
		}
	}
	return b.String()
}

// respellMarks rewrites each character of s that is no part of a word.
func respellMarks(s string, spell func(byte) string) string {
	return respellBytes(s, func(c byte) string {
		if isWordByte(c) {
			return char(c)
		}
		return spell(c)
	})
}
