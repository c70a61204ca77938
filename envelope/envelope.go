package envelope

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
)

const (
	envelopePrefix = "pilot-req-v1|"
	maxAudience    = 64
	audienceRule   = "1 to 64 of a-z, 0-9, dot and dash"
)

// Signed is an envelope and its signature as they travel. Nothing in it can be
// trusted before [Verifier.Verify]. Inside a Pilot payload the keys are
// pilot_envelope and pilot_signature.
type Signed struct {
	Envelope  string `json:"envelope"`
	Signature string `json:"signature"`
}

// An Audience names the service that a request is for, so that the request is
// good nowhere else: 1 to 64 of a-z, 0-9, dot and dash.
type Audience string

// Check reports, ahead of time, what a Signer or Verifier would refuse.
func (a Audience) Check() error {
	if !a.valid() {
		return fmt.Errorf("%w: an audience is %s", ErrMalformed, audienceRule)
	}
	return nil
}

func (a Audience) valid() bool {
	if a == "" || len(a) > maxAudience {
		return false
	}
	for _, c := range []byte(a) {
		if c-'a' > 'z'-'a' && c-'0' > 9 && c != '.' && c != '-' {
			return false
		}
	}
	return true
}

// A Nonce tells one sender's requests apart.
type Nonce [8]byte

func (n Nonce) String() string { return hex.EncodeToString(n[:]) }

// A Hash is a SHA-256 digest.
type Hash [sha256.Size]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

func hashBody(body io.Reader) (sum Hash, err error) {
	h := sha256.New()
	if body != nil {
		if _, err := io.Copy(h, body); err != nil {
			return Hash{}, fmt.Errorf("reading the body: %w", err)
		}
	}
	h.Sum(sum[:0])
	return sum, nil
}

// An Envelope is what a line claims. Anyone can write one: only a [Sender] has
// been verified.
type Envelope struct {
	Address  Address
	Time     UnixTime
	Nonce    Nonce
	BodyHash Hash
	Audience Audience
}

// Parse checks an envelope's syntax, and nothing else.
func Parse(line string) (Envelope, error) {
	var e Envelope
	s := newScanner(line, envelopePrefix)
	e.Address = s.address()
	e.Time = UnixTime(s.number(false, "TIME"+decimalRule))
	s.hex(e.Nonce[:], "NONCE: 16 lower-case hex digits, then a bar")
	s.hex(e.BodyHash[:], "BODYHASH: 64 lower-case hex digits, then a bar")
	e.Audience = Audience(s.peek(maxAudience, true))
	s.advance(string(e.Audience), e.Audience.valid(), "AUDIENCE: "+audienceRule+", then the end")
	if err := s.err("envelope"); err != nil {
		return Envelope{}, err
	}
	return e, nil
}

// String returns the envelope's line.
func (e Envelope) String() string {
	return fmt.Sprintf(envelopePrefix+"%s|%d|%s|%s|%s", e.Address.Hex(), e.Time, e.Nonce, e.BodyHash, e.Audience)
}
