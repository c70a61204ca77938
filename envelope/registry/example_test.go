package registry_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/registry"
)

func Example() {
	address := envelope.NewAddress(1, 0xabcd1234)
	_, senderKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := envelope.NewSigner(address, senderKey)
	if err != nil {
		log.Fatal(err)
	}

	// The registry knows the senders' keys, and signs with its own.
	_, registryKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	issuer, err := envelope.NewIssuer(registryKey, envelope.IssuerConfig{
		KeyID: "2027-01",
		Keys:  envelope.StaticKeys{address: {signer.PublicKey()}},
	})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := registry.NewHandler(registry.Config{Issuer: issuer})
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	// A service knows only the registry's key.
	client, err := registry.NewClient(registry.ClientConfig{URL: server.URL, Keyring: issuer.Keyring()})
	if err != nil {
		log.Fatal(err)
	}
	dir, err := os.MkdirTemp("", "nonces") // a real service keeps its directory
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	nonces, err := envelope.OpenDirStore(envelope.DirConfig{Path: dir})
	if err != nil {
		log.Fatal(err)
	}
	verifier, err := envelope.NewVerifier(envelope.Config{
		Audience: "api.example.com", Registry: client, Nonces: nonces,
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, body := context.Background(), []byte("body")
	signed, err := signer.SignBytes(ctx, "api.example.com", body)
	if err != nil {
		log.Fatal(err)
	}
	sender, err := verifier.VerifyBytes(ctx, signed, body)
	fmt.Println(sender.Address, err)
	_, err = verifier.VerifyBytes(ctx, signed, body)
	fmt.Println(err)
	// Output:
	// 1:0001.ABCD.1234 <nil>
	// the envelope's nonce was already used
}
