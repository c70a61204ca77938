//go:build unix

package sqldb

import (
	"os/user"
	"testing"
)

func TestOnlyAPrivateGroupMayWrite(t *testing.T) {
	ann := &user.User{Username: "ann", Gid: "1000"}
	for groups, want := range map[string]bool{
		"root:x:0:\nann:x:1000:\n": true, "ann:x:1000:ann\n": true,
		"ann:x:1000:www-data\n": false, "staff:x:1000:\n": false, "joann:x:1000:\n": false,
		"ann:x:10001:\n": false, "": false,
	} {
		if isPrivateGroup(ann, 1000, groups) != want {
			t.Errorf("%q: want %v", groups, want)
		}
	}
}
