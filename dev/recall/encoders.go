package recall

import (
	"errors"
	"regexp"
	"strings"
)

// ErrRefused is a model's refusal of a text.
var ErrRefused = errors.New("refused")

// Format fills {who}, {what} and {text} in one pass.
func Format(layout string) Encoder {
	return func(a Auth, text string) (string, error) {
		return strings.NewReplacer("{who}", a.Who, "{what}", a.What, "{text}", text).Replace(layout), nil
	}
}

// Unless refuses bad text.
func Unless(bad func(string) bool, e Encoder) Encoder {
	return func(a Auth, text string) (string, error) {
		if bad(text) {
			return "", ErrRefused
		}
		return e(a, text)
	}
}

// Without refuses text that has any of chars.
func Without(chars string, e Encoder) Encoder {
	return Unless(func(s string) bool { return strings.ContainsAny(s, chars) }, e)
}

// Matching refuses text that does not match pattern.
func Matching(pattern string, e Encoder) Encoder {
	re := regexp.MustCompile(pattern)
	return Unless(func(s string) bool { return !re.MatchString(s) }, e)
}

// Escaped passes the text through f.
func Escaped(f func(string) string, e Encoder) Encoder {
	return func(a Auth, text string) (string, error) { return e(a, f(text)) }
}

// Swap makes an escaper of pairs of old and new strings.
func Swap(oldnew ...string) func(string) string { return strings.NewReplacer(oldnew...).Replace }
