package strict_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/strict"
)

func TestSignedBytesOfAMapATimeAndLines(t *testing.T) {
	const n = "\x00\x00\x00"
	value := aTicket
	value.Targets, value.Note, value.Priority = []string{"a"}, "a\r\n", 2
	value.Expires = value.Expires.Add(time.Millisecond).In(time.FixedZone("", -3600))
	want := "grantwire strict v1" + n + "\x09ticket-v1" +
		n + "\x06tenant" + n + "\x04text" + n + "\x01" + n + "\x04acme" +
		n + "\x07expires" + n + "\x04time" + n + "\x01" + n + "\x182030-01-02T03:04:05.001Z" +
		n + "\x07targets" + n + "\x0clist of text" + n + "\x01" + n + "\x01a" +
		n + "\x06labels" + n + "\x15map from text to text" + n + "\x04" +
		n + "\x03env" + n + "\x07staging" + n + "\x04team" + n + "\x07billing" +
		n + "\x04note" + n + "\x05lines" + n + "\x01" + n + "\x03a\r\n" +
		n + "\x08priority" + n + "\x03int" + n + "\x01" + n + "\x012"
	if got, err := grownTicket.SignedBytes(value); string(got) != want {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestRefusalsSayWhatToChange(t *testing.T) {
	for want, change := range map[string]func(*ticket){
		"use Truncate(time.Millisecond)": func(t *ticket) { t.Expires = t.Expires.Add(time.Microsecond) },
		"in the years 1 to 9999":         func(t *ticket) { t.Expires = t.Expires.AddDate(8000, 0, 0) },
		"but tabs and line ends":         func(t *ticket) { t.Note = "paid\runpaid" },
		"in more than letter case":       func(t *ticket) { t.Labels = map[string]string{"é": "", "É": ""} },
		"a key: must be 1 to 32 bytes":   func(t *ticket) { t.Labels = map[string]string{"": ""} },

		"ticket.Priority is set, but ticket-v1 does not declare it": func(t *ticket) { t.Priority = 1 },
	} {
		value := aTicket
		change(&value)
		if _, err := firstTicket.Encode(value); !errors.Is(err, strict.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestCaseFoldingInADescriptionIsEqualFold(t *testing.T) {
	var description struct {
		Runs [][4]rune `json:"case_folding"`
	}
	must.Get(0, json.Unmarshal(firstTicket.Describe(), &description))
	offsets := make([]rune, unicode.MaxRune+1)
	for _, run := range description.Runs {
		for r := run[0]; r <= run[1]; r += run[2] {
			offsets[r] = run[3]
		}
	}
	for r := range rune(unicode.MaxRune + 1) {
		folded, next := r+offsets[r], unicode.SimpleFold(r)
		if folded != next+offsets[next] || folded != r && !strings.EqualFold(string(r), string(folded)) {
			t.Fatalf("%U folds to %U", r, folded)
		}
	}
}

func TestEnumOfManyNamesHasAShortError(t *testing.T) {
	names := make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprint("region-", i)
	}
	m := strict.Define("m", strict.Required("r", func(r *string) *string { return r }, strict.Enum(names...)))
	if got, err := m.Decode([]byte(`{"r":"region-99999"}`)); got != "region-99999" {
		t.Errorf("got %q, %v", got, err)
	}
	const want = `invalid value: field "r": must be one of the 100000 declared names`
	if _, err := m.Encode("region"); err == nil || err.Error() != want {
		t.Errorf("got %.200v", err)
	}
}

func TestFieldThatIsSetButNotDeclaredIsRefused(t *testing.T) {
	type name string
	type inner struct{ Region, Zone string }
	type order struct {
		Name    name
		tenant  string
		Where   inner
		Pointed *inner
		Pair    [2]int
		List    []string
		Extra   struct{ Labels map[string]string }
		Since   time.Time
		Hook    func()
		Lock    *sync.Mutex
	}
	text := strict.Text(0, 8)
	m := strict.Define("order-v1",
		strict.Optional("name", func(o *order) *string { return (*string)(&o.Name) }, text),
		strict.Optional("region", func(o *order) *string { return &o.Where.Region }, text),
		strict.Optional("first", func(o *order) *int { return &o.Pair[0] }, strict.Int(0, 9)),
		strict.Optional("zone", func(o *order) *string {
			if o.Pointed == nil {
				o.Pointed = new(inner)
			}
			return &o.Pointed.Zone
		}, text))

	declared := order{Name: "a", Where: inner{Region: "b"}, Pair: [2]int{1}, Pointed: &inner{Zone: "c"}, List: []string{}}
	declared.Extra.Labels = map[string]string{}
	for _, value := range []order{{}, declared} {
		if _, err := m.Encode(value); err != nil {
			t.Error(err)
		}
	}
	for want, value := range map[string]order{
		"tenant": {tenant: "acme"}, "Where.Zone": {Where: inner{Zone: "a"}}, "Pair[1]": {Pair: [2]int{0, 1}},
		"Pointed.Region": {Pointed: &inner{Region: "a"}}, "List": {List: []string{""}}, "Since": {Since: time.Unix(0, 0)},
		"Extra": {Extra: struct{ Labels map[string]string }{map[string]string{"": ""}}},
		"Hook":  {Hook: func() {}}, "Lock": {Lock: new(sync.Mutex)},
	} {
		sign := func(o order) ([]byte, error) { return m.Sign(alice, o) }
		for _, write := range []func(order) ([]byte, error){m.Encode, m.SignedBytes, sign} {
			data, err := write(value)
			if data != nil || !errors.Is(err, strict.ErrInvalid) || !strings.Contains(err.Error(), "order."+want+" is set") {
				t.Errorf("%s: got %q, %v", want, data, err)
			}
		}
	}
}

func TestPlaceInASlice(t *testing.T) {
	type command struct{ args []string }
	m := strict.Define("command-v1", strict.Optional("file", func(c *command) *string {
		for len(c.args) < 2 {
			c.args = append(c.args, "")
		}
		return &c.args[1]
	}, strict.Text(0, 8)))
	for want, args := range map[string][]string{`{}`: {""}, `{"file":"a"}`: {"", "a"}} {
		if data, err := m.Encode(command{args}); string(data) != want {
			t.Errorf("%q: got %s, %v", args, data, err)
		}
	}
	for want, args := range map[string][]string{"args[0] is set": {"rm"}, "args[2:] is set": {"", "a", "b"}} {
		if _, err := m.Encode(command{args}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", args, err)
		}
	}
}
