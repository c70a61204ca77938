package proofs_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/strict"
)

// A record holds a value of any declaration: for each field, a pointer to its Go type.
type record [5]any

func place[V any](i int) func(*record) *V {
	return func(r *record) *V {
		if r[i] == nil {
			r[i] = new(V)
		}
		return r[i].(*V)
	}
}

// A scalar is a type that is not a list, for Go and for the specification.
type scalar[V any] struct {
	inputs  object
	declare func() strict.Type[V]
	draw    func(*rapid.T) V
	item    func(V) object
	spell   func(*rapid.T, V) string
}

type field struct {
	inputs  object
	declare func() strict.Field[record]
	items   func(*record) []object

	// fill stores a value that is usually valid, and returns some JSON for it.
	fill func(*rapid.T, *record) string
}

func declareField[V any](key, presence string, at func(*record) *V, typ strict.Type[V]) strict.Field[record] {
	switch presence {
	case "optional":
		return strict.Optional(key, at, typ)
	case "added":
		return strict.Added(key, at, typ)
	}
	return strict.Required(key, at, typ)
}

func (s scalar[V]) field(t *rapid.T, i int, key string) field {
	presence, many := oneOf(t, "required", "optional", "added"), oneIn(t, 2)
	maps.Copy(s.inputs, object{"key": key, "presence": presence, "list": many})
	// The specification sees a Parsed field as the type that carries it.
	if plain := s.declare; reflect.TypeFor[V]().Comparable() && oneIn(t, 4) {
		s.declare = func() strict.Type[V] {
			return strict.Parsed(plain(), func(v V) (V, error) { return v, nil }, func(v V) V { return v })
		}
	}
	if many {
		least, most := drawRange(t, 3)
		maps.Copy(s.inputs, object{"least_items": int64(least), "most_items": int64(most)})
		if oneIn(t, 2) {
			return s.mapField(t, place[map[string]V](i), least, most)
		}
		return s.listField(place[[]V](i), least, most)
	}
	at := place[V](i)
	return field{
		s.inputs,
		func() strict.Field[record] { return declareField(key, presence, at, s.declare()) },
		func(r *record) []object { return []object{s.item(*at(r))} },
		func(t *rapid.T, r *record) string {
			if presence == "required" || !oneIn(t, 3) {
				*at(r) = s.draw(t)
			}
			return s.spell(t, *at(r))
		},
	}
}

func drawCount(t *rapid.T, least, most int) int {
	return min(mostly(t, oneOf(t, most, least), 0, least-1, most+1), 8)
}

func (s scalar[V]) listField(at func(*record) *[]V, least, most int) field {
	return field{
		s.inputs,
		func() strict.Field[record] {
			return declareField(s.inputs.text("key"), s.inputs.text("presence"),
				at, strict.List(least, most, s.declare()))
		},
		func(r *record) []object {
			items := []object{}
			for _, v := range *at(r) {
				items = append(items, s.item(v))
			}
			return items
		},
		func(t *rapid.T, r *record) string {
			var spelled []string
			for range drawCount(t, least, most) {
				v := s.draw(t)
				*at(r), spelled = append(*at(r), v), append(spelled, s.spell(t, v))
			}
			return "[" + strings.Join(spelled, oneOf(t, ",", " ,\n")) + "]"
		},
	}
}

// folding is the table of any description that has a map.
var folding = sync.OnceValue(func() (runs []object) {
	var description struct {
		Runs [][4]int64 `json:"case_folding"`
	}
	m := strict.Define("m",
		strict.Required("m", place[map[string]bool](0), strict.Map(0, 1, strict.Text(0, 1), strict.Bool())))
	must.Get(0, json.Unmarshal(m.Describe(), &description))
	for _, run := range description.Runs {
		runs = append(runs, object{"first": run[0], "last": run[1], "step": run[2], "offset": run[3]})
	}
	return runs
})

