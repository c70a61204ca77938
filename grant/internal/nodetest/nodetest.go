// Package nodetest lets a test put questions to a function that runs in Node.
package nodetest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const loop = `
import { createInterface } from "node:readline";
for await (const line of createInterface({ input: process.stdin })) {
  let answers = null;
  try { answers = [await read(Buffer.from(line, "hex").toString())]; } catch {}
  console.log(JSON.stringify(answers));
}`

// Start runs a module that defines read(text), which returns a string or throws. The
// result calls it, and gives nil for a throw. If dir is not empty, the module runs
// there and can import its packages. Without Node or those, the test is skipped.
func Start(t testing.TB, dir, module string) func(text []byte) []string {
	t.Helper()
	_, err := exec.LookPath("node")
	if dir != "" && err == nil {
		_, err = os.Stat(filepath.Join(dir, "node_modules"))
	}
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("needs Node, and npm ci in %q: %v", dir, err)
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"--input-type=module", "-e", module + loop}
	cmd := exec.CommandContext(t.Context(), "node", args...) //nolint:gosec // the test's own script
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	questions, err := cmd.StdinPipe()
	must(err)
	out, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it was killed
	lines := json.NewDecoder(bufio.NewReader(out))
	return func(text []byte) (answers []string) {
		_, err := fmt.Fprintf(questions, "%x\n", text)
		must(err)
		must(lines.Decode(&answers))
		return answers
	}
}

// Tries is a budget for the kit that suits a round trip to Node for each input.
func Tries() int {
	if testing.Short() {
		return 1500
	}
	return 5000
}
