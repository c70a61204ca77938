//go:build unix && !aix

package osfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func tryLock(f *os.File) (bool, error) {
	err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("flock", err)
}

// CheckOwned checks that the file is this user's and has no forbidden mode bit.
func CheckOwned(info fs.FileInfo, forbidden fs.FileMode) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || int64(stat.Uid) != int64(os.Geteuid()) {
		return fmt.Errorf("%w: it belongs to another user", fs.ErrPermission)
	}
	if info.Mode()&forbidden != 0 {
		advice := "use a directory of mode 0700"
		if !info.IsDir() {
			advice = "give it mode 0600"
		}
		return fmt.Errorf("%w: mode %04o lets other users in; %s", fs.ErrPermission, info.Mode().Perm(), advice)
	}
	return nil
}

// SyncDir makes the names in a directory survive a loss of power.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
