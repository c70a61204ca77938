package search

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Finding is an input that fails.
type Finding struct {
	Input
	Outcome

	// ID names the harm and the characters that it takes, as in
	// "forged:ampersand+equals". It is what marks a finding as known.
	ID string

	Unrepeatable bool // it passed when it was run again alone

	signature
}

// A kind is a sort of finding. A greater one is more harmful.
type kind uint8

const (
	unreadable kind = iota
	hang
	crash
	panicked
	emptied // the authority only lost something
	altered
	collision
	disagreement
	forged // it gained a value of another authority
	widened
)

var kindNames = strings.Fields("unreadable hang crash panic emptied altered collision disagreement forged widened")

// family is the same for kinds that one fault can cause by degrees.
func (k kind) family() kind {
	if k == unreadable {
		return emptied
	}
	return min(k, emptied)
}

// A grader says how harmful a violation is.
type grader func(Finding) kind

// A cause is the set of what is special about an input: one bit for each of causeNames.
type cause uint64

// causeNames starts with the characters of punctuation, in order.
var causeNames = strings.Fields(`bang quote hash dollar percent ampersand apostrophe open-paren close-paren star plus
	comma dash dot slash colon semicolon less equals greater question at open-bracket backslash close-bracket caret
	underscore backtick open-brace bar close-brace tilde
	newline space nul control non-ascii invalid-utf8 long empty plain`)

const (
	hasNewline cause = 1 << (len(punctuationChars) + iota)
	hasSpace
	hasNUL
	hasControl
	hasNonASCII
	hasInvalidUTF8
	isLong
	isEmpty
	isPlain // nothing else is special
)

// special returns what parts have beyond ASCII letters and digits.
func special(parts []string) (c cause) {
	for _, part := range parts {
		if len(part) >= 64 {
			c |= isLong
		}
		for i, r := range part {
			switch {
			case r == '\n' || r == '\r':
				c |= hasNewline
			case unicode.IsSpace(r):
				c |= hasSpace
			case r == 0:
				c |= hasNUL
			case r == utf8.RuneError && !strings.HasPrefix(part[i:], "\ufffd"):
				c |= hasInvalidUTF8
			case r >= utf8.RuneSelf:
				c |= hasNonASCII
			case unicode.IsControl(r):
				c |= hasControl
			case !unicode.IsLetter(r) && !unicode.IsDigit(r):
				c |= 1 << strings.IndexRune(punctuationChars, r)
			}
		}
	}
	return c
}

func (c cause) within(d cause) bool { return c&^d == 0 }

// A signature tells findings apart.
type signature struct {
	kind  kind
	cause cause
}

func (s signature) isCostly() bool { return s.kind == hang || s.kind == crash }

func (s signature) id() string {
	var names []string
	for bit, name := range causeNames {
		if s.cause>>bit&1 == 1 {
			names = append(names, name)
		}
	}
	return kindNames[s.kind] + ":" + strings.Join(names, "+")
}

func parseID(id string) (s signature, err error) {
	err = fmt.Errorf("%q is not the id of a finding, such as panic:empty", id)
	name, causes, _ := strings.Cut(id, ":")
	k := slices.Index(kindNames, name)
	for name := range strings.SplitSeq(causes, "+") {
		bit := slices.Index(causeNames, name)
		if k < 0 || bit < 0 {
			return s, err
		}
		s.kind, s.cause = kind(k), s.cause|1<<bit //nolint:gosec // an index of kindNames
	}
	return s, nil
}

// CheckID returns an error unless id has the form of [Finding.ID].
func CheckID(id string) error {
	_, err := parseID(id)
	return err
}

// explains reports whether t, which need not be shrunk, is likely to be s again.
func (s signature) explains(t signature) bool {
	return s.kind.family() == t.kind.family() && s.kind >= t.kind && s.cause.within(t.cause)
}

// covers is like explains, for a t that is shrunk. A less harmful form of a fault
// often takes fewer characters.
func (s signature) covers(t signature) bool {
	return s.explains(t) || s.explains(signature{t.kind, s.cause}) && t.cause.within(s.cause)
}

// findings collects the distinct failures of a search.
type findings struct {
	grade    grader
	ordinary cause // what ordinary input has too, and so causes nothing
	known    []signature
	found    []Finding          // shrunk
	examined map[signature]bool // as they were before shrinking
	costly   []cause            // of hangs and exits, which are not provoked again
}

