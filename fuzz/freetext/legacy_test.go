package freetext_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// The first worked example: the grant line of shell.online 0.21.0.

type grant struct {
	Scopes string
	TTL    int
}

var presets = []string{"observe", "control", "controlInterrupt"} // each holds the one before

func encodeLegacy(g grant, label string) ([]byte, error) {
	return fmt.Appendf(nil, "mcp grant %s %s %d\n", label, g.Scopes, g.TTL), nil
}

// decodeLegacy reads one line, as that host did, and splits it on white space.
func decodeLegacy(wire []byte) []grant {
	line, _, _ := strings.Cut(string(wire), "\n")
	f := strings.Fields(line)
	if len(f) < 4 || f[0] != "mcp" || f[1] != "grant" || !slices.Contains(presets, f[3]) {
		return nil
	}
	g := grant{Scopes: f[3]}
	if len(f) > 4 {
		var err error
		if g.TTL, err = strconv.Atoi(f[4]); err != nil || g.TTL < 0 {
			return nil
		}
	}
	return []grant{g}
}

var grants = rapid.Custom(func(t *rapid.T) grant {
	return grant{rapid.SampledFrom(presets).Draw(t, "scopes"), rapid.IntRange(1, 86400).Draw(t, "ttl")}
})

var legacy = freetext.Codec[grant]{
	Authority: grants,
	Encode:    encodeLegacy,
	Decode:    decodeLegacy,
	Widens: func(asked, got grant) bool {
		return slices.Index(presets, got.Scopes) > slices.Index(presets, asked.Scopes)
	},
}

func TestLegacyGrant(t *testing.T) {
	report := mustFail(t, legacy)
	label := reportedText(t, report)
	if len(label) > len("a control 1") {
		t.Errorf("the label %q is not the shortest", label)
	}
	wire, _ := encodeLegacy(grant{"observe", 900}, label)
	if got := decodeLegacy(wire); len(got) != 1 || got[0].Scopes != "control" {
		t.Errorf("the label %q turns observe into %v, want control", label, got)
	}
	if !strings.Contains(report, "widened authority") {
		t.Errorf("the report does not say that authority widened:\n%s", report)
	}
}
