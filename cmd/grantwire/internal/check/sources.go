package check

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

// sources returns the program's source files, its own first. A module says what it
// has loaded. An adapter usually imports its neighbours in the same language.
func (c *client) sources(ctx context.Context) ([]string, error) {
	if c.Module == "" {
		files := namedFiles(c.Command, ".")
		return append(files, neighbours(files)...), nil
	}
	answers, failure, err := c.ask(ctx, []adapter.Request{{Op: "check.sources"}})
	if err != nil {
		return nil, err
	} else if failure != nil {
		return nil, c.errorf("%s", failure.Message)
	}
	return corpus.Get[[]string](answers[0].Out, "files")
}

// namedFiles returns the files that the words of a shell command name, after any cd.
func namedFiles(command, dir string) (files []string) {
	script, err := syntax.NewParser().Parse(strings.NewReader(filepath.ToSlash(command)), "")
	if err != nil {
		return nil // a pass says that it read no source
	}
	// This expands variables, and refuses to run a command.
	config := &expand.Config{Env: expand.ListEnviron(os.Environ()...)}
	for node := range syntax.Preorder(script) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		words, _ := expand.Fields(config, call.Args...)
		for i, word := range words {
			path := word
			if !filepath.IsAbs(word) {
				path = filepath.Join(dir, word)
			}
			switch info, err := os.Stat(path); {
			case err != nil && i > 0 && words[i-1] == "-c":
				files = append(files, namedFiles(word, dir)...)
			case err != nil:
			case !info.IsDir():
				files = append(files, path)
			case words[0] == "cd":
				dir = path
			}
		}
	}
	return files
}

func neighbours(files []string) (found []string) {
	for _, file := range files {
		entries, _ := os.ReadDir(filepath.Dir(file))
		for _, entry := range entries {
			if ext := filepath.Ext(file); ext != "" && filepath.Ext(entry.Name()) == ext {
				found = append(found, filepath.Join(filepath.Dir(file), entry.Name()))
			}
		}
	}
	return found
}
