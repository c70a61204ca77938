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
	for _, key := range f.Keys.trials() {
		// Only a malformed key is sure not to be one of those that fill the map.
		if f.Least <= 1 || key.reject == Malformed {
			key.name, key.json = "key-"+key.name, f.holding([]string{key.json}, nil)
			ts.add(key)
		}
	}
	first := quote(f.key(0))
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
	for i := range elements {
		if i < len(keys) {
			elements[i] = keys[i] + ":" + elements[i]
		} else if key := f.key(i); key != "" {
			elements[i] = quote(key) + ":" + elements[i]
		} else {
			return ""
		}
	}
	return "{" + strings.Join(elements, ",") + "}"
}

// key returns the key of entry i, or "" if there are too few keys.
func (f filler) key(i int) string {
	if names := f.Keys.Names; names != nil {
		clashes := func(earlier string) bool { return strings.EqualFold(earlier, names[i]) }
		if i >= len(names) || slices.ContainsFunc(names[:i], clashes) {
			return ""
		}
		return names[i]
	}
	// With a dot where there is room, so that it is none of the keys on trial.
	key := strconv.FormatInt(int64(i), 36)
	if len(key) > f.Keys.Most || len(key) == f.Keys.Most && i >= 9 {
		return ""
	}
	return key + strings.Repeat(".", min(max(f.Keys.Least-len(key), 1), f.Keys.Most-len(key)))
}
