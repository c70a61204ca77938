package search

import (
	"context"
	"iter"
	"strings"
)

// clearerThan orders findings: harmful before harmless, then short before long.
func (f *Finding) clearerThan(g *Finding) bool {
	switch {
	case g == nil:
		return true
	case f.Widened != g.Widened:
		return f.Widened
	}
	return size(f.Parts) < size(g.Parts)
}

// Shrink cuts characters out of the finding for as long as it fails in the same
// way and is no less harmful. Then it runs the result alone, to set Unrepeatable.
func (f *Finding) Shrink(ctx context.Context, run Runner) error {
	// Text that must fill a limit cannot shrink, so the work is bounded. A crash
	// costs the most, as an adapter must start again.
	const batch, crashCost = 32, 200
	left := min(20_000, 16<<20/(size(f.Parts)+1))
	for shrunk := true; shrunk && left > 0; {
		shrunk = false
		next, stop := iter.Pull(cuts(f.Parts))
		for !shrunk && left > 0 {
			var inputs []Input
			for parts, ok := next(); ok; parts, ok = next() {
				if inputs = append(inputs, Input{f.Index, parts, f.Move}); len(inputs) == batch {
					break
				}
			}
			if len(inputs) == 0 {
				break
			}
			outcomes, err := run(ctx, inputs)
			if err != nil {
				stop()
				return err
			}
			left -= len(inputs)
			for i, o := range outcomes {
				if o.Verdict == Crashed {
					left -= crashCost
				}
				if g := (Finding{Input: inputs[i], Outcome: o}); o.Verdict == f.Verdict && g.clearerThan(f) {
					*f, shrunk = g, true
				}
			}
		}
		stop()
	}
	outcomes, err := run(ctx, []Input{f.Input})
	f.Unrepeatable = err == nil && !outcomes[0].Failed()
	return err
}

// cuts yields parts with one run of characters removed, long runs first. It also
// removes the same run from a second place, as the two must often go together.
func cuts(parts []string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		starts, longest := make([][]int, len(parts)), 0
		for p, part := range parts {
			for i := range part {
				starts[p] = append(starts[p], i)
			}
			longest = max(longest, len(starts[p]))
			starts[p] = append(starts[p], len(part))
		}
		for n := longest; n > 0; n = shorterCut(n) {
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
	}
}

// shorterCut tries every small size, as a field and its delimiter must often go together.
func shorterCut(n int) int {
	if n > 16 {
		return n / 2
	}
	return n - 1
}
