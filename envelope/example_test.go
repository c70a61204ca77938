package envelope_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"

	"github.com/grantwire/grantwire/envelope"
)

func Example() {
	ctx := context.Background()
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "nonces") // a real service keeps its directory
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	address, body := envelope.NewAddress(1, 0xabcd1234), []byte("body")
	signer, err := envelope.NewSigner(address, key)
	if err != nil {
		log.Fatal(err)
	}
	signed, err := signer.SignBytes(ctx, "api.example.com", body)
	if err != nil {
		log.Fatal(err)
	}

	nonces, err := envelope.OpenDirStore(envelope.DirConfig{Path: dir})
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := envelope.NewVerifier(envelope.Config{
		Audience: "api.example.com",
		Keys:     envelope.StaticKeys{address: {signer.PublicKey()}},
		Nonces:   nonces,
	})
	if err != nil {
		log.Fatal(err)
	}
	sender, err := verifier.VerifyBytes(ctx, signed, body)
	if err != nil {
		log.Fatal(err)
	}
	_, err = verifier.VerifyBytes(ctx, signed, body)
	fmt.Println(sender.Address, "then:", err)
	// Output: 1:0001.ABCD.1234 then: the envelope's nonce was already used
}
