package adapter

import (
	"crypto/rand"
	_ "embed"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
)

// Each of these makes an adapter of a file of plain functions.
var (
	//go:embed module.cjs
	nodeHost string
	//go:embed module.py
	pythonHost string
)

// ErrLanguage is a module in no language that can be run.
var ErrLanguage = errors.New("a module must be JavaScript (.js, .mjs, .cjs) or Python (.py)")

// CheckModule returns [ErrLanguage] for a file that [StartModule] cannot run.
func CheckModule(path string) error {
	_, err := interpreter(path)
	return err
}

func interpreter(path string) (*exec.Cmd, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".js", ".mjs", ".cjs":
		return program("node", "-e", nodeHost), nil
	case ".py":
		return program(python, "-B", "-c", pythonHost), nil
	}
	return nil, ErrLanguage
}

// StartModule runs a file of plain functions as an adapter for the check operations.
// The module may print, so each answer has a mark that no text will guess.
func StartModule(path string) (*Process, error) {
	cmd, err := interpreter(path)
	if err != nil {
		return nil, err
	}
	mark := rand.Text()[:12]
	// Not arguments, which a module might take for its own.
	cmd.Env = append(cmd.Environ(), "GRANTWIRE_MODULE="+path, "GRANTWIRE_MARK="+mark)
	return start(cmd, mark)
}
