package controlproto

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/internal/wire"
)

// Peers match on this text too.
const unknownMCPCommand = "unknown mcp command"

// maxErrorText fits any reply even when every byte is escaped.
const maxErrorText = 512

func (v Verb) maxReply() int {
	if v.isMCP() {
		return 16 << 10
	}
	return 4 << 10
}

// A Reply is a host's answer. The zero Reply is a refusal.
type Reply struct {
	OK    bool
	Error Text // why not, when OK is false

	Session SessionID // required after ping
	PID     int

	Bearer   Bearer      // required after grant
	Grants   []GrantInfo // after list
	ShareURL Text        // after rotate; 1,900 bytes of ASCII URL always fit
	Password Password    // after rotate

	result hidden // the JSON that answers a CustomVerb
}

// GrantInfo is one entry of a host's list. Label and Scopes are whatever the
// host says, so that an odd grant on an old host can still be seen and revoked.
type GrantInfo struct {
	ID        GrantID
	Label     Text
	Scopes    []Scope
	CreatedAt time.Time
	ExpiresAt time.Time
	Revoked   bool
	Live      bool
}

// Refusal returns the reply that reports err, in the words that peers expect.
func Refusal(err error) Reply {
	if errors.Is(err, ErrBadPassword) || errors.Is(err, errPasswordForm) {
		err = ErrBadPassword
	}
	return Reply{Error: Text(err.Error())}
}

// Encode returns the reply to verb as one line, with only the fields that
// belong to that verb. If a list is too long it leaves out ended grants, oldest
// first, and never a live one.
func (r Reply) Encode(verb Verb) ([]byte, error) {
	if err := r.checkRequired(verb); err != nil {
		return nil, err
	}
	b := fmt.Appendf(nil, `{"ok":%t`, r.OK)
	b = appendText(b, "id", r.Session.id)
	if r.PID != 0 {
		b = fmt.Appendf(b, `,"pid":%d`, r.PID)
	}
	switch {
	case !r.OK:
		text := r.Error[:min(len(r.Error), maxErrorText)]
		b = appendText(b, "error", strings.ToValidUTF8(string(text), "?"))
	case verb == VerbGrant:
		b = appendText(b, "bearer", r.Bearer.Reveal())
	case verb == VerbRotate:
		if !utf8.ValidString(string(r.ShareURL)) {
			return nil, fmt.Errorf("%w: the share URL must be UTF-8", ErrMalformed)
		}
		b = appendText(b, "share_url", string(r.ShareURL))
		b = appendText(b, "password", r.Password.Reveal())
	case r.result != nil: // its declaration bounds the result
		return fmt.Appendf(b, `,"result":%s}`+"\n", r.result.reveal()), nil
	case verb == VerbList:
		var err error
		if b, err = appendGrants(b, r.Grants); err != nil {
			return nil, err
		}
	}
	if b = append(b, "}\n"...); len(b) > verb.maxReply() {
		return nil, fmt.Errorf("%w: the reply is over %d bytes", ErrTooLarge, verb.maxReply())
	}
	return b, nil
}

func (r Reply) checkRequired(verb Verb) error {
	switch {
	case r.PID < 0 || int64(r.PID) > math.MaxInt32:
		return fmt.Errorf("%w: the reply's pid is negative, or over 2^31-1", ErrMalformed)
	case r.OK && verb == VerbPing && r.Session == SessionID{}:
		return fmt.Errorf("%w: the reply to ping lacks the session id", ErrMalformed)
	case r.OK && verb == VerbGrant && r.Bearer.Reveal() == "":
		return fmt.Errorf("%w: the reply to grant lacks the bearer", ErrMalformed)
	}
	return nil
}

// fits reports whether a yes to verb has a place for every field that is set.
func (r Reply) fits(verb Verb) bool {
	return r.Error == "" &&
		(verb == VerbGrant || r.Bearer.Reveal() == "") &&
		(verb == VerbList || len(r.Grants) == 0) &&
		(verb == VerbRotate || r.ShareURL == "" && r.Password.Reveal() == "")
}

func appendText(b []byte, key, text string) []byte {
	if text == "" {
		return b
	}
	return wire.AppendQuote(append(b, `,"`+key+`":`...), text)
}

func appendGrants(b []byte, grants []GrantInfo) ([]byte, error) {
	const opening = `,"grants":[`
	entries := make([]string, len(grants))
	var ended []int
	// Each entry is followed by a comma or the closing bracket.
	size := len(b) + len(opening) + len("}\n")
	for i, g := range grants {
		var err error
		if entries[i], err = g.encode(); err != nil {
			return nil, err
		}
		if size += len(entries[i]) + 1; !g.Live {
			ended = append(ended, i)
		}
	}
	slices.SortStableFunc(ended, func(i, j int) int { return grants[i].CreatedAt.Compare(grants[j].CreatedAt) })
	for ; size > VerbList.maxReply() && len(ended) > 0; ended = ended[1:] {
		size -= len(entries[ended[0]]) + 1
		entries[ended[0]] = ""
	}
	if size > VerbList.maxReply() {
		return nil, errTooManyToList
	}
	if entries = slices.DeleteFunc(entries, func(e string) bool { return e == "" }); len(entries) == 0 {
		return b, nil
	}
	return append(b, opening+strings.Join(entries, ",")+"]"...), nil
}

func (g GrantInfo) encode() (string, error) {
	created, createdErr := g.CreatedAt.UTC().MarshalText()
	expires, expiresErr := g.ExpiresAt.UTC().MarshalText()
	valid := createdErr == nil && expiresErr == nil && g.ID != GrantID{} && utf8.ValidString(string(g.Label))
	scopes := make([]string, len(g.Scopes))
	for i, scope := range g.Scopes {
		valid = valid && utf8.ValidString(string(scope))
		scopes[i] = string(wire.AppendQuote(nil, string(scope)))
	}
	if !valid {
		return "", fmt.Errorf("%w: a listed grant needs an id, text in UTF-8, and years from 0 to 9999", ErrMalformed)
	}
	const form = `{"grant_id":"%s","label":%s,"scopes":[%s],"created_at":"%s","expires_at":"%s","revoked":%t,"live":%t}`
	label := wire.AppendQuote(nil, string(g.Label))
	return fmt.Sprintf(form, g.ID, label, strings.Join(scopes, ","), created, expires, g.Revoked, g.Live), nil
}
