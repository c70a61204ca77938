package keyfile_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/keyfile"
)

func TestBareSeedNeverPrints(t *testing.T) {
	loaded := 0
	for i := range 80 {
		seed := sha256.Sum256(fmt.Append(nil, i))
		text := std(seed[:])
		key, err := keyfile.Parse([]byte(text))
		if err != nil {
			continue
		}
		loaded++
		var out strings.Builder
		fmt.Fprintf(&out, "%v %s %q %+v %#v", key, key, key, &key, key)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", key)
		if _, err := json.Marshal(key); err == nil || !key.IsAmbiguous() || strings.Contains(out.String(), text[:12]) {
			t.Errorf("got %s, %v", &out, err)
		}
		named := must.Get(keyfile.Parse([]byte(`{"public_key":"` + text + `"}`)))
		if must.Get(key.VerifyKey()).String() != text || fmt.Sprint(named) != text {
			t.Errorf("%s does not load as a public key", text)
		}
	}
	if loaded == 0 {
		t.Fatal("no seed looked like a public key")
	}
}

func TestPEMOnOneLine(t *testing.T) {
	for _, pem := range []string{pkcs8(ed), openSSH(ed), pkcs8(ed) + spki(ed)} {
		want := must.Get(keyfile.Parse([]byte(pem)))
		for _, lineBreak := range []string{`\n`, `\r\n`, `\\n`, " ", ""} {
			for _, form := range []string{"%s", "%s\n", `"%s"`, `export KEY='%s'`} {
				text := fmt.Sprintf(form, strings.ReplaceAll(pem, "\n", lineBreak))
				got, err := keyfile.Parse([]byte(text))
				if err != nil || got.String() != want.String() || !got.IsPrivate() {
					t.Errorf("%s: got %v, %v", text, got, err)
				}
			}
		}
	}
	cut := strings.ReplaceAll(pkcs8(ed), "\n", `\n`)[:60]
	_, err := keyfile.Parse([]byte(cut))
	if !errors.Is(err, keyfile.ErrMalformed) || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("got %v", err)
	}
}
