package proofs_test

import (
	"regexp"
	"testing"
)

// The operations that the specification answers in full.
const answered = "control.decode,control.decode-no-legacy,grant.encode,control.encode,reply.decode,reply.encode,address.parse"

func TestTheorems(t *testing.T) {
	needLean(t)
	if _, err := run(".", "lake", "build"); err != nil {
		t.Error(err)
	}
	// Audit.lean sees every declaration, but an example leaves none.
	banned := regexp.MustCompile(`sorry|\badmit\b|(?m:^axiom)|native|bv_decide|implemented_by|skipKernelTC`)
	for name, text := range leanSources() {
		if word := banned.FindString(text); word != "" {
			t.Errorf("%s has %q", name, word)
		}
	}
}

func TestCorpus(t *testing.T) {
	out, err := run(".", built(t, buildCommand), "replay", "--timeout=1m", "--require", answered,
		"--against", "'"+built(t, buildAdapter)+"'")
	if err != nil {
		t.Fatal(err)
	}
	t.Log(out)
}
