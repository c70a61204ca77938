package search

import (
	"math/big"
	"net/netip"
	"slices"
	"strings"
)

// evade obfuscates most texts that the encoder is known to block. It leaves some,
// since a probe shows only what happens in the middle of a word.
func (g *generator) evade(s string) string {
	switch {
	case g.exact || g.filteredIn(s) == "" || g.sample(5) == 0:
	case g.oneIn(2):
		s = g.apply("split", (*generator).split, s)
	default:
		s = g.apply("alias", (*generator).aliasWord, s)
	}
	switch first := strings.IndexFunc(s, g.isBlocked); {
	case g.exact || first < 0:
	case g.live[s[first]] != nil && g.sample(3) == 0: // a probe has shown a way past the encoder
		g.applied = append(g.applied, "respell")
		s = g.breakOut(s, s[first], g.live[s[first]][g.sample(len(g.live[s[first]]))])
	case g.sample(2) == 0:
		s = g.apply("respell", (*generator).respell, s)
	}
	return s
}

// breakOut respells the first c in s. What follows it is outside the quotes, where an
// escape would be wrong, and so gets stand-ins.
func (g *generator) breakOut(s string, c byte, spelling string) string {
	before, after, _ := strings.Cut(s, char(c))
	return before + spelling + respellMarks(after, func(c byte) string { return g.standIn(c, 0) })
}

// respell rewrites the delimiters that the encoder blocks, or else all of them:
// every one, one kind, or the first.
func (g *generator) respell(s string) string {
	if g.sample(2) == 0 {
		s = strings.ReplaceAll(s, "\r\n", "\n")
	}
	onlyBlocked := g.hasBlocked(s) && g.sample(5) > 0
	var found []byte
	for _, c := range []byte(s) {
		if !isWordByte(c) && (g.blocked[c] || !onlyBlocked) && !slices.Contains(found, c) {
			found = append(found, c)
		}
	}
	if found == nil {
		return s
	}
	spell, first := g.speller(), string(found[:1])
	switch g.weighted(4, 1, 1, 2) {
	case 1:
		found = found[g.sample(len(found)):][:1]
	case 2:
		return strings.Replace(s, first, spell(found[0]), 1)
	case 3:
		return g.breakOut(s, found[0], spell(found[0]))
	}
	var spelt []string
	for _, c := range found {
		spelt = append(spelt, spell(c))
	}
	return respellMarks(s, func(c byte) string {
		if i := slices.Index(found, c); i >= 0 {
			return spelt[i]
		}
		return char(c)
	})
}

// speller picks a way to write delimiters. It keeps to one style, or to spellings
// that are known to reach the decoder.
func (g *generator) speller() func(byte) string {
	way, style := g.weighted(4, 5, 4, 1, 1, 1, 2), g.below(len(spellings()[0].styled))
	return func(c byte) string {
		switch all := spellings()[c]; {
		case way == 0 && g.live[c] != nil:
			return g.pick(g.live[c]...)
		case way == 2 && len(all.alike) > 0:
			return g.standIn(c, 1+g.few(len(all.alike)-1))
		case way == 3:
			return g.image(c)
		case way == 4:
			return g.prefer(g.breakers, atoms)
		case way == 5:
			ignored := g.ignorable()
			return g.pick(ignored+char(c), char(c)+ignored)
		case way == 6: // the reader may do without it
			return ""
		default:
			return all.styled[style]
		}
	}
}

// standIn returns the first of c and its look-alikes that the encoder lets
// through, after skipping some.
func (g *generator) standIn(c byte, skip int) string {
	if skip == 0 && !g.blocked[c] {
		return char(c)
	}
	alike := spellings()[c].alike[max(skip-1, 0):]
	if i := slices.IndexFunc(alike, func(s string) bool { return !g.hasBlocked(s) }); i >= 0 {
		return alike[i]
	}
	return char(c)
}

