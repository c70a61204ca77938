package fuzz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/internal/model"
	"github.com/grantwire/grantwire/strict"
)

var strictClasses = []error{strict.ErrMalformed, strict.ErrInvalid, strict.ErrTooLarge}

// A record holds any declared message: each field's items, as the model spells them.
type record = [4][]string

func drawDeclaration(t *rapid.T) model.Declaration {
	d := model.Declaration{Name: pick(t, "name", "a", "ab", "b")}
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "ab", "k", "text"}), 0, len(record{}), rapid.ID).Draw(t, "keys") {
		f := model.Field{Key: key, Type: pick(t, "type", "text", "enum", "int", "bool", "bytes"), Optional: rapid.Bool().Draw(t, "optional")}
		f.Least = pick[int64](t, "least", 0, 0, 1, 2)
		f.Most = f.Least + pick[int64](t, "range", 3, 0, 40)
		if f.Type == "int" && rapid.Bool().Draw(t, "wide") {
			f.Least, f.Most = pick[int64](t, "least", math.MinInt64, -1), pick[int64](t, "most", math.MaxInt64, -1)
		}
		f.Names = []string{"a", "YQ", `"é`}[:pick(t, "names", 1, 2, 3)]
		if f.List = rapid.Bool().Draw(t, "list"); f.List {
			f.Fewest = pick(t, "fewest", 0, 1)
			f.MostItems = f.Fewest + pick(t, "more items", 2, 0, 5)
		}
		d.Fields = append(d.Fields, f)
	}
	return d
}

// declare gives the product the model's declaration.
func declare(d model.Declaration) *strict.Message[typedRecord] {
	var fields []strict.Field[typedRecord]
	for i, f := range d.Fields {
		switch f.Type {
		case "text":
			fields = append(fields, declareField(f, strict.Text(int(f.Least), int(f.Most)), func(r *typedRecord) *slot[string] { return &r[i].Text }))
		case "enum":
			fields = append(fields, declareField(f, strict.Enum(f.Names...), func(r *typedRecord) *slot[string] { return &r[i].Text }))
		case "int":
			fields = append(fields, declareField(f, strict.Int(f.Least, f.Most), func(r *typedRecord) *slot[int64] { return &r[i].Int }))
		case "bool":
			fields = append(fields, declareField(f, strict.Bool(), func(r *typedRecord) *slot[bool] { return &r[i].Bool }))
		case "bytes":
			fields = append(fields, declareField(f, strict.Bytes(int(f.Least), int(f.Most)), func(r *typedRecord) *slot[[]byte] { return &r[i].Bytes }))
		}
	}
	return strict.Define(d.Name, fields...)
}

type slot[V any] struct {
	One  V
	Many []V
}

type typedRecord [len(record{})]struct {
	Text  slot[string]
	Int   slot[int64]
	Bool  slot[bool]
	Bytes slot[[]byte]
}

func declareField[V any](f model.Field, typ strict.Type[V], at func(*typedRecord) *slot[V]) strict.Field[typedRecord] {
	one, many := func(r *typedRecord) *V { return &at(r).One }, func(r *typedRecord) *[]V { return &at(r).Many }
	switch {
	case f.List && f.Optional:
		return strict.Optional(f.Key, many, strict.List(f.Fewest, f.MostItems, typ))
	case f.List:
		return strict.Required(f.Key, many, strict.List(f.Fewest, f.MostItems, typ))
	case f.Optional:
		return strict.Optional(f.Key, one, typ)
	}
	return strict.Required(f.Key, one, typ)
}

func (s *slot[V]) add(list bool, v V) {
	if list {
		s.Many = append(s.Many, v)
	} else {
		s.One = v
	}
}

func typed(d model.Declaration, r record) (v typedRecord) {
	for i, f := range d.Fields {
		for _, item := range r[i] {
			switch f.Type {
			case "int":
				var n int64
				must.Get(fmt.Sscan(item, &n))
				v[i].Int.add(f.List, n)
			case "bool":
				v[i].Bool.add(f.List, item == "true")
			case "bytes":
				raw, _ := model.FromURL(item)
				v[i].Bytes.add(f.List, []byte(raw))
			default:
				v[i].Text.add(f.List, item)
			}
		}
	}
	return v
}

