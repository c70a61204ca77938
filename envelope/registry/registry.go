// Package registry serves and asks a registry of senders' keys over HTTP.
// [NewHandler] answers with an issuer's signed verdicts, and a [Client] lets a
// verifier that has no keys rely on them.
//
// A registry says only that an envelope is fresh and signed by its address.
// Audience, body and replay are still checked by the [envelope.Verifier].
package registry

import (
	"io"
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/envelope"
)

const (
	verifyPath = "/api/v1/verify"
	keysPath   = verifyPath + "/keys"

	// maxMessage bounds a request, and a reply.
	maxMessage = 8 << 10
)

// hasKeys reports whether ring has keys, and no zero one.
func hasKeys(ring envelope.Keyring) bool {
	return len(ring) > 0 && !slices.Contains(slices.Collect(maps.Values(ring)), envelope.PublicKey{})
}

// readMessage ignores keys that it does not know, since a peer may add some. It
// refuses a repeated key, invalid UTF-8 and anything after the value. w is nil
// in a client.
func readMessage[T any](w http.ResponseWriter, body io.ReadCloser) (message T, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, body, maxMessage))
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}
