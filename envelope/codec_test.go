package envelope_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

func wantErr(t *testing.T, err, class error) {
	t.Helper()
	if !errors.Is(err, class) ||
		class != nil && errors.Is(err, envelope.ErrUnavailable) != errors.Is(class, envelope.ErrUnavailable) {
		t.Errorf("got error %v, want %v", err, class)
	}
}

func TestAddress(t *testing.T) {
	want := envelope.NewAddress(0xfffe, 0xabcd8234)
	for _, text := range []string{"65534:FFFE.ABCD.8234", "65534:fffe.abCD.8234", "fffeabcd8234"} {
		got := must.Get(envelope.ParseAddress(text))
		if got != want || got.String() != "65534:FFFE.ABCD.8234" ||
			got.Hex() != "fffeabcd8234" || got.Network() != 0xfffe || got.Node() != 0xabcd8234 {
			t.Errorf("%q is %v", text, got)
		}
	}
	for _, text := range []string{
		"", "2:0001.ABCD.1234", "01:0001.ABCD.1234", "+1:0001.ABCD.1234", "1:1.ABCD.1234", "1:0001ABCD.1234.",
		"1:0001.ABCD.1234 ", "0001.ABCD.1234", "0001ABCD1234", "001abcd1234", "0:0000.0000.000G", "1:0001.ABCD.1234:80",
	} {
		wantErr(t, must.Err(envelope.ParseAddress(text)), envelope.ErrMalformed)
	}
	zero := (envelope.Address{})
	if zero == envelope.NewAddress(0, 0) || zero.String()+zero.Hex()+(envelope.PublicKey{}).String() != "" {
		t.Error("the zero Address passes for node 0")
	}
}

// checkFields swaps each field of a good line for spellings that must be
// refused, and wants the refusal to name that field's first byte.
func checkFields[T fmt.Stringer](t *testing.T, parse func(string) (T, error), fields []string, bad map[int][]string) {
	t.Helper()
	line := strings.Join(fields, "|")
	if got, err := parse(line); err != nil || got.String() != line {
		t.Fatalf("got %v, %v", got, err)
	}
	for end := range strings.LastIndex(line, "|") + 2 {
		wantErr(t, must.Err(parse(line[:end])), envelope.ErrMalformed)
	}
	offset := 0
	for i, field := range fields {
		for _, spelling := range append(bad[i], "", " "+field, field+"0", field[1:]+"\n") {
			changed := slices.Clone(fields)
			changed[i] = spelling
			_, err := parse(strings.Join(changed, "|"))
			if !errors.Is(err, envelope.ErrMalformed) ||
				!strings.Contains(err.Error(), fmt.Sprintf("byte %d:", offset)) {
				t.Errorf("field %d as %q: got %v, want byte %d", i, spelling, err, offset)
			}
		}
		offset += len(field) + 1
	}
}

const largest = "9223372036854775807"

var badNumbers = []string{"01", "00", "+1", "-1", "9223372036854775808"}

func TestEnvelopeHasOneSpelling(t *testing.T) {
	hash := strings.Repeat("0f", 32)
	checkFields(t, envelope.Parse,
		[]string{"pilot-req-v1", "0001abcd1234", largest, "0123456789abcdef", hash, "az09.-" + strings.Repeat("x", 58)},
		map[int][]string{
			1: {"0001Abcd1234", "0001abcd123"}, 2: badNumbers, 3: {"0123456789abcdeg"}, 4: {strings.ToUpper(hash)},
			5: {"A", "a|b", "`", "{", "/", ":", "_"},
		})
}

func TestVerdictHasOneSpelling(t *testing.T) {
	checkFields(t, envelope.ParseVerdict,
		[]string{"pilot-verdict-v1", strings.Repeat("0f", 32), "0001abcd1234", "1", "0", "1", "0", largest, largest},
		map[int][]string{
			3: {"2"}, 4: {"t"}, 5: {"/"}, 6: badNumbers, 7: badNumbers, 8: append([]string{"1|1"}, badNumbers...),
		})
}

func TestWeakPublicKeys(t *testing.T) {
	for name, key := range map[string]string{
		"identity":      "01" + strings.Repeat("00", 31),
		"order 2":       "ec" + strings.Repeat("ff", 30) + "7f",
		"order 4":       strings.Repeat("00", 32),
		"y = p + 3":     "f0" + strings.Repeat("ff", 30) + "7f",
		"off the curve": "02" + strings.Repeat("00", 31),
		"short":         strings.Repeat("03", 31),
	} {
		raw := must.Get(hex.DecodeString(key))
		if !errors.Is(must.Err(envelope.NewPublicKey(raw)), envelope.ErrBadKey) ||
			!errors.Is(must.Err(envelope.ParsePublicKey(base64.StdEncoding.EncodeToString(raw))), envelope.ErrBadKey) {
			t.Errorf("took the key %q", name)
		}
	}
	three := append([]byte{3}, make([]byte, 31)...)
	must.Get(envelope.NewPublicKey(three))
	wantErr(t, must.Err(envelope.ParsePublicKey(base64.StdEncoding.EncodeToString(append(three, 0)))),
		envelope.ErrBadKey)
}

func TestKeysTravelInJSON(t *testing.T) {
	sent := envelope.StaticKeys{address: {newSigner(1).PublicKey()}}
	data := must.Get(json.Marshal(sent))
	var got envelope.StaticKeys
	err := json.Unmarshal(data, &got)
	if err != nil || got[address][0] != sent[address][0] || !bytes.Contains(data, []byte("1:0001.ABCD.1234")) {
		t.Errorf("%s gave %v, %v", data, got, err)
	}
}

func TestAHugeKeyIsRefusedWithoutDecoding(t *testing.T) {
	huge := strings.Repeat("A", 1<<20)
	var err error
	if n := testing.AllocsPerRun(10, func() { _, err = envelope.ParsePublicKey(huge) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
	wantErr(t, err, envelope.ErrBadKey)
}
