package team

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

const (
	minFetchInterval = 250 * time.Millisecond

	// waitTimeout is the service's five minutes, and time for it to say so.
	waitTimeout = 6 * time.Minute
)

// A Request is a teammate's request for a grant. Its key cannot be exported.
type Request struct {
	client *Client
	signed request
	key    seal.PrivateKey
}

// Ask makes a key for one request, and signs and sends the request. The version
// is [seal.V2], or [seal.V3] for a post-quantum key.
func (c *Client) Ask(ctx context.Context, session controlproto.SessionID, version seal.Version) (*Request, error) {
	if !teamapi.IsBound(session) {
		return nil, fmt.Errorf("%w: its id is not bound to an owner, so its host has no team access", ErrNotFound)
	}
	key, err := seal.NewRequestKey(version)
	if err != nil {
		return nil, err
	}
	r := request{session, c.member, RequestID(rand.Text()), key.PublicKey()}
	signature, err := signRequest(ctx, c.signer, r)
	if err != nil {
		return nil, err
	}
	ask := teamapi.Ask{Request: string(r.id), Key: r.key, Signature: signature}
	to := c.service.session(session, teamapi.Team)
	if _, err := send[teamapi.Asked](ctx, c.service, http.MethodPost, to, teamapi.AskBody, ask); err != nil {
		return nil, err
	}
	return &Request{c, r, key}, nil
}

// A Grant is what a teammate gets: the bearer of a grant.Grant, which stays in the
// host's book. It can only observe. It names no URL, which must come from the owner:
// the service could name a server of its own.
type Grant struct {
	ID        controlproto.GrantID
	ExpiresAt time.Time
	Bearer    controlproto.Bearer
}

// Wait waits for the host to mint the grant, and opens its delivery. It retries
// while the service is down, and calls outage, unless nil, when that begins.
//
// A delivery is given once, within two minutes of the minting. If that reply is
// lost, or Wait comes later, the error is [ErrGone].
func (r *Request) Wait(ctx context.Context, outage func(error)) (Grant, error) {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	s := r.client.service
	to := waiting(s.session(r.signed.session, teamapi.Team+"/"+string(r.signed.id)), "true")
	for down := false; ; {
		next := time.After(minFetchInterval)
		got, err := call[teamapi.Fetched](ctx, s, http.MethodGet, to, nil)
		switch {
		case err == nil && got.Status != teamapi.Pending:
			return r.open(ctx, got)
		case err != nil && (!errors.Is(err, ErrUnavailable) || errors.Is(err, errBadReply)):
			return Grant{}, err
		case err != nil && !down && outage != nil && ctx.Err() == nil:
			outage(err)
		}
		down = err != nil
		select {
		case <-ctx.Done():
			return Grant{}, fmt.Errorf("waiting for the grant: %w", ctx.Err())
		case <-next:
		}
	}
}

// open takes the session, requester and request from what this caller signed.
func (r *Request) open(ctx context.Context, got teamapi.Fetched) (Grant, error) {
	if got.Status != teamapi.Issued {
		return Grant{}, errBadReply
	}
	// Anyone can seal to the request's key, so only the signature shows who did.
	d := delivery{r.signed.session, r.signed.id, got.Grant, got.ExpiresAt, got.Delivery}
	if err := verifyDelivery(d, got.Signature); err != nil {
		return Grant{}, err
	}
	secret, err := r.key.Open(r.signed.binding(), got.Delivery)
	if err != nil {
		return Grant{}, err
	}
	bearer, err := controlproto.ParseBearer(string(secret.Reveal()))
	if err != nil {
		return Grant{}, err
	}
	return Grant{got.Grant, got.ExpiresAt.Time(), bearer}, nil
}
