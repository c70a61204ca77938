//go:build (!unix && !windows) || aix

package osfile

import (
	"errors"
	"io/fs"
	"os"
)

// The codecs still build here, for WebAssembly above all.

func tryLock(*os.File) (bool, error) { return false, errors.ErrUnsupported }

// CheckOwned refuses every file.
func CheckOwned(fs.FileInfo, fs.FileMode) error { return errors.ErrUnsupported }

// SyncDir always fails.
func SyncDir(string) error { return errors.ErrUnsupported }
