package proofs_test

import (
	"flag"
	"regexp"
	"strings"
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
		"--against", quoted(built(t, buildAdapter)))
	if err != nil {
		t.Fatal(err)
	}
	t.Log(out)
}

func TestMutatedCorpus(t *testing.T) {
	if testing.Short() {
		t.Skip("each search tries tens of thousands of inputs")
	}
	command, adapter := built(t, buildCommand), built(t, buildAdapter)
	for _, op := range []string{"control.decode", "reply.decode", "address.parse:address"} {
		t.Run(op, func(t *testing.T) {
			out, err := run(".", command, "check", "agree", "--op", op, "--tries=100000",
				"--timeout=1m", "--seed", flag.Lookup("rapid.seed").Value.String(),
				"--against", quoted(command)+" adapter", "--against", quoted(adapter))
			if err != nil {
				t.Fatal(err)
			}
			t.Log(out)
		})
	}
}

func quoted(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }
