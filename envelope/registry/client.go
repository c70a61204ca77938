package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/weburl"
)

// ClientConfig is what [NewClient] needs.
type ClientConfig struct {
	// URL is what comes before /api/v1: https, or http on loopback. Required.
	URL string

	// Keyring holds the registry's keys, which are never fetched. Required.
	Keyring envelope.Keyring

	// Timeout bounds a whole call. Zero means 5 seconds.
	Timeout time.Duration

	// Base sends the requests. Nil means a copy of [http.DefaultTransport] that
	// keeps more idle connections.
	Base http.RoundTripper
}

// A Client is an [envelope.Registry]. It is safe for concurrent use.
type Client struct {
	url     string
	keyring envelope.Keyring
	timeout time.Duration
	http    *http.Client
}

// NewClient checks config, and sends nothing.
func NewClient(config ClientConfig) (*Client, error) {
	base, err := weburl.Parse(config.URL)
	if err != nil {
		return nil, fmt.Errorf("registry: ClientConfig.URL: %w", err)
	}
	if !hasKeys(config.Keyring) {
		return nil, fmt.Errorf("%w: ClientConfig.Keyring must pin the registry's keys", envelope.ErrBadKey)
	}
	if config.Timeout < 0 {
		return nil, errors.New("registry: ClientConfig.Timeout is negative")
	}
	return &Client{
		url:     base.JoinPath(verifyPath).String(),
		keyring: maps.Clone(config.Keyring),
		timeout: cmp.Or(config.Timeout, 5*time.Second),
		http:    weburl.Client(config.Base),
	}, nil
}

// Approve asks about one envelope, and trusts only a verdict on it from a
// pinned key. A no is an [*envelope.DeniedError], and any other reply, or none,
// is [envelope.ErrUnavailable]. What cannot be asked is [envelope.ErrMalformed].
func (c *Client) Approve(ctx context.Context, signed envelope.Signed) (envelope.Approval, error) {
	e, err := envelope.Parse(signed.Envelope)
	if err != nil {
		return envelope.Approval{}, err
	}
	body, err := json.Marshal(signed)
	if err != nil || signed.Signature == "" || len(body) > maxMessage {
		return envelope.Approval{},
			fmt.Errorf("%w: the signature is missing, too long, or not text", envelope.ErrMalformed)
	}
	var approval envelope.Approval
	verdict, err := c.ask(ctx, body)
	if err == nil {
		approval, err = c.keyring.Verify(verdict, e)
	}
	if _, denied := errors.AsType[*envelope.DeniedError](err); err != nil && !denied {
		err = fmt.Errorf("%w: registry: %w", envelope.ErrUnavailable, err)
	}
	return approval, err
}

func (c *Client) ask(ctx context.Context, body []byte) (envelope.SignedVerdict, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return envelope.SignedVerdict{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header["Idempotency-Key"] = nil // not sent; it lets net/http resend on a stale connection
	resp, err := c.http.Do(req)
	if err != nil {
		return envelope.SignedVerdict{}, err
	}
	defer resp.Body.Close()
	// The body is read whatever the status, so that the connection is reused.
	verdict, err := readMessage[envelope.SignedVerdict](nil, resp.Body)
	switch resp.StatusCode {
	case http.StatusOK:
		return verdict, err
	case http.StatusTooManyRequests:
		return envelope.SignedVerdict{}, errors.New("status 429: this client is over the registry's rate limit")
	}
	return envelope.SignedVerdict{}, fmt.Errorf("status %d", resp.StatusCode)
}
