package wire

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape escapes, as Go does, backslashes, invalid UTF-8, and control,
// bidirectional and invisible characters, so that the text can neither drive a
// terminal nor hide a part of itself. Joiners and variation selectors stay
// where emoji or a script such as Persian need them.
func Escape(text string) string {
	var b strings.Builder
	prev := ' '
	for rest := text; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		char := rest[:size]
		rest = rest[size:]
		next, _ := utf8.DecodeRuneInString(rest)
		if utf8.ValidString(char) && (IsVisible(r) || joins(prev, r, next)) {
			b.WriteString(char)
			prev = r
		} else {
			quoted := strconv.QuoteToASCII(char)
			b.WriteString(quoted[1 : len(quoted)-1])
			prev = ' '
		}
	}
	return b.String()
}

const (
	nonJoiner     = '\u200c'
	joiner        = '\u200d'
	textSelector  = '\ufe0e'
	emojiSelector = '\ufe0f'
	keycap        = '\u20e3'
	blankBraille  = '\u2800'
)

// IsVisible reports whether Escape leaves r as it is wherever it stands.
func IsVisible(r rune) bool {
	return isEmoji(r) || unicode.IsPrint(r) && r != '\\' && r != blankBraille &&
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// isEmoji goes by block, to take in emoji newer than Go's tables.
func isEmoji(r rune) bool {
	return 0x2190 <= r && r <= 0x27bf || 0x2b00 <= r && r <= 0x2bff || 0x1f000 <= r && r <= 0x1faff
}

// joins reports whether the invisible r shapes the characters beside it.
func joins(prev, r, next rune) bool {
	switch r {
	case textSelector, emojiSelector:
		return isEmoji(prev) || strings.ContainsRune("©®‼⁉™ℹ⤴⤵〰〽㊗㊙", prev) ||
			next == keycap && strings.ContainsRune("#*0123456789", prev)
	case joiner, nonJoiner:
		return r == joiner && (isEmoji(prev) || prev == emojiSelector) && isEmoji(next) ||
			isJoiningLetter(prev) && isJoiningLetter(next)
	}
	return false
}

// isJoiningLetter covers the blocks from Arabic to Sinhala.
func isJoiningLetter(r rune) bool {
	return 0x600 <= r && r <= 0xdff && unicode.In(r, unicode.L, unicode.M)
}
