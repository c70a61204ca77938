package accounts

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

func (s *Service) close(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	if err := s.store.CloseSession(r.Context(), host); err != nil {
		return done, err
	}
	s.log.Info("session closed", "session", host.Session)
	return done, nil
}

func (s *Service) poll(r *http.Request, host Host) (tasks teamapi.Polled, _ error) {
	requests, err := s.store.Poll(r.Context(), host)
	for _, request := range requests {
		task := teamapi.Task{Request: string(request.ID), Requester: request.Requester, Grant: request.Grant}
		if request.State == Pending {
			task.Action, task.ExpiresAt = teamapi.Issue, teamapi.At(request.ExpiresAt)
			tasks.Issues = append(tasks.Issues, task)
		} else {
			task.Action = teamapi.Revoke
			tasks.Revocations = append(tasks.Revocations, task)
		}
	}
	return tasks, err
}

func (s *Service) report(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	const shape = `exactly {"grantId","expiresAt","bearer"}, for a grant that ends within 12 hours`
	id, err := requestID(r)
	if err != nil {
		return done, err
	}
	request, err := s.store.Request(r.Context(), host, id) // before a stranger's body is read
	if err != nil {
		return done, err
	}
	body, err := read[teamapi.Report](r, shape)
	if err != nil {
		return done, err
	}
	host.Now = s.now() // a slow body must not outlast the request
	bearer, err := controlproto.ParseBearer(body.Bearer)
	inTime := body.ExpiresAt > teamapi.At(host.Now) && body.ExpiresAt <= teamapi.At(host.Now.Add(longestGrant))
	if err != nil || body.Grant == (controlproto.GrantID{}) || !inTime && body.Grant != request.Grant {
		return done, malformed(shape)
	}
	delivery, err := seal.Seal(request.Key, teamapi.Binding(host.Session, request.Requester, string(id)), []byte(bearer.Reveal()))
	if err != nil {
		return done, err
	}
	return done, s.store.Issue(r.Context(), host, id, body.Grant, body.ExpiresAt.Time(), delivery)
}

func (s *Service) acknowledge(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	id, err := requestID(r)
	if err != nil {
		return done, err
	}
	return done, s.store.Acknowledge(r.Context(), host, id)
}

func (s *Service) liveCheck(r *http.Request, host Host) (no teamapi.Answer, _ error) {
	query, queryErr := url.ParseQuery(r.URL.RawQuery)
	requester, requesterErr := grant.ParseRequester(query.Get("requester"))
	id, idErr := controlproto.ParseGrantID(query.Get("grant"))
	if cmp.Or(queryErr, requesterErr, idErr) != nil || len(query["session"])+len(query["requester"])+len(query["grant"]) != 3 {
		return no, malformed("one each of session, requester and grant")
	}
	yes, err := s.store.Authorized(r.Context(), host, requester, id)
	return teamapi.Answer{Authorized: yes}, err
}
