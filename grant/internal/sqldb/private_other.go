//go:build !unix

package sqldb

import "io/fs"

// Windows has no modes. Its access lists are the operator's to set.
func checkPrivate(fs.FileInfo) error { return nil }
