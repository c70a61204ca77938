package team

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
)

const (
	checkTimeout = 2 * time.Second
	maxAnswer    = 1024
)

// LiveCheckConfig is what a [LiveCheck] needs.
type LiveCheckConfig struct {
	URL     string                 // the service's: https, or http on loopback
	Session controlproto.SessionID // required

	// Token returns the session's current token, as [Host.Token] does. Required.
	Token func() controlproto.Bearer

	// Transport sends the requests. Nil means [http.DefaultTransport].
	Transport http.RoundTripper
}

// A LiveCheck asks the service whether a team grant may be used now, and caches
// no answer. It is an mcpguard.LiveCheck.
type LiveCheck struct {
	service service
	session controlproto.SessionID
}

// NewLiveCheck is for a relay that runs apart from its host. A [Host] has its
// own.
func NewLiveCheck(config LiveCheckConfig) (*LiveCheck, error) {
	if config.Session == (controlproto.SessionID{}) || config.Token == nil {
		return nil, errors.New("team: LiveCheckConfig needs a Session and a Token")
	}
	s, err := newService(config.URL, config.Transport)
	if err != nil {
		return nil, err
	}
	s.token = config.Token
	return &LiveCheck{s, config.Session}, nil
}

// String keeps fmt out of the transport, which may hold a credential.
func (l *LiveCheck) String() string { return "[session " + l.session.String() + "]" }

// Authorized says yes only for a 2xx reply that is a JSON object whose
// "authorized" is true, and no for any other JSON. All else is [ErrUnavailable]:
// another status, a duplicate key, over 1024 bytes, or over two seconds in all.
func (l *LiveCheck) Authorized(ctx context.Context, requester Member, id controlproto.GrantID) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	to := l.service.base.JoinPath(teamapi.LiveCheck)
	to.RawQuery = url.Values{
		"session": {l.session.String()}, "requester": {string(requester.Text())}, "grant": {id.String()},
	}.Encode()
	status, reply, err := l.service.exchange(ctx, http.MethodGet, to, nil, maxAnswer)
	switch {
	case err != nil:
		return false, err
	case status/100 != 2:
		return false, errStatus(status)
	case !jsontext.Value(reply).IsValid():
		return false, errBadReply
	}
	var answer teamapi.Authorized
	return json.Unmarshal(reply, &answer) == nil && answer.Authorized, nil
}
