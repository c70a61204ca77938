//go:build unix

package sqlstore

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// checkPrivate refuses a sticky directory such as /tmp too: there, another user
// could make the -wal file first, and so write to the database.
func checkPrivate(info fs.FileInfo) error {
	owner, mode := int64(info.Sys().(*syscall.Stat_t).Uid), info.Mode()
	var problem string
	switch {
	case owner != int64(os.Geteuid()) && (owner != 0 || !mode.IsDir()):
		problem = "it belongs to another user"
	case mode.IsDir() && mode&0o022 != 0:
		problem = fmt.Sprintf("mode %04o lets other users write to it; run chmod go-w on it, or use another", mode.Perm())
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
