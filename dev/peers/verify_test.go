package peers

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"aidanwoods.dev/go-paseto"
	"github.com/golang-jwt/jwt/v5"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/fastverify"
)

const (
	audience = "api.example.com"
	body     = `{"q":"status"}`
	poolSize = 4096
)

func BenchmarkVerify(b *testing.B) { runEach(b, verifiers) }

// The tokens carry what an envelope does. Their libraries check signature, time
// and audience, and are spared the body and replay.
var verifiers = []contender{
	{"stdlib", func() func() bool {
		return cycle(oneSigner().requests, func(r *request) bool { return ed25519.Verify(r.key, r.line, r.signature) })
	}},
	{"grantwire", func() func() bool { return wholeCheck(oneSigner(), envelope.Accelerator{}) }},
	{"jwt", func() func() bool {
		parser := jwt.NewParser(jwt.WithValidMethods([]string{"EdDSA"}),
			jwt.WithAudience(audience), jwt.WithExpirationRequired())
		public := privateKey(0).Public()
		return cycle(tokens(signJWT), func(token *string) bool {
			_, err := parser.ParseWithClaims(*token, new(claims), func(*jwt.Token) (any, error) { return public, nil })
			return err == nil
		})
	}},
	{"paseto", func() func() bool {
		parser := paseto.MakeParser([]paseto.Rule{paseto.NotExpired(), paseto.ForAudience(audience)})
		public := pasetoKey().Public()
		return cycle(tokens(signPaseto), func(token *string) bool {
			_, err := parser.ParseV4Public(public, *token, nil)
			return err == nil
		})
	}},
	{"fast", func() func() bool { return wholeCheck(oneSigner(), fastverify.New(32<<20)) }},
	{"voi", func() func() bool {
		key := must.Get(voi.NewExpandedPublicKey(voi.PublicKey(oneSigner().requests[0].key)))
		return cycle(oneSigner().requests, func(r *request) bool {
			return voi.VerifyExpanded(key, r.line, r.signature)
		})
	}},
	{"fast-many-signers", func() func() bool { return wholeCheck(manySigners(), fastverify.New(32<<20)) }},
}

func cycle[T request | string](pool []T, check func(*T) bool) func() bool {
	i := 0
	return func() bool {
		i++
		return check(&pool[i%len(pool)])
	}
}

type request struct {
	signed          envelope.Signed
	key             ed25519.PublicKey
	line, signature []byte
}

type traffic struct {
	requests []request
	keys     envelope.StaticKeys
	signedAt time.Time
}

var (
	oneSigner   = sync.OnceValue(func() traffic { return newTraffic(1, poolSize) })
	manySigners = sync.OnceValue(func() traffic { return newTraffic(100_000, 1) })
)

func privateKey(n uint32) ed25519.PrivateKey {
	seed := sha256.Sum256(strconv.AppendUint(nil, uint64(n), 10))
	return ed25519.NewKeyFromSeed(seed[:])
}

func newTraffic(signers uint32, each int) traffic {
	t := traffic{keys: envelope.StaticKeys{}, signedAt: time.Now()}
	for n := range signers {
		address, key := envelope.NewAddress(1, n), privateKey(n)
		signer := must.Get(envelope.NewSigner(address, key))
		t.keys[address] = []envelope.PublicKey{signer.PublicKey()}
		for range each {
			s := must.Get(signer.Sign(context.Background(), audience, strings.NewReader(body)))
			t.requests = append(t.requests, request{
				s, ed25519.PublicKey(key[32:]), []byte(s.Envelope),
				must.Get(base64.StdEncoding.DecodeString(s.Signature)),
			})
		}
	}
	return t
}

// wholeCheck starts a new store each time round, so that no request is a
// replay, and turns the clock back, so that none is stale.
func wholeCheck(t traffic, accelerator envelope.Accelerator) func() bool {
	var verifier *envelope.Verifier
	return cycle(t.requests, func(r *request) bool {
		if verifier == nil || r == &t.requests[0] {
			back := time.Until(t.signedAt)
			verifier = must.Get(envelope.NewVerifier(envelope.Config{
				Audience: audience, Keys: t.keys, Accelerator: accelerator,
				Nonces: envelope.NewMemoryStore(envelope.MemoryConfig{Start: t.signedAt.Add(-time.Hour)}),
				Now:    func() time.Time { return time.Now().Add(back) },
			}))
		}
		_, err := verifier.Verify(context.Background(), r.signed, strings.NewReader(body))
		return err == nil
	})
}

type claims struct {
	jwt.RegisteredClaims
	BodyHash string `json:"bh"`
}

func tokens(sign func(e envelope.Envelope, expires time.Time) string) (pool []string) {
	for _, r := range oneSigner().requests {
		pool = append(pool, sign(must.Get(envelope.Parse(r.signed.Envelope)), time.Now().Add(24*time.Hour)))
	}
	return pool
}

func signJWT(e envelope.Envelope, expires time.Time) string {
	return must.Get(jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims{jwt.RegisteredClaims{
		Subject: e.Address.Hex(), Audience: []string{audience},
		ID: e.Nonce.String(), ExpiresAt: jwt.NewNumericDate(expires),
	}, e.BodyHash.String()}).SignedString(privateKey(0)))
}

var pasetoKey = sync.OnceValue(func() paseto.V4AsymmetricSecretKey {
	return must.Get(paseto.NewV4AsymmetricSecretKeyFromHex(hex.EncodeToString(privateKey(0))))
})

func signPaseto(e envelope.Envelope, expires time.Time) string {
	token := paseto.NewToken()
	token.SetSubject(e.Address.Hex())
	token.SetAudience(audience)
	token.SetJti(e.Nonce.String())
	token.SetExpiration(expires)
	token.SetString("bh", e.BodyHash.String())
	return token.V4Sign(pasetoKey(), nil)
}
