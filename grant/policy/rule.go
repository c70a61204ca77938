package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Rule passes some JSON values. The zero Rule passes none.
type Rule struct {
	pass     func(jsontext.Value) bool // gets one valid value
	want     string                    // completes "the argument must be"
	optional bool
	anything bool
	err      error // a mistake in the declaration
}

// Any passes every value. It limits nothing, so its argument may be left out.
var Any = Rule{pass: func(jsontext.Value) bool { return true }, want: "anything", optional: true, anything: true}

// Func is a rule of your own. Want completes the sentence "the argument must
// be". Pass gets one valid JSON value, which it must neither change nor keep, and
// may be called concurrently. No number in the value has over 400 characters, or an
// exponent of over three digits, since readers disagree on those.
func Func(want string, pass func(jsontext.Value) bool) Rule {
	if pass == nil {
		return badRule("Func needs a function")
	}
	return Rule{want: want, pass: func(value jsontext.Value) bool { return shortNumbers(value) && pass(value) }}
}

// Optional returns the rule for an argument that may be left out. Use it only
// where the server's default is acceptable. Behind the guard, null counts as left
// out: see [Role.DropNulls].
func (r Rule) Optional() Rule {
	r.optional = true
	return r
}

// String says what the rule passes.
func (r Rule) String() string { return cmp.Or(r.want, "passed by a rule that passes nothing") }

func (r Rule) passes(value jsontext.Value) bool { return r.pass != nil && r.pass(value) }

func (r Rule) mistake() error {
	if r.pass == nil && r.err == nil {
		return errors.New("it has no rule; use Any to allow every value")
	}
	return r.err
}

func badRule(format string, args ...any) Rule { return Rule{err: fmt.Errorf(format, args...)} }

func stringRule(want string, pass func(string) bool) Rule {
	return Func(want, func(value jsontext.Value) bool {
		text, err := jsontext.AppendUnquote(make([]byte, 0, 128), value)
		return err == nil && pass(string(text))
	})
}

// maxExact is the largest integer that a reader with only float64 tells from the
// next one.
const maxExact = 1<<53 - 1

// OneOf passes one of these values, in the same JSON type. An integer must be
// spelled in plain digits.
func OneOf[T ~string | ~int | ~int64 | ~bool](values ...T) Rule {
	var spellings []string
	for _, value := range values {
		spelling, err := json.Marshal(value)
		if err != nil {
			return badRule("OneOf: %w", err)
		}
		if n, _ := strconv.ParseFloat(string(spelling), 64); math.Abs(n) > maxExact {
			return badRule("OneOf: JavaScript reads %s as another number", spelling)
		}
		spellings = append(spellings, string(spelling))
	}
	if len(values) == 0 {
		return badRule("OneOf needs a value")
	}
	return Func("one of "+strings.Join(spellings, ", "), func(value jsontext.Value) bool {
		if slices.Contains(value, '\\') { // a string has one spelling once its escapes are minimal
			if value = value.Clone(); value.Format() != nil {
				return false
			}
		}
		return slices.ContainsFunc(spellings, func(s string) bool { return s == string(value) })
	})
}

// Between passes a number from least to most, compared exactly. The bounds are
// taken as they are written, so 0.1 is a tenth. They must be below 2^53 in size,
// where no reader rounds a number in the range to an integer outside it.
func Between(least, most float64) Rule {
	if !(-maxExact <= least && least <= most && most <= maxExact) {
		return badRule("Between needs two numbers below 2^53 in size, the smaller first")
	}
	from, to := strconv.FormatFloat(least, 'f', -1, 64), strconv.FormatFloat(most, 'f', -1, 64)
	low, _ := new(big.Rat).SetString(from)
	high, _ := new(big.Rat).SetString(to)
	return Func("a number from "+from+" to "+to, func(value jsontext.Value) bool {
		// Func has judged the spelling, so ParseFloat rounds correctly. That keeps order,
		// and only a value that rounds to a bound needs more care.
		rounded, err := strconv.ParseFloat(string(value), 64)
		if err != nil || rounded != least && rounded != most {
			return err == nil && least < rounded && rounded < most
		}
		exact, ok := new(big.Rat).SetString(string(value))
		return ok && exact.Cmp(low) >= 0 && exact.Cmp(high) <= 0
	})
}

// shortNumbers reports whether each number in a valid value has a spelling that all
// readers round alike. Go's ParseFloat drops digits after the 800th, and an
// exponent's after the fifth, and can then be wrong by any factor.
func shortNumbers(value jsontext.Value) bool {
	switch value.Kind() {
	case '0':
		var exponent []byte
		if e := bytes.IndexAny(value, "eE"); e >= 0 {
			exponent = bytes.TrimLeft(value[e+1:], "+-")
		}
		return len(value) <= 400 && len(exponent) <= 3
	case '[', '{':
		for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); ; {
			if decoder.PeekKind() == '0' {
				if number, err := decoder.ReadValue(); err != nil || !shortNumbers(number) {
					return false
				}
			} else if _, err := decoder.ReadToken(); err != nil {
				return errors.Is(err, io.EOF)
			}
		}
	}
	return true
}

// Matches passes a string that the RE2 pattern matches whole.
func Matches(pattern string) Rule {
	_, err := regexp.Compile(pattern) // alone, so that it cannot close the group below
	whole, wholeErr := regexp.Compile(`\A(?:` + pattern + `)\z`)
	if err := cmp.Or(err, wholeErr); err != nil {
		return badRule("Matches: %w", err)
	}
	return stringRule("a string that matches "+pattern, whole.MatchString)
}

// Each passes an array that is not empty, and whose every element passes rule.
func Each(rule Rule) Rule {
	if err := rule.mistake(); err != nil {
		return badRule("Each: %w", err)
	}
	return Func("an array of one or more elements, each "+rule.want, func(value jsontext.Value) bool {
		var elements []jsontext.Value
		return json.Unmarshal(value, &elements) == nil && len(elements) > 0 &&
			!slices.ContainsFunc(elements, func(element jsontext.Value) bool { return !rule.pass(element) })
	})
}
