package grant

import (
	"fmt"
	"log/slog"

	"github.com/grantwire/grantwire/controlproto"
)

// A Requester is the teammate who asked for a team grant. The zero value is
// invalid.
type Requester struct{ id string }

// ParseRequester takes 1 to 256 bytes of UTF-8 without control characters.
func ParseRequester(s string) (Requester, error) {
	if _, err := controlproto.ParseLabel(s); err != nil || s == "" {
		return Requester{}, fmt.Errorf("%w: want 1 to 256 bytes of UTF-8 without control characters", ErrBadRequester)
	}
	return Requester{s}, nil
}

// Text returns the id byte for byte.
func (r Requester) Text() controlproto.Text { return controlproto.Text(r.id) }

// String returns the id escaped for display.
func (r Requester) String() string { return r.Text().String() }

// LogValue returns what String does.
func (r Requester) LogValue() slog.Value { return r.Text().LogValue() }

// MarshalJSON escapes every invisible character.
func (r Requester) MarshalJSON() ([]byte, error) { return r.Text().MarshalJSON() }

// MarshalText returns the id byte for byte.
func (r Requester) MarshalText() ([]byte, error) { return []byte(r.id), nil }

// UnmarshalText calls [ParseRequester].
func (r *Requester) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRequester(string(text))
	return err
}
