package model

import (
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Declaration is a message of package strict. Its values are lists of items,
// one list for each field.
type Declaration struct {
	Name   string
	Fields []Field
}

// A Field has an item, a list of them, or a map. A map's items are each key and
// then its value, and its keys are text.
type Field struct {
	Key, Type         string
	Least, Most       int64    // an item's length, or its value
	Names             []string // of an enum
	List, Map         bool
	Optional, Added   bool // an added field is also optional
	Fewest, MostItems int
	LongestKey        int
}

// ZeroTime is the item of Go's zero time.
const ZeroTime = "0001-01-01T00:00:00.000Z"

var instant = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)T([01]\d|2[0-3]):[0-5]\d:[0-5]\d\.\d{3}Z$`)

func isTime(item string) bool {
	match := instant.FindStringSubmatch(item)
	if match == nil {
		return false
	}
	year, month, day := must(strconv.Atoi(match[1])), must(strconv.Atoi(match[2])), must(strconv.Atoi(match[3]))
	days := []int{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}
	if year%4 == 0 && year%100 != 0 || year%400 == 0 {
		days[2]++
	}
	return year > 0 && month <= 12 && 1 <= day && day <= days[month]
}

var integer = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

func (f Field) allows(item string) bool {
	within := func(n int64) bool { return f.Least <= n && n <= f.Most }
	switch f.Type {
	case "enum":
		return slices.Contains(f.Names, item)
	case "int":
		n, err := strconv.ParseInt(item, 10, 64)
		return integer.MatchString(item) && err == nil && within(n)
	case "bool":
		return item == "true" || item == "false"
	case "time":
		return isTime(item)
	case "lines":
		return IsText(strings.NewReplacer("\r\n", "  ", "\n", " ", "\t", " ").Replace(item), int(f.Least), int(f.Most))
	case "bytes":
		raw, ok := FromURL(item)
		return ok && within(int64(len(raw)))
	}
	return IsText(item, int(f.Least), int(f.Most))
}

func (f Field) allowsAll(items []string) bool {
	if f.Map {
		var keys, values []string
		for entry := range slices.Chunk(items, 2) {
			sameKey := func(key string) bool { return strings.EqualFold(key, entry[0]) }
			if !IsText(entry[0], 0, f.LongestKey) || slices.ContainsFunc(keys, sameKey) {
				return false
			}
			keys, values = append(keys, entry[0]), append(values, entry[1])
		}
		items = values
	}
	return (!f.many() || f.Fewest <= len(items) && len(items) <= f.MostItems) &&
		!slices.ContainsFunc(items, func(item string) bool { return !f.allows(item) })
}

func (f Field) many() bool { return f.List || f.Map }

// LeftOut reports whether a field with these items is not written.
func (f Field) LeftOut(items []string) bool {
	zero := map[string]string{"int": "0", "bool": "false", "time": ZeroTime}[f.Type]
	return f.Optional && (len(items) == 0 || !f.many() && items[0] == zero)
}

func (f Field) quoted() bool { return f.Type != "int" && f.Type != "bool" }

func (f Field) typeName() string {
	return map[bool]string{true: "list of "}[f.List] + map[bool]string{true: "map from text to "}[f.Map] + f.Type
}

// inOrder sorts a map's entries by key.
func (f Field) inOrder(items []string) []string {
	if !f.Map {
		return items
	}
	return slices.Concat(slices.SortedFunc(slices.Chunk(items, 2), slices.Compare)...)
}

// Spell writes a field's value, allowed or not.
func (f Field) Spell(items []string, quote func(string) string) string {
	spell := quote
	if !f.quoted() {
		spell = strings.Clone
	}
	switch {
	case f.List:
		return array(items, spell)
	case f.Map:
		var members []string
		for entry := range slices.Chunk(items, 2) {
			members = append(members, quote(entry[0])+":"+spell(entry[1]))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	return spell(items[0])
}

// quoteLines is Quote with the short escapes, for text that a field allows.
func quoteLines(s string) string {
	return strings.NewReplacer(`\\`, `\\`, `\u0009`, `\t`, `\u000a`, `\n`, `\u000d`, `\r`).Replace(Quote(s))
}

// Encode writes a value, and reports whether it is allowed.
func (d Declaration) Encode(value [][]string) (string, bool) {
	var members []string
	for i, f := range d.Fields {
		if !f.LeftOut(value[i]) {
			if !f.allowsAll(value[i]) {
				return "", false
			}
			members = append(members, Quote(f.Key)+":"+f.Spell(f.inOrder(value[i]), quoteLines))
		}
	}
	return "{" + strings.Join(members, ",") + "}", true
}

// Decode reads a value of any size with jsontext.
func (d Declaration) Decode(data string) (value [][]string, ok bool) {
	object, ok := members(data)
	for _, f := range d.Fields {
		raw, present := object[f.Key]
		delete(object, f.Key)
		var items []string
		if present {
			var readable bool
			items, readable = f.read(raw)
			ok = ok && readable
		}
		value, ok = append(value, items), ok && (present && f.allowsAll(items) || !present && f.Optional)
	}
	return value, ok && len(object) == 0
}

func (f Field) read(raw jsontext.Value) (items []string, ok bool) {
	values := []jsontext.Value{raw}
	var keys []string
	switch {
	case f.List:
		if raw.Kind() != '[' || json.Unmarshal(raw, &values) != nil {
			return nil, false
		}
	case f.Map:
		entries, ok := members(string(raw))
		if !ok {
			return nil, false
		}
		keys, values = slices.Sorted(maps.Keys(entries)), nil
		for _, key := range keys {
			values = append(values, entries[key])
		}
	}
	for i, v := range values {
		item, ok := string(v), true
		if f.quoted() {
			item, ok = unquote(v)
		}
		if !ok {
			return nil, false
		}
		if f.Map {
			items = append(items, keys[i])
		}
		items = append(items, item)
	}
	return items, true
}

// Meaning is equal for the same value of the same message. An added field that is
// left out is no part of it.
func (d Declaration) Meaning(value [][]string) string {
	parts := [][]string{{d.Name}}
	for i, f := range d.Fields {
		zero := Field{Type: f.Type, List: f.List, Map: f.Map, Optional: true}.LeftOut(value[i])
		switch {
		case zero && f.Added:
		case zero:
			parts = append(parts, []string{f.Key, f.typeName()})
		default:
			parts = append(parts, append([]string{f.Key, f.typeName()}, f.inOrder(value[i])...))
		}
	}
	return fmt.Sprintf("%q", parts)
}

// SignedBytes returns the bytes to sign for a value that is allowed.
func (d Declaration) SignedBytes(value [][]string) string {
	count := func(n int) string { return string(big.NewInt(int64(n)).FillBytes(make([]byte, 4))) }
	part := func(s string) string { return count(len(s)) + s }
	out := "grantwire strict v1" + part(d.Name)
	for i, f := range d.Fields {
		items := f.inOrder(value[i])
		if f.LeftOut(items) {
			if items = nil; f.Added {
				continue
			}
		}
		out += part(f.Key) + part(f.typeName()) + count(len(items))
		for _, item := range items {
			out += part(item)
		}
	}
	return out
}
