package search

import (
	"iter"
	"slices"
	"strings"
)

// shrink cuts characters out of f for as long as it fails in the same way and is
// no less harmful. If none can go, it runs f again, to set Unrepeatable.
func (s *session) shrink(f *Finding) {
	// Text that must fill a limit cannot shrink, so the work is bounded. An exit
	// costs a new process, and a hang a whole timeout.
	const batchSize, allowance, exitCost = 32, 20_000, 300
	left := min(allowance, max(s.left, allowance/(1+len(s.found)*len(s.found))))
	try := func(inputs ...Input) []Outcome {
		outcomes, err := s.run(s.shrinking, inputs)
		if err != nil {
			s.err, left = err, 0
		}
		for i, o := range outcomes {
			left, s.left = left-cost(inputs[i]), s.left-cost(inputs[i])
			if o.Verdict == Hung {
				left = 0
			} else if o.Exited {
				left -= exitCost
			}
		}
		return outcomes
	}
	if f.Verdict == Hung {
		if s.control == nil {
			return
		}
		if o := try(*s.control); len(o) == 0 || o[0].Verdict != Carried {
			s.halted = true // it still holds a lock, so any input would seem to hang
			return
		}
	}

	// Empty text often fails for a reason of its own, which would hide this one.
	mayEmpty := slices.Contains(f.Parts, "") || f.Site != "" || !f.Failed()
	var batch []Input
	improves := func() (better bool) {
		for len(batch) > 0 && left > 0 && !better {
			outcomes := try(batch...)
			for i, o := range outcomes {
				g := Finding{Input: batch[i], Outcome: o}
				if s.sign(&g); g.Verdict == f.Verdict && g.Site == f.Site && worstFirst(g, *f) < 0 {
					*f, better = g, true
				}
			}
			batch = batch[len(outcomes):]
		}
		batch = nil
		return better
	}
	step := func() bool {
		for parts := range shorter(f.Parts) {
			if in := (Input{f.Index, parts, f.Move}); s.Allows(in) && !s.avoids(in) && (mayEmpty || size(parts) > 0) {
				batch = append(batch, in)
			}
			if len(batch) == batchSize && improves() || left <= 0 {
				return true
			}
		}
		return improves()
	}
	original := f.Parts
	for left > 0 && step() {
	}
	if slices.Equal(f.Parts, original) && s.err == nil {
		again := try(f.Input)
		f.Unrepeatable = len(again) == 1 && again[0].Verdict != f.Verdict
	}
}

// shorter yields parts with a single character of punctuation left, and then with
// one run of characters removed, long runs first. It also removes the same run
// from a second place, as the two must often go together. Last, it puts a letter
// in the place of each special character, which shows those that play no part.
func shorter(parts []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		starts, longest := make([][]int, len(parts)), 0
		for p, part := range parts {
			for _, mark := range marks {
				if len(part) > 1 && strings.Contains(part, mark) && !yield(with(parts, p, mark)) {
					return
				}
			}
			for i := range part {
				starts[p] = append(starts[p], i)
			}
			longest = max(longest, len(starts[p]))
			starts[p] = append(starts[p], len(part))
		}
		// Every small size is tried, as a field and its delimiter must often go together.
		for n := longest; n > 0; n = max(n/2, min(n, 17)-1) {
			for p, part := range parts {
				for i := 0; i < len(starts[p])-1 && n < 2*len(starts[p]); i += 1 + n/8 {
					from, to := starts[p][i], starts[p][min(i+n, len(starts[p])-1)]
					once := with(parts, p, part[:from]+part[to:])
					if !yield(once) {
						return
					}
					for q := p; q < len(parts); q++ {
						at := strings.LastIndex(once[q], part[from:to])
						if at >= 0 && !yield(with(once, q, once[q][:at]+once[q][at+to-from:])) {
							return
						}
					}
				}
			}
		}
		for _, odd := range unique(strings.Split(strings.Join(parts, ""), ""), 64) {
			plainer := slices.Clone(parts)
			for p, part := range parts {
				plainer[p] = strings.ReplaceAll(part, odd, "x")
			}
			if special([]string{odd}) != 0 && !yield(plainer) {
				return
			}
		}
	}
}