func (s scalar[V]) mapField(t *rapid.T, at func(*record) *map[string]V, least, most int) field {
	names := []string{"b", "a", "é", "\ue000", "\U00010000", `"`, "k", "ß", "ss", "É", "\u212a"}
	kind := rarely(t, oneOf(t, "text", "enum"), "lines")
	keys := map[string]strict.Type[string]{
		"text": strict.Text(1, 4), "enum": strict.Enum(names...), "lines": strict.Lines(1, 4),
	}[kind]
	s.inputs["keys"] = []object{{"type": kind, "least": "1", "most": "4", "names": names, "folding": folding()}}
	return field{
		s.inputs,
		func() strict.Field[record] {
			return declareField(s.inputs.text("key"), s.inputs.text("presence"),
				at, strict.Map(least, most, keys, s.declare()))
		},
		func(r *record) []object {
			items := []object{}
			for _, key := range slices.Sorted(maps.Keys(*at(r))) {
				item := s.item((*at(r))[key])
				item["key"], items = key, append(items, item)
			}
			return items
		},
		func(t *rapid.T, r *record) string {
			var spelled []string
			*at(r) = map[string]V{}
			for _, name := range rapid.Permutation(names).Draw(t, "keys")[:max(drawCount(t, least, most), 0)] {
				key, v := rarely(t, name, "a", "A", "", "\n", "\xff", "longer"), s.draw(t)
				(*at(r))[key], spelled = v, append(spelled, spellString(t, key)+oneOf(t, ":", " : ")+s.spell(t, v))
			}
			return "{" + strings.Join(spelled, ",") + "}"
		},
	}
}

// rarely is for a bad declaration, which leaves nothing else to compare.
func rarely[T any](t *rapid.T, usual T, bad ...T) T {
	if oneIn(t, 40) {
		return oneOf(t, bad...)
	}
	return usual
}

func drawRange(t *rapid.T, spread int) (least, most int) {
	least = oneOf(t, 0, 1, 2)
	return rarely(t, least, -1), rarely(t, least+oneOf(t, spread, 1, 0), least-1, 1<<24, 1<<26, 1<<28+1)
}

