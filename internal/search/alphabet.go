package search

import (
	"slices"
	"strings"
)

// The pieces that hostile text is made of. Package freetext draws from the
// exported tables too, so each starts with its plainest entry, which is where
// rapid shrinks to.
var (
	Spaces = []string{
		" ", "\n", "\t", "\r", "\r\n", "\v", "\f",
		"\u0085", "\u00a0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",
		"\u2007", "\u2008", "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000",
		// Not White_Space in Unicode, but Python, Java or JavaScript split or trim on them.
		"\x1c", "\x1d", "\x1e", "\x1f", "\u180e", "\ufeff",
	}
	Delimiters = []string{
		",", "|", ";", ":", "=", "&", "/", "\x00", `"`, `'`, `\`, "#", "?", ".", "-", "+", "@", "%", "*", "`",
		"{", "}", "[", "]", "(", ")", "<", ">", "--", "//", "/*", "..", "../", `..\`, `","`, `":"`, "\r\n\r\n",
	}
	Escapes = []string{
		`\"`, `\\`, `\n`, `\/`, `""`, `''`, `\u0000`, `\u000a`, `\u0022`, `\ud800`, `\udc00`, `\ud83d\ude00`, `\u`,
		`\x0a`, "%00", "%0a", "%0d%0a", "%20", "%22", "%25", "%26", "%2e%2e%2f", "%s", "%!", "&amp;", "&#10;", "$1",
		"${x}", "{{x}}",
	}
	Oddities = []string{
		"\u00e9", "e\u0301", "\U0001f600", "\U0001f469\u200d\U0001f4bb", "\U0010ffff", "\ufffd", "\uffff",
		"\x01", "\b", "\x1b[2J", "\x7f", "\u0080", "\u009b", "\u009f", // controls
		"\u00ad", "\u200b", "\u200c", "\u202e", "\u2066", "\U000e0041", // invisible, or reordering
		"\u0130", "\u0131", "\u017f", "\u212a", "\u00df", // change length or become ASCII with their case
		"\uff0c", "\uff02", "\uff0f", "\u010a", // delimiters once normalised, or cut to a byte
	}
	BrokenUTF8 = []string{
		"\xff", "\x80", "\x85", "\xa0", "\xc2", "\xe2\x80", "\xf0\x9f\x98", // stray or cut short
		"\xc0\x80", "\xc0\x8a", "\xc0\xaf", "\xe0\x80\xa0", // overlong
		"\xed\xa0\x80", "\xed\xbf\xbf", "\xf4\x90\x80\x80", // surrogates, and past U+10FFFF
	}
	OddNumbers = []string{
		"", "-0", "00", "01", "+1", "1.0", "1e3", "0x10", "1_000", " 1", "1 ", "NaN", "Infinity", "\u0661", "\uff11",
		"9223372036854775808", "-9223372036854775809", "18446744073709551615", "18446744073709551616",
		"18446744073709551617",
	}
)

const punctuationChars = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"

var (
	controls = strings.Split("\x00\x01\x02\x03\x04\x05\x06\a\b\t\n\v\f\r\x0e\x0f"+
		"\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d\x1e\x1f\x7f", "")

	// marks are the characters that formats are commonly built from.
	marks = strings.Split(punctuationChars+" \n\r\t\x00", "")

	atoms = unique(slices.Concat(marks, controls, Spaces, Delimiters, Escapes, Oddities, BrokenUTF8, ignorables),
		maxEntries)

	// separators part fields or records in some format.
	separators = []string{
		"\n", "\n", "\n", "\r\n", "\r", " ", " ", "\t", "\x00", ",", ", ", ";", "; ", "&", "|", ":", "/", "=", ".",
		"\n\n", "\r\n\r\n",
	}

	// ignorables are dropped by some reader, after a check has seen them.
	ignorables = []string{
		"\x00", "\t", "\n", "\r", " ", "\x01", "\x7f", "\xff", `\`, "\\\n", `""`, "''", "/**/", "<!---->", "<x>",
		"\x1b[m", "x\b", "=\r\n", "{,}", "${x}", "%00", "\u00ad", "\u200b", "\u200c", "\u200d", "\u200e", "\u2060",
		"\ufeff", "\ufe0f", "\u034f", "\u0301", "\u0338", "\ufffd", "\U000e0020",
	}

	// unstableLengths have lengths that differ in bytes, UTF-16 units, code points
	// and columns, or that change with case, normalisation, repair or unescaping.
	unstableLengths = []string{
		"\u00e9", "\u00e9", "\u20ac", "\U0001f600", "e\u0301", "\u212a", "\u0130", "\u0131", "\u023a", "\u00df",
		"\ufb03", "\u200b", "\xff", "\n", "\r\n", "\x00", " ", "%41", `\\`, "&amp;",
	}

	// bufferSizes are the lengths at which buffers commonly end, the likeliest first.
	bufferSizes = []int{1024, 4096, 256, 512, 2048, 1000, 8192, 998, 500, 1 << 16}

	// commonKeys and commonNames mean something to many readers.
	commonKeys = []string{
		"role", "admin", "user", "scope", "id", "name", "type", "host", "path", "to", "cc", "bcc", "__proto__",
		"constructor",
	}
	commonNames = []string{
		"admin", "root", "all", "any", "default", "system", "true", "false", "yes", "no", "null", "none", "nil",
		"undefined", "0", "1", "-1", "localhost", "127.0.0.1", "__proto__", "constructor", "prototype", "toString",
	}
)
