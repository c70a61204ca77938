package sqldb

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// createPrivate makes a SQLite file if there is none, checks that no other user
// can read or replace it or the files that SQLite keeps beside it, and returns its
// path with links resolved.
//
// It never opens a file that exists: closing it would drop every lock that this
// process holds on it. SQLite gives the files that it makes the database's mode.
func createPrivate(path string) (resolved string, _ error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a directory; name a file in it", path)
	}
	if err := checkDir(path); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	if resolved, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	if err := checkDir(resolved); err != nil {
		return "", err
	}
	for _, suffix := range []string{"", "-wal", "-shm", "-journal"} {
		info, err := os.Lstat(resolved + suffix)
		if err == nil {
			err = checkPrivate(info)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("%s: %w", resolved+suffix, err)
		}
	}
	return resolved, nil
}

func checkDir(file string) error {
	info, err := os.Stat(filepath.Dir(file))
	if err == nil {
		err = checkPrivate(info)
	}
	if err != nil {
		return fmt.Errorf("the directory of %s: %w", file, err)
	}
	return nil
}
