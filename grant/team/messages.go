package team

import (
	"math"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict"
)

// The messages that the package comment describes.
type (
	command struct {
		session   controlproto.SessionID
		challenge string
		action    teamapi.Action
		version   Version    // for Allow, the one that the owner saw
		members   []Teammate // for Allow
		signedAt  envelope.UnixTime
	}

	status struct {
		Consent
		challenge  string
		ownerNamed bool // whether the team is the owner's choice, and not the service's
	}

	request struct {
		session   controlproto.SessionID
		requester Member
		id        RequestID
		key       seal.PublicKey
	}

	datedRequest struct {
		request
		signedAt envelope.UnixTime
	}

	// A delivery's requester is in the binding of its seal.
	delivery struct {
		session   controlproto.SessionID
		request   RequestID
		grant     controlproto.GrantID
		expiresAt teamapi.Millis
		sealed    seal.Delivery
	}
)

var (
	memberType = strict.Parsed(strict.Text(1, 256), grant.ParseRequester,
		func(m Member) string { return string(m.Text()) })
	teammatesType = strict.List(0, maxMembers, strict.Parsed(strict.Text(1, 320), parseTeammate, Teammate.text))
	versionType   = strict.Int[Version](0, math.MaxInt64)
	secondsType   = strict.Int[envelope.UnixTime](0, math.MaxInt64)
	nameType      = checked(Name.Check)
	requestIDType = checked(RequestID.Check)

	commandMessage = strict.Define("team-command-v2",
		strict.Required("session", func(c *command) *controlproto.SessionID { return &c.session }, teamapi.SessionID),
		strict.Required("challenge", func(c *command) *string { return &c.challenge }, teamapi.Name),
		strict.Required("action", func(c *command) *teamapi.Action { return &c.action }, teamapi.OwnerAction),
		strict.Required("version", func(c *command) *Version { return &c.version }, versionType),
		strict.Required("members", func(c *command) *[]Teammate { return &c.members }, teammatesType),
		strict.Required("time", func(c *command) *envelope.UnixTime { return &c.signedAt }, secondsType))

	statusMessage = strict.Define("team-status-v1",
		strict.Required("session", func(s *status) *controlproto.SessionID { return &s.Session }, teamapi.SessionID),
		strict.Optional("challenge", func(s *status) *string { return &s.challenge }, teamapi.Name),
		strict.Optional("team", func(s *status) *Name { return &s.Team }, nameType),
		strict.Required("on", func(s *status) *bool { return &s.On }, strict.Bool()),
		strict.Required("version", func(s *status) *Version { return &s.Version }, versionType),
		strict.Required("members", func(s *status) *[]Teammate { return &s.Members }, teammatesType),
		strict.Added("owner_named", func(s *status) *bool { return &s.ownerNamed }, strict.Bool()))

	requestMessage = strict.Define("team-request-v2",
		strict.Required("session", func(r *datedRequest) *controlproto.SessionID { return &r.session },
			teamapi.SessionID),
		strict.Required("requester", func(r *datedRequest) *Member { return &r.requester }, memberType),
		strict.Required("request", func(r *datedRequest) *RequestID { return &r.id }, requestIDType),
		strict.Required("key", func(r *datedRequest) *seal.PublicKey { return &r.key }, teamapi.RequestKey),
		strict.Required("time", func(r *datedRequest) *envelope.UnixTime { return &r.signedAt }, secondsType))

	deliveryMessage = strict.Define("team-delivery-v1",
		strict.Required("session", func(d *delivery) *controlproto.SessionID { return &d.session }, teamapi.SessionID),
		strict.Required("request", func(d *delivery) *RequestID { return &d.request }, requestIDType),
		strict.Required("grant", func(d *delivery) *controlproto.GrantID { return &d.grant }, teamapi.GrantID),
		strict.Required("expires", func(d *delivery) *teamapi.Millis { return &d.expiresAt }, teamapi.Time),
		strict.Required("delivery", func(d *delivery) *seal.Delivery { return &d.sealed }, teamapi.Sealed))
)

func checked[S ~string](check func(S) error) strict.Type[S] {
	parse := func(s string) (S, error) { return S(s), check(S(s)) }
	return strict.Parsed(teamapi.Name, parse, func(s S) string { return string(s) })
}

// text puts the key first, since it has no space and an id may.
func (t Teammate) text() string { return t.Key.String() + " " + string(t.Member.Text()) }

func parseTeammate(s string) (t Teammate, err error) {
	key, id, _ := strings.Cut(s, " ")
	if t.Key, err = envelope.ParsePublicKey(key); err == nil {
		t.Member, err = grant.ParseRequester(id)
	}
	return t, err
}

func (r request) binding() seal.Team {
	return seal.Team{Session: r.session.String(), Requester: string(r.requester.Text()), Request: string(r.id)}
}
