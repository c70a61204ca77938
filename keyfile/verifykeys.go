package keyfile

import "github.com/grantwire/grantwire/envelope"

// LoadVerifyKeys returns the public Ed25519 key in each file, such as those of approvers.
func LoadVerifyKeys(paths ...string) ([]envelope.PublicKey, error) {
	keys := make([]envelope.PublicKey, len(paths))
	for i, path := range paths {
		key, err := Load(path)
		if err != nil {
			return nil, err
		}
		if keys[i], err = key.VerifyKey(); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
