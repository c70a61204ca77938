// Package corpus reads cases in the format of docs/corpus.md. It knows no
// operation, so any module can keep cases of its own.
package corpus

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/grantwire/grantwire"
)

const maxFile = 16 << 20

// An Op names an adapter operation, such as control.decode.
type Op string

// A Class names a kind of refusal, such as bad-label.
type Class string

// A Tag says what is at stake in a case. It may be empty.
type Tag string

// The tags.
const (
	Security   Tag = "security"
	Strictness Tag = "strictness"
	Spelling   Tag = "spelling"
)

// Tags lists the tags, most serious first.
var Tags = []Tag{Security, Strictness, Spelling}

// A Case is one input and the right answer: either Want or Reject.
type Case struct {
	ID     string `json:"id"`
	Op     Op     `json:"op"`
	Tag    Tag    `json:"tag,omitempty"`
	Why    string `json:"why"`
	In     Values `json:"in"`
	Want   Values `json:"want,omitzero"`
	Reject Class  `json:"reject,omitempty"`

	// OpenWith holds the key that opens a random output. No adapter sees it.
	OpenWith Values `json:"open_with,omitzero"`
}

// Check returns an error if c is not a valid case.
func (c Case) Check() error {
	switch {
	case c.ID == "" || c.Op == "" || c.In == nil:
		return errors.New(`a case needs "id", "op" and "in"`)
	case (c.Want == nil) == (c.Reject == ""):
		return errors.New(`a case needs one of "want" and "reject"`)
	case c.Tag != "" && !slices.Contains(Tags, c.Tag):
		return fmt.Errorf(`"tag" must be one of %v`, Tags)
	}
	return nil
}

// Builtin returns the built-in cases of these operations, or all of them if
// none is named. It fails rather than return no case.
func Builtin(ops ...Op) ([]Case, error) {
	cases, err := Load(grantwire.Corpus())
	if len(ops) > 0 {
		cases = slices.DeleteFunc(cases, func(c Case) bool { return !slices.Contains(ops, c.Op) })
	}
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("the corpus has no case for %v", ops)
	}
	return cases, err
}

// Load reads every .jsonl file in fsys, at any depth. It skips hidden files and
// folders.
func Load(fsys fs.FS) ([]Case, error) {
	var all []Case
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		hidden := entry.Name()[0] == '.'
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !strings.EqualFold(path.Ext(name), ".jsonl") {
			return nil
		}
		f, err := fsys.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		text, err := ReadText(f)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		cases, err := Parse(name, text)
		all = append(all, cases...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// ReadText reads a file in UTF-8 or, behind a byte order mark, UTF-16.
func ReadText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("it is over %d MiB", maxFile>>20)
	}
	return text, err
}

// Lines cuts text at each LF, CRLF or CR, and trims each line.
func Lines(text []byte) []string {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

// Parse reads the text of one file. Its errors start with name and a line.
func Parse(name string, text []byte) ([]Case, error) {
	var cases []Case
	firstLine := map[string]int{}
	for i, line := range Lines(text) {
		n := i + 1
		if line == "" {
			continue
		}
		var c Case
		// A misspelt "tag" would quietly take the case out of a run by tag.
		err := json.Unmarshal([]byte(line), &c, json.RejectUnknownMembers(true))
		if unknown, ok := errors.AsType[*json.SemanticError](err); ok && errors.Is(err, json.ErrUnknownName) {
			return nil, fmt.Errorf("%s:%d: a case has no key %q", name, n, unknown.JSONPointer.LastToken())
		} else if err != nil {
			return nil, fmt.Errorf("%s:%d: want one case a line, as JSON in UTF-8: %w", name, n, err)
		}
		if err := c.Check(); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, n, err)
		}
		if first, seen := firstLine[c.ID]; seen {
			return nil, fmt.Errorf("%s:%d: line %d has the same id", name, n, first)
		}
		firstLine[c.ID] = n
		cases = append(cases, c)
	}
	return cases, nil
}
