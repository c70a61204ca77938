package keyfile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// DefaultApprover returns the user's own key for approvals. It is made on first
// need, as grantwire/approver.pem in [os.UserConfigDir].
func DefaultApprover() (Key, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return Key{}, err
	}
	path := filepath.Join(dir, "grantwire", "approver.pem")
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path); err != nil {
			return Key{}, err
		}
	}
	return Load(path)
}

// create links a whole file into place, so that racing processes agree on one key.
func create(path string) error {
	key, err := Generate(Ed25519)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()
	if err := key.WriteFile(temporary); err != nil {
		return err
	}
	defer os.Remove(temporary)
	if err := os.Link(temporary, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
