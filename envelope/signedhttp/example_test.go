package signedhttp_test

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

func Example() {
	address := envelope.NewAddress(1, 0xabcd1234)
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := envelope.NewSigner(address, key)
	if err != nil {
		log.Fatal(err)
	}

	// The service. A real one keeps its directory from one run to the next.
	dir, err := os.MkdirTemp("", "nonces")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	nonces, err := envelope.OpenDirStore(envelope.DirConfig{Path: dir})
	if err != nil {
		log.Fatal(err)
	}
	handler, err := signedhttp.NewHandler(signedhttp.Config{Verifier: envelope.Config{
		Audience: "api.example.com",
		Keys:     envelope.StaticKeys{address: {signer.PublicKey()}},
		Nonces:   nonces,
	}}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		sender, _ := signedhttp.SenderFrom(r.Context())
		fmt.Println(r.Method, r.URL, "from", sender.Address)
	}))
	if err != nil {
		log.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()

	// Its caller, and then one that does not sign.
	transport, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: "api.example.com", URL: server.URL,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, client := range []*http.Client{{Transport: transport}, {}} {
		resp, err := client.Post(server.URL+"/jobs", "text/plain", strings.NewReader("hello"))
		if err != nil {
			log.Fatal(err)
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// POST /jobs from 1:0001.ABCD.1234
	// 200 OK
	// 401 Unauthorized
}
