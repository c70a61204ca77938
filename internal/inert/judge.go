package inert

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A Judge holds a writer's outputs against what it writes for ordinary text.
type Judge struct {
	reader   Reader
	template template
}

// ErrForm is ordinary text that the writer gives another structure than before.
var ErrForm = errors.New("its structure is not that of other ordinary text")

// NewJudge starts from the output for one ordinary text. Its error is the reader's.
func NewJudge(r Reader, output string) (*Judge, error) {
	tokens, err := r.Read(output)
	return &Judge{r, newTemplate(tokens)}, err
}

// Learn takes the output for another ordinary text. The tokens that differ are the
// text's own, or hold something such as the time, and are no longer compared.
func (j *Judge) Learn(output string) error {
	tokens, err := j.reader.Read(output)
	if err == nil && !j.template.learn(tokens) {
		return ErrForm
	}
	return err
}

// A Change is how an output differs from an ordinary one. At least one list has a token.
type Change struct{ Lost, Gained []Token }

// Compare returns nil if the text stayed text. Its error is the reader's.
func (j *Judge) Compare(output string) (*Change, error) {
	tokens, err := j.reader.Read(output)
	if err != nil || j.template.matches(tokens) {
		return nil, err
	}
	was, now := j.template.flatten(nil, 0), newTemplate(tokens).flatten(nil, 0)
	// The text's own slots take any value, so they must not take a neighbour's.
	for _, same := range []func(row, row) bool{row.equals, row.allows} {
		for len(was) > 0 && len(now) > 0 && same(was[0], now[0]) {
			was, now = was[1:], now[1:]
		}
		for len(was) > 0 && len(now) > 0 && same(was[len(was)-1], now[len(now)-1]) {
			was, now = was[:len(was)-1], now[:len(now)-1]
		}
	}
	return &Change{Lost: tokensOf(was), Gained: tokensOf(now)}, nil
}

// Excuses reports whether the language has no way to write the text.
func (j *Judge) Excuses(text string) bool {
	return !utf8.ValidString(text) || j.reader.CanSpell != nil && !j.reader.CanSpell(text)
}

// A row is a slot in a list of all that a template nests.
type row struct {
	*slot
	depth int
}

func (t template) flatten(rows []row, depth int) []row {
	for i := range t {
		rows = t[i].parts.flatten(append(rows, row{&t[i], depth}), depth+1)
	}
	return rows
}

func (r row) allows(other row) bool {
	return r.depth == other.depth && r.Kind == other.Kind && (r.own || r.Value == other.Value)
}

func (r row) equals(other row) bool { return !r.own && r.allows(other) }

func tokensOf(rows []row) []Token {
	tokens := make([]Token, len(rows))
	for i, r := range rows {
		if tokens[i] = r.Token; r.own {
			tokens[i].Value = ""
		}
	}
	return tokens
}

// describe lists the first few tokens, in ASCII.
func describe(tokens []Token) (list []string) {
	const most = 6
	for _, t := range tokens[:min(len(tokens), most)] {
		if t.Value == "" || t.Value == t.Kind {
			list = append(list, t.Kind)
		} else {
			list = append(list, fmt.Sprintf("%s %+.30q", t.Kind, t.Value))
		}
	}
	if len(tokens) > most {
		list = append(slices.Clip(list), fmt.Sprintf("and %d more", len(tokens)-most))
	}
	return list
}
