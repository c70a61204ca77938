package model

import (
	"fmt"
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

// A Field has an item, or a list of them.
type Field struct {
	Key, Type         string
	Least, Most       int64    // an item's length, or its value
	Names             []string // of an enum
	List, Optional    bool
	Fewest, MostItems int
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
	case "bytes":
		raw, ok := FromURL(item)
		return ok && within(int64(len(raw)))
	}
	return IsText(item, int(f.Least), int(f.Most))
}

func (f Field) allowsAll(items []string) bool {
	return (!f.List || f.Fewest <= len(items) && len(items) <= f.MostItems) &&
		!slices.ContainsFunc(items, func(item string) bool { return !f.allows(item) })
}

func (f Field) leftOut(items []string) bool {
	return f.Optional && (len(items) == 0 || !f.List && items[0] == map[string]string{"int": "0", "bool": "false"}[f.Type])
}

func (f Field) quoted() bool { return f.Type != "int" && f.Type != "bool" }

func (f Field) typeName() string { return map[bool]string{true: "list of "}[f.List] + f.Type }

// Spell writes a field's value, allowed or not.
func (f Field) Spell(items []string, quote func(string) string) string {
	if !f.quoted() {
		quote = strings.Clone
	}
	if f.List {
		return array(items, quote)
	}
	return quote(items[0])
}

// Encode writes a value, and reports whether it is allowed.
func (d Declaration) Encode(value [][]string) (string, bool) {
	var members []string
	for i, f := range d.Fields {
		if !f.leftOut(value[i]) {
			if !f.allowsAll(value[i]) {
				return "", false
			}
			members = append(members, Quote(f.Key)+":"+f.Spell(value[i], Quote))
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
			values := []jsontext.Value{raw}
			if f.List && (raw.Kind() != '[' || json.Unmarshal(raw, &values) != nil) {
				return nil, false
			}
			for _, v := range values {
				item, itemOK := string(v), true
				if f.quoted() {
					item, itemOK = unquote(v)
				}
				items, ok = append(items, item), ok && itemOK
			}
		}
		value, ok = append(value, items), ok && (present && f.allowsAll(items) || !present && f.Optional)
	}
	return value, ok && len(object) == 0
}

// Identity is equal for two declarations of the same message.
func (d Declaration) Identity() string {
	parts := []string{d.Name}
	for _, f := range d.Fields {
		parts = append(parts, f.Key, f.typeName())
	}
	return fmt.Sprintf("%q", parts)
}

// SignedBytes returns the bytes to sign for a value that is allowed.
func (d Declaration) SignedBytes(value [][]string) string {
	count := func(n int) string { return string(big.NewInt(int64(n)).FillBytes(make([]byte, 4))) }
	part := func(s string) string { return count(len(s)) + s }
	out := "grantwire strict v1" + part(d.Name)
	for i, f := range d.Fields {
		items := value[i]
		if f.leftOut(items) {
			items = nil
		}
		out += part(f.Key) + part(f.typeName()) + count(len(items))
		for _, item := range items {
			out += part(item)
		}
	}
	return out
}
