package team

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

// The messages that the package comment describes.
type (
	command struct {
		session   controlproto.SessionID
		challenge string
		action    teamapi.Action
		version   Version    // for Allow, the one that the owner saw
		members   []Teammate // for Allow
	}

	status struct {
		Consent
		challenge string
	}

	request struct {
		session   controlproto.SessionID
		requester Member
		id        RequestID
		key       seal.PublicKey
	}

	// A delivery's requester is in the binding of its seal.
	delivery struct {
		session   controlproto.SessionID
		request   RequestID
		grant     controlproto.GrantID
		expiresAt teamapi.Millis
		sealed    seal.Delivery
	}
)

var (
	memberType    = strict.Parsed(strict.Text(1, 256), grant.ParseRequester, func(m Member) string { return string(m.Text()) })
	teammatesType = strict.List(0, maxMembers, strict.Parsed(strict.Text(1, 320), parseTeammate, Teammate.text))
	versionType   = strict.Int[Version](0, math.MaxInt64)
	nameType      = checked(Name.Check)
	requestIDType = checked(RequestID.Check)

	commandMessage = strict.Define("team-command-v1",
		strict.Required("session", func(c *command) *controlproto.SessionID { return &c.session }, teamapi.SessionID),
		strict.Required("challenge", func(c *command) *string { return &c.challenge }, teamapi.Name),
		strict.Required("action", func(c *command) *teamapi.Action { return &c.action }, teamapi.OwnerAction),
		strict.Required("version", func(c *command) *Version { return &c.version }, versionType),
		strict.Required("members", func(c *command) *[]Teammate { return &c.members }, teammatesType))

	statusMessage = strict.Define("team-status-v1",
		strict.Required("session", func(s *status) *controlproto.SessionID { return &s.Session }, teamapi.SessionID),
		strict.Optional("challenge", func(s *status) *string { return &s.challenge }, teamapi.Name),
		strict.Optional("team", func(s *status) *Name { return &s.Team }, nameType),
		strict.Required("on", func(s *status) *bool { return &s.On }, strict.Bool()),
		strict.Required("version", func(s *status) *Version { return &s.Version }, versionType),
		strict.Required("members", func(s *status) *[]Teammate { return &s.Members }, teammatesType))

	requestMessage = strict.Define("team-request-v1",
		strict.Required("session", func(r *request) *controlproto.SessionID { return &r.session }, teamapi.SessionID),
		strict.Required("requester", func(r *request) *Member { return &r.requester }, memberType),
		strict.Required("request", func(r *request) *RequestID { return &r.id }, requestIDType),
		strict.Required("key", func(r *request) *seal.PublicKey { return &r.key }, teamapi.RequestKey))

	deliveryMessage = strict.Define("team-delivery-v1",
		strict.Required("session", func(d *delivery) *controlproto.SessionID { return &d.session }, teamapi.SessionID),
		strict.Required("request", func(d *delivery) *RequestID { return &d.request }, requestIDType),
		strict.Required("grant", func(d *delivery) *controlproto.GrantID { return &d.grant }, teamapi.GrantID),
		strict.Required("expires", func(d *delivery) *teamapi.Millis { return &d.expiresAt }, teamapi.Time),
		strict.Required("delivery", func(d *delivery) *seal.Delivery { return &d.sealed }, teamapi.Sealed))
)

func checked[S ~string](check func(S) error) strict.Type[S] {
	return strict.Parsed(teamapi.Name, func(s string) (S, error) { return S(s), check(S(s)) }, func(s S) string { return string(s) })
}

// text puts the key first, since it has no space and an id may.
func (t Teammate) text() string { return t.Key.String() + " " + string(t.Member.Text()) }

func parseTeammate(s string) (t Teammate, err error) {
	key, id, _ := strings.Cut(s, " ")
	if t.Key, err = envelope.ParsePublicKey(key); err == nil {
		t.Member, err = grant.ParseRequester(id)
	}
	return t, err
}

func (r request) binding() seal.Team {
	return seal.Team{Session: r.session.String(), Requester: string(r.requester.Text()), Request: string(r.id)}
}

const audience envelope.Audience = "team.grantwire"

func sign[T any](ctx context.Context, signer *envelope.Signer, message *strict.Message[T], value T) (signature string, _ error) {
	data, err := message.SignedBytes(value)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	signed, err := signer.SignBytes(ctx, audience, data)
	if err != nil {
		return "", err
	}
	return signer.PublicKey().String() + " " + signed.Envelope + " " + signed.Signature, nil
}

// verify returns when value was signed, if that was within five minutes of now
// and by a key that trusted accepts. Its only error is [ErrBadSignature].
func verify[T any](ctx context.Context, trusted func(envelope.PublicKey) bool, message *strict.Message[T], value T, signature string) (envelope.UnixTime, error) {
	keyText, rest, _ := strings.Cut(signature, " ")
	var signed envelope.Signed
	signed.Envelope, signed.Signature, _ = strings.Cut(rest, " ")
	key, err := envelope.ParsePublicKey(keyText)
	if err != nil || !trusted(key) {
		return 0, ErrBadSignature
	}
	data, err := message.SignedBytes(value)
	if err != nil {
		return 0, ErrBadSignature
	}
	verifier, err := envelope.NewVerifier(envelope.Config{Audience: audience, Keys: oneKey(key), Nonces: ownReplayCheck{}})
	if err != nil {
		return 0, ErrBadSignature
	}
	sender, err := verifier.VerifyBytes(context.WithoutCancel(ctx), signed, data)
	if err != nil {
		return 0, ErrBadSignature
	}
	return sender.Time, nil
}

func is(want envelope.PublicKey) func(envelope.PublicKey) bool {
	return func(key envelope.PublicKey) bool { return key == want }
}

// oneKey ignores the envelope's address: consent names members by id and key.
type oneKey envelope.PublicKey

func (k oneKey) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) {
	return []envelope.PublicKey{envelope.PublicKey(k)}, nil
}

// ownReplayCheck keeps no nonces, because each message has its own defence
// against replay, and the service must be able to repeat one that was lost.
type ownReplayCheck struct{}

func (ownReplayCheck) Spend(context.Context, envelope.Claim) error { return nil }

// encodeSigned returns a message together with its signature.
func encodeSigned[T any](ctx context.Context, signer *envelope.Signer, message *strict.Message[T], value T) (string, error) {
	signature, err := sign(ctx, signer, message, value)
	if err != nil {
		return "", err
	}
	data, err := message.Encode(value)
	return signature + " " + string(data), err
}

// decodeSigned undoes [encodeSigned], for a message that key signed.
func decodeSigned[T any](ctx context.Context, key envelope.PublicKey, message *strict.Message[T], signed string) (none T, _ error) {
	signature, rest, _ := strings.Cut(signed, " {")
	value, err := message.Decode([]byte("{" + rest))
	if err != nil {
		return none, ErrBadSignature
	}
	if _, err := verify(ctx, is(key), message, value, signature); err != nil {
		return none, err
	}
	return value, nil
}

// claimsKey reports whether a signature names key. It verifies nothing.
func claimsKey(signature string, key envelope.PublicKey) bool {
	return strings.HasPrefix(signature, key.String()+" ")
}
