package described

import (
	"slices"
	"strconv"
	"strings"
)

// A collection writes a list or a map, and brings it to a length with ordinary items.
type collection struct {
	fieldType
	ordinary string
}

func (t fieldType) collectionTrials() (ts trials) {
	const limits = "The number of items is within the limits, which include both ends."
	items := t.Of.trials()
	c := collection{t, items[0].json}
	ts.accept("ordinary", c.holding(nil, nil), "Ordinary items.")
	ts.accept("fewest", c.exactly(t.Least, nil, nil), limits)
	ts.accept("most", c.exactly(t.Most, nil, nil), limits)
	ts.invalid("too-many", c.exactly(t.Most+1, nil, nil), limits)
	ts.invalid("too-few", c.exactly(t.Least-1, nil, nil), limits)
	ts.malformed("null", "null", "There is no null, which some readers take for no items.")
	ts.malformed("one-item", c.ordinary, "An item does not stand for a list or a map.")
	if whole := c.holding(nil, nil); len(whole) > len("[]") {
		ts.malformed("trailing-comma", whole[:len(whole)-1]+","+whole[len(whole)-1:], "JSON has no trailing comma.")
	}
	for _, item := range items {
		if t.Most > 0 {
			item.name, item.json = "item-"+item.name, c.holding(nil, []string{item.json})
			ts.add(item)
		}
	}
	if t.Keys != nil && t.Most > 0 {
		c.keyTrials(&ts)
	}
	return ts
}

func (c collection) keyTrials(ts *trials) {
	ofKey := c.Keys.trials()
	for _, key := range ofKey {
		key.name, key.json = "key-"+key.name, c.holding([]string{key.json}, nil)
		ts.add(key)
	}
	first := ofKey[0].json
	ts.ambiguous("key-twice", c.holding([]string{first, first}, nil), Invalid, "Readers keep the first or the last.")
	if c.Keys.Type != "text" {
		return
	}
	withKeys := func(keys ...string) string {
		size := len(slices.MaxFunc(keys, func(a, b string) int { return len(a) - len(b) }))
		suffix := strings.Repeat("~", max(c.Keys.Least-len(keys[0]), 0)) // the first is the shortest
		if size+len(suffix) > c.Keys.Most {
			return ""
		}
		for i, key := range keys {
			keys[i] = quote(key + suffix)
		}
		return c.holding(keys, nil)
	}
	const folding = "Keys differ in more than letter case, since some readers ignore it."
	ts.ambiguous("keys-in-two-cases", withKeys("a", "A"), Invalid, folding)
	ts.ambiguous("keys-in-two-cases-beyond-ascii", withKeys("é", "É"), Invalid, folding)
	ts.ambiguous("kelvin-sign", withKeys("k", "\u212a"), Invalid, folding)
	ts.accept("sharp-s", withKeys("ss", "ß"), "Case is folded one character to one.")
	ts.accept("dotless-i", withKeys("i", "ı"), "Case is folded without the rules of any language.")
	ts.accept("order", withKeys("b", "a"), "Keys are written and signed in order.")
	ts.accept("order-of-numbers", withKeys("9", "10"), "Keys are in the order of their bytes, even numbers.")
	ts.accept("order-of-bytes", withKeys("\ue000", "\U00010000"), "Keys are in the order of UTF-8, and not UTF-16.")
	ts.accept("proto", withKeys("__proto__"), "No key has a meaning of its own.")
}

// holding returns the shortest allowed list or map that starts with these keys or
// values, or "" if there is none.
func (c collection) holding(keys, values []string) string {
	if len(keys) > c.Most {
		return ""
	}
	return c.exactly(min(max(c.Least, len(keys), 1), c.Most), keys, values)
}

// exactly returns "" if n is negative, too large for a case, or more than there are keys.
func (c collection) exactly(n int, keys, values []string) string {
	if n < 0 || n > maxWire/len(c.ordinary) {
		return ""
	}
	elements := slices.Repeat([]string{c.ordinary}, n)
	if copy(elements, values); c.Keys == nil {
		return "[" + strings.Join(elements, ",") + "]"
	}
	if keys = c.fillKeys(keys, n); len(keys) < n {
		return ""
	}
	for i := range elements {
		elements[i] = keys[i] + ":" + elements[i]
	}
	return "{" + strings.Join(elements, ",") + "}"
}

// fillKeys adds keys that clash with no other, until there are n or none is left.
func (c collection) fillKeys(keys []string, n int) []string {
	clashing := keys
	for i := 0; len(keys) < n; i++ {
		key := strconv.FormatInt(int64(i), 36)
		switch names := c.Keys.Names; {
		case i < len(names):
			key, clashing = names[i], keys
		case names == nil && len(key) <= c.Keys.Most:
			key += strings.Repeat(".", max(c.Keys.Least-len(key), 0))
		default:
			return keys
		}
		key = quote(key)
		if !slices.ContainsFunc(clashing, func(other string) bool { return strings.EqualFold(key, other) }) {
			keys = append(keys, key)
		}
	}
	return keys
}
