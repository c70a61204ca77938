package oidcauth_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/oidcauth"
)

const issuer, resource = "https://login.example", "https://tools.example/mcp"

// A provider answers in memory, so that a test can move the clock and make any token.
// The tests of examples/refunds use a real one.
type provider struct {
	key     jose.JSONWebKey
	keysURL string
	fault   func(http.ResponseWriter, *http.Request) error
	fetches int
}

func newKey() jose.JSONWebKey {
	_, key, _ := ed25519.GenerateKey(nil)
	return jose.JSONWebKey{Key: key, KeyID: rand.Text()}
}

func newProvider() *provider { return &provider{key: newKey(), keysURL: issuer + "/keys?tenant=1"} }

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	w, err := httptest.NewRecorder(), error(nil)
	switch {
	case p.fault != nil:
		err = p.fault(w, r)
	case r.URL.Path == "/keys":
		p.fetches++
		err = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{p.key.Public()}})
	default:
		err = json.NewEncoder(w).Encode(map[string]string{"issuer": issuer, "jwks_uri": p.keysURL})
	}
	if err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func (p *provider) config() oidcauth.Config {
	return oidcauth.Config{
		Issuer: issuer, Resource: resource, Scopes: []string{"tools"}, Transport: p,
		Role: func(token *auth.TokenInfo) string { role, _ := token.Extra["role"].(string); return role },
	}
}

func (p *provider) signIn(t testing.TB) *mcpguard.SignIn {
	return must.Get(oidcauth.New(t.Context(), p.config()))
}

type claims map[string]any

// sign returns a good token, but for the changes. Nil removes a claim.
func sign(key jose.JSONWebKey, typ jose.ContentType, changes claims) string {
	now := time.Now().Unix()
	all := claims{"iss": issuer, "aud": resource, "sub": "ann", "iat": now, "exp": now + 3600, "scope": "tools mail"}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	options, algorithm := new(jose.SignerOptions), jose.EdDSA
	if typ != "" {
		options.WithType(typ)
	}
	if _, shared := key.Key.([]byte); shared {
		algorithm = jose.HS256
	}
	signer := must.Get(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, options))
	return must.Get(must.Get(signer.Sign(must.Get(json.Marshal(all)))).CompactSerialize())
}

func TestTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider()
		signIn := p.signIn(t)
		for name, token := range map[string]string{
			"RFC 9068":          sign(p.key, "at+jwt", nil),
			"its long type":     sign(p.key, "application/AT+JWT", nil),
			"a plain JWT":       sign(p.key, "JWT", nil),
			"scp as an array":   sign(p.key, "", claims{"scope": nil, "scp": []string{"tools"}}),
			"several audiences": sign(p.key, "at+jwt", claims{"aud": []string{"other", resource}}),
		} {
			info, err := signIn.Verify(t.Context(), token, nil)
			if err != nil || info.UserID != "ann" || !slices.Contains(info.Scopes, "tools") ||
				info.Extra["iat"] != float64(time.Now().Unix()) || time.Until(info.Expiration) != time.Hour {
				t.Errorf("%s: got %+v, %v", name, info, err)
			}
		}

		forged, public := newKey(), []byte(p.key.Public().Key.(ed25519.PublicKey))
		forged.KeyID = p.key.KeyID
		for name, token := range map[string]string{
			"an ID token":                sign(p.key, "JWT", claims{"aud": "client", "scope": nil}),
			"an ID token for our name":   sign(p.key, "JWT", claims{"scope": nil}),
			"the same without a type":    sign(p.key, "", claims{"scope": nil}),
			"a logout token":             sign(p.key, "logout+jwt", nil),
			"another audience":           sign(p.key, "at+jwt", claims{"aud": resource + "/other"}),
			"no audience":                sign(p.key, "at+jwt", claims{"aud": nil}),
			"another issuer":             sign(p.key, "at+jwt", claims{"iss": issuer + "/other"}),
			"expired":                    sign(p.key, "at+jwt", claims{"exp": time.Now().Unix() - 1}),
			"no expiry":                  sign(p.key, "at+jwt", claims{"exp": nil}),
			"not yet valid":              sign(p.key, "at+jwt", claims{"nbf": time.Now().Unix() + 900}),
			"no subject":                 sign(p.key, "at+jwt", claims{"sub": nil}),
			"bound to a key":             sign(p.key, "at+jwt", claims{"cnf": claims{"jkt": "x"}}),
			"an unknown key":             sign(newKey(), "at+jwt", nil),
			"another key under our id":   sign(forged, "at+jwt", nil),
			"the public key as a secret": sign(jose.JSONWebKey{Key: public, KeyID: p.key.KeyID}, "at+jwt", nil),
			"no signature":               "eyJhbGciOiJub25lIn0." + strings.Split(sign(p.key, "", nil), ".")[1] + ".",
			"an opaque token":            rand.Text(),
		} {
			_, err := signIn.Verify(t.Context(), token, nil)
			if !errors.Is(err, auth.ErrInvalidToken) || strings.Contains(err.Error(), token) {
				t.Errorf("%s: got %v", name, err)
			}
		}
	})
}

