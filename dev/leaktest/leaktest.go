// Package leaktest checks that a value keeps its secret out of everything that
// prints.
package leaktest

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
)

// Check prints value with fmt, slog and JSON, and fails t if any of them shows
// secret in a usual spelling.
func Check[T any](t testing.TB, value T, secret []byte) {
	t.Helper()
	// Inside an unexported field, fmt ignores methods and uses reflection.
	type holder struct {
		Exported   T
		unexported T
		pointer    *T
	}
	var out bytes.Buffer
	for _, v := range []any{value, &value, holder{value, value, &value}} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
			fmt.Fprintf(&out, verb+"\n", v)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		_ = json.NewEncoder(&out).Encode(v) // refusing to encode leaks nothing
	}
	if Shows(out.String(), secret) {
		t.Errorf("printing a %T shows its secret:\n%s", value, &out)
	}
}

// Shows reports whether text holds the start of secret, raw or encoded.
func Shows(text string, secret []byte) bool {
	secret = secret[:min(len(secret), 12)]
	for _, spelling := range []string{
		string(secret),
		hex.EncodeToString(secret),
		base64.RawStdEncoding.EncodeToString(secret),
		base64.RawURLEncoding.EncodeToString(secret),
		strings.Trim(fmt.Sprintf("%d", secret), "[]"),
		strings.Trim(strings.TrimPrefix(fmt.Sprintf("%#v", secret), "[]byte"), "{}"),
	} {
		if strings.Contains(text, spelling) {
			return true
		}
	}
	return false
}
