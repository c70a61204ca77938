package approval

import (
	"fmt"
	"strconv"
	"strings"
)

func (d *display) number(number string) {
	const maxNotes = 32
	if d.numbers > maxNotes {
		return
	}
	if note := numberNote(number); note != "" {
		if d.numbers++; d.numbers > maxNotes {
			note = "More numbers are not what they seem, and have no note of their own."
		}
		d.warn(note)
	}
}

// numberNote explains a JSON number that a person could misread, or that a tool may
// read as another. It returns "" for any other.
func numberNote(number string) string {
	const maxDigits = 400 // more than any float64 needs, and fewer than parsers drop
	if len(number) > maxDigits {
		return fmt.Sprintf("A number has %d characters. Tools differ on the value of one so long.", len(number))
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return fmt.Sprintf("The number %s is too large for a 64-bit float. A tool may read it as infinite.", number)
	}
	exact := number
	if strings.Contains(number, ".") {
		exact = strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
	}
	read := strconv.FormatFloat(value, 'f', -1, 64)
	if !strings.Contains(read, ".") {
		read = strconv.FormatFloat(value, 'f', 0, 64) // every digit, where the shortest form ends in zeros
	}
	switch {
	case strings.ContainsAny(number, "eE"):
		return fmt.Sprintf("The number %s has an exponent. As a 64-bit float it is %s.", number, read)
	case read != exact:
		return fmt.Sprintf("The number %s does not fit a 64-bit float. A tool may read it as %s.", number, read)
	}
	return ""
}
