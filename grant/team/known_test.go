package team

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKnownMembersSurviveAnEditor(t *testing.T) {
	me, _ := person(owner)
	mate, _ := person(alice)
	other, _ := person(bob)
	for name, edit := range map[string]func(string) string{
		"as written":       func(s string) string { return s },
		"CRLF and a BOM":   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"no last line end": strings.TrimSpace,
		"a comment":        func(s string) string { return "# my team\n\n" + s },
		"a trailing space": func(s string) string { return strings.ReplaceAll(s, "\n", " \n") },
	} {
		known := knownMembers{filepath.Join(t.TempDir(), "new", "known"), me}
		must(known.remember([]Teammate{mate}, false))
		if err := os.WriteFile(known.path, []byte(edit(string(must(os.ReadFile(known.path))))), 0o600); err != nil {
			t.Fatal(err)
		}
		if added, err := known.remember([]Teammate{me, mate, other}, false); err != nil || len(added) != 1 {
			t.Errorf("%s: added %v, %v", name, added, err)
		}
		for _, m := range []Teammate{{me.Member, other.Key}, {mate.Member, other.Key}, {other.Member, mate.Key}} {
			if _, err := known.remember([]Teammate{m}, false); !errors.As(err, new(*KeyChangedError)) {
				t.Errorf("%s: another key for %s: %v", name, m.Member, err)
			}
		}
		if _, err := (knownMembers{known.path, other}).remember([]Teammate{{mate.Member, me.Key}}, false); err != nil {
			t.Errorf("%s: another owner's keys count: %v", name, err)
		}
	}
}

// Whatever the file holds, a key that is recorded after it is the one remembered.
func FuzzKnownMembers(f *testing.F) {
	me, _ := person(owner)
	mate, _ := person(alice)
	line := me.Key.String() + " " + mate.Key.String() + ` "x"`
	for _, seed := range []string{"", line, line[:50], line[:92], "junk\n", "#"} {
		f.Add(seed, "x y")
	}
	f.Add("", " x ")
	f.Add("", `"x"`)
	f.Fuzz(func(t *testing.T, text, id string) {
		known, m := knownMembers{filepath.Join(t.TempDir(), "known"), me}, Teammate{Key: mate.Key}
		if m.Member.UnmarshalText([]byte(id)) != nil || os.WriteFile(known.path, []byte(text), 0o600) != nil {
			return
		}
		if _, err := known.remember([]Teammate{m}, true); err != nil {
			if !strings.Contains(err.Error(), "line ") {
				t.Fatal(err)
			}
			return
		}
		if _, err := known.remember([]Teammate{{m.Member, me.Key}}, false); !errors.As(err, new(*KeyChangedError)) {
			t.Errorf("got %v", err)
		}
	})
}
