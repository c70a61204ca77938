package fuzz

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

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
	names := rapid.SampledFrom([]string{"a", "b", "ab", "k", "text"})
	for _, key := range rapid.SliceOfNDistinct(names, 0, len(record{}), rapid.ID).Draw(t, "keys") {
		f := model.Field{Key: key, Type: pick(t, "type", "text", "lines", "enum", "int", "bool", "bytes", "time")}
		f.Optional = rapid.Bool().Draw(t, "optional")
		f.Added = f.Optional && rapid.Bool().Draw(t, "added")
		f.Least = pick[int64](t, "least", 0, 0, 1, 2)
		f.Most = f.Least + pick[int64](t, "range", 3, 0, 40)
		if f.Type == "int" && rapid.Bool().Draw(t, "wide") {
			f.Least, f.Most = pick[int64](t, "least", math.MinInt64, -1), pick[int64](t, "most", math.MaxInt64, -1)
		}
		f.Names = []string{"a", "YQ", `"é`}[:pick(t, "names", 1, 2, 3)]
		if many := pick(t, "many", "one", "list", "map"); many != "one" {
			f.List, f.Map, f.LongestKey = many == "list", many == "map", pick(t, "longest key", 9, 4)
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
		text := func(r *typedRecord) *slot[string] { return &r[i].Text }
		least, most := int(f.Least), int(f.Most)
		var field strict.Field[typedRecord]
		switch f.Type {
		case "text":
			field = declareField(f, strict.Text(least, most), text)
		case "lines":
			field = declareField(f, strict.Lines(least, most), text)
		case "enum":
			field = declareField(f, strict.Enum(f.Names...), text)
		case "int":
			field = declareField(f, strict.Int(f.Least, f.Most), func(r *typedRecord) *slot[int64] { return &r[i].Int })
		case "bool":
			field = declareField(f, strict.Bool(), func(r *typedRecord) *slot[bool] { return &r[i].Bool })
		case "bytes":
			field = declareField(f, strict.Bytes(least, most), func(r *typedRecord) *slot[[]byte] {
				return &r[i].Bytes
			})
		case "time":
			field = declareField(f, strict.Time(), func(r *typedRecord) *slot[time.Time] { return &r[i].Time })
		}
		fields = append(fields, field)
	}
	return strict.Define(d.Name, fields...)
}

type slot[V any] struct {
	One     V
	Many    []V
	Entries map[string]V
}

type typedRecord [len(record{})]struct {
	Text  slot[string]
	Int   slot[int64]
	Bool  slot[bool]
	Bytes slot[[]byte]
	Time  slot[time.Time]
}

func declareField[V any](f model.Field, typ strict.Type[V], at func(*typedRecord) *slot[V]) strict.Field[typedRecord] {
	switch {
	case f.List:
		return withPresence(f, func(r *typedRecord) *[]V { return &at(r).Many },
			strict.List(f.Fewest, f.MostItems, typ))
	case f.Map:
		return withPresence(f, func(r *typedRecord) *map[string]V { return &at(r).Entries },
			strict.Map(f.Fewest, f.MostItems, strict.Text(0, f.LongestKey), typ))
	}
	return withPresence(f, func(r *typedRecord) *V { return &at(r).One }, typ)
}

func withPresence[V any](f model.Field, at func(*typedRecord) *V, typ strict.Type[V]) strict.Field[typedRecord] {
	switch {
	case f.Added:
		return strict.Added(f.Key, at, typ)
	case f.Optional:
		return strict.Optional(f.Key, at, typ)
	}
	return strict.Required(f.Key, at, typ)
}

func (s *slot[V]) add(f model.Field, key string, v V) {
	switch {
	case f.List:
		s.Many = append(s.Many, v)
	case f.Map && s.Entries == nil:
		s.Entries = map[string]V{key: v}
	case f.Map:
		s.Entries[key] = v
	default:
		s.One = v
	}
}

func typed(d model.Declaration, r record) (v typedRecord) {
	for i, f := range d.Fields {
		for entry := range slices.Chunk(r[i], map[bool]int{false: 1, true: 2}[f.Map]) {
			switch key, item := entry[0], entry[len(entry)-1]; f.Type {
			case "int":
				var n int64
				must.Get(fmt.Sscan(item, &n))
				v[i].Int.add(f, key, n)
			case "bool":
				v[i].Bool.add(f, key, item == "true")
			case "bytes":
				raw, _ := model.FromURL(item)
				v[i].Bytes.add(f, key, []byte(raw))
			case "time":
				v[i].Time.add(f, key, must.Get(time.Parse(time.RFC3339, item)).In(time.FixedZone("", 3600)))
			default:
				v[i].Text.add(f, key, item)
			}
		}
	}
	return v
}

