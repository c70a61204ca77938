package accounts

import (
	"cmp"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/strict"
)

func (s *Service) close(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	if err := s.store.CloseSession(r.Context(), host); err != nil {
		return done, err
	}
	s.log.Info("session closed", "session", host.Session)
	return done, nil
}

// poll with wait=true or wait=false waits for work, or for the consent to differ.
func (s *Service) poll(r *http.Request, host Host) (reply teamapi.Polled, _ error) {
	var work Work
	who := caller{session: host.Session}
	err := s.await(r, who, pollTimeout, pollTimeout, func(now time.Time) (done bool, err error) {
		host.Now = now
		work, err = s.store.Poll(r.Context(), host)
		return work.Command != nil || len(work.Requests) > 0 ||
			strconv.FormatBool(work.On) != r.URL.Query().Get(teamapi.Wait), err
	})
	reply.On = work.On
	if c := work.Command; c != nil {
		reply.Command = &teamapi.Command{ID: string(c.ID), Action: teamapi.Action(c.Action), Body: c.Body}
	}
	for _, q := range work.Requests {
		if q.State == Pending {
			task := teamapi.Task{Request: string(q.ID), Requester: q.Requester, Key: q.Key, Signature: q.Signature}
			reply.Requests = append(reply.Requests, task)
		} else {
			reply.Revocations = append(reply.Revocations, string(q.ID))
		}
	}
	return reply, err
}

// readFromHost checks the token first, so that no unauthenticated body is read.
func readFromHost[Body any](
	s *Service, r *http.Request, host *Host, message *strict.Message[Body],
) (_ team.RequestID, body Body, _ error) {
	if _, err := s.store.Authorized(r.Context(), *host, team.Member{}, controlproto.GrantID{}); err != nil {
		return "", body, err
	}
	id, err := requestID(r)
	if err == nil {
		body, err = read(r, message)
	}
	host.Now = s.now() // a slow body must not outlast a deadline
	return id, body, err
}

func (s *Service) answerCommand(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	id, body, err := readFromHost(s, r, &host, teamapi.AnswerBody)
	if err != nil {
		return done, err
	}
	return done, s.store.Answer(r.Context(), host, id, body.On, body.Signed)
}

func (s *Service) turnOff(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	if err := s.store.TurnOff(r.Context(), host); err != nil {
		return done, err
	}
	s.log.Info("the host has turned team access off", "session", host.Session)
	return done, nil
}

func (s *Service) report(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	id, body, err := readFromHost(s, r, &host, teamapi.ReportBody)
	if err != nil {
		return done, err
	}
	if body.ExpiresAt > teamapi.At(host.Now.Add(maxGrantTTL)) {
		return done, malformed("a grant that ends within 12 hours")
	}
	report := Report{body.Grant, body.ExpiresAt.Time(), body.Delivery, body.Signature}
	return done, s.store.Issue(r.Context(), host, id, report, host.Now.Add(deliveryTTL))
}

func (s *Service) acknowledge(r *http.Request, host Host) (done teamapi.Empty, _ error) {
	id, body, err := readFromHost(s, r, &host, teamapi.AckBody)
	if err != nil {
		return done, err
	}
	return done, s.store.Acknowledge(r.Context(), host, id, team.Refusal(body.Refusal))
}

func (s *Service) liveCheck(r *http.Request, host Host) (no teamapi.Authorized, _ error) {
	query, queryErr := url.ParseQuery(r.URL.RawQuery)
	requester, requesterErr := grant.ParseRequester(query.Get("requester"))
	id, idErr := controlproto.ParseGrantID(query.Get("grant"))
	if cmp.Or(queryErr, requesterErr, idErr) != nil ||
		len(query["session"])+len(query["requester"])+len(query["grant"]) != 3 {
		return no, malformed("one each of session, requester and grant")
	}
	yes, err := s.store.Authorized(r.Context(), host, requester, id)
	return teamapi.Authorized{Authorized: yes}, err
}
