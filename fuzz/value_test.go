package fuzz

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/internal/model"
	"github.com/grantwire/grantwire/seal"
)

// checkValue gives s to every parser of a single value.
func checkValue(t rapid.TB, s string) {
	digits, ok := model.ParseAddress(s)
	if address, err := envelope.ParseAddress(s); agree(t, s, err, ok, envelopeClasses) {
		same(t, "the address", address.String(), model.AddressText(digits))
		same(t, "its digits", address.Hex(), digits)
		same(t, "its numbers", fmt.Sprintf("%04x%08x", address.Network(), address.Node()), digits)
	}
	agree(t, s, envelope.Audience(s).Check(), model.Audience.MatchString(s), envelopeClasses)
	if key, err := envelope.ParsePublicKey(s); agree(t, s, err, model.IsSigningKey(s), []error{envelope.ErrBadKey}) {
		same(t, "the signing key", key.String(), s)
	}
	recipient, ok := model.ParseRecipient(s)
	if key, err := seal.ParsePublicKey(s); agree(t, s, err, ok, []error{seal.ErrBadKey}) {
		same(t, "the seal key", key.String(), s)
		same(t, "its version", string(key.Version()), recipient.Version)
		same(t, "its fingerprint", key.Fingerprint(), recipient.Fingerprint())
	}
	if id, err := controlproto.ParseGrantID(s); agree(t, s, err, model.GrantID.MatchString(s), controlClasses) {
		same(t, "the grant id", id.String(), s)
	}
	if id, err := controlproto.ParseSessionID(s); agree(t, s, err, model.SessionID.MatchString(s), controlClasses) {
		same(t, "the session id", id.String(), s)
	}
	if bearer, err := controlproto.ParseBearer(s); agree(t, s, err, model.IsBearer(s), controlClasses) {
		same(t, "the bearer", bearer.Reveal(), s)
	}
}

func FuzzValue(f *testing.F) {
	for _, in := range inputs(f, "address.parse") {
		f.Add(in.Text("address"))
	}
	for _, in := range inputs(f, "seal.key", "envelope.verify") {
		f.Add(in.Text("public_key"))
	}
	f.Add(grantID)
	f.Add(sessionID)
	f.Fuzz(func(t *testing.T, s string) { checkValue(t, s) })
}

// oddPoint draws an Ed25519 key whose y is near 0 or the prime, where most points
// of small order and all second spellings lie; or is of order 8.
func oddPoint(t *rapid.T) string {
	y := pick(t, "y", make([]byte, 32), append(bytes.Repeat([]byte{0xff}, 31), 0x7f))
	y[0] ^= rapid.ByteRange(0, 20).Draw(t, "offset")
	if rarely(t, "order 8") {
		y = []byte("\xc7\x17\x6a\x70\x3d\x4d\xd8\x4f\xba\x3c\x0b\x76\x0d\x10\x67\x0f\x2a\x20\x53\xfa\x2c\x39\xcc\xc6\x4e\xc7\xfd\x77\x92\xac\x03\x7a")
	}
	y = slices.Clone(y)
	y[31] |= pick[byte](t, "sign", 0, 0x80)
	return model.Std(string(y))
}

func TestValue(t *testing.T) {
	property(t, 20, func(t *rapid.T) {
		var s string
		switch pick(t, "kind", "address", "odd point", "signing key",
			"seal key", "digits", "two networks", "audience", "id") {
		case "address":
			s = model.AddressText(hexOf(t, "address", 6))
		case "digits":
			s = hexOf(t, "address", 6)
		case "two networks":
			s = numeral(t, "network") + pick(t, "groups", ":0001.abcd.1234", ":FFFF.FFFF.FFFF", ":0000.0000.0000")
		case "odd point":
			s = oddPoint(t)
		case "signing key":
			s = maybeRespell(t, model.Std(bytesOf(t, "point", 32)))
		case "seal key":
			s = maybeRespell(t, drawSealKey(t).Recipient().String())
		case "audience":
			s = drawAudience(t)
		case "id":
			s = model.URL(bytesOf(t, "id", pick(t, "size", 16, 24)))
		}
		if rapid.Bool().Draw(t, "spoil") {
			s = spoil(t, s)
		}
		checkValue(t, s)
	})
}
