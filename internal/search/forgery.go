package search

import (
	"cmp"
	"slices"
	"strings"
)

// forgeries returns the splices that are most likely to parse: the fields after
// the text, a whole second request, and the best loops.
func (s *shape) forgeries() []string {
	if s.likely != nil {
		return s.likely
	}
	bodies := []string{s.after(), s.after() + s.before() + s.token(s.hole) + s.after(), s.after() + s.before()}
	for _, value := range atMost(2, s.values) {
		if value > s.hole {
			bodies = append(bodies, s.run(s.hole+1, value+1), s.run(s.hole+1, min(value+2, s.len())))
		} else {
			bodies = append(bodies, s.after()+s.run(0, value+1))
		}
	}
	loops := loops(s, 24)
	s.likely = unique(slices.Concat(bodies[:1], loops[:min(len(loops), 4)], bodies[1:], loops), 32)
	return s.likely
}

// loops returns the n best texts that go on from the hole, jump back, and end at a
// value or at the hole again. The best have seams that look like the rest of the
// wire, and copy whole fields: each name as often as the wire has it, with its
// quotes and brackets in pairs.
func loops(s *shape, n int) (best []string) {
	const reach = 32
	// One byte stands for each token, and the same one for every value.
	classes, ids := make([]byte, s.len()), map[string]byte{}
	for i := range classes {
		switch token := s.token(i); {
		case !s.isWord(i):
			classes[i] = token[0]
		case i == s.hole || slices.Contains(s.values, i):
			classes[i] = 'V'
		default:
			if _, ok := ids[token]; !ok {
				ids[token] = 0x80 | byte(len(ids)&0x7f)
			}
			classes[i] = ids[token]
		}
	}
	wire := string(classes)
	// novelty counts the pairs and triples across a seam that the wire does not have.
	novelty := func(left, right string) (unseen int) {
		left, right = left[max(0, len(left)-2):], right[:min(len(right), 2)]
		seam := left + right
		for size := 2; size <= 3; size++ {
			for at := max(0, len(left)-size+1); at < len(left) && at+size <= len(seam); at++ {
				if !strings.Contains(wire, seam[at:at+size]) {
					unseen++
				}
			}
		}
		return unseen
	}

	type loop struct {
		text  string
		flaws int
	}
	var all []loop
	joints := unique(slices.Concat([]string{"", firstIn(s.wire, []string{",", ";", "\n"})}, s.joints), 8)
	ends := append(slices.Clone(atMost(4, s.values)), s.hole-1)
	var starts []int // near the hole, or just before a value
	for from := range s.hole {
		leadsTo := func(last int) bool { return from <= last && last < from+8 }
		if from >= s.hole-reach || slices.ContainsFunc(ends, leadsTo) {
			starts = append(starts, from)
		}
	}
	for leave := s.hole + 1; leave <= min(s.len(), s.hole+reach); leave++ {
		for _, joint := range joints {
			if joint != "" && leave > s.hole+6 {
				continue
			}
			for _, from := range starts {
				flaws := novelty(wire[:leave]+joint, wire[from:]) + novelty(wire[:leave], joint)
				for _, last := range ends {
					if flaws > 2 || last < from || last >= s.hole {
						continue
					}
					body := wire[s.hole+1:leave] + joint + wire[from:last+1]
					if !strings.Contains(body, "V") {
						continue
					}
					l := loop{s.run(s.hole+1, leave) + joint + s.run(from, last+1), flaws + 2*unpaired(body)}
					if last != s.hole-1 {
						l.flaws += novelty(body, wire[s.hole+1:])
					}
					for i := range len(body) {
						c := body[i : i+1]
						if c[0] >= 0x80 && strings.Count(wire, c) == 2 && strings.Count(body, c) == 1 {
							l.flaws++
						}
					}
					all = append(all, l)
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b loop) int { return cmp.Or(a.flaws-b.flaws, len(a.text)-len(b.text)) })
	for _, l := range atMost(8*n, all) {
		best = append(best, l.text)
	}
	return unique(best, n)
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
