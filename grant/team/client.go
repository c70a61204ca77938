package team

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

const (
	fetchEvery = 500 * time.Millisecond

	// longestWait is the service's five minutes, and time for it to say so.
	longestWait = 6 * time.Minute
)

// ClientConfig is what a [Client] needs. All of it is required.
type ClientConfig struct {
	// URL is the service's: https, or http on loopback.
	URL string

	// Member is who the service takes this caller for.
	Member Member

	// Identity sends requests with proof of that, as the transport of package
	// signedhttp does.
	Identity http.RoundTripper
}

// A Client calls the account service as one person. It follows no redirect.
type Client struct {
	service service
	member  Member
}

// NewClient checks config.
func NewClient(config ClientConfig) (*Client, error) {
	if config.Member == (Member{}) || config.Identity == nil {
		return nil, errors.New("team: ClientConfig needs a Member and an Identity")
	}
	s, err := newService(config.URL, config.Identity)
	if err != nil {
		return nil, err
	}
	return &Client{s, config.Member}, nil
}

// String keeps fmt out of the transport, which may hold a credential.
func (c *Client) String() string { return "[client of " + c.member.String() + "]" }

// Consent tells an owner what they have agreed to.
func (c *Client) Consent(ctx context.Context, session controlproto.SessionID) (Consent, error) {
	return c.consent(ctx, http.MethodGet, session, nil)
}

// Allow turns team access on, if consent is still at the version that the owner
// saw. So an Allow that is delayed cannot undo a later [Client.Withdraw].
func (c *Client) Allow(ctx context.Context, session controlproto.SessionID, seen Version) (Consent, error) {
	return c.consent(ctx, http.MethodPut, session, &teamapi.SetConsent{On: new(true), Version: new(int64(seen))})
}

// Withdraw turns team access off, and ends every team grant and request for good.
func (c *Client) Withdraw(ctx context.Context, session controlproto.SessionID) (Consent, error) {
	return c.consent(ctx, http.MethodPut, session, &teamapi.SetConsent{On: new(false)})
}

func (c *Client) consent(ctx context.Context, method string, session controlproto.SessionID, set *teamapi.SetConsent) (Consent, error) {
	got, err := call[teamapi.Consent](ctx, c.service, method, c.service.session(session, teamapi.Automation), set)
	if err != nil {
		return Consent{}, err
	}
	if got.On == nil || set != nil && *got.On != *set.On || Name(got.Team).Check() != nil {
		return Consent{}, errBadReply
	}
	return Consent{Name(got.Team), *got.On, Version(got.Version)}, nil
}

// A Request is a teammate's request for a grant. Its key cannot be exported.
type Request struct {
	client  *Client
	session controlproto.SessionID
	id      RequestID
	key     seal.PrivateKey
}

// Ask makes a key for one request, and sends the request. The version is
// [seal.V2], or [seal.V3] for a post-quantum key.
func (c *Client) Ask(ctx context.Context, session controlproto.SessionID, version seal.Version) (*Request, error) {
	key, err := seal.NewRequestKey(version)
	if err != nil {
		return nil, err
	}
	asked, err := call[teamapi.Asked](ctx, c.service, http.MethodPost, c.service.session(session, teamapi.Team), &teamapi.Ask{Key: key.PublicKey()})
	if err != nil {
		return nil, err
	}
	if RequestID(asked.Request).Check() != nil {
		return nil, errBadReply
	}
	return &Request{c, session, RequestID(asked.Request), key}, nil
}

// A Grant is what a teammate gets. It can observe, and no more.
type Grant struct {
	ID        controlproto.GrantID
	ExpiresAt time.Time
	Bearer    controlproto.Bearer
}

// Wait waits for the host to mint the grant, and opens its delivery. It rides
// out a service that is down, and tells outage, unless nil, when one begins.
//
// A delivery is given once, so if that reply is lost the error is [ErrGone].
func (r *Request) Wait(ctx context.Context, outage func(error)) (Grant, error) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	s := r.client.service
	for down := false; ; {
		got, err := call[teamapi.Fetched](ctx, s, http.MethodGet, s.session(r.session, teamapi.Team+"/"+string(r.id)), noBody)
		switch {
		case err == nil && got.Status != teamapi.Pending:
			return r.open(got)
		case err != nil && (!errors.Is(err, ErrUnavailable) || errors.Is(err, errBadReply)):
			return Grant{}, err
		case err != nil && !down && outage != nil && ctx.Err() == nil:
			outage(err)
		}
		down = err != nil
		select {
		case <-ctx.Done():
			return Grant{}, fmt.Errorf("waiting for the grant: %w", ctx.Err())
		case <-time.After(fetchEvery):
		}
	}
}

// open uses the binding that this caller expects, and none that it is told.
func (r *Request) open(got teamapi.Fetched) (Grant, error) {
	if got.Status != teamapi.Issued || !got.Sealed || got.Grant == (controlproto.GrantID{}) {
		return Grant{}, errBadReply
	}
	secret, err := r.key.Open(teamapi.Binding(r.session, r.client.member, string(r.id)), got.Delivery)
	if err != nil {
		return Grant{}, err
	}
	bearer, err := controlproto.ParseBearer(string(secret.Reveal()))
	if err != nil {
		return Grant{}, err
	}
	return Grant{got.Grant, got.ExpiresAt.Time(), bearer}, nil
}
