package shelltools

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

const (
	maxText     = 8192
	maxKeys     = 32
	sendTimeout = 5 * time.Second
)

// The refusals of shell_send's text and keys.
var (
	ErrBadText = errors.New("text: want up to 8192 bytes of UTF-8 with no control character but TAB and LF, " +
		"and none only with keys or enter; set enter to submit a line, since LF does not")
	ErrBadKey = errors.New("keys: want up to 32 of the names in the schema")
)

// SendArgs are the arguments of shell_send.
type SendArgs struct {
	Text        string         `json:"text,omitempty" jsonschema:"up to 8192 bytes; no control character but TAB and LF"`
	Keys        []terminal.Key `json:"keys,omitempty" jsonschema:"up to 32 keys to press after the text"`
	Enter       bool           `json:"enter,omitempty" jsonschema:"press Enter last"`
	OperationID string         `json:"operation_id" jsonschema:"a new version 4 UUID; use the same one to retry"`
}

// Input checks the text and the keys for a grant with these scopes, and returns what they type.
func (a SendArgs) Input(scopes controlproto.Scopes) (terminal.Input, error) {
	in := terminal.Input{Text: a.Text, Keys: slices.Clone(a.Keys)}
	if a.Enter {
		in.Keys = append(in.Keys, terminal.Enter)
	}
	control := func(r rune) bool { return r != '\t' && r != '\n' && unicode.IsControl(r) }
	unknown := func(key terminal.Key) bool { return !slices.Contains(terminal.Keys(), key) }
	switch {
	case len(a.Text)+len(in.Keys) == 0, len(a.Text) > maxText,
		!utf8.ValidString(a.Text), strings.ContainsFunc(a.Text, control),
		strings.HasSuffix(a.Text, "\n") && len(in.Keys) == 0: // the caller expects it to run
		return terminal.Input{}, ErrBadText
	case len(a.Keys) > maxKeys, slices.ContainsFunc(a.Keys, unknown):
		return terminal.Input{}, ErrBadKey
	}
	for i, key := range in.Keys {
		if key == terminal.EndOfInput && !scopes.Has(controlproto.ScopeInterrupt) {
			in.Keys[i] = terminal.EndOfJobInput
		}
	}
	return in, nil
}

type interruptArgs struct {
	OperationID string `json:"operation_id" jsonschema:"a new version 4 UUID; use the same one to retry"`
}

func (t *tools) send(ctx context.Context, g *grant.Grant, args SendArgs) (Receipt, error) {
	in, err := args.Input(g.Scopes())
	if err != nil {
		return Receipt{}, err
	}
	return t.typeOnce(ctx, g, args.OperationID, in)
}

func (t *tools) interrupt(ctx context.Context, g *grant.Grant, args interruptArgs) (Receipt, error) {
	return t.typeOnce(ctx, g, args.OperationID, terminal.Input{Keys: []terminal.Key{terminal.Interrupt}})
}

func (t *tools) typeOnce(ctx context.Context, g *grant.Grant, id string, in terminal.Input) (Receipt, error) {
	return t.operations.Do(ctx, g, id, in, func() (Receipt, error) {
		// A dropped request does not cut the input short, so its retry finds it
		// delivered. The end of the grant does.
		ctx, cancel := context.WithTimeout(g.Context(), sendTimeout)
		defer cancel()
		cursor := t.terminal.End()
		switch err := t.terminal.Type(ctx, in); {
		case errors.Is(err, terminal.ErrNotTyped):
			return Receipt{}, err
		case err != nil:
			return Receipt{"delivery_uncertain", cursor}, nil
		}
		return Receipt{"delivered", cursor}, nil
	})
}
