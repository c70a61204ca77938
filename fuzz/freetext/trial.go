package freetext

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var byValue = []cmp.Option{cmp.Exporter(func(reflect.Type) bool { return true }), cmpopts.EquateEmpty()}

// A trial is one trip through a codec. One that is neither carried nor faulty
// was refused.
type trial[A any] struct {
	asked A
	text  string
	wire  string
	err   error // from Encode
	got   []A
	crash string // a panic and its stack

	carried, faulty, widens bool
}

func (c *Codec[A]) run(asked A, text string) (t trial[A]) {
	t = trial[A]{asked: asked, text: text}
	defer func() {
		if p := recover(); p != nil {
			t.faulty, t.crash = true, fmt.Sprintf("%q\n%s", fmt.Sprint(p), debug.Stack())
		}
	}()
	wire, err := c.Encode(asked, text)
	if err != nil {
		t.err = err
		return t
	}
	t.wire = string(wire)
	t.got = c.Decode(wire)
	t.carried = len(t.got) == 1 && c.Equal(asked, t.got[0])
	t.faulty = len(t.got) > 0 && !t.carried
	for _, got := range t.got {
		t.widens = t.widens || t.faulty && c.Widens != nil && c.Widens(asked, got)
	}
	return t
}

// clearerThan orders findings: harmful before harmless, then short before long.
func (t trial[A]) clearerThan(u *trial[A]) bool {
	switch {
	case u == nil:
		return true
	case t.widens != u.widens:
		return t.widens
	}
	return len(t.text) < len(u.text)
}

// shrink cuts ever smaller runs of characters out of a finding's text, for as
// long as it stays a finding and no less harmful.
func (c *Codec[A]) shrink(t trial[A]) trial[A] {
	// Text that must fill a limit cannot shrink, so the work is bounded.
	budget := min(2000, 8<<20/(len(t.text)+1))
	for before := len(t.text) + 1; len(t.text) < before; {
		before = len(t.text)
		chars := strings.Split(t.text, "")
		for size := len(chars); size > 0; size = nextCut(size) {
			for i := 0; i+size <= len(chars) && budget > 0; budget-- {
				u := c.run(t.asked, strings.Join(chars[:i], "")+strings.Join(chars[i+size:], ""))
				if u.faulty && u.clearerThan(&t) {
					t, chars = u, append(chars[:i], chars[i+size:]...)
				} else {
					i += 1 + size/8
				}
			}
		}
	}
	return t
}

// nextCut tries every small size, as a field and its delimiter must often go together.
func nextCut(size int) int {
	if size > 16 {
		return size / 2
	}
	return size - 1
}

func (t trial[A]) report() string {
	headline := "free text altered authority"
	switch {
	case t.crash != "":
		headline = "free text caused a panic"
	case t.widens:
		headline = "free text widened authority"
	case len(t.got) > 1:
		headline = fmt.Sprintf("free text turned one request into %d", len(t.got))
	}
	return "freetext: " + headline + "\n" + t.details()
}

func (t trial[A]) details() string {
	lines := []string{"text:  " + quote(t.text), "asked: " + show(t.asked)}
	for _, got := range t.got {
		lines = append(lines, "got:   "+show(got))
	}
	switch {
	case t.err != nil:
		return strings.Join(append(lines, "Encode: "+quote(t.err.Error())), "\n")
	case t.crash == "" && len(t.got) == 0:
		lines = append(lines, "got:   no request")
	}
	lines = append(lines, "wire:  "+quote(t.wire))
	if t.crash != "" {
		lines = append(lines, "panic: "+t.crash)
	}
	return strings.Join(lines, "\n")
}

// show prints an authority, which hostile text may have reached, on one line.
func show[A any](a A) string {
	s := fmt.Sprintf("%+v", a)
	if q := strconv.Quote(s); s == "" || s != strings.TrimSpace(s) || q != `"`+s+`"` {
		return q
	}
	return s
}

// quote writes s as a Go expression, with padding as a call of strings.Repeat.
func quote(s string) string {
	const longRun = 32
	var parts []string
	done := 0
	for i := 0; i < len(s); {
		n := len(s[i:]) - len(strings.TrimLeft(s[i:], s[i:i+1]))
		if n >= longRun && s[i] < 0x80 {
			if done < i {
				parts = append(parts, strconv.Quote(s[done:i]))
			}
			parts = append(parts, fmt.Sprintf("strings.Repeat(%q, %d)", s[i:i+1], n))
			done = i + n
			i = done
		} else {
			i++
		}
	}
	if done < len(s) || s == "" {
		parts = append(parts, strconv.Quote(s[done:]))
	}
	return strings.Join(parts, " + ")
}
