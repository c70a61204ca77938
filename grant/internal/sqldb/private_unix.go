//go:build unix

package sqldb

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"regexp"
	"syscall"
)

// checkPrivate refuses a sticky directory such as /tmp too: there, another user
// could make the -wal file first, and so write to the database.
func checkPrivate(info fs.FileInfo) error {
	stat := info.Sys().(*syscall.Stat_t)
	owner, mode := int64(stat.Uid), info.Mode()
	var problem string
	switch {
	case owner != int64(os.Geteuid()) && (owner != 0 || !mode.IsDir()):
		problem = "it belongs to another user"
	case mode.IsDir() && (mode&0o002 != 0 || mode&0o020 != 0 && !isOwnGroup(stat.Gid)):
		problem = fmt.Sprintf("mode %04o lets other users write to it; run chmod go-w on it, or use another",
			mode.Perm())
	case mode.IsDir():
		return nil
	case !mode.IsRegular():
		problem = "it is not a regular file"
	case mode&0o077 != 0:
		problem = fmt.Sprintf("mode %04o lets other users in; give it mode 0600", mode.Perm())
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", fs.ErrPermission, problem)
}

// isOwnGroup reports whether gid is the user's private group, which many systems
// let write by default: it has the user's name and no other member.
func isOwnGroup(gid uint32) bool {
	me, err := user.Current()
	groups, _ := os.ReadFile("/etc/group") // os/user cannot list a group's members
	return err == nil && isPrivateGroup(me, gid, string(groups))
}

func isPrivateGroup(me *user.User, gid uint32, groups string) bool {
	line := regexp.MustCompile(fmt.Sprintf(`(?m)^%[1]s:[^:]*:%d:(%[1]s)?$`, regexp.QuoteMeta(me.Username), gid))
	return gid != 0 && me.Gid == fmt.Sprint(gid) && line.MatchString(groups)
}
