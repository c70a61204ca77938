package coreops

import (
	"cmp"
	"crypto/ecdh"
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/seal"
)

func parseSealKey(in *adapter.Inputs, out corpus.Values) error {
	key, err := seal.ParsePublicKey(in.Text("public_key"))
	out.SetText("version", string(key.Version()))
	out.SetText("fingerprint", key.Fingerprint())
	return err
}

func sealSecret(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := seal.ParsePublicKey(in.Text("recipient"))
	delivery, err := seal.Seal(key, readBinding(in), []byte(in.Text("secret")))
	out.SetText("delivery", delivery.String())
	return cmp.Or(keyErr, err)
}

func openDelivery(in *adapter.Inputs, out corpus.Values) error {
	key, keyErr := readOpenKey(in)
	delivery, deliveryErr := seal.ParseDelivery([]byte(in.Text("delivery")))
	secret, err := key.Open(readBinding(in), delivery)
	out.SetText("secret", string(secret.Reveal()))
	return cmp.Or(keyErr, deliveryErr, err)
}

func readOpenKey(in *adapter.Inputs) (seal.PrivateKey, error) {
	raw := []byte(in.Text("private_key"))
	switch {
	case !in.Has("key_type") || in.Text("key_type") == "p256":
		key, err := ecdh.P256().NewPrivateKey(raw)
		if err != nil {
			return seal.PrivateKey{}, fmt.Errorf("%w: want a P-256 scalar of 32 bytes", seal.ErrBadKey)
		}
		return seal.NewP256Key(key)
	case in.Text("key_type") == "xwing":
		return seal.NewXWingKey(raw)
	}
	return seal.PrivateKey{}, errors.ErrUnsupported
}

func readBinding(in *adapter.Inputs) seal.Binding {
	if in.Has("request") {
		return seal.Team{Session: in.Text("session"), Requester: in.Text("requester"), Request: in.Text("request")}
	}
	return seal.Vault{Session: in.Text("session"), Account: in.Text("requester")}
}
