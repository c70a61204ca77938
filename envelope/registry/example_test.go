package registry_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/registry"
)

func Example() {
	address := envelope.NewAddress(1, 0xabcd1234)
	_, senderKey, _ := ed25519.GenerateKey(nil)
	signer, err := envelope.NewSigner(address, senderKey)
	if err != nil {
		log.Fatal(err)
	}

	// The registry knows the senders' keys, and signs with its own.
	_, registryKey, _ := ed25519.GenerateKey(nil)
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
	nonces := envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}) // outside a test, use OpenDirStore
	verifier, err := envelope.NewVerifier(envelope.Config{Audience: "api.example.com", Registry: client, Nonces: nonces})
	if err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	signed, err := signer.Sign(ctx, "api.example.com", nil)
	if err != nil {
		log.Fatal(err)
	}
	sender, err := verifier.Verify(ctx, signed, nil)
	fmt.Println(sender.Address, err)
	_, err = verifier.Verify(ctx, signed, nil)
	fmt.Println(err)
	// Output:
	// 1:0001.ABCD.1234 <nil>
	// the envelope's nonce was already used
}
