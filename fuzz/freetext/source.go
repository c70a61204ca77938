package freetext

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/grantwire/grantwire/internal/search"
)

// packageDir is where a test starts, before it can change directory.
var packageDir, _ = os.Getwd()

// sourceWords reads the test's own package, and then the packages that it imports,
// since a test usually wraps a codec that is defined elsewhere.
var sourceWords = sync.OnceValue(func() []string {
	const importedWords = 600
	entries, _ := os.ReadDir(packageDir)
	var own []string
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".go" {
			own = append(own, filepath.Join(packageDir, entry.Name()))
		}
	}
	const importsFormat = `{{range .Imports}}{{println .}}{{end}}{{range .TestImports}}{{println .}}{{end}}` +
		`{{range .XTestImports}}{{println .}}{{end}}`
	imports := slices.DeleteFunc(goList(importsFormat, "."), func(path string) bool {
		return path == "C" || path == "pgregory.net/rapid" ||
			strings.HasSuffix(path, "/fuzz/freetext") || strings.HasSuffix(path, "/fuzz/readers")
	})
	// Each line starts with 0 or 1, so that the test's own module sorts first.
	const filesFormat = `{{if not .Standard}}{{range .GoFiles}}{{if and $.Module $.Module.Main}}0{{else}}1{{end}}` +
		`{{$.Dir}}/{{println .}}{{end}}{{end}}`
	files := goList(filesFormat, append([]string{"-find", "."}, imports...)...)
	slices.Sort(files)
	var imported []string
	for _, file := range files {
		if file = filepath.Clean(file[1:]); filepath.Dir(file) != packageDir {
			imported = append(imported, file)
		}
	}
	words := search.SourceWords(imported...)
	return append(search.SourceWords(own...), words[:min(len(words), importedWords)]...)
})

// goList returns no lines if the go command is missing or fails. A pass says how
// many words were read.
func goList(format string, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list", "-e", "-f", format}, args...)...) //nolint:gosec // import paths
	cmd.Dir, cmd.Env = packageDir, append(os.Environ(), "GOPROXY=off")
	out, _ := cmd.Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}
