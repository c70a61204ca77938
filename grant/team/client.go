package team

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
)

// ClientConfig is what a [Client] needs.
type ClientConfig struct {
	// URL is the service's: https, or http on loopback. Required.
	URL string

	// Member is the id that the service knows this caller by. Required.
	Member Member

	// Identity sends requests that authenticate as Member, as the transport of
	// package signedhttp does. Required.
	Identity http.RoundTripper

	// Signer signs the messages that the service relays. It is required unless
	// Identity is signedhttp's transport, whose signer is the default.
	Signer *envelope.Signer

	// KnownMembers is the file in which [Client.Allow] remembers members' keys.
	// The default is in grantwire/known_members, under [os.UserConfigDir].
	KnownMembers string

	// Confirm shows the owner the new members on the service's list, before
	// [Client.Allow] covers them. An error stops Allow.
	//
	// Nil takes a team's first list, with a warning to [slog.Default]. It refuses a
	// later new member with [ErrUnconfirmed], unless their key was passed to Allow.
	Confirm func([]NewMember) error
}

// A Client calls the account service as one person. It follows no redirect.
type Client struct {
	service service
	member  Member
	signer  *envelope.Signer
	known   knownMembers
	confirm func([]NewMember) error
}

// NewClient checks config.
func NewClient(config ClientConfig) (*Client, error) {
	if transport, ok := config.Identity.(interface{ Signer() *envelope.Signer }); ok && config.Signer == nil {
		config.Signer = transport.Signer()
	}
	if config.Member == (Member{}) || config.Identity == nil || config.Signer == nil {
		return nil, errors.New("team: ClientConfig needs a Member, an Identity and a Signer")
	}
	s, err := newService(config.URL, config.Identity)
	if err != nil {
		return nil, err
	}
	if config.Confirm == nil {
		config.Confirm = confirmFirstList
	}
	known := knownMembers{config.KnownMembers, Teammate{config.Member, config.Signer.PublicKey()}}
	return &Client{s, config.Member, config.Signer, known, config.Confirm}, nil
}

func confirmFirstList(members []NewMember) error {
	var listed []Teammate
	for _, m := range members {
		listed = append(listed, m.Teammate)
	}
	if !members[0].FirstList {
		return fmt.Errorf("%w: %v; pass their keys to Allow, or set ClientConfig.Confirm", ErrUnconfirmed, listed)
	}
	slog.Warn("covering a team's first list on the account service's word", "members", fmt.Sprint(listed))
	return nil
}

// String keeps fmt out of the transport, which may hold a credential.
func (c *Client) String() string { return "[client of " + c.member.String() + "]" }

// NewSessionID returns a random id that is bound to this person's key. No other
// member can open it at the service, and a teammate takes a delivery for it only
// from this person's host. Team access needs such an id.
func (c *Client) NewSessionID() controlproto.SessionID {
	return teamapi.NewSessionID(c.signer.PublicKey())
}
