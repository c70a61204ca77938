package signedhttp

import (
	"errors"
	"net/http"
	"net/textproto"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// No two requests are hashed as the same bytes.
func TestSignedPartsAreDistinct(t *testing.T) {
	freetext.Distinct(t, freetext.Joiner{
		Fields: []string{"POST", "files/notes", "as=ann", "text/plain", "gzip", "hello"},
		Join: func(f []string) ([]byte, error) {
			if strings.Contains(f[1], "?") || f[3] != textproto.TrimString(f[3]) || f[4] != textproto.TrimString(f[4]) {
				return nil, errors.New("HTTP does not carry these fields apart")
			}
			prefix, err := Form{}.prefix(f[0], "/"+f[1]+"?"+f[2],
				http.Header{contentType: {f[3]}, contentEncoding: {f[4]}})
			return append(prefix, f[5]...), err
		},
	})
}
