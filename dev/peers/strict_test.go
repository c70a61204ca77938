package peers

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fxamacker/cbor/v2"
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/strict"
)

type order struct {
	Tenant  string `json:"tenant"`
	Env     string `json:"env"`
	Service string `json:"service"`
	Author  string `json:"author"`
	Note    string `json:"note"`
	TTL     int64  `json:"ttl"`
	Count   int64  `json:"replicas"`
	Force   bool   `json:"force"`
}

var (
	anOrder = order{
		"acme-eu", "production", "billing-api", "Zoë Müller", "Déploiement après la revue: 請求の修正 🚀", 3600, 12, true,
	}

	aLongOrder = order{
		"acme-eu", "staging", "billing-api", "Zoë Müller",
		strings.Repeat("Проверка \"счетов\" за май, then roll back if the error rate is high. ", 24), 60, 1, false,
	}

	orderMessage = strict.Define("order-v1",
		strict.Required("tenant", func(o *order) *string { return &o.Tenant }, strict.Text(1, 64)),
		strict.Required("env", func(o *order) *string { return &o.Env }, strict.Enum("staging", "production")),
		strict.Required("service", func(o *order) *string { return &o.Service }, strict.Text(1, 64)),
		strict.Required("author", func(o *order) *string { return &o.Author }, strict.Text(1, 64)),
		strict.Required("note", func(o *order) *string { return &o.Note }, strict.Text(0, 4096)),
		strict.Required("ttl", func(o *order) *int64 { return &o.TTL }, strict.Int[int64](1, 86400)),
		strict.Required("replicas", func(o *order) *int64 { return &o.Count }, strict.Int[int64](1, 1000)),
		strict.Required("force", func(o *order) *bool { return &o.Force }, strict.Bool()),
	)

	strictCBOR = must.Get(cbor.DecOptions{
		DupMapKey:         cbor.DupMapKeyEnforcedAPF,
		ExtraReturnErrors: cbor.ExtraDecErrorUnknownField,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
	}.DecMode())
)

// The peers refuse unknown and repeated keys, but check no length or range.
func BenchmarkStrict(b *testing.B) { runEach(b, strictDecoders(anOrder)) }

func strictDecoders(want order) []contender {
	asJSON, asCBOR := inManyOrders(want)
	right := func(got *order) bool { return got.TTL == want.TTL && len(got.Note) == len(want.Note) }
	over := func(inputs [][]byte, decode func([]byte) bool) func() func() bool {
		calls := 0
		return plain(func() bool {
			calls++
			return decode(inputs[calls/sameOrder%keyOrders])
		})
	}
	return []contender{
		{"grantwire", over(asJSON, func(data []byte) bool {
			got, err := orderMessage.Decode(data)
			return err == nil && right(&got)
		})},
		{"json-v2", over(asJSON, func(data []byte) bool {
			var got order
			return jsonv2.Unmarshal(data, &got, jsonv2.RejectUnknownMembers(true)) == nil && right(&got)
		})},
		{"cbor", over(asCBOR, func(data []byte) bool {
			var got order
			return strictCBOR.Unmarshal(data, &got) == nil && right(&got)
		})},
	}
}

// Each order of the keys comes a number of times, as it would from one sender.
const keyOrders, sameOrder = 64, 64

func inManyOrders(o order) (asJSON, asCBOR [][]byte) {
	var jsonValues map[string]jsontext.Value
	var cborValues map[string]cbor.RawMessage
	must.Get(0, jsonv2.Unmarshal(must.Get(jsonv2.Marshal(o)), &jsonValues))
	must.Get(0, cbor.Unmarshal(must.Get(cbor.Marshal(o)), &cborValues))
	keys := []string{"tenant", "env", "service", "author", "note", "ttl", "replicas", "force"}
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // the same orders on every run
	for range keyOrders {
		var members [][]byte
		cborMap := []byte{0xa8} // a map of eight pairs
		for _, key := range keys {
			members = append(members, append([]byte(`"`+key+`":`), jsonValues[key]...))
			cborMap = slices.Concat(cborMap, must.Get(cbor.Marshal(key)), cborValues[key])
		}
		asJSON = append(asJSON, []byte("{"+string(bytes.Join(members, []byte(",")))+"}"))
		asCBOR = append(asCBOR, cborMap)
		random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	return asJSON, asCBOR
}
