package search

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A shape is a wire cut into tokens: words, and single other characters. One
// token, the hole, is the place where free text lands.
type shape struct {
	wire   string
	cuts   []int // token i is wire[cuts[i]:cuts[i+1]]
	hole   int
	words  []int    // the tokens that are words
	values []int    // the tokens that change with the authority
	joints []string // the runs of punctuation

	// These are worked out when they are first needed.
	likely []string // see forgeries
	spans  []span   // see records
}

// newShape keeps at most 2 KiB on each side of the hole.
func newShape(before, hole, after string) *shape {
	const window = 2048
	before, after = before[max(0, len(before)-window):], after[:min(len(after), window)]
	s := &shape{wire: before + hole + after, cuts: tokenize(before)}
	s.hole = len(s.cuts) - 1
	for _, cut := range tokenize(after) {
		s.cuts = append(s.cuts, len(before)+len(hole)+cut)
	}
	from := 0
	for i := range s.len() + 1 {
		if i < s.len() && !s.isWord(i) {
			continue
		}
		if from < i {
			s.joints = append(s.joints, s.run(from, i))
		}
		if from = i + 1; i < s.len() && i != s.hole {
			s.words = append(s.words, i)
		}
	}
	return s
}

// tokenize returns the start of each token, and then the length of s.
func tokenize(s string) []int {
	cuts := make([]int, 0, min(len(s), 64)+1)
	for i := range len(s) {
		if i == 0 || !isWordByte(s[i]) || !isWordByte(s[i-1]) {
			cuts = append(cuts, i)
		}
	}
	return append(cuts, len(s))
}

// A span is a run of tokens or of bytes.
type span struct{ from, to int }

// wordsOf returns where the words of s are. A name of several, such as "x-role",
// comes before its own.
func wordsOf(s string) (words []span) {
	cuts, start := tokenize(s), 0
	for i, from := range cuts[:len(cuts)-1] {
		if !isWordByte(s[from]) {
			continue
		}
		word := span{from, cuts[i+1]}
		if i < 2 || !strings.Contains("-.", s[from-1:from]) || !isWordByte(s[from-2]) {
			start = len(words)
		} else if start == len(words)-1 {
			words = slices.Insert(words, start, span{words[start].from, word.to})
		} else {
			words[start].to = word.to
		}
		words = append(words, word)
	}
	return words
}

func (s *shape) len() int            { return len(s.cuts) - 1 }
func (s *shape) run(i, j int) string { return s.wire[s.cuts[i]:s.cuts[j]] }
func (s *shape) token(i int) string  { return s.run(i, i+1) }
func (s *shape) before() string      { return s.run(0, s.hole) }
func (s *shape) after() string       { return s.run(s.hole+1, s.len()) }
func (s *shape) isWord(i int) bool   { return i == s.hole || isWordByte(s.wire[s.cuts[i]]) }

// markValues notes the tokens in which s differs from another authority's shape.
func (s *shape) markValues(other *shape) {
	has := map[string]bool{}
	for i := range other.len() {
		has[other.token(i)] = true
	}
	for i := range s.len() {
		differs := !has[s.token(i)] || s.len() == other.len() && s.token(i) != other.token(i)
		if differs && i != s.hole && !slices.Contains(s.values, i) {
			s.values = append(s.values, i)
		}
	}
}

// locate returns a shape for each place, in each layer of wire, that holds head
// and then tail. The hole spans both.
func locate(wire, head, tail string) (shapes []*shape) {
	const maxShapes, maxBetween = 6, 64
	lower := func(s string) string { // keeps every offset
		return respellBytes(s, func(c byte) string { return strings.ToLower(char(c)) })
	}
	head, tail = lower(head), lower(tail)
	for _, l := range peel(wire) {
		text := lower(l.text)
		for from, n := 0, 0; n < 3 && len(shapes) < maxShapes && head != ""; n++ {
			start := strings.Index(text[from:], head)
			if start < 0 {
				break
			}
			start += from
			between := strings.Index(text[start+len(head):], tail)
			if between < 0 || between > maxBetween {
				break
			}
			from = start + len(head) + between + len(tail)
			shapes = append(shapes, newShape(l.text[:start], l.text[start:from], l.text[from:]))
		}
	}
	return shapes
}

var (
	namePattern    = regexp.MustCompile(`[\pL\pN_]+(?:[-.@/][\pL\pN_]+)*`)
	wordPattern    = regexp.MustCompile(`[\pL\pN_]+`)
	pointerPattern = regexp.MustCompile(`\b0x[0-9a-f]{6,}`)
)

// namesIn returns the names in s, such as "a.example", and then the words that
// they are made of. It leaves out printed pointers, which differ from run to run.
func namesIn(s string) []string {
	s = pointerPattern.ReplaceAllString(s[:min(len(s), 4096)], "")
	return unique(append(namePattern.FindAllString(s, -1), wordPattern.FindAllString(s, -1)...), 64)
}

// lineStart returns the first token of the line that token i is on.
func (s *shape) lineStart(i int) int {
	for i > 0 && s.token(i-1) != "\n" {
		i--
	}
	return i
}

// valueLines returns the other authority's values, from the start of their line.
func (s *shape) valueLines() string {
	if len(s.values) == 0 {
		return s.wire
	}
	return s.run(s.lineStart(slices.Min(s.values)), slices.Max(s.values)+1)
}

// keyOfHole returns the last word before the hole, or -1.
func (s *shape) keyOfHole() int {
	if i, _ := slices.BinarySearch(s.words, s.hole); i > 0 {
		return s.words[i-1]
	}
	return -1
}

// frame returns the tokens beside the hole, without the digits of a length.
func (s *shape) frame() string {
	near := s.run(max(0, s.hole-4), s.hole) + "a" + s.run(s.hole+1, min(s.hole+4, s.len()))
	return strings.Join(strings.FieldsFunc(near, unicode.IsDigit), "")
}

func byLength(a, b string) int { return len(a) - len(b) }

func commonPrefix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
