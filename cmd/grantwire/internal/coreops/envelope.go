package coreops

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/hook"
)

func parseAddress(in *adapter.Inputs, out corpus.Values) error {
	address, err := envelope.ParseAddress(in.Text("address"))
	out.SetText("address", address.String())
	out.SetText("hex", address.Hex())
	return err
}

func signEnvelope(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := readSeed(in)
	address, addressErr := envelope.ParseAddress(in.Text("address"))
	audience, body := envelope.Audience(in.Text("audience")), in.Text("body")
	seconds, timeErr := strconv.ParseInt(in.Text("time"), 10, 64) // the signer refuses a negative one
	var nonce envelope.Nonce
	raw, _ := hex.DecodeString(in.Text("nonce"))
	copy(nonce[:], raw)
	if timeErr != nil || fmt.Sprint(seconds) != in.Text("time") || nonce.String() != in.Text("nonce") {
		return fmt.Errorf("%w: time and nonce must be spelled as in an envelope", envelope.ErrMalformed)
	}
	signer, err := envelope.NewSigner(address, key)
	if err := cmp.Or(keyErr, addressErr, err); err != nil {
		return err
	}
	signer.Now = clockAt(seconds)
	signed, err := signer.Sign(hook.WithNonce(context.Background(), nonce), audience, strings.NewReader(body))
	out.SetText("envelope", signed.Envelope)
	out.SetText("signature", signed.Signature)
	return err
}

func verifyEnvelope(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := envelope.ParsePublicKey(in.Text("public_key"))
	signed, body := readSigned(in), in.Text("body")
	verifier, err := envelope.NewVerifier(envelope.Config{
		Audience: envelope.Audience(in.Text("audience")),
		Keys:     onlyKey(key),
		Nonces:   envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 1, UnsafeSkipWarmUp: true}),
		Now:      clockAt(in.Int("now")),
	})
	if err := cmp.Or(keyErr, err); err != nil {
		return err
	}
	sender, err := verifier.Verify(context.Background(), signed, strings.NewReader(body))
	out.SetText("address", sender.Address.String())
	adapter.SetInt(out, "time", sender.Time)
	out.SetText("nonce", sender.Nonce.String())
	return err
}

func verifyVerdict(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := envelope.ParsePublicKey(in.Text("public_key"))
	return cmp.Or(keyErr, checkVerdict(in, out, envelope.Keyring{"only": key}, "only"))
}

func verifyVerdictByKeyring(in *adapter.Inputs, out corpus.Values) error {
	keyring := envelope.Keyring{}
	var keyErr error
	for _, entry := range in.Objects("keys") {
		key, err := envelope.ParsePublicKey(entry.Text("public_key"))
		keyring[envelope.KeyID(entry.Text("kid"))], keyErr = key, cmp.Or(keyErr, err)
	}
	return cmp.Or(keyErr, checkVerdict(in, out, keyring, envelope.KeyID(in.Text("kid"))))
}

func verdictApproves(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := envelope.ParsePublicKey(in.Text("public_key"))
	_, err := readVerdict(in, envelope.Keyring{"only": key}, "only")
	if corpus.Set(out, "approved", err == nil); errors.Is(err, envelope.ErrDenied) {
		err = nil
	}
	return cmp.Or(keyErr, err)
}

func readVerdict(in *adapter.Inputs, keyring envelope.Keyring, id envelope.KeyID) (envelope.Approval, error) {
	signed := envelope.SignedVerdict{Verdict: in.Text("verdict"), Signature: in.Text("signature"), KeyID: id}
	e, err := envelope.Parse(in.Text("envelope"))
	if err != nil {
		return envelope.Approval{}, err
	}
	return keyring.Verify(signed, e)
}

func checkVerdict(in *adapter.Inputs, out corpus.Values, keyring envelope.Keyring, id envelope.KeyID) error {
	approval, err := readVerdict(in, keyring, id)
	v := approval.Verdict()
	if denied, ok := errors.AsType[*envelope.DeniedError](err); ok {
		v, err = denied.Verdict, nil
	}
	out.SetText("address", v.Address.String())
	corpus.Set(out, "valid", v.Valid)
	corpus.Set(out, "online", v.Online)
	corpus.Set(out, "network_member", v.Member)
	adapter.SetInt(out, "last_seen", v.LastSeen)
	adapter.SetInt(out, "key_generation", v.KeyGeneration)
	adapter.SetInt(out, "verified_at", v.VerifiedAt)
	return err
}

func issueVerdict(in *adapter.Inputs, out corpus.Values) error {
	key, seedErr := readSeed(in)
	sender, senderErr := envelope.ParsePublicKey(in.Text("public_key"))
	signed := readSigned(in)
	issuer, err := envelope.NewIssuer(key, envelope.IssuerConfig{
		KeyID: "only", Keys: onlyKey(sender), Now: clockAt(in.Int("now")),
		Standing: func(context.Context, envelope.Address) (envelope.Standing, error) {
			return envelope.Standing{}, nil
		},
	})
	if err := cmp.Or(seedErr, senderErr, err); err != nil {
		return err
	}
	judgement, err := issuer.Judge(context.Background(), signed)
	out.SetText("verdict", judgement.Signed.Verdict)
	out.SetText("signature", judgement.Signed.Signature)
	return err
}

func readSeed(in *adapter.Inputs) (ed25519.PrivateKey, error) {
	seed := []byte(in.Text("seed"))
	if len(seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("%w: a seed is %d bytes", envelope.ErrBadKey, ed25519.SeedSize)
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func readSigned(in *adapter.Inputs) envelope.Signed {
	return envelope.Signed{Envelope: in.Text("envelope"), Signature: in.Text("signature")}
}

func clockAt(seconds int64) func() time.Time {
	return func() time.Time { return time.Unix(seconds, 0) }
}

// onlyKey is registered for whichever address an envelope names.
type onlyKey envelope.PublicKey

func (k onlyKey) Lookup(context.Context, envelope.Address) ([]envelope.PublicKey, error) {
	return []envelope.PublicKey{envelope.PublicKey(k)}, nil
}
