package accounts

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/seal"
)

func (s *Service) open(r *http.Request, owner Person) (none teamapi.Opened, _ error) {
	body, err := read[teamapi.Open](r, `{} or {"team"}`)
	name := team.Name(body.Team)
	if err = cmp.Or(err, cmp.Or(name, "any").Check()); err != nil {
		return none, err
	}
	token := "gwh_" + rand.Text() + rand.Text()
	if name, err = s.store.OpenSession(r.Context(), owner, name, sha256.Sum256([]byte(token)), s.limits); err != nil {
		return none, err
	}
	s.log.Info("session opened", "session", owner.Session, "owner", owner.Member.String(), "team", name)
	return teamapi.Opened{Token: token, Team: string(name)}, nil
}

func (s *Service) consent(r *http.Request, owner Person) (teamapi.Consent, error) {
	return showConsent(s.store.Consent(r.Context(), owner))
}

func (s *Service) setConsent(r *http.Request, owner Person) (none teamapi.Consent, _ error) {
	const shape = `{"mcpTeamAccess":false}, or {"mcpTeamAccess":true} with the current "version"`
	body, err := read[teamapi.SetConsent](r, shape)
	var consent team.Consent
	switch {
	case err != nil:
	case body.On != nil && !*body.On:
		consent, err = s.store.Withdraw(r.Context(), owner)
	case body.On != nil && body.Version != nil:
		consent, err = s.store.Allow(r.Context(), owner, team.Version(*body.Version))
	default:
		err = malformed(shape)
	}
	if err == nil {
		s.log.Info("consent set", "session", owner.Session, "on", consent.On)
	}
	return showConsent(consent, err)
}

func showConsent(c team.Consent, err error) (teamapi.Consent, error) {
	return teamapi.Consent{On: &c.On, Version: int64(c.Version), Team: string(c.Team)}, err
}

func (s *Service) ask(r *http.Request, requester Person) (none teamapi.Asked, _ error) {
	const shape = `{"recipientPublicKey"}, with no scope but "observe"`
	body, err := read[teamapi.Ask](r, shape)
	if err != nil {
		return none, err
	}
	if body.Key == (seal.PublicKey{}) || body.Scopes != nil && !slices.Equal(body.Scopes, controlproto.Observe.List()) {
		return none, malformed(shape)
	}
	id, expiresAt := team.RequestID(rand.Text()), requester.Now.Add(requestWait)
	if err := s.store.Ask(r.Context(), requester, id, body.Key, expiresAt, s.limits); err != nil {
		return none, err
	}
	s.log.Info("grant requested", "session", requester.Session, "request", id, "requester", requester.Member.String())
	return teamapi.Asked{Request: string(id), ExpiresAt: teamapi.At(expiresAt)}, nil
}

func (s *Service) fetch(r *http.Request, requester Person) (none teamapi.Fetched, _ error) {
	id, err := requestID(r)
	if err != nil {
		return none, err
	}
	request, err := s.store.Fetch(r.Context(), requester, id)
	if err != nil || request.State == Pending {
		return teamapi.Fetched{Status: teamapi.Pending}, err
	}
	s.log.Info("grant delivered", "session", requester.Session, "request", id, "grant", request.Grant)
	return teamapi.Fetched{
		Status: teamapi.Issued, Grant: request.Grant, ExpiresAt: teamapi.At(request.ExpiresAt), Sealed: true, Delivery: request.Delivery,
	}, nil
}