// alias returns another spelling of name. A writer tells the two apart, and some
// reader does not.
func (g *generator) alias(name string) string {
	if name == "" || len(name) > 64 {
		return name + g.atom()
	}
	if '0' <= name[0] && name[0] <= '9' && g.oneIn(2) {
		if n, ok := new(big.Int).SetString(name, 10); ok {
			return g.prefer(numerals(n), OddNumbers)
		} else if addr, err := netip.ParseAddr(name); err == nil && addr.Is4() {
			return g.pick(addresses(addr.As4())...)
		}
	}
	last := len(name) - 1
	switch g.weighted(3, 2, 2, 4, 3, 4, 3, 2, 3) {
	case 0: // case, and the joints between words
		joint := g.pick("", "-", "_", ".", " ")
		return g.pick(strings.ToUpper(name), strings.ToUpper(name), strings.ToLower(name),
			strings.ToUpper(name[:1])+name[1:], name[:last]+strings.ToUpper(name[last:]),
			joints.ReplaceAllString(name, joint))
	case 1: // a character that folds to some of its letters
		var folded []string
		for pair := range slices.Chunk(foldings, 2) {
			if strings.Contains(name, pair[0]) {
				folded = append(folded, strings.Replace(name, pair[0], pair[1], 1))
			}
		}
		return g.prefer(folded, []string{strings.ToUpper(name)})
	case 2:
		return strings.ReplaceAll(g.pick(trimmed...), "VAL", name)
	case 3:
		at := g.below(len(name))
		return name[:at] + g.pick(spellings()[name[at]&0x7f].alike...) + name[at+1:]
	case 4: // an escape, for one character or all
		style := g.below(len(escapeStyles))
		escape := func(c byte) string { return spellings()[c].styled[style] }
		at := choose(&g.choices, []int{0, g.sample(len(name))})
		return g.pick(respellBytes(name, escape), name[:at]+respellBytes(name[at:at+1], escape)+name[at+1:])
	case 5:
		inner, at := g.ignorable(), choose(&g.choices, []int{(len(name) + 1) / 2, choose(&g.choices, tokenize(name))})
		return name[:at] + inner + name[at:]
	case 6:
		atom := g.pick(atoms...)
		return g.pick(name+atom, atom+name, name+atom+"x", "x"+atom+name)
	case 7: // a pattern that matches it, or an abbreviation
		wildcard, at := g.pick("*", "?", "_", "%", ".", ".*", "[a-z]", "", ""), g.sample(len(name))
		return g.pick(name[:last]+wildcard, wildcard+name[1:], name[:at]+wildcard, name[:at]+wildcard+name[at+1:],
			strings.Repeat(wildcard, len(name)), "["+name[:1]+"]"+name[1:])
	}
	return g.encode(name)
}

// ignorable returns something that a reader or a filter may drop: a character, or
// a construct with nothing in it.
func (g *generator) ignorable() string {
	switch g.weighted(3, 5, 2, 1) {
	case 0:
		return g.prefer(g.dropped, ignorables)
	case 1:
		return g.pick(ignorables...)
	case 2:
		pair := choose(&g.choices, enclosures)
		return pair[0] + g.pick("", "x") + pair[1]
	}
	return strings.Join(atMost(2, g.nearby()), "")
}

// split breaks a run of tokens, wherever it stands, with a copy of itself or with
// something ignorable. A filter that removes the inner part leaves the run, and so
// does a reader that expands it.
func (g *generator) split(s string) string {
	run := g.filteredIn(s)
	if run == "" || g.oneIn(4) {
		from, to := g.span(s)
		run = g.pick(s[from:to], s[from:to], s[:min(len(s), 2+g.few(8))])
	}
	if len(run) < 2 {
		return s
	}
	at, inner := 1+g.sample(len(run)-1), run
	switch g.weighted(2, 4, 3) {
	case 1:
		inner = g.ignorable()
	case 2: // a construct that yields one of its characters; for choice, in the syntax of s
		lookup := g.pick(lookups...)
		for i := 0; i < 3 && !strings.Contains(s, lookup[:1]); i++ {
			lookup = g.pick(lookups...)
		}
		return strings.ReplaceAll(s, run, run[:at]+g.fill(strings.ReplaceAll(lookup, "VAL", run[at:at+1]))+run[at+1:])
	}
	return strings.ReplaceAll(s, run, run[:at]+inner+run[at:])
}

// enclose makes s look quoted already, for a writer that then leaves it alone, or
// hides it from a reader that knows comments.
func (g *generator) enclose(s string) string {
	pair := choose(&g.choices, [...][][2]string{enclosures[:2], enclosures}[g.below(2)])
	if !g.oneIn(3) {
		return pair[0] + s + pair[1]
	}
	quoted := pair[0] + "x" + pair[1]
	return quoted + strings.TrimPrefix(s, g.plain) + quoted
}

// repeat puts decoys first, for a writer that escapes only so many matches.
func (g *generator) repeat(s string) string {
	from, to := g.span(s)
	return s[:from] + strings.Repeat(s[from:to], choose(&g.choices, []int{1, 2, 40})) + s[from:]
}

// encode rewrites or wraps all of s in a way that some reader undoes unasked.
func (g *generator) encode(s string) string {
	if g.oneIn(2) {
		return choose(&g.choices, encodings)(s)
	}
	return strings.ReplaceAll(g.pick(wrappers...), "VAL", s)
}
