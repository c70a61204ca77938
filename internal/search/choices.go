package search

// choices is the stream of decisions from which one try is made.
//
// The decisions of all tries form a tree. Each node hands out its branches in
// rotation, from a start that the seed fixes. So a move with few cases is
// enumerated, with none repeated before all have come; a move with many is
// sampled evenly; and neither needs any memory. Make the decisions that matter
// most first, since those are the ones that are enumerated.
type choices struct {
	turn uint64 // how many earlier tries made the same decisions so far
	path uint64 // a hash of the seed and of those decisions

	// simplest takes the first of all weighted options, and nothing optional. A
	// move then gives only its few plainest cases, for others to build on.
	simplest bool
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// rotate returns the present position in a cycle of n, and how many cycles are
// complete. It takes long strides, so that even part of a cycle is evenly spread.
func (c *choices) rotate(n int) (position int, cycles uint64) {
	size := uint64(n) //nolint:gosec // positive
	stride := size*5/8 + 1
	for !coprime(stride, size) {
		stride++
	}
	c.path = mix(c.path)
	return int((c.turn%size*stride + c.path>>1) % size), c.turn / size //nolint:gosec // less than n
}

func coprime(a, b uint64) bool {
	for b > 0 {
		a, b = b, a%b
	}
	return a == 1
}

// below returns a number from 0 to n-1.
func (c *choices) below(n int) (i int) {
	i, c.turn = c.rotate(n)
	c.path += uint64(i) //nolint:gosec // positive
	return i
}

// weighted returns the index of one of the weights.
func (c *choices) weighted(weights ...int) (i int) {
	if c.simplest {
		return 0
	}
	total := 0
	for _, w := range weights {
		total += w
	}
	position, cycles := c.rotate(total)
	for ; position >= weights[i]; i++ {
		position -= weights[i]
	}
	c.turn = cycles*uint64(weights[i]) + uint64(position) //nolint:gosec // positive
	c.path += uint64(i)
	return i
}

// sample is like below, for a decision that is not worth enumerating. It leaves
// the enumeration of later ones as it was.
func (c *choices) sample(n int) int {
	c.path = mix(c.path)
	return int(mix(c.path^c.turn) % uint64(n)) //nolint:gosec // positive
}

func (c *choices) oneIn(n int) bool { return c.weighted(n-1, 1) == 1 }

// maybe returns one of from, once in n times, and otherwise "".
func (c *choices) maybe(n int, from ...string) string {
	if c.oneIn(n) {
		return c.pick(from...)
	}
	return ""
}

// few returns a number from 0 to most, small more often than large.
func (c *choices) few(most int) int { return c.below(1 + c.sample(most+1)) }

func (c *choices) pick(from ...string) string { return choose(c, from) }

// choose returns the zero value if there is nothing to choose.
func choose[T any](c *choices, from []T) (chosen T) {
	if len(from) > 0 {
		chosen = from[c.below(len(from))]
	}
	return chosen
}

// prefer picks from one of the lists that are not empty, favouring the earlier.
func (c *choices) prefer(lists ...[]string) string {
	var last []string
	for _, list := range lists {
		if len(list) == 0 {
			continue
		}
		if last != nil && !c.oneIn(3) {
			break
		}
		last = list
	}
	return c.pick(last...)
}