func TestRoleAndScopes(t *testing.T) {
	p := newProvider()
	signIn := p.signIn(t)
	for _, c := range []struct {
		changes claims
		want    string
	}{{claims{"role": "editor"}, "ann editor"}, {nil, " "}, {claims{"role": "editor", "scope": "mail"}, " "}} {
		info := must.Get(signIn.Verify(t.Context(), sign(p.key, "at+jwt", c.changes), nil))
		subject, role, err := signIn.Identify(t.Context(), info)
		if subject+" "+role != c.want || (err == nil) != (role != "") {
			t.Errorf("%v: got %q, %q, %v", c.changes, subject, role, err)
		}
	}
}

func TestRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider()
		signIn := p.signIn(t)
		verify := func(key jose.JSONWebKey) error {
			defer synctest.Wait()
			return must.Err(signIn.Verify(t.Context(), sign(key, "at+jwt", nil), nil))
		}
		must.Succeed(t, verify(p.key))
		p.key = newKey()
		must.Succeed(t, verify(p.key))

		withdrawn := p.key
		p.key = newKey()
		time.Sleep(5 * time.Minute)
		must.Be(t, verify(withdrawn), auth.ErrInvalidToken)
	})
}

func TestMadeUpTokensDoNotFloodTheProvider(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProvider()
		signIn, token := p.signIn(t), sign(newKey(), "at+jwt", nil)
		var callers sync.WaitGroup
		for range 200 {
			callers.Go(func() { must.Be(t, must.Err(signIn.Verify(t.Context(), token, nil)), auth.ErrInvalidToken) })
			time.Sleep(10 * time.Millisecond)
		}
		if callers.Wait(); p.fetches > 4 {
			t.Errorf("%d fetches in two seconds", p.fetches)
		}
	})
}

func TestProviderDown(t *testing.T) {
	for name, fault := range map[string]func(http.ResponseWriter, *http.Request) error{
		"unreachable": func(http.ResponseWriter, *http.Request) error { return errors.New("connection refused") },
		"silent": func(_ http.ResponseWriter, r *http.Request) error {
			<-r.Context().Done()
			return r.Context().Err()
		},
		"500": func(w http.ResponseWriter, _ *http.Request) error { w.WriteHeader(500); return nil },
		"a web page": func(w http.ResponseWriter, _ *http.Request) error {
			return must.Err(w.Write([]byte("<html>")))
		},
		"too long": func(w http.ResponseWriter, _ *http.Request) error {
			return must.Err(w.Write([]byte(`{"keys":[]}` + strings.Repeat(" ", 1<<20))))
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newProvider()
			signIn, token := p.signIn(t), sign(p.key, "at+jwt", nil)
			verify := func() error { defer synctest.Wait(); return must.Err(signIn.Verify(t.Context(), token, nil)) }
			must.Succeed(t, verify())
			p.fault = fault
			must.Succeed(t, verify())
			time.Sleep(5 * time.Minute)
			if err := verify(); err == nil || errors.Is(err, auth.ErrInvalidToken) {
				t.Errorf("%s: got %v", name, err)
			}
			p.fault = nil
			must.Succeed(t, verify())
		})
	}
}

func TestBadConfig(t *testing.T) {
	for want, change := range map[string]func(*oidcauth.Config, *provider){
		"needs a Role":      func(c *oidcauth.Config, _ *provider) { c.Role = nil },
		"the resource":      func(c *oidcauth.Config, _ *provider) { c.Resource = "" },
		"must be https":     func(c *oidcauth.Config, _ *provider) { c.Issuer = "http://login.example" },
		"no user, password": func(c *oidcauth.Config, _ *provider) { c.Issuer = "https://u:hunter2@login.example" },
		"did not match":     func(c *oidcauth.Config, _ *provider) { c.Issuer += "/" },
		"jwks_uri":          func(_ *oidcauth.Config, p *provider) { p.keysURL = "http://login.example/keys" },
	} {
		p := newProvider()
		config := p.config()
		change(&config, p)
		_, err := oidcauth.New(t.Context(), config)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// With a key that signed nothing, every token is invalid, and none looks like an outage.
func FuzzVerify(f *testing.F) {
	f.Add(sign(newKey(), "at+jwt", nil))
	f.Add("e30.e30.")
	f.Fuzz(func(t *testing.T, token string) {
		must.Be(t, must.Err(newProvider().signIn(t).Verify(t.Context(), token, nil)), auth.ErrInvalidToken)
	})
}