// drawRecord draws a value that is usually valid, from few enough that two are
// often nearly the same.
func drawRecord(t *rapid.T, d model.Declaration) (r record) {
	for i, f := range d.Fields {
		n := 1
		if f.List {
			n = rapid.IntRange(f.Fewest, f.MostItems).Draw(t, "items")
			if rarely(t, "odd count") {
				n = pick(t, "count", 0, f.MostItems+1)
			}
		}
		for range n {
			r[i] = append(r[i], drawItem(t, f))
		}
	}
	return r
}

func drawItem(t *rapid.T, f model.Field) string {
	size := pick(t, "size", f.Least, f.Most, min(f.Least+1, f.Most))
	if rarely(t, "odd size") {
		size = pick(t, "size", 0, f.Least-1, f.Most+1)
	}
	switch f.Type {
	case "enum":
		return pick(t, "name", append(slices.Repeat(f.Names, 8), "", "A")...)
	case "int":
		return fmt.Sprint(size)
	case "bool":
		return fmt.Sprint(rapid.Bool().Draw(t, "bool"))
	case "bytes":
		return model.URL(strings.Repeat(pick(t, "byte", "a", "\x00", "\xff"), int(max(size, 0))))
	}
	if rarely(t, "free text") {
		return text(t, "text", int(f.Most))
	}
	return pad("", pick(t, "character", "a", `"`, `\`, "é", "\u2028", "😀", "YQ"), int(size))
}

func checkStrict(t *rapid.T) {
	d := drawDeclaration(t)
	m, r := declare(d), drawRecord(t, d)
	want, valid := d.Encode(r[:])
	data, err := m.Encode(typed(d, r))
	if agree(t, fmt.Sprint(d, r), err, valid, strictClasses) {
		same(t, "the JSON", string(data), want)
		same(t, "the value, decoded", must.Get(m.Decode(data)), typed(d, r))
		checkSignedBytes(t, d, r)
	}

	var members []member
	for i, f := range d.Fields {
		if !f.Optional || !rarely(t, "leave out") {
			members = append(members, member{f.Key, f.Spell(r[i], func(s string) string { return jsonString(t, s) })})
		}
	}
	input := maybeSpoil(t, "{}")
	if len(members) > 0 {
		input = jsonObject(t, members...)
	}
	items, accepts := d.Decode(input)
	got, err := m.Decode([]byte(input))
	if len(input) > m.MaxSize() && strings.Contains(input, `\u00`) && slices.ContainsFunc(d.Fields, func(f model.Field) bool { return f.Type == "bytes" }) {
		accepts = false // no encoder escapes base64url, so the limit has no room for that
	}
	if agree(t, input, err, accepts, strictClasses) {
		r = record{}
		copy(r[:], items)
		same(t, "what jsontext reads", got, typed(d, r))
	}
}

func checkSignedBytes(t *rapid.T, d model.Declaration, r record) {
	other := d
	if rapid.Bool().Draw(t, "another message") {
		other = drawDeclaration(t)
	}
	otherRecord := drawRecord(t, other)
	a := must.Get(declare(d).SignedBytes(typed(d, r)))
	b, err := declare(other).SignedBytes(typed(other, otherRecord))
	equal := d.Identity() == other.Identity() && cmp.Equal(typed(d, r), typed(other, otherRecord), cmpopts.EquateEmpty())
	if err == nil && !equal && string(a) == string(b) {
		t.Fatalf("%v of %v and %v of %v have the signed bytes %q", r, d, otherRecord, other, a)
	}
	same(t, "the signed bytes", string(a), d.SignedBytes(r[:]))
}

func TestStrict(t *testing.T) { property(t, 20, checkStrict) }

func FuzzStrict(f *testing.F) {
	for i := range 16 {
		f.Add([]byte(strings.Repeat(model.Hash(fmt.Sprint(i)), 128)))
	}
	f.Fuzz(rapid.MakeFuzz(checkStrict))
}
