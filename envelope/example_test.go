package envelope_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

func Example() {
	ctx := context.Background()
	_, key, _ := ed25519.GenerateKey(nil)
	dir, _ := os.MkdirTemp("", "nonces")
	defer os.RemoveAll(dir)

	address, _ := envelope.ParseAddress("1:0001.ABCD.1234")
	signer, _ := envelope.NewSigner(address, key)
	signed, _ := signer.Sign(ctx, "api.example.com", strings.NewReader("body"))

	nonces, err := envelope.OpenDirStore(envelope.DirConfig{Path: dir})
	if err != nil {
		log.Fatal(err)
	}
	verifier, _ := envelope.NewVerifier(envelope.Config{
		Audience: "api.example.com",
		Keys:     envelope.StaticKeys{address: {signer.PublicKey()}},
		Nonces:   nonces,
	})
	sender, err := verifier.Verify(ctx, signed, strings.NewReader("body"))
	if err != nil {
		log.Fatal(err)
	}
	_, err = verifier.Verify(ctx, signed, strings.NewReader("body"))
	fmt.Println(sender.Address, "then:", err)
	// Output: 1:0001.ABCD.1234 then: the envelope's nonce was already used
}