func drawField(t *rapid.T, i int, key string) field {
	text := func(s string) object { return object{"text": s} }
	least, most := drawRange(t, oneOf(t, 12, 300))
	kind := oneOf(t, "text", "lines", "enum", "int", "bool", "bytes", "time")
	inputs := object{"type": kind, "least": int64(least), "most": int64(most)}
	drawString := func(t *rapid.T) string { return drawText(t, least, min(most, 400)) }
	switch kind {
	case "text":
		declare := func() strict.Type[string] { return strict.Text(least, most) }
		return scalar[string]{inputs, declare, drawString, text, spellString}.field(t, i, key)
	case "lines":
		return scalar[string]{
			inputs, func() strict.Type[string] { return strict.Lines(least, most) },
			func(t *rapid.T) string {
				return strings.Replace(drawString(t), "a", mostly(t, oneOf(t, "\n", "\t", "\r\n"), "\r"), 2) +
					mostly(t, "", "\n", "\r")
			}, text, spellString,
		}.field(t, i, key)
	case "time":
		// With more digits where it has them, which the specification refuses.
		item := func(v time.Time) string {
			if v.Nanosecond()%1e6 != 0 {
				return v.UTC().Format(time.RFC3339Nano)
			}
			return v.UTC().Format("2006-01-02T15:04:05.000Z")
		}
		first, last := time.Time{}, time.Date(9999, 12, 31, 23, 59, 59, 999e6, time.UTC)
		return scalar[time.Time]{
			inputs, strict.Time,
			func(t *rapid.T) time.Time {
				v := time.UnixMilli(rapid.Int64Range(first.UnixMilli(), last.UnixMilli()).Draw(t, "time"))
				return mostly(t, v, first, last, first.Add(-time.Millisecond), last.Add(time.Millisecond), v.Add(1))
			},
			func(v time.Time) object { return text(item(v)) },
			func(t *rapid.T, v time.Time) string { return spellString(t, maybeEdit(t, item(v))) },
		}.field(t, i, key)
	case "bytes":
		return scalar[[]byte]{
			inputs, func() strict.Type[[]byte] { return strict.Bytes(least, most) },
			func(t *rapid.T) []byte { return []byte(drawString(t)) },
			func(b []byte) object { return object{"bytes": string(b)} },
			func(t *rapid.T, b []byte) string { return spellString(t, maybeEdit(t, b64(string(b)))) },
		}.field(t, i, key)
	case "enum":
		names := []string{"a", "true", "é\"\u2028", strings.Repeat("n", 256)}[:oneOf(t, 1, 2, 3, 4)]
		names = rarely(t, names, []string{}, []string{"a", "a"},
			[]string{""}, []string{"\n"}, []string{strings.Repeat("n", 257)})
		inputs["names"] = names
		return scalar[string]{
			inputs, func() strict.Type[string] { return strict.Enum(names...) },
			func(t *rapid.T) string { return mostly(t, oneOf(t, names...), "", "A", "a ") }, text, spellString,
		}.field(t, i, key)
	case "int":
		low := oneOf[int64](t, 0, -5, 1, math.MinInt64)
		high := rarely(t, oneOf(t, 3600, low, math.MaxInt64), -6)
		inputs["least"], inputs["most"] = low, high
		return scalar[int64]{
			inputs, func() strict.Type[int64] { return strict.Int(low, high) },
			func(t *rapid.T) int64 { return mostly(t, rapid.Int64Range(low, high).Draw(t, "int"), 0, low-1, high+1) },
			func(n int64) object { return object{"int": n} },
			func(t *rapid.T, n int64) string {
				return mostly(t, drawNumber(t, fmt.Sprint(n)), "-0", "-01", "-9223372036854775809")
			},
		}.field(t, i, key)
	}
	return scalar[bool]{
		inputs, strict.Bool, func(t *rapid.T) bool { return oneIn(t, 2) },
		func(b bool) object { return object{"bool": b} },
		func(_ *rapid.T, b bool) string { return strconv.FormatBool(b) },
	}.field(t, i, key)
}

// A declaration has no message if Define refused it.
type declaration struct {
	name    string
	fields  []field
	message *strict.Message[record]
}

func drawDeclaration(t *rapid.T) (d declaration) {
	long := strings.Repeat("k", 64)
	d.name = rarely(t, oneOf(t, "deploy-v1", "Az09_-./", long), "", "a b", "é", long+"k")
	keys := rapid.Permutation([]string{"a", "ab", "abc", "B", "x/y", long}).Draw(t, "keys")[:oneOf(t, 2, 1, 3, 0, 5)]
	for i, key := range keys {
		d.fields = append(d.fields,
			drawField(t, i, rarely(t, key, "", `"`, long+"k", keys[0], strings.ToUpper(keys[0]))))
	}
	d.message = define(func() *strict.Message[record] {
		var fields []strict.Field[record]
		for _, f := range d.fields {
			fields = append(fields, f.declare())
		}
		return strict.Define(d.name, fields...)
	})
	return d
}

// define returns nil if package strict refuses the declaration.
func define[T any](declare func() *strict.Message[T]) *strict.Message[T] {
	defer func() {
		if p := recover(); p != nil && !strings.HasPrefix(fmt.Sprint(p), "strict: ") {
			panic(p)
		}
	}()
	return declare()
}

// with returns the declaration as inputs, with one more.
func (d declaration) with(name string, value any) object {
	fields := []object{}
	for _, f := range d.fields {
		fields = append(fields, f.inputs)
	}
	return object{"name": d.name, "fields": fields, name: value}
}

func (d declaration) value(r record) []object {
	value := []object{}
	for _, f := range d.fields {
		value = append(value, object{"items": f.items(&r)})
	}
	return value
}