// Some differ only in case, and some have another order in UTF-16 or as numbers.
var mapKeys = []string{
	"b", "a", "9", "10", "", "\ue000", "😀", `"`, "ß", "ı", "__proto__", "i", "é", "k", "É", "\u212a", "A", "\n",
}

// drawRecord draws a value that is usually valid, from few enough that two are
// often nearly the same.
func drawRecord(t *rapid.T, d model.Declaration) (r record) {
	for i, f := range d.Fields {
		n := 1
		if f.List || f.Map {
			n = rapid.IntRange(f.Fewest, f.MostItems).Draw(t, "items")
			if rarely(t, "odd count") {
				n = pick(t, "count", 0, f.MostItems+1)
			}
		}
		keys := rapid.SliceOfNDistinct(rapid.SampledFrom(mapKeys), n, n, rapid.ID)
		for _, key := range keys.Draw(t, "keys") {
			if f.Map {
				r[i] = append(r[i], key)
			}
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
	case "time":
		if rarely(t, "odd time") {
			return pick(t, "time", model.ZeroTime, "0000-12-31T23:59:59.999Z", "2028-02-29T00:00:00.000001Z")
		}
		const first, last = -62135596800000, 253402300799999
		return time.UnixMilli(rapid.Int64Range(first, last).Draw(t, "time")).UTC().Format("2006-01-02T15:04:05.000Z")
	case "lines":
		if rapid.Bool().Draw(t, "line ends") {
			return pad("", pick(t, "ends", "\n", "\r\n", "\t", "a\n", `\n`, "\r", "\n\r"), int(size))
		}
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

	input := drawWire(t, d, r)
	items, accepts := d.Decode(input)
	got, err := m.Decode([]byte(input))
	if len(input) > m.MaxSize() && strings.Contains(input, `\u00`) &&
		slices.ContainsFunc(d.Fields, func(f model.Field) bool { return f.Type == "bytes" }) {
		accepts = false // no encoder escapes base64url, so the limit has no room for that
	}
	if agree(t, input, err, accepts, strictClasses) {
		r = record{}
		copy(r[:], items)
		same(t, "what jsontext reads", got, typed(d, r))
	}
}

// drawWire spells a value in any way, at times with a fault.
func drawWire(t *rapid.T, d model.Declaration, r record) string {
	var members []member
	for i, f := range d.Fields {
		items := r[i]
		if f.Map && len(items) > 0 && rarely(t, "repeat an entry") {
			items = slices.Concat(items[:len(items)-2], items[:2])
		}
		if !f.Optional || !rarely(t, "leave out") {
			members = append(members, member{f.Key, f.Spell(items, func(s string) string { return jsonString(t, s) })})
		}
	}
	if len(members) == 0 {
		return maybeSpoil(t, "{}")
	}
	return jsonObject(t, members...)
}

func checkSignedBytes(t *rapid.T, d model.Declaration, r record) {
	other := d
	if rapid.Bool().Draw(t, "another message") {
		other = drawDeclaration(t)
	}
	otherRecord := drawRecord(t, other)
	a := must.Get(declare(d).SignedBytes(typed(d, r)))
	b, err := declare(other).SignedBytes(typed(other, otherRecord))
	if err == nil && d.Meaning(r[:]) != other.Meaning(otherRecord[:]) && string(a) == string(b) {
		t.Fatalf("%v of %v and %v of %v have the signed bytes %q", r, d, otherRecord, other, a)
	}
	same(t, "the signed bytes", string(a), d.SignedBytes(r[:]))

	// The message as it was before it gained the added fields that are left out.
	older, olderRecord := model.Declaration{Name: d.Name}, record{}
	for i, f := range d.Fields {
		if !f.Added || !f.LeftOut(r[i]) {
			olderRecord[len(older.Fields)], older.Fields = r[i], append(older.Fields, f)
		}
	}
	same(t, "the older message's signed bytes", must.Get(declare(older).SignedBytes(typed(older, olderRecord))), a)
}

func TestStrict(t *testing.T) { property(t, 20, checkStrict) }

func FuzzStrict(f *testing.F) {
	for i := range 16 {
		f.Add([]byte(strings.Repeat(model.Hash(fmt.Sprint(i)), 128)))
	}
	f.Fuzz(rapid.MakeFuzz(checkStrict))
}
