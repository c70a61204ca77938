package team

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
)

// The second release's grantshell wrote and named the file in testdata/known_members.
// Its owner covered three members, two were removed, and one of those came back.
func TestTheSecondReleasesKnownMembersOpen(t *testing.T) {
	me := must.Get(parseTeammate("UgylZD5W4F3cGhZjvc3iZLN8k4JaLGsKXMQxP6uMkTk= 1:0001.0000.0001"))
	stayed := must.Get(parseTeammate("zoTZ8I0NP8hJI4pJESuL7YHQpauN4Y7CfLrLKyAH4X4= 1:0001.0000.0002"))
	gone := must.Get(parseTeammate("SplF87YCN3OMAMEnp5M4zOiwglsZPMeufpU4M4xCIRQ= 1:0001.0000.000A"))
	returned := must.Get(parseTeammate("tVXQ69OT+hbPWsC3qpj4X1M9JGSQFUZsrQjAj+jeVOU= 1:0001.0000.000B"))
	stranger, _ := person(mallory)

	for _, name := range []string{"XDG_CONFIG_HOME", "HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	dir := filepath.Join(must.Get(os.UserConfigDir()), "grantwire", "known_members")
	must.Succeed(t, os.CopyFS(dir, os.DirFS("testdata/known_members")))
	known := knownMembers{owner: me}

	check := func(when string) {
		t.Helper()
		got := must.Get(known.check("default", false, listOf(me, stayed, gone, returned, stranger), nil))
		if want := []NewMember{{Teammate: gone, Removed: true}, {Teammate: stranger}}; !slices.Equal(got, want) {
			t.Errorf("%s: the new members are %v, want %v", when, got, want)
		}
		for _, m := range []Teammate{stayed, gone, returned} {
			_, err := known.check("default", false, listOf(Teammate{m.Member, stranger.Key}), nil)
			if !errors.As(err, new(*KeyChangedError)) {
				t.Errorf("%s: another key for %s: %v", when, m.Member, err)
			}
		}
	}
	check("as released")
	must.Succeed(t, known.recordList("default", false, listOf(me, stayed, returned)))
	check("after a new list")
}
