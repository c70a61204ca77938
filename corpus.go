// Package grantwire holds the toolkit's corpus. The codecs are in packages
// controlproto, envelope and seal.
package grantwire

import (
	"embed"
	"io/fs"
)

//go:embed testdata/corpus/*.jsonl
var corpus embed.FS

// Corpus returns the corpus files, under testdata/corpus. docs/corpus.md gives
// their format.
func Corpus() fs.FS { return corpus }
