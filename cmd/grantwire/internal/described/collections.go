package described

import (
	"slices"
	"strconv"
	"strings"
)

// A filler writes a list or a map, and brings it to a length with ordinary items.
type filler struct {
	fieldType
	ordinary string
}

func (t fieldType) manyTrials() (ts trials) {
	const limits = "The number of items is within the limits, which include both ends."
	items := t.Of.trials()
	f := filler{t, items[0].json}
	ts.accept("ordinary", f.holding(nil, nil), "Ordinary items.")
	ts.accept("fewest", f.exactly(t.Least, nil, nil), limits)
	ts.accept("most", f.exactly(t.Most, nil, nil), limits)
	ts.invalid("too-many", f.exactly(t.Most+1, nil, nil), limits)
	ts.invalid("too-few", f.exactly(t.Least-1, nil, nil), limits)
	ts.malformed("null", "null", "There is no null, which some readers take for no items.")
	ts.malformed("one-item", f.ordinary, "An item does not stand for a list or a map.")
	if whole := f.holding(nil, nil); len(whole) > len("[]") {
		ts.malformed("trailing-comma", whole[:len(whole)-1]+","+whole[len(whole)-1:], "JSON has no trailing comma.")
	}
	for _, item := range items {
		if t.Most > 0 {
			item.name, item.json = "item-"+item.name, f.holding(nil, []string{item.json})
			ts.add(item)
		}
	}
	if t.Keys != nil && t.Most > 0 {
		f.keyTrials(&ts)
	}
	return ts
}

func (f filler) keyTrials(ts *trials) {
	ofKey := f.Keys.trials()
	for _, key := range ofKey {
		key.name, key.json = "key-"+key.name, f.holding([]string{key.json}, nil)
		ts.add(key)
	}
	first := ofKey[0].json
	ts.ambiguous("key-twice", f.holding([]string{first, first}, nil), Invalid, "Readers keep the first or the last.")
	if f.Keys.Type != "text" {
		return
	}
	withKeys := func(keys ...string) string {
		size := len(slices.MaxFunc(keys, func(a, b string) int { return len(a) - len(b) }))
		suffix := strings.Repeat("~", max(f.Keys.Least-len(keys[0]), 0)) // the first is the shortest
		if size+len(suffix) > f.Keys.Most {
			return ""
		}
		for i, key := range keys {
			keys[i] = quote(key + suffix)
		}
		return f.holding(keys, nil)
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
func (f filler) holding(keys, values []string) string {
	if len(keys) > f.Most {
		return ""
	}
	return f.exactly(min(max(f.Least, len(keys), 1), f.Most), keys, values)
}

// exactly returns "" if n is negative, too large for a case, or more than there are keys.
func (f filler) exactly(n int, keys, values []string) string {
	if n < 0 || n > maxWire/len(f.ordinary) {
		return ""
	}
	elements := slices.Repeat([]string{f.ordinary}, n)
	if copy(elements, values); f.Keys == nil {
		return "[" + strings.Join(elements, ",") + "]"
	}
	if keys = f.fillKeys(keys, n); len(keys) < n {
		return ""
	}
	for i := range elements {
		elements[i] = keys[i] + ":" + elements[i]
	}
	return "{" + strings.Join(elements, ",") + "}"
}

// fillKeys adds keys that clash with no other, until there are n or none is left.
func (f filler) fillKeys(keys []string, n int) []string {
	clashing := keys
	for i := 0; len(keys) < n; i++ {
		key := strconv.FormatInt(int64(i), 36)
		switch names := f.Keys.Names; {
		case i < len(names):
			key, clashing = names[i], keys
		case names == nil && len(key) <= f.Keys.Most:
			key += strings.Repeat(".", max(f.Keys.Least-len(key), 0))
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
