package approval

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

// How long a request can wait for a decision.
const (
	DefaultLifetime = 5 * time.Minute
	MaxLifetime     = 7 * 24 * time.Hour // unless a [Host] holds it
)

// A Digest names one request, and covers all of it.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ParseDigest reads 64 hex digits.
func ParseDigest(s string) (Digest, error) {
	data, err := hex.DecodeString(s)
	if err != nil || len(data) != sha256.Size {
		return Digest{}, errors.New("a digest is 64 hex digits")
	}
	return Digest(data), nil
}

// A Request is one operation that waits for a decision. It cannot be changed, and
// the zero value is invalid.
type Request struct {
	content
	digest Digest
}

type content struct {
	storedTerms
	id             []byte
	operation      Operation
	label          string
	asked, expires int64
	previous       []byte
	recorder       envelope.PublicKey
	question       []byte
}

var (
	hashType = strict.Bytes(sha256.Size, sha256.Size)
	timeType = strict.Int[int64](0, 1<<37)
	nameType = strict.Text(0, 256)
	keyType  = strict.Text(44, 44)
)

var requestMessage = strict.Define("approval-request-v1",
	strict.Required("id", func(c *content) *[]byte { return &c.id }, strict.Bytes(16, 16)),
	strict.Required("session", func(c *content) *string { return &c.session }, nameType),
	strict.Required("grant", func(c *content) *string { return &c.grant }, nameType),
	strict.Required("role", func(c *content) *string { return &c.role }, nameType),
	strict.Required("definition", func(c *content) *[]byte { return &c.definition }, hashType),
	strict.Required("name", func(c *content) *string { return &c.operation.Name }, strict.Text(1, 256)),
	strict.Required("arguments", func(c *content) *[]byte { return &c.operation.Arguments }, strict.Bytes(1, MaxJSON)),
	strict.Optional("extra", func(c *content) *[]byte { return &c.operation.Extra }, strict.Bytes(1, MaxJSON)),
	strict.Required("label", func(c *content) *string { return &c.label }, strict.Text(0, 512)),
	strict.Required("expires", func(c *content) *int64 { return &c.expires }, timeType),

	strict.Added("service", func(c *content) *string { return &c.service }, nameType),
	strict.Added("asked", func(c *content) *int64 { return &c.asked }, timeType),
	strict.Added("subject", func(c *content) *string { return &c.subject }, strict.Text(0, 512)),
	strict.Added("approvers", func(c *content) *[]string { return &c.approvers },
		strict.List(1, maxApprovers, keyType)),
	strict.Added("quorum", func(c *content) *int { return &c.quorum }, strict.Int(2, maxApprovers)),
	strict.Added("previous", func(c *content) *[]byte { return &c.previous }, hashType),
	strict.Added("recorder", func(c *content) *envelope.PublicKey { return &c.recorder },
		strict.Parsed(keyType, envelope.ParsePublicKey, envelope.PublicKey.String)),
	strict.Added("question", func(c *content) *[]byte { return &c.question }, strict.Bytes(1, MaxJSON)),
)

// An Option changes the request that [Ask] makes.
type Option func(*content)

// Lifetime sets how long the request can wait, in place of [DefaultLifetime].
func Lifetime(d time.Duration) Option {
	return func(c *content) { c.expires = c.asked + int64(d/time.Second) }
}

// After makes the request the next step of an earlier one, whose operation asked for input.
// The question is JSON, and is shown above the operation's Extra, which answers it.
func After(previous Digest, question []byte) Option {
	return func(c *content) { c.previous, c.question = previous[:], question }
}

// RecordedBy is for a [Host], and names the key that will sign the request's [Record].
// No [Gate] spends such a request, since the host does.
func RecordedBy(key envelope.PublicKey) Option {
	return func(c *content) { c.recorder = key }
}

// Ask makes a new request. The label says who asks, in their own words.
func Ask(op Operation, terms Terms, label string, options ...Option) (Request, error) {
	if terms.Service == "" {
		return Request{}, fmt.Errorf("%w: set Terms.Service to a name for this service, "+
			"so that a yes cannot run at another", ErrMalformed)
	}
	c := content{
		storedTerms: terms.stored(), id: make([]byte, 16), operation: op, label: label, asked: time.Now().Unix(),
	}
	rand.Read(c.id)
	Lifetime(DefaultLifetime)(&c)
	for _, option := range options {
		option(&c)
	}
	return newRequest(c)
}

func newRequest(c content) (_ Request, err error) {
	switch lifetime := c.lifetime(); {
	case lifetime < 1:
		return Request{}, fmt.Errorf("%w: its lifetime must be a second or more", ErrMalformed)
	case c.hasHost(): // which has its own limit, and counts decisions
	case lifetime > int64(MaxLifetime/time.Second):
		return Request{}, fmt.Errorf("%w: its lifetime is over seven days", ErrMalformed)
	case c.quorum != 0:
		return Request{}, fmt.Errorf("%w: a Gate takes one decision, so the quorum must be 1", ErrMalformed)
	}
	if c.operation, err = c.operation.oneForm(); err != nil {
		return Request{}, err
	}
	if len(c.question) > 0 {
		if c.question, err = questionForm(c.question); err != nil {
			return Request{}, err
		}
	}
	signed, err := requestMessage.SignedBytes(c)
	if err != nil {
		return Request{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return Request{c, sha256.Sum256(signed)}, nil
}

func (c content) hasHost() bool { return c.recorder != envelope.PublicKey{} }

// lifetime is in seconds.
func (c content) lifetime() int64 {
	if c.asked == 0 {
		return int64(DefaultLifetime / time.Second)
	}
	return c.expires - c.asked
}

// Digest returns the digest of what the request holds and shows.
func (r Request) Digest() Digest { return r.digest }

// AskedAt returns when the request was made.
func (r Request) AskedAt() time.Time { return time.Unix(r.expires-r.lifetime(), 0).UTC() }

// ExpiresAt returns the last second at which the request can be approved.
func (r Request) ExpiresAt() time.Time { return time.Unix(r.expires, 0).UTC() }

// Life returns the request's life before any decision.
func (r Request) Life() lifecycle.Life {
	grace := min(r.lifetime(), int64(DefaultLifetime/time.Second))
	return lifecycle.New(lifecycle.Digest(r.digest), cmp.Or(r.quorum, 1), r.expires, grace)
}

// A Description is a request's text as it is, not escaped, for a display of your
// own. What runs comes from [Gate.Spend].
type Description struct {
	Name, Arguments, Extra string

	Service, Session, Grant, Role, Subject string

	Label string // unverified

	Approvers []string // public keys, if only these may decide
	Quorum    int      // 1 or more
	Previous  Digest   // of the step before, or zero
	Question  string   // JSON that the step before asked, and Extra answers
}

// Describe returns the request's text.
func (r Request) Describe() Description {
	d := Description{
		Name: r.operation.Name, Arguments: string(r.operation.Arguments), Extra: string(r.operation.Extra),
		Service: r.service, Session: r.session, Grant: r.grant, Role: r.role, Subject: r.subject, Label: r.label,
		Approvers: append([]string(nil), r.approvers...), Quorum: cmp.Or(r.quorum, 1), Question: string(r.question),
	}
	copy(d.Previous[:], r.previous)
	return d
}

func (r Request) copyOperation() Operation {
	return Operation{r.operation.Name, bytes.Clone(r.operation.Arguments), bytes.Clone(r.operation.Extra)}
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
