package team

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
)

func listOf(members ...Teammate) (listed []membership) {
	for _, m := range members {
		listed = append(listed, membership{Teammate: m})
	}
	return listed
}

func TestKnownMembersSurviveAnEditor(t *testing.T) {
	me, _ := person(owner)
	mate, _ := person(alice)
	other, _ := person(bob)
	for name, edit := range map[string]func(string) string{
		"as written":       func(s string) string { return s },
		"CRLF and a BOM":   func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"no first line":    strings.TrimSpace,
		"tabs":             func(s string) string { return strings.ReplaceAll(s, " ", "\t") },
		"a comment":        func(s string) string { return "# my team\n\n" + s },
		"a trailing space": func(s string) string { return s + " \n" },
	} {
		known := knownMembers{filepath.Join(t.TempDir(), "new", "known"), me}
		must.Get(0, known.recordNamed("red", true, []Teammate{mate}))
		if err := os.WriteFile(known.path, []byte(edit(string(must.Get(os.ReadFile(known.path))))), 0o600); err != nil {
			t.Fatal(err)
		}
		added, err := known.check("red", true, listOf(me, mate, other), nil)
		if err = errors.Join(err, known.recordNamed("red", true, []Teammate{other})); err != nil || len(added) != 1 {
			t.Errorf("%s: added %v, %v", name, added, err)
		}
		for _, m := range []Teammate{{me.Member, other.Key}, {mate.Member, other.Key}, {other.Member, mate.Key}} {
			if _, err := known.check("red", true, listOf(m), []Teammate{mate}); !errors.As(err, new(*KeyChangedError)) {
				t.Errorf("%s: another key for %s: %v", name, m.Member, err)
			}
		}
	}
}

// Whatever the file holds, a key that is recorded after it is the one remembered.
func FuzzKnownMembers(f *testing.F) {
	me, _ := person(owner)
	mate, _ := person(alice)
	line := mate.Key.String() + ` "x"`
	for _, seed := range []string{"", line, line[:20], line[:47], "removed " + line, line + " red 2", "junk\n", "#"} {
		f.Add(seed, "x y")
	}
	f.Add("", " x ")
	f.Add("", `"x"`)
	f.Fuzz(func(t *testing.T, text, id string) {
		known, m := knownMembers{filepath.Join(t.TempDir(), "known"), me}, Teammate{Key: mate.Key}
		if m.Member.UnmarshalText([]byte(id)) != nil || os.WriteFile(known.path, []byte(text), 0o600) != nil {
			return
		}
		if err := known.recordNamed("red", true, []Teammate{m}); err != nil {
			if !strings.Contains(err.Error(), "line ") {
				t.Fatal(err)
			}
			return
		}
		_, err := known.check("red", true, listOf(Teammate{m.Member, me.Key}), nil)
		if !errors.As(err, new(*KeyChangedError)) {
			t.Errorf("got %v", err)
		}
	})
}

func TestADamagedLineIsRefused(t *testing.T) {
	me, _ := person(owner)
	known := knownMembers{filepath.Join(t.TempDir(), "known"), me}
	for _, line := range []string{"junk", me.Key.String(), me.Key.String() + " bare", me.Key.String()[1:] + ` "x"`} {
		must.Get(0, os.WriteFile(known.path, []byte("#\n"+line), 0o600))
		_, err := known.check("red", true, nil, nil)
		if err == nil || !strings.Contains(err.Error(), "known members: "+known.path+": line 2 ") {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestAFileThatCannotBeOpenedIsNamed(t *testing.T) {
	me, _ := person(owner)
	known := knownMembers{t.TempDir(), me}
	if _, err := known.check("red", true, nil, nil); err == nil || !strings.Contains(err.Error(), known.path) {
		t.Errorf("got %v", err)
	}
}

// The working directory may be anybody's, so it must not stand in.
func TestKnownMembersNeedAConfigDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(name, "")
	}
	me, _ := person(owner)
	if _, err := (knownMembers{owner: me}).check("red", true, nil, nil); err == nil {
		t.Error("it found a file")
	}
}

func TestKnownMembersAreNotLeftOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("lists open files through /proc")
	}
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the collector would close them
	me, _ := person(owner)
	known := knownMembers{filepath.Join(t.TempDir(), "known"), me}
	must.Succeed(t, errors.Join(known.recordNamed("red", true, nil), must.Err(known.check("red", true, nil, nil)),
		os.WriteFile(known.path, []byte("junk"), 0o600)))
	if known.recordNamed("red", true, nil) == nil {
		t.Error("it read junk")
	}
	file := must.Get(os.Stat(known.path))
	for _, fd := range must.Get(filepath.Glob("/proc/self/fd/*")) {
		if open, err := os.Stat(fd); err == nil && os.SameFile(open, file) {
			t.Errorf("it is open as %s", fd)
		}
	}
}

