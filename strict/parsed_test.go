package strict_test

import (
	"bytes"
	"crypto/ecdh"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

type entry struct {
	Level slog.Level
	Since time.Time
	Until time.Time
	Tags  []string
	Force bool
}

var (
	levelType = strict.Parsed(strict.Text(1, 16), func(s string) (l slog.Level, err error) {
		err = l.UnmarshalText([]byte(s))
		return l, err
	}, slog.Level.String)

	unixType = strict.Parsed(strict.Int[int64](0, 1<<40),
		func(n int64) (time.Time, error) { return time.Unix(n, 0), nil }, time.Time.Unix)

	// Its parser drops the zone, which its format writes.
	zonedType = strict.Parsed(strict.Text(1, 40), func(s string) (time.Time, error) {
		t, err := time.Parse(time.RFC3339, s)
		return t.UTC(), err
	}, func(t time.Time) string { return t.Format(time.RFC3339) })

	entryFields = []strict.Field[entry]{
		strict.Optional("level", func(e *entry) *slog.Level { return &e.Level }, levelType),
		strict.Optional("since", func(e *entry) *time.Time { return &e.Since }, unixType),
		strict.Optional("until", func(e *entry) *time.Time { return &e.Until }, zonedType),
		strict.Optional("tags", func(e *entry) *[]string { return &e.Tags }, strict.List(0, 2, strict.Text(0, 8))),
	}
	entryMessage = strict.Define("entry-v1", entryFields...)

	inAZone = entry{Until: time.Unix(1e9, 0).In(time.FixedZone("", 3600))}
	entries = []entry{
		{}, {Level: slog.LevelWarn}, {Since: time.Unix(0, 0)}, {Until: time.Unix(1e9, 0).UTC(), Tags: []string{"", "é"}},
		inAZone,
	}
)

// The first release with this package wrote the file, from these entries. Never edit it.
func TestStoredSignaturesAndSealsHold(t *testing.T) {
	key := must.Get(seal.NewP256Key(must.Get(ecdh.P256().NewPrivateKey(bytes.Repeat([]byte{1}, 32)))))
	grown := strict.Define("entry-v1", slices.Insert(slices.Clone(entryFields), 1,
		strict.Added("force", func(e *entry) *bool { return &e.Force }, strict.Bool()))...)
	file := json.NewDecoder(bytes.NewReader(must.Get(os.ReadFile("testdata/signed-v1.jsonl"))))
	for _, e := range entries {
		var stored struct {
			JSON, Delivery string
			SignedBytes    []byte
		}
		must.Get(0, file.Decode(&stored))
		delivery := must.Get(seal.ParseDelivery([]byte(stored.Delivery)))
		for _, m := range []*strict.Message[entry]{entryMessage, grown} {
			if got, err := m.SignedBytes(e); !bytes.Equal(got, stored.SignedBytes) {
				t.Errorf("%s: got %q, %v", stored.JSON, got, err)
			}
			if _, err := key.Open(seal.Bind(m, e), delivery); err != nil {
				t.Errorf("%s: %v", stored.JSON, err)
			}
			if e.Until == inAZone.Until { //nolint:staticcheck // the zone counts
				continue
			}
			decoded, err := m.Decode([]byte(stored.JSON))
			if err != nil || !bytes.Equal(must.Get(m.SignedBytes(decoded)), stored.SignedBytes) {
				t.Errorf("%s: got %v, %v", stored.JSON, decoded, err)
			}
		}
		e.Force = true
		for _, m := range []*strict.Message[entry]{entryMessage, grown} {
			if _, err := key.Open(seal.Bind(m, e), delivery); err == nil {
				t.Errorf("%s opens with another field set", stored.JSON)
			}
		}
	}
}

func TestParsedValueHasOneSpelling(t *testing.T) {
	for input, ok := range map[string]bool{
		`{"level":"WARN"}`: true, `{"level":"warn"}`: false, `{"level":"INFO+4"}`: false, `{"level":"INFO"}`: true,
		`{"until":"2001-09-09T01:46:40Z"}`: true, `{"until":"2001-09-09T02:46:40+01:00"}`: false,
	} {
		if _, err := entryMessage.Decode([]byte(input)); (err == nil) != ok || errors.Is(err, strict.ErrInvalid) == ok {
			t.Errorf("%s: %v", input, err)
		}
	}
	if data, err := entryMessage.Encode(inAZone); !errors.Is(err, strict.ErrInvalid) {
		t.Errorf("encoded what would not decode: %s", data)
	}
	if data, err := entryMessage.Sign(alice, inAZone); !errors.Is(err, strict.ErrInvalid) {
		t.Errorf("signed what would not decode: %s", data)
	}
}

func TestOnlyTheDescribedZeroSignsAsLeftOut(t *testing.T) {
	keepsZone := strict.Parsed(strict.Text(1, 40), func(s string) (time.Time, error) { return time.Parse(time.RFC3339, s) },
		func(t time.Time) string { return t.Format(time.RFC3339) })
	m := strict.Define("m", strict.Optional("t", func(t *time.Time) *time.Time { return t }, keepsZone))
	if got, err := m.Decode([]byte(`{"t":"0001-01-01T00:00:00Z"}`)); err != nil || !got.IsZero() {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := m.Decode([]byte(`{"t":"0001-01-01T01:00:00+01:00"}`)); !errors.Is(err, strict.ErrInvalid) {
		t.Errorf("another spelling of zero: %v", err)
	}
}

func TestDescribe(t *testing.T) {
	type boxed struct{ text *string }
	unbox := strict.Parsed(strict.Text(0, 1), func(s string) (boxed, error) { return boxed{&s}, nil },
		func(b boxed) string { return *b.text })
	for got, want := range map[string]string{
		string(entryMessage.Describe()): `{
  "format": "grantwire strict v1",
  "name": "entry-v1",
  "max_size": 790,
  "fields": [
    {"key":"level","presence":"optional","type":"text","least":1,"most":16,"parsed":true,"zero":"INFO"},
    {"key":"since","presence":"optional","type":"int","min":"0","max":"1099511627776","parsed":true},
    {"key":"until","presence":"optional","type":"text","least":1,"most":40,"parsed":true,"zero":"0001-01-01T00:00:00Z"},
    {"key":"tags","presence":"optional","type":"list","most":2,"of":{"type":"text","most":8}}
  ]
}
`,
		// Its format panics on the zero value.
		string(strict.Define("m", strict.Added("b", func(b *boxed) *boxed { return b }, unbox)).Describe()): `{
  "format": "grantwire strict v1",
  "name": "m",
  "max_size": 108,
  "fields": [
    {"key":"b","presence":"added","type":"text","most":1,"parsed":true}
  ]
}
`,
	} {
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
