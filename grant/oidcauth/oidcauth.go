// Package oidcauth lets a guard's clients sign in with an OpenID Connect provider.
//
// It takes access tokens that are JWTs, and checks their signature, issuer, audience and
// times. It does not ask the provider about a token, so one that the provider has revoked
// works until it expires. For opaque tokens, write an [auth.TokenVerifier] that
// introspects them.
//
// An ID token is refused, even if its client is named like the audience. An access token
// is known by the type "at+jwt" of RFC 9068. Since many providers predate that, a plain
// JWT also passes if it has a "scope" or "scp" claim, which an ID token does not. A token
// that is bound to a key, by DPoP or a client certificate, is refused, since the guard
// checks no proof of that key.
//
// The provider's keys are fetched again when a token fits none of them, at most once a
// second, and are kept for five minutes. So a new key works at once, and a withdrawn one
// stops working within five minutes. If the keys are needed and cannot be fetched, the
// guard answers 503, and the client keeps its token.
package oidcauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/weburl"
)

// Config names a provider, and the server that its tokens must be for.
type Config struct {
	// Issuer is the provider's URL, exactly as its tokens spell it. It is required.
	Issuer string

	// Resource is the URL that clients call, such as "https://tools.example/mcp". It is required.
	Resource string

	// Audience is what a token's "aud" must hold. The default is Resource. Set it only if
	// the provider has another name for this server, which no other server shares.
	Audience string

	// Scopes are those that clients are told to ask for. A token must have them all.
	Scopes []string

	// Role names the role of a token's holder, or is empty if they have none, which is
	// answered with 403. The token's Extra has all of its claims. Role is required.
	Role func(token *auth.TokenInfo) string

	// Transport reaches the provider. Nil means a copy of [http.DefaultTransport].
	Transport http.RoundTripper
}

// New reads the provider's metadata, and returns the SignIn for a guard's Config. Its
// Verify is the [auth.TokenVerifier], and its Identify gives the token's "sub" as the subject.
func New(ctx context.Context, config Config) (*mcpguard.SignIn, error) {
	if config.Role == nil {
		return nil, errors.New("oidcauth: the Config needs a Role")
	}
	if _, err := weburl.Parse(config.Issuer); err != nil {
		return nil, fmt.Errorf("oidcauth: the issuer: %w", err)
	}
	if _, err := weburl.Parse(config.Resource); err != nil {
		return nil, fmt.Errorf("oidcauth: the resource: %w", err)
	}
	keys, err := discoverKeys(ctx, config.Issuer, config.Transport)
	if err != nil {
		return nil, fmt.Errorf("oidcauth: reading the provider's metadata: %w", err)
	}
	config.Audience, config.Scopes = cmp.Or(config.Audience, config.Resource), slices.Clone(config.Scopes)
	v := &verifier{config, keys}
	return &mcpguard.SignIn{Verify: v.verify, Identify: v.identify, Metadata: oauthex.ProtectedResourceMetadata{
		Resource: config.Resource, AuthorizationServers: []string{config.Issuer}, ScopesSupported: config.Scopes,
	}}, nil
}

type verifier struct {
	config Config
	keys   *keyCache
}

var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func invalid(reason string) error { return fmt.Errorf("%w: %s", auth.ErrInvalidToken, reason) }

func (v *verifier) verify(ctx context.Context, raw string, _ *http.Request) (*auth.TokenInfo, error) {
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil { // which may quote the token
		return nil, invalid("it is not a JWT with a public-key signature")
	}
	header := signed.Signatures[0].Protected
	keys := &attempt{keys: v.keys.current()}
	checks := &oidc.Config{ClientID: v.config.Audience, SupportedSigningAlgs: []string{header.Algorithm}}
	token, err := oidc.NewVerifier(v.config.Issuer, keys, checks).Verify(ctx, raw)
	if keys.unavailable != nil {
		return nil, keys.unavailable
	}
	if err != nil {
		return nil, invalid(err.Error())
	}

	info := &auth.TokenInfo{UserID: token.Subject, Expiration: token.Expiry}
	if err := token.Claims(&info.Extra); err != nil {
		return nil, invalid(err.Error())
	}
	info.Scopes = append(words(info.Extra["scope"]), words(info.Extra["scp"])...)
	typ, _ := header.ExtraHeaders[jose.HeaderType].(string)
	typ = strings.TrimPrefix(strings.ToLower(typ), "application/")
	isAccessToken := typ == "at+jwt" || (typ == "jwt" || typ == "") && len(info.Scopes) > 0
	switch {
	case !isAccessToken:
		return nil, invalid("it is not an access token: it needs the type at+jwt, or a scope")
	case info.Extra["cnf"] != nil:
		return nil, invalid("it is bound to a key")
	case info.UserID == "":
		return nil, invalid("it has no subject")
	}
	return info, nil
}

// words reads a claim that providers write as one string, or as an array.
func words(claim any) (all []string) {
	switch claim := claim.(type) {
	case string:
		return strings.Fields(claim)
	case []any:
		for _, element := range claim {
			if word, ok := element.(string); ok {
				all = append(all, word)
			}
		}
	}
	return all
}

func (v *verifier) identify(_ context.Context, token *auth.TokenInfo) (subject, role string, err error) {
	for _, scope := range v.config.Scopes {
		if !slices.Contains(token.Scopes, scope) {
			return "", "", fmt.Errorf("the token of %q lacks the scope %q", token.UserID, scope)
		}
	}
	if role = v.config.Role(token); role == "" {
		return "", "", fmt.Errorf("%q has no role", token.UserID)
	}
	return token.UserID, role, nil
}
