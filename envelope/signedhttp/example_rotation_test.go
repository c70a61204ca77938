package signedhttp_test

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
)

// keyFile holds the keys of a JSON file, as {"ADDRESS": ["KEY", ...]}.
type keyFile struct {
	path string
	keys atomic.Pointer[envelope.StaticKeys]
}

// reload replaces all keys at once. After an error the old ones stay.
func (f *keyFile) reload() error {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return err
	}
	var keys envelope.StaticKeys
	if err := json.Unmarshal(data, &keys); err != nil {
		return err
	}
	f.keys.Store(&keys)
	return nil
}

func (f *keyFile) Lookup(ctx context.Context, address envelope.Address) ([]envelope.PublicKey, error) {
	return f.keys.Load().Lookup(ctx, address)
}

// A sender changes its key while the service runs. A real service would call
// reload on SIGHUP, or from a timer.
func Example_keyRotation() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	address := envelope.NewAddress(1, 0xabcd1234)
	generate := func() *envelope.Signer {
		_, key, err := ed25519.GenerateKey(nil)
		check(err)
		signer, err := envelope.NewSigner(address, key)
		check(err)
		return signer
	}
	oldSigner, newSigner := generate(), generate()

	dir, err := os.MkdirTemp("", "service")
	check(err)
	defer os.RemoveAll(dir)
	keys := &keyFile{path: filepath.Join(dir, "keys.json")}
	trust := func(list ...envelope.PublicKey) {
		data, err := json.Marshal(envelope.StaticKeys{address: list})
		check(err)
		check(os.WriteFile(keys.path, data, 0o600))
		check(keys.reload())
	}
	trust(oldSigner.PublicKey())

	nonces, err := envelope.OpenDirStore(envelope.DirConfig{Path: filepath.Join(dir, "nonces")})
	check(err)
	handler, err := signedhttp.NewHandler(signedhttp.Config{
		Verifier: envelope.Config{Audience: "api.example.com", Keys: keys, Nonces: nonces},
	}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if sender, _ := signedhttp.SenderFrom(r.Context()); sender.Key == oldSigner.PublicKey() {
			fmt.Println("the old key is still in use")
		}
	}))
	check(err)
	server := httptest.NewServer(handler)
	defer server.Close()

	call := func(name string, signer *envelope.Signer) {
		transport, err := signedhttp.NewTransport(signedhttp.TransportConfig{
			Signer: signer, Audience: "api.example.com", URL: server.URL,
		})
		check(err)
		resp, err := (&http.Client{Transport: transport}).Get(server.URL)
		check(err)
		resp.Body.Close()
		fmt.Println(name, resp.Status)
	}

	// Both keys count until every copy of the sender has the new one.
	trust(oldSigner.PublicKey(), newSigner.PublicKey())
	call("old:", oldSigner)
	call("new:", newSigner)

	trust(newSigner.PublicKey())
	call("old:", oldSigner)
	call("new:", newSigner)
	// Output:
	// the old key is still in use
	// old: 200 OK
	// new: 200 OK
	// old: 401 Unauthorized
	// new: 200 OK
}