// expect takes the known IDs, and the way to grade what is found.
func (fs *findings) expect(ids []string, grade grader) error {
	fs.grade, fs.examined = grade, map[signature]bool{}
	for _, id := range ids {
		known, err := parseID(id)
		if err != nil {
			return err
		}
		fs.known = append(fs.known, known)
		fs.avoid(known)
	}
	return nil
}

func (fs *findings) causeOf(in Input) cause {
	if size(in.Parts) == 0 {
		return isEmpty
	}
	return cmp.Or(special(in.Parts)&^fs.ordinary, isPlain)
}

func (fs *findings) avoid(s signature) {
	if s.isCostly() {
		fs.costly = append(fs.costly, s.cause)
	}
}

func (fs *findings) avoids(in Input) bool {
	return slices.ContainsFunc(fs.costly, func(c cause) bool { return c.within(fs.causeOf(in)) })
}

// sign sets the signature and the ID of f.
func (fs *findings) sign(f *Finding) {
	switch f.cause = fs.causeOf(f.Input); {
	case f.Verdict == Violated:
		f.kind = fs.grade(*f)
	case f.Verdict == Hung:
		f.kind = hang
	case f.Verdict == Crashed && f.Exited:
		f.kind = crash
	case f.Verdict == Crashed:
		f.kind = panicked
	}
}

func (fs *findings) knownAs(f Finding) int {
	return slices.IndexFunc(fs.known, func(k signature) bool { return k.covers(f.signature) })
}

// sameFault decides by where two findings crashed, if that is known, and else by like.
func sameFault(f, g Finding, like func(_, _ signature) bool) bool {
	if f.Site != "" && g.Site != "" {
		return f.Site == g.Site
	}
	return like(f.signature, g.signature)
}

// worstFirst orders findings: harmful before harmless, short before long, plain before odd.
func worstFirst(f, g Finding) int {
	return cmp.Or(cmp.Compare(g.kind, f.kind), cmp.Compare(size(f.Parts), size(g.Parts)),
		cmp.Compare(bits.OnesCount64(uint64(f.cause&^isPlain)), bits.OnesCount64(uint64(g.cause&^isPlain))))
}

// distinct returns a finding for each fault, worst first, and the known IDs that
// were met or avoided.
func (fs *findings) distinct() (list []Finding, known []string) {
	const perFamily = 3 // so that many forms of one fault leave room for a crash
	count := map[kind]int{}
	for _, k := range fs.known {
		if k.isCostly() {
			known = append(known, k.id())
		}
	}
	slices.SortStableFunc(fs.found, worstFirst)
	for _, f := range fs.found {
		// Characters that break the output by themselves are the fault, whatever syntax follows them.
		for _, g := range fs.found {
			if f.Verdict == Violated && g.Verdict == Unreadable && g.cause.within(f.cause) {
				f.cause = g.cause
			}
		}
		repeats := slices.ContainsFunc(list, func(g Finding) bool { return sameFault(g, f, signature.covers) })
		if k := fs.knownAs(f); k >= 0 {
			known = append(known, fs.known[k].id())
		} else if !repeats && count[f.kind.family()] < perFamily {
			f.ID = f.id()
			list = append(list, f)
			count[f.kind.family()]++
		}
	}
	return list, unique(known, len(known))
}

// examine shrinks and keeps those of a batch's failures that look new.
func (s *session) examine(failed []Finding) {
	for i := range failed {
		s.sign(&failed[i])
	}
	slices.SortStableFunc(failed, worstFirst)
	for _, f := range failed {
		explained := slices.ContainsFunc(s.found, func(g Finding) bool { return sameFault(g, f, signature.explains) })
		if f.Verdict != Hung && (explained || s.examined[f.signature] && f.Site == "") {
			continue
		}
		s.examined[f.signature] = true
		if f.Verdict == Hung && slices.ContainsFunc(s.found, func(g Finding) bool { return g.Verdict == Hung }) {
			s.halted = true // each one takes a whole timeout
			if slices.ContainsFunc(s.found, func(g Finding) bool { return s.knownAs(g) < 0 }) {
				return
			}
		} else if s.Replay == nil {
			s.shrink(&f)
		}
		if f.Verdict == Hung && f.Unrepeatable {
			continue // the machine stalled
		}
		s.found = append(s.found, f)
		if s.avoid(f.signature); s.knownAs(f) < 0 {
			// The check has failed. Look on for other faults, but not for as long.
			if s.Unlimited = false; f.Verdict == Violated {
				s.left = min(s.left, s.Tries/4)
			}
		}
	}
}
