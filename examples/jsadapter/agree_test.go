package jsadapter_test

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// The two decoders accept the same inputs, and read them alike.
func TestDecodersAgree(t *testing.T) {
	if needNode(t); testing.Short() {
		t.Skip("searches each decoder")
	}
	grantwire := filepath.Join(t.TempDir(), "grantwire.exe")
	//nolint:gosec // our own path
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", grantwire, "../../cmd/grantwire").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for op, tries := range map[string]string{
		"control.decode": "20000", "address.parse:address": "5000", "reply.decode": "20000", "mcp.read:body": "20000",
		"envelope.verify:envelope": "1500", "verdict.verify:verdict": "1500", "seal.open:delivery": "1500", // WebCrypto is slow
	} {
		//nolint:gosec // built above
		check := exec.CommandContext(t.Context(), grantwire, "check", "agree", "--op", op, "--tries="+tries,
			"--against", grantwire+" adapter", "--against", "node adapter.mjs")
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", op, err, out)
		}
	}
}
