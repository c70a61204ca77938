package freetext_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// The second worked example: a tool that opens a path for a tenant. The
// authority is whose file was read, and each file holds its owner's name.

type tenant string

type readFunc func(dir string, who tenant, name string) ([]byte, error)

// readJoined lets name climb out of the tenant's directory. DirFS keeps it
// within the test's own.
func readJoined(dir string, who tenant, name string) ([]byte, error) {
	return fs.ReadFile(os.DirFS(dir), path.Join(string(who), name))
}

func readInRoot(dir string, who tenant, name string) ([]byte, error) {
	root, err := os.OpenRoot(filepath.Join(dir, string(who)))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(name)
}

func fileTool(t *testing.T, read readFunc) freetext.Codec[tenant] {
	dir, tenants := t.TempDir(), []tenant{"red", "blue"}
	for _, who := range tenants {
		home := filepath.Join(dir, string(who))
		if err := os.Mkdir(home, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(home, "notes.txt"), []byte(who), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return freetext.Codec[tenant]{
		Authority: rapid.SampledFrom(tenants),
		Ordinary:  rapid.Just("notes.txt"),
		Encode:    func(who tenant, name string) ([]byte, error) { return read(dir, who, name) },
		Decode:    func(content []byte) []tenant { return []tenant{tenant(content)} },
	}
}

func TestFileToolWithJoin(t *testing.T) {
	if name := reportedText(t, mustFail(t, fileTool(t, readJoined))); !strings.HasPrefix(name, "../") {
		t.Errorf("the reported path is %q, want one that starts by climbing", name)
	}
}

func TestFileToolWithRoot(t *testing.T) {
	freetext.Check(t, fileTool(t, readInRoot))
}
