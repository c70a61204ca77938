package strict_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/strict"
)

type job struct {
	Env   string
	TTL   int8
	Note  string
	Force bool
	Key   []byte
	Ports []uint16
	Host  netip.Addr
}

func env(j *job) *string  { return &j.Env }
func note(j *job) *string { return &j.Note }

var jobMessage = strict.Define("job-v1",
	strict.Required("env", env, strict.Enum("test", "live")),
	strict.Required("ttl", func(j *job) *int8 { return &j.TTL }, strict.Int[int8](-5, 100)),
	strict.Optional("note", note, strict.Text(2, 8)),
	strict.Optional("force", func(j *job) *bool { return &j.Force }, strict.Bool()),
	strict.Optional("key", func(j *job) *[]byte { return &j.Key }, strict.Bytes(2, 3)),
	strict.Optional("ports", func(j *job) *[]uint16 { return &j.Ports }, strict.List(1, 2, strict.Int[uint16](1, 65535))),
	strict.Optional("host", func(j *job) *netip.Addr { return &j.Host }, strict.Parsed(strict.Text(1, 45), netip.ParseAddr, netip.Addr.String)),
)

var full = job{"live", -5, "\"é\u2028", true, []byte{0xfb, 0xff}, []uint16{1, 65535}, netip.MustParseAddr("::1")}