// draw returns a value, and JSON that is usually a spelling of it.
func (d declaration) draw(t *rapid.T) (r record, wire string) {
	var members [][2]string
	for _, f := range d.fields {
		members = append(members, [2]string{f.inputs.text("key"), f.fill(t, &r)})
	}
	return r, spellObject(t, d.message.MaxSize(), members...)
}

func (d declaration) decode(wire string) object {
	r, err := d.message.Decode([]byte(wire))
	return object{"value": d.value(r)}.unless(err)
}

func TestDeclaredMessages(t *testing.T) {
	generated(t, 10, func(t *rapid.T, c comparison) {
		d := drawDeclaration(t)
		if d.message == nil {
			c.same(t, "strict.define", d.with("value", []object{}), nil)
			return
		}
		c.same(t, "strict.define", d.with("value", []object{}), object{"max_size": int64(d.message.MaxSize())})
		for range 3 {
			r, wire := d.draw(t)
			c.same(t, "strict.decode", d.with("wire", wire), d.decode(wire))
			signed, err := d.message.SignedBytes(r)
			c.same(t, "strict.signed", d.with("value", d.value(r)), object{"signed": string(signed)}.unless(err))
			data, err := d.message.Encode(r)
			c.same(t, "strict.encode", d.with("value", d.value(r)), object{"wire": string(data)}.unless(err))
			if err == nil {
				c.same(t, "strict.decode", d.with("wire", string(data)), d.decode(string(data)))
			}
		}
	})
}

func TestMutatedMessage(t *testing.T) {
	lean := startLean(t)
	type deploy struct {
		note string
		ttl  int64
		ids  [][]byte
	}
	message := strict.Define("deploy-v1",
		strict.Optional("note", func(d *deploy) *string { return &d.note }, strict.Text(0, 256)),
		strict.Required("ttl", func(d *deploy) *int64 { return &d.ttl }, strict.Int[int64](-1, 3600)),
		strict.Required("ids", func(d *deploy) *[][]byte { return &d.ids }, strict.List(0, 3, strict.Bytes(1, 8))))
	fields := []object{
		{"key": "note", "presence": "optional", "list": false, "type": "text", "least": "0", "most": "256"},
		{"key": "ttl", "presence": "required", "list": false, "type": "int", "least": "-1", "most": "3600"},
		{"key": "ids", "presence": "required", "list": true, "least_items": "0",
			"most_items": "3", "type": "bytes", "least": "1", "most": "8"},
	}
	mutated(t, []string{`{"ttl":900,"ids":[]}`, `{"note":"a \"b\" \u00e9\ud83d\ude00","ttl":-1,"ids":["_w","AAEC"]}`},
		func(wire string) object {
			d, err := message.Decode([]byte(wire))
			ids := []object{}
			for _, id := range d.ids {
				ids = append(ids, object{"bytes": string(id)})
			}
			value := []object{{"items": []object{{"text": d.note}}}, {"items": []object{{"int": d.ttl}}}, {"items": ids}}
			return object{"value": value}.unless(err)
		},
		func(wire string) object {
			return lean("strict.decode", object{"name": message.Name(), "fields": fields, "wire": wire})
		})
}

func TestMostFields(t *testing.T) {
	lean := startLean(t)
	var inputs []object
	var fields []strict.Field[[65]bool]
	for i := range 65 {
		inputs = append(inputs, object{"key": fmt.Sprint(i), "type": "bool", "presence": "required", "list": false})
		fields = append(fields, strict.Required(fmt.Sprint(i), func(v *[65]bool) *bool { return &v[i] }, strict.Bool()))
		ours := define(func() *strict.Message[[65]bool] { return strict.Define("m", fields...) })
		if theirs := lean("strict.define", object{"name": "m", "fields": inputs}); (ours == nil) != (theirs == nil) {
			t.Errorf("%s on %d fields", disagree, i+1)
		}
	}
}
