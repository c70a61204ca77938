package approval

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/unambiguous"
	"github.com/grantwire/grantwire/strict"
)

// MaxJSON bounds an operation's Arguments, and its Extra.
const MaxJSON = 4 << 20

const lifetime = 5 * time.Minute

// An Operation is something to run.
type Operation struct {
	Name      string
	Arguments []byte // one JSON value

	// Extra is JSON for whatever else the runner acts on, if anything.
	Extra []byte
}

// Terms are the authority that an operation runs under. Each may be empty.
type Terms struct {
	Session, Grant, Role string

	// Definition is what gives the operation's name its meaning, such as a tool's
	// description and schema.
	Definition []byte
}

// A Digest names one request, and covers all of it.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// A Request is one operation that waits for a decision. It cannot be changed, and
// the zero value is invalid.
type Request struct {
	content
	digest Digest
}

type content struct {
	id                   []byte
	session, grant, role string
	definition           []byte // its hash
	operation            Operation
	label                string
	expires              int64
}

var requestMessage = strict.Define("approval-request-v1",
	strict.Required("id", func(c *content) *[]byte { return &c.id }, strict.Bytes(16, 16)),
	strict.Required("session", func(c *content) *string { return &c.session }, strict.Text(0, 256)),
	strict.Required("grant", func(c *content) *string { return &c.grant }, strict.Text(0, 256)),
	strict.Required("role", func(c *content) *string { return &c.role }, strict.Text(0, 256)),
	strict.Required("definition", func(c *content) *[]byte { return &c.definition }, strict.Bytes(sha256.Size, sha256.Size)),
	strict.Required("name", func(c *content) *string { return &c.operation.Name }, strict.Text(1, 256)),
	strict.Required("arguments", func(c *content) *[]byte { return &c.operation.Arguments }, strict.Bytes(1, MaxJSON)),
	strict.Optional("extra", func(c *content) *[]byte { return &c.operation.Extra }, strict.Bytes(1, MaxJSON)),
	strict.Required("label", func(c *content) *string { return &c.label }, strict.Text(0, 512)),
	strict.Required("expires", func(c *content) *int64 { return &c.expires }, strict.Int[int64](0, 1<<37)),
)

// Ask makes a new request. The label says who asks, in their own words.
func Ask(op Operation, terms Terms, label string) (Request, error) {
	id, definition := make([]byte, 16), sha256.Sum256(terms.Definition)
	rand.Read(id)
	return newRequest(content{id, terms.Session, terms.Grant, terms.Role, definition[:], op, label, time.Now().Add(lifetime).Unix()})
}

func newRequest(c content) (_ Request, err error) {
	if c.operation.Arguments, err = oneForm("arguments", c.operation.Arguments); err != nil {
		return Request{}, err
	}
	if len(c.operation.Extra) > 0 {
		if c.operation.Extra, err = oneForm("extra", c.operation.Extra); err != nil {
			return Request{}, err
		}
	}
	signed, err := requestMessage.SignedBytes(c)
	if err != nil {
		return Request{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return Request{c, sha256.Sum256(signed)}, nil
}

func oneForm(field string, data []byte) ([]byte, error) {
	if len(data) > MaxJSON {
		return nil, fmt.Errorf("%w: %s: over %d MiB", ErrMalformed, field, MaxJSON>>20)
	}
	if err := unambiguous.Check(data); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrMalformed, field, err)
	}
	return jsontext.AppendFormat(nil, data)
}

// Digest returns the digest of what the request holds and shows.
func (r Request) Digest() Digest { return r.digest }

// ExpiresAt returns the last second at which the request can be decided.
func (r Request) ExpiresAt() time.Time { return time.Unix(r.expires, 0).UTC() }

// Repeats reports whether r asks for the same as earlier, under the same terms.
func (r Request) Repeats(earlier Request) bool {
	a, b := r.operation, earlier.operation
	return r.sameTerms(earlier.content) && a.Name == b.Name && bytes.Equal(a.Arguments, b.Arguments) && bytes.Equal(a.Extra, b.Extra)
}

func (c content) sameTerms(other content) bool {
	return c.session == other.session && c.grant == other.grant && c.role == other.role && bytes.Equal(c.definition, other.definition)
}

// A Description is a request's text as it is, not escaped, for a display of your
// own. What runs comes from [Gate.Spend].
type Description struct{ Name, Arguments, Extra, Session, Grant, Role, Label string }

// Describe returns the request's text.
func (r Request) Describe() Description {
	return Description{r.operation.Name, string(r.operation.Arguments), string(r.operation.Extra), r.session, r.grant, r.role, r.label}
}

// MarshalText returns the request in a form to store or send.
func (r Request) MarshalText() ([]byte, error) { return requestMessage.Encode(r.content) }

// UnmarshalText checks a stored request, and computes its digest again.
func (r *Request) UnmarshalText(text []byte) error {
	c, err := requestMessage.Decode(text)
	if err != nil {
		*r = Request{}
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	*r, err = newRequest(c)
	return err
}
