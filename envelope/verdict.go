package envelope

import (
	"crypto/sha256"
	"fmt"
)

const verdictPrefix = "pilot-verdict-v1|"

// A Verdict is what a registry's line claims about one envelope, yes or no.
// Only an [Approval] is a verified yes.
type Verdict struct {
	EnvelopeHash Hash
	Address      Address
	Valid        bool
	Standing
	VerifiedAt UnixTime
}

// Standing is what a registry knows of a node. Member says whether it is in its
// address's network; if not, it is denied. A zero number means unknown.
type Standing struct {
	Online, Member bool
	LastSeen       UnixTime
	KeyGeneration  int64
}

// ParseVerdict checks a verdict's syntax, and nothing else.
func ParseVerdict(line string) (Verdict, error) {
	var v Verdict
	s := newScanner(line, verdictPrefix)
	s.hex(v.EnvelopeHash[:], "ENVHASH: 64 lower-case hex digits, then a bar")
	v.Address = s.address()
	v.Valid = s.flag("VALID: 0 or 1")
	v.Online = s.flag("ONLINE: 0 or 1")
	v.Member = s.flag("MEMBER: 0 or 1")
	v.LastSeen = UnixTime(s.number(false, "LASTSEEN"+decimalRule))
	v.KeyGeneration = s.number(false, "KEYGEN"+decimalRule)
	v.VerifiedAt = UnixTime(s.number(true, "VERIFIEDAT"+decimalRule+", then the end"))
	if err := s.err("verdict"); err != nil {
		return Verdict{}, err
	}
	return v, nil
}

// String returns the verdict's line.
func (v Verdict) String() string {
	flag := map[bool]int{true: 1}
	return fmt.Sprintf(verdictPrefix+"%s|%s|%d|%d|%d|%d|%d|%d", v.EnvelopeHash, v.Address.Hex(),
		flag[v.Valid], flag[v.Online], flag[v.Member], v.LastSeen, v.KeyGeneration, v.VerifiedAt)
}

func (v Verdict) approves(e Envelope) error {
	switch {
	case v.EnvelopeHash != sha256.Sum256([]byte(e.String())):
		return fmt.Errorf("%w: the hash differs", ErrWrongEnvelope)
	case !v.Valid:
		return &DeniedError{v}
	case v.Address != e.Address:
		return fmt.Errorf("%w: the address differs", ErrWrongEnvelope)
	case !v.Member:
		return &DeniedError{v}
	}
	return nil
}

// SignedVerdict is a verdict and its signature as they travel.
type SignedVerdict struct {
	Verdict   string `json:"verdict"`
	Signature string `json:"verdict_sig"`
	KeyID     KeyID  `json:"verdict_kid"`
}

// A KeyID names one of a registry's keys.
type KeyID string

// A Keyring holds the registry keys that are trusted.
type Keyring map[KeyID]PublicKey

// Verify checks that a trusted key said yes about e. A signed no is an error,
// of type [*DeniedError], so that it cannot pass for success. So is a valid
// signature by a node that is not a member of its address's network.
//
// A registry checks neither audience, body nor replay. To accept a request,
// use a [Verifier] with a [Registry].
func (k Keyring) Verify(signed SignedVerdict, e Envelope) (Approval, error) {
	v, err := ParseVerdict(signed.Verdict)
	if err != nil {
		return Approval{}, err
	}
	sig, err := parseSignature(signed.Signature)
	if err != nil {
		return Approval{}, err
	}
	key, ok := k[signed.KeyID]
	if !ok {
		return Approval{}, fmt.Errorf("%w: the verdict's key id is not in the keyring", ErrBadKey)
	}
	if !key.verify(signed.Verdict, sig, Accelerator{}) {
		return Approval{}, fmt.Errorf("%w: the registry's key did not sign this verdict", ErrBadSignature)
	}
	if err := v.approves(e); err != nil {
		return Approval{}, err
	}
	return Approval{v}, nil
}

// An Approval is a registry's yes that [Keyring.Verify] has checked. The zero value
// approves nothing. For a person's yes to a call, see package approval.
type Approval struct{ verdict Verdict }

// Verdict returns what the registry said.
func (a Approval) Verdict() Verdict { return a.verdict }

// A DeniedError is a no that [Keyring.Verify] has checked. It matches
// [ErrDenied].
type DeniedError struct{ Verdict Verdict }

func (e *DeniedError) Error() string {
	if e.Verdict.Valid {
		return ErrDenied.Error() + ": the sender is not a member of its address's network"
	}
	return ErrDenied.Error()
}

func (*DeniedError) Unwrap() error { return ErrDenied }