// The service can send a removal, so that must not make room for another key.
func TestARemovedMemberKeepsTheirKey(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AppData", t.TempDir())
	me, _ := person(owner)
	mate, _ := person(alice)
	known, changed := knownMembers{owner: me}, Teammate{mate.Member, me.Key}
	must.Succeed(t, known.recordNamed("red", true, []Teammate{mate}))
	must.Succeed(t, known.recordRemoval("red", true, mate.Member))
	got := must.Get(known.check("red", true, listOf(mate), nil))
	if len(got) != 1 || got[0] != (NewMember{mate, true, false}) {
		t.Errorf("got %v", got)
	}
	_, err := known.check("red", true, listOf(changed), nil)
	if err == nil || !strings.Contains(err.Error(), "knows "+mate.Key.String()) {
		t.Errorf("got %v", err)
	}
	other, _ := person(bob)
	if got := must.Get((knownMembers{owner: other}).check("red", true, listOf(changed), nil)); len(got) != 1 ||
		got[0].Removed {
		t.Errorf("another owner's file gives %v", got)
	}
}

// A released file names no team, so its members count for each team's next list.
func TestAFileWithoutTeams(t *testing.T) {
	me, _ := person(owner)
	mate, _ := person(alice)
	gone, _ := person(bob)
	stranger, _ := person(mallory)
	known := knownMembers{filepath.Join(t.TempDir(), "known"), me}
	text := fmt.Sprintf("\n%s %q\n%s %q\nremoved %[3]s %[4]q", mate.Key, mate.Member, gone.Key, gone.Member)
	must.Succeed(t, os.WriteFile(known.path, []byte(text), 0o600))
	want := func(team Name, members ...NewMember) {
		t.Helper()
		got := must.Get(known.check(team, true, listOf(me, mate, gone, stranger), nil))
		if !slices.Equal(got, members) {
			t.Errorf("team %s: got %v, want %v", team, got, members)
		}
	}
	removed, unknown := NewMember{Teammate: gone, Removed: true}, NewMember{Teammate: stranger}
	want("red", removed, unknown)
	must.Succeed(t, known.recordList("red", true, listOf(me, stranger)))
	want("red", NewMember{Teammate: mate, Removed: true}, removed)
	want("blue", removed, unknown)
}

// Or the service could rename the team, and bring back whoever was removed since.
func TestLinesWithoutATeamDoNotFollowARenaming(t *testing.T) {
	me, _ := person(owner)
	mate, _ := person(alice)
	known := knownMembers{filepath.Join(t.TempDir(), "known"), me}
	must.Succeed(t, os.WriteFile(known.path, fmt.Appendf(nil, "%s %q", mate.Key, mate.Member), 0o600))
	if got := must.Get(known.check("red", false, listOf(me, mate), nil)); len(got) != 0 {
		t.Errorf("at first, got %v", got)
	}
	must.Succeed(t, known.recordRemoval("red", false, mate.Member))
	must.Succeed(t, known.recordRemoval("blue", false, me.Member))
	if got := must.Get(known.check("blue", false, listOf(me, mate), nil)); len(got) != 1 || got[0].FirstList {
		t.Errorf("under another name, got %v", got)
	}
}
