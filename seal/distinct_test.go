package seal

import (
	"testing"

	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/strict"
)

// No two bindings give the same bytes, whether of one kind or of two.
func TestBindingsAreDistinct(t *testing.T) {
	type pair struct{ first, second string }
	message := strict.Define("pair-v1",
		strict.Required("first", func(p *pair) *string { return &p.first }, strict.Text(0, 512)),
		strict.Required("second", func(p *pair) *string { return &p.second }, strict.Text(0, 512)))
	for _, version := range []Version{V2, V3} {
		freetext.Distinct(t, freetext.Joiner{
			Fields: []string{"session", "ann", "request"},
			Words:  []string{"mcp-team:"},
			// The last field picks the kind, so that a shifted boundary crosses from one to another.
			Join: func(f []string) ([]byte, error) {
				switch f[2] {
				case "":
					return Vault{f[0], f[1]}.encode(version)
				case "x":
					return Bind(message, pair{f[0], f[1]}).encode(version)
				}
				return Team{f[0], f[1], f[2]}.encode(version)
			},
		})
	}
}
