package search

import (
	"cmp"
	"slices"
	"strings"
)

// forgeries returns the splices that are most likely to parse, best first: the
// fields after the text, loops, and a whole second request.
func (s *shape) forgeries() []string {
	if s.likely == nil {
		loops, second := s.loops(), s.after()+s.before()
		whole := []string{second + s.token(s.hole) + s.after(), second, s.after() + s.valueLines()}
		s.likely = unique(slices.Concat([]string{s.after()}, atMost(4, loops), whole, loops), 32)
	}
	return s.likely
}

// loops returns texts that go on from the hole, may jump back, and end at a value
// or at the hole again. The best come first: their seams look like the wire's own,
// and their quotes and brackets pair up.
func (s *shape) loops() (texts []string) {
	const reach = 32
	values, flaws := atMost(4, s.values), map[string]int{}
	add := func(text string, n int) { texts, flaws[text] = append(texts, text), n+2*unpaired(text) }
	hasValue := func(from, to int) bool {
		return slices.ContainsFunc(values, func(v int) bool { return from <= v && v < to })
	}
	joints := unique(slices.Concat([]string{"", firstIn(s.wire, []string{",", ";", "\n"})}, s.joints), 8)
	for leave := s.hole + 1; leave <= min(s.len(), s.hole+reach); leave++ {
		if hasValue(leave-2, leave) {
			add(s.run(s.hole+1, leave), 0)
		}
		for _, joint := range atMost(max(1, 8*(s.hole+7-leave)), joints) { // a joint only near the hole
			lead := s.run(s.hole+1, leave) + joint
			for _, last := range append(slices.Clone(values), s.hole-1) {
				for from := max(0, last-reach); from <= last && last < s.hole; from++ {
					misfit := min(len(lead), 2) - min(commonSuffix(lead, s.run(0, from)), 2)
					if lead == "" || misfit > 1 || !hasValue(s.hole, leave) && !hasValue(from, last+1) {
						continue
					}
					if last < s.hole-1 && commonPrefix(s.run(last+1, s.len()), s.after()) == 0 {
						misfit++
					}
					add(lead+s.run(from, last+1), misfit+1-min(commonPrefix(lead, s.after()), 1))
				}
			}
		}
	}
	slices.SortStableFunc(texts, func(a, b string) int { return cmp.Or(flaws[a]-flaws[b], byLength(a, b)) })
	return unique(texts, 32)
}

// records returns the runs of tokens around the hole that could be a whole field,
// shortest first: their quotes and brackets pair up. The last is the whole wire.
func (s *shape) records() []span {
	if s.spans != nil {
		return s.spans
	}
	for from := max(0, s.hole-12); from <= s.hole; from++ {
		for to := s.hole + 1; to <= min(s.len(), s.hole+48); to++ {
			if (to <= s.hole+4 || strings.Contains("}])>\n", s.token(to-1))) && unpaired(s.run(from, to)) == 0 {
				s.spans = append(s.spans, span{from, to})
			}
		}
	}
	slices.SortStableFunc(s.spans, func(a, b span) int { return (a.to - a.from) - (b.to - b.from) })
	s.spans = append(s.spans, span{0, s.len()})
	return s.spans
}

// unpaired counts the kinds of quote and bracket that do not pair up in s.
func unpaired(s string) (kinds int) {
	for _, pair := range []string{"{}", "[]", "()", "<>"} {
		if strings.Count(s, pair[:1]) != strings.Count(s, pair[1:]) {
			kinds++
		}
	}
	return kinds + strings.Count(s, `"`)%2 + strings.Count(s, "'")%2
}
