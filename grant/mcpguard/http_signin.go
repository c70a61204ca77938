package mcpguard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/weburl"
)

// MetadataPath is where clients look for a server's protected-resource metadata
// (RFC 9728). The path of the resource, such as "/mcp", follows it. A mux that has the
// guard at "/mcp" needs it at MetadataPath+"/mcp" too.
const MetadataPath = "/.well-known/oauth-protected-resource"

// SignIn lets clients sign in with an identity provider. Each subject gets one grant for
// each role, which keeps its id when the token is refreshed, and can be listed and
// revoked like any other.
type SignIn struct {
	// Verify checks a token: its signature or introspection, its issuer, and that its
	// audience is this server. It must set the token's Expiration. Extra["iat"] should be
	// the time of issue, in Unix seconds or as a [time.Time], or a subject whose grant was
	// revoked cannot come back with a new token.
	//
	// An error that wraps [auth.ErrInvalidToken] or [auth.ErrOAuth] is answered with 401,
	// and any other with 503. Errors are logged, so they must not hold the token.
	Verify auth.TokenVerifier

	// Identify returns who holds a verified token, and the name of their role or preset.
	// Approvers see the subject as verified, so take it from a claim that its holder cannot
	// choose. An error is logged, and answered with 403.
	Identify func(ctx context.Context, token *auth.TokenInfo) (subject, role string, err error)

	// Metadata is served at [MetadataPath], so that a stock client signs in by itself. It
	// needs Resource, which is the URL that clients call, and AuthorizationServers.
	Metadata oauthex.ProtectedResourceMetadata
}

type signIn struct {
	config      SignIn
	metadata    http.Handler
	metadataURL *url.URL
}

func newSignIn(config SignIn) (*signIn, error) {
	if config.Verify == nil || config.Identify == nil || len(config.Metadata.AuthorizationServers) == 0 {
		return nil, errors.New("SignIn needs Verify, Identify, and an authorization server in its Metadata")
	}
	for _, server := range config.Metadata.AuthorizationServers {
		if _, err := weburl.Parse(server); err != nil {
			return nil, fmt.Errorf("SignIn's authorization server: %w", err)
		}
	}
	resource, err := weburl.Parse(config.Metadata.Resource)
	if err != nil {
		return nil, fmt.Errorf("SignIn's resource: %w", err)
	}
	if config.Metadata.BearerMethodsSupported == nil {
		config.Metadata.BearerMethodsSupported = []string{"header"}
	}
	path := MetadataPath + strings.TrimSuffix(resource.Path, "/")
	return &signIn{
		config:      config,
		metadata:    auth.ProtectedResourceMetadataHandler(&config.Metadata),
		metadataURL: &url.URL{Scheme: resource.Scheme, Host: resource.Host, Path: path},
	}, nil
}

// servesMetadata also takes the path without the resource's, which clients fall back to.
func (s *signIn) servesMetadata(r *http.Request) bool {
	path := strings.TrimSuffix(r.URL.Path, "/")
	return path == s.metadataURL.Path || path == MetadataPath
}

// authenticate returns a [*refusal], or an error of the book about a grant.
func (s *signIn) authenticate(book *grant.Book, bearer string, r *http.Request) (*grant.Grant, *auth.TokenInfo, error) {
	ctx, cancel := context.WithTimeout(r.Context(), ioTimeout)
	defer cancel()
	token, err := s.config.Verify(ctx, bearer, r)
	switch {
	case err != nil && !errors.Is(err, auth.ErrInvalidToken) && !errors.Is(err, auth.ErrOAuth):
		return nil, nil, cannotCheck("the token", err)
	case err == nil && (token == nil || !time.Now().Before(token.Expiration)):
		err = errors.New("the token has expired, or Verify gave no Expiration")
	}
	if err != nil {
		return nil, nil, &refusal{outcome: badBearer, cause: err, message: "the token is invalid or has expired"}
	}

	const noRoleText = "the token's holder has no role on this server"
	subject, role, err := s.config.Identify(ctx, token)
	if err != nil {
		return nil, nil, &refusal{outcome: noRole, cause: err, message: noRoleText}
	}
	identity := grant.Identity{Subject: subject, Role: role, IssuedAt: issuedAt(token), Expires: token.Expiration}
	under, err := book.Identify(ctx, identity)
	switch _, ended := errors.AsType[*grant.EndedError](err); {
	case err == nil, ended, errors.Is(err, grant.ErrUnavailable), errors.Is(err, grant.ErrClosed):
		return under, token, err
	case errors.Is(err, grant.ErrFull):
		return nil, nil, &refusal{outcome: unavailable, cause: err, message: "the server has no room for another grant"}
	}
	return nil, nil, &refusal{outcome: noRole, cause: err, message: noRoleText}
}

func issuedAt(token *auth.TokenInfo) time.Time {
	switch iat := token.Extra["iat"].(type) {
	case time.Time:
		return iat
	case float64:
		return time.Unix(int64(iat), 0)
	case int64:
		return time.Unix(iat, 0)
	case int:
		return time.Unix(int64(iat), 0)
	}
	return time.Time{}
}
