package coreops

import (
	"encoding/hex"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/described"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/internal/wire"
)

func decodeDeclared(in *adapter.Inputs, out corpus.Values) error {
	m, v, err := readDeclared(in)
	if err != nil {
		return err
	}
	return setSignedBytes(out, m, v)
}

func encodeDeclared(in *adapter.Inputs, out corpus.Values) error {
	m, v, err := readDeclared(in)
	if err != nil {
		return err
	}
	data, err := m.Encode(v)
	out.SetText("wire", string(data))
	return err
}

func verifyDeclared(in *adapter.Inputs, out corpus.Values) error {
	signed := in.Text("signed")
	key, _ := wire.Std.Decode(in.Text("public_key")) // Verify refuses what is not a key
	m, err := describedMessage(in)
	if err != nil {
		return err
	}
	verified, err := m.Verify([]byte(signed), key)
	if err != nil {
		return err
	}
	return setSignedBytes(out, m, verified.Value)
}

func describedMessage(in *adapter.Inputs) (described.Message, error) {
	m, err := described.Define([]byte(in.Text("description")))
	in.Fail(err)
	return m, err
}

func readDeclared(in *adapter.Inputs) (m described.Message, v described.Value, err error) {
	data := in.Text("wire")
	if m, err = describedMessage(in); err == nil {
		v, err = m.Decode([]byte(data))
	}
	return m, v, err
}

func setSignedBytes(out corpus.Values, m described.Message, v described.Value) error {
	signed, err := m.SignedBytes(v)
	out.SetText("signed_bytes", hex.EncodeToString(signed))
	return err
}