func TestKnownAnswers(t *testing.T) {
	for want, value := range map[string]job{
		`{"env":"test","ttl":0}`: {Env: "test"},
		`{"env":"live","ttl":-5,"note":"\"é\u2028","force":true,"key":"-_8","ports":[1,65535],"host":"::1"}`: full,
	} {
		data, err := jobMessage.Encode(value)
		if err != nil || string(data) != want {
			t.Errorf("got %s, %v, want %s", data, err, want)
		}
		got, err := jobMessage.Decode(data)
		clear(data)
		if diff := cmp.Diff(value, got, cmpopts.EquateComparable(netip.Addr{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", want, err, diff)
		}
	}
	const n = "\x00\x00\x00"
	want := "grantwire strict v1" + n + "\x06job-v1" +
		n + "\x03env" + n + "\x04enum" + n + "\x01" + n + "\x04live" +
		n + "\x03ttl" + n + "\x03int" + n + "\x01" + n + "\x02-5" +
		n + "\x04note" + n + "\x04text" + n + "\x01" + n + "\x06\"é\u2028" +
		n + "\x05force" + n + "\x04bool" + n + "\x01" + n + "\x04true" +
		n + "\x03key" + n + "\x05bytes" + n + "\x01" + n + "\x03-_8" +
		n + "\x05ports" + n + "\x0blist of int" + n + "\x02" + n + "\x011" + n + "\x0565535" +
		n + "\x04host" + n + "\x04text" + n + "\x00"
	value := full
	value.Host = netip.Addr{}
	if got, err := jobMessage.SignedBytes(value); err != nil || string(got) != want {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestDecodeNamesTheFieldAndTheByte(t *testing.T) {
	const start = `{"env":"test","ttl":1,`
	for input, want := range map[string]string{
		`[]`:                         `malformed: byte 0: want an object`,
		`{"env":"test" }`:            `malformed: byte 14: field "ttl": it is missing`,
		`{"env":"test","ttl":1} x`:   `malformed: byte 23: nothing may follow the object`,
		start + `"Note":""}`:         `malformed: byte 22: unknown key (letter case counts)`,
		start + `"\u0074tl":1}`:      `malformed: byte 22: field "ttl": the key is repeated`,
		start + `"note":null}`:       `malformed: byte 29: field "note": want a string`,
		start + `"force":1}`:         `malformed: byte 30: field "force": want true or false`,
		start + `"ports":1}`:         `malformed: byte 30: field "ports": want an array`,
		start + `"ports":[1,]}`:      `malformed: byte 33: field "ports": want a number`,
		start + `"ports":[1,2,3,x]}`: `malformed: byte 37: field "ports": want a number`,
		start + `"note" 1}`:          `malformed: byte 29: want a colon`,
		start + ` "x":1}`:            `malformed: byte 23: unknown key (letter case counts)`,
		start + `"`:                  `malformed: byte 23: the string is not closed`,
		`{"env":"x","ttl":1,"a":1}`:  `malformed: byte 19: unknown key (letter case counts)`,

		`{"ttl":101,"env":"Test"}`:  `invalid value: byte 17: field "env": must be one of ["test" "live"]`,
		`{"env":"Test","ttl":101}`:  `invalid value: byte 7: field "env": must be one of ["test" "live"]`,
		`{"env":"test","ttl":101}`:  `invalid value: byte 20: field "ttl": must be a whole number from -5 to 100, in digits`,
		`{"env":"test","ttl":-6}`:   `invalid value: byte 20: field "ttl": must be a whole number from -5 to 100, in digits`,
		`{"env":"test","ttl":-0}`:   `invalid value: byte 20: field "ttl": must be a whole number from -5 to 100, in digits`,
		`{"env":"test","ttl":1e1}`:  `invalid value: byte 20: field "ttl": must be a whole number from -5 to 100, in digits`,
		start + `"note":"a"}`:       `invalid value: byte 29: field "note": must be 2 to 8 bytes long`,
		start + `"note":"ééééa"}`:   `invalid value: byte 29: field "note": must be 2 to 8 bytes long`,
		start + `"note":"a\n"}`:     `invalid value: byte 29: field "note": must have no control character`,
		start + `"key":"-_9"}`:      `invalid value: byte 28: field "key": must be base64url, unpadded, with unused bits zero`,
		start + `"key":"AA"}`:       `invalid value: byte 28: field "key": must be 2 to 3 bytes long`,
		start + `"key":"AAAAAA"}`:   `invalid value: byte 28: field "key": must be 2 to 3 bytes long`,
		start + `"ports":[]}`:       `invalid value: byte 30: field "ports": must be 1 to 2 items long`,
		start + `"ports":[1,2,3]}`:  `invalid value: byte 30: field "ports": must be 1 to 2 items long`,
		start + `"ports":[0,1]}`:    `invalid value: byte 31: field "ports": must be a whole number from 1 to 65535, in digits`,
		start + `"host":""}`:        `invalid value: byte 29: field "host": must be 1 to 45 bytes long`,
		start + `"host":"hunter2"}`: `invalid value: byte 29: field "host": the field's parser refused it`,
	} {
		got, err := jobMessage.Decode([]byte(input))
		if err == nil || err.Error() != want || got.Env != "" {
			t.Errorf("%s: got %v, %v\nwant %s", input, got, err, want)
		}
		if errors.Is(err, strict.ErrMalformed) != strings.HasPrefix(want, "malformed") || errors.Is(err, strict.ErrInvalid) != strings.HasPrefix(want, "invalid") {
			t.Errorf("%s: %v is of the wrong class", input, err)
		}
	}
	if got, err := jobMessage.Decode([]byte(`{"env":"test","ttl":1}`)); err != nil || got.Ports != nil {
		t.Errorf("a refused message left %v behind: %v", got, err)
	}
}

func TestEncodeRefusesWhatDecodeWould(t *testing.T) {
	for field, values := range map[string][]job{
		"env":   {{}},
		"ttl":   {{Env: "test", TTL: 101}, {Env: "test", TTL: -6}},
		"note":  {{Env: "test", Note: "a"}, {Env: "test", Note: "123456789"}, {Env: "test", Note: "a\n"}, {Env: "test", Note: "a\xff"}},
		"key":   {{Env: "test", Key: []byte{1}}, {Env: "test", Key: []byte{1, 2, 3, 4}}},
		"ports": {{Env: "test", Ports: []uint16{0}}, {Env: "test", Ports: []uint16{1, 2, 3}}},
		"host":  {{Env: "test", Host: full.Host.WithZone("\n")}},
	} {
		for _, value := range values {
			for _, encode := range []func(job) ([]byte, error){jobMessage.Encode, jobMessage.SignedBytes} {
				data, err := encode(value)
				if data != nil || !errors.Is(err, strict.ErrInvalid) || !strings.HasPrefix(err.Error(), fmt.Sprintf("invalid value: field %q: ", field)) {
					t.Errorf("%v: got %q, %v", value, data, err)
				}
			}
		}
	}
}

func TestParserErrorIsMatchedButNotPrinted(t *testing.T) {
	const secret = "correct-horse-battery"
	errOwn := errors.New("own")
	m := strict.Define("m", strict.Required("s", func(s *string) *string { return s }, strict.Parsed(strict.Text(0, 64),
		func(s string) (string, error) { return "", fmt.Errorf("%w: %s", errOwn, s) }, strings.Clone)))
	_, encodeErr := m.Encode(secret)
	_, decodeErr := m.Decode([]byte(`{"s":"` + secret + `"}`))
	for _, err := range []error{encodeErr, decodeErr} {
		if !errors.Is(err, errOwn) {
			t.Errorf("got %v", err)
		}
		leaktest.Check(t, err, []byte(secret))
	}
}

func TestValueThatWouldNotComeBackIsRefused(t *testing.T) {
	type lease struct {
		TTL   time.Duration
		Since time.Time
	}
	seconds := strict.Int[int64](0, 1<<40)
	m := strict.Define("m",
		strict.Optional("ttl", func(l *lease) *time.Duration { return &l.TTL }, strict.Parsed(seconds,
			func(s int64) (time.Duration, error) { return time.Duration(s) * time.Second, nil },
			func(d time.Duration) int64 { return int64(d / time.Second) })),
		strict.Optional("since", func(l *lease) *time.Time { return &l.Since }, strict.Parsed(seconds,
			func(s int64) (time.Time, error) { return time.Unix(s, 0), nil }, time.Time.Unix)))
	for value, want := range map[lease]string{
		{}: `{}`, {time.Minute, time.Unix(7, 0).In(time.FixedZone("", 60))}: `{"ttl":60,"since":7}`,
		{TTL: 900}: "", {Since: time.Unix(7, 1)}: "",
	} {
		if got, err := m.Encode(value); string(got) != want || errors.Is(err, strict.ErrInvalid) != (want == "") {
			t.Errorf("%v: got %s, %v", value, got, err)
		}
	}
}

func TestZeroOptionalFieldsSignAsLeftOut(t *testing.T) {
	var signed [2][]byte
	for i, input := range []string{`{"env":"test","ttl":1}`, `{"env":"test","ttl":1,"force":false}`} {
		value, err := jobMessage.Decode([]byte(input))
		if signed[i], _ = jobMessage.SignedBytes(value); err != nil || signed[i] == nil {
			t.Fatal(input, err)
		}
	}
	if !bytes.Equal(signed[0], signed[1]) {
		t.Errorf("got %q", signed)
	}
}

func TestSizeLimit(t *testing.T) {
	input := fmt.Appendf(nil, "%-*s", jobMessage.MaxSize(), `{"env":"test","ttl":1}`)
	if _, err := jobMessage.Decode(input); err != nil {
		t.Error(err)
	}
	// Were these read, they would be malformed.
	for _, size := range []int{jobMessage.MaxSize() + 1, 64 << 20} {
		if _, err := jobMessage.Decode(bytes.Repeat([]byte{0}, size)); !errors.Is(err, strict.ErrTooLarge) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

// Every spelling of every value must fit, however an encoder escapes and indents.
func TestMaxSize(t *testing.T) {
	const object, token = 64, 16
	names := []string{"test", "longer", "live"}
	enum := strict.Enum(names...)
	names[0] = "changed"
	m := strict.Define("m",
		strict.Required("env", env, enum),
		strict.Optional("ports", func(j *job) *[]uint16 { return &j.Ports }, strict.List(0, 2, strict.Int[uint16](0, 0))))
	if want := object + (6*len("env") + token) + (6*len("longer") + token) + (6*len("ports") + token) + 2*(20+token) + token; m.MaxSize() != want {
		t.Errorf("got %d, want %d", m.MaxSize(), want)
	}
	if _, err := m.Encode(job{Env: "test"}); err != nil {
		t.Errorf("the caller's slice changed the declaration: %v", err)
	}
}

func TestIntegersAtTheEnds(t *testing.T) {
	m := strict.Define("m", strict.Required("n", func(n *int64) *int64 { return n }, strict.Int[int64](math.MinInt64, math.MaxInt64)))
	for number, ok := range map[string]bool{"-9223372036854775808": true, "9223372036854775807": true, "-9223372036854775809": false, "9223372036854775808": false} {
		if n, err := m.Decode([]byte(`{"n":` + number + `}`)); (err == nil) != ok || ok && fmt.Sprint(n) != number {
			t.Errorf("%s: got %d, %v", number, n, err)
		}
	}
}

func TestRefusedListIsNotKept(t *testing.T) {
	parsed := 0
	m := strict.Define("m", strict.Required("l", func(l *[]int) *[]int { return l }, strict.List(0, 3, strict.Parsed(strict.Int(0, 1),
		func(n int) (int, error) { parsed++; return n, nil }, func(n int) int { return n }))))
	for list, want := range map[string]int{"[0,0,0,0,0,0]": 3, "[0,2,0]": 1} {
		parsed = 0
		if _, err := m.Decode([]byte(`{"l":` + list + `}`)); !errors.Is(err, strict.ErrInvalid) || parsed != want {
			t.Errorf("%s: %d items were kept, want %d: %v", list, parsed, want, err)
		}
	}
}

func TestBadDeclarationsPanic(t *testing.T) {
	text, elsewhere := strict.Text(0, 1), ""
	many := make([]strict.Field[[65]string], 65)
	for i := range many {
		many[i] = strict.Required(fmt.Sprint("k", i), func(a *[65]string) *string { return &a[i] }, text)
	}
	if m := strict.Define(strings.Repeat("m", 64), many[:64]...); len(m.Name()) != 64 {
		t.Error("the name is lost")
	}
	for i, c := range []struct {
		want    string
		declare func()
	}{
		{"the name", func() { strict.Define[job]("") }},
		{"the name", func() { strict.Define[job]("a b") }},
		{"the name", func() { strict.Define[job](strings.Repeat("a", 65)) }},
		{"the key", func() { strict.Required(`"`, env, text) }},
		{"over 64 fields", func() { strict.Define("m", many...) }},
		{"neither Required", func() { strict.Define("m", strict.Field[job]{}) }},
		{"needs a place", func() { strict.Required[job]("a", nil, text) }},
		{"needs a place", func() { strict.Required("a", env, strict.Type[string]{}) }},
		{"letter case", func() { strict.Define("m", strict.Required("a", env, text), strict.Required("A", note, text)) }},
		{"same place", func() { strict.Define("m", strict.Required("a", env, text), strict.Required("b", env, text)) }},
		{"not in the value", func() { strict.Define("m", strict.Required("a", func(*job) *string { return &elsewhere }, text)) }},
		{"not in the value", func() { strict.Define("m", strict.Required("a", func(j *job) *string { return new(j.Env) }, text)) }},
		{"over 256 MiB", func() { strict.Define("m", strict.Required("a", env, strict.Text(0, 64<<20))) }},
		{"over 256 MiB", func() { strict.List(0, 1<<20, strict.Text(0, 1<<20)) }},
		{"cannot have", func() { strict.Text(2, 1) }},
		{"cannot have", func() { strict.Bytes(-1, 1) }},
		{"cannot have", func() { strict.Bytes(0, math.MaxInt) }},
		{"range", func() { strict.Int(2, 1) }},
		{"range", func() { strict.Int[uint64](math.MaxInt64+1, math.MaxUint64) }},
		{"range", func() { strict.Int[uint64](0, math.MaxInt64+1) }},
		{"not a List", func() { strict.List(0, 1, strict.Type[int]{}) }},
		{"not a List", func() { strict.Parsed(strict.Type[string]{}, netip.ParseAddr, netip.Addr.String) }},
		{"two functions", func() { strict.Parsed(text, nil, netip.Addr.String) }},
		{"the pointer", func() { strict.Parsed(text, url.Parse, (*url.URL).String) }},
		{"Equal method", func() { strict.Parsed(text, net.ParseMAC, net.HardwareAddr.String) }},
		{"a Text or an Enum", func() { strict.Map(0, 1, strict.Lines(0, 1), text) }},
		{"a Text or an Enum", func() { strict.Map(0, 1, strict.Type[string]{}, text) }},
		{"or a Map", func() { strict.Map(0, 1, text, strict.List(0, 1, text)) }},
		{"or a Map", func() { strict.List(0, 1, strict.Map(0, 1, text, text)) }},
		{"over 256 MiB", func() { strict.Map(0, 1<<20, strict.Text(0, 1<<20), text) }},
		{"needs a name", func() { strict.Enum[string]() }},
		{"twice", func() { strict.Enum("a", "a") }},
		{"bytes of text", func() { strict.Enum("") }},
		{"not a List", func() { strict.List(0, 1, strict.List(0, 1, text)) }},
		{"not a List", func() {
			strict.Parsed(strict.List(0, 1, text), func([]string) (int, error) { return 0, nil }, func(int) []string { return nil })
		}},
		{"two functions", func() { strict.Parsed(text, netip.ParseAddr, nil) }},
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.HasPrefix(got, "strict: ") || !strings.Contains(got, c.want) {
					t.Errorf("declaration %d: got %s, want %s", i, got, c.want)
				}
			}()
			c.declare()
		}()
	}
}
