package accounts

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/http"
	"time"

	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
)

func (s *Service) open(r *http.Request, owner Person) (none teamapi.Opened, _ error) {
	body, err := read(r, teamapi.OpenBody)
	name := team.Name(body.Team)
	if err = cmp.Or(err, cmp.Or(name, "any").Check()); err != nil {
		return none, err
	}
	key, err := s.store.Key(r.Context(), owner.Member)
	if err != nil {
		return none, err
	}
	if !teamapi.Owns(key, owner.Session) {
		return none, team.ErrNotOwner
	}
	token := "gwh_" + rand.Text() + rand.Text()
	if name, err = s.store.OpenSession(r.Context(), owner, name, sha256.Sum256([]byte(token)), s.limits); err != nil {
		return none, err
	}
	s.log.Info("session opened", "session", owner.Session, "owner", owner.Member.String(), "team", name)
	return teamapi.Opened{Token: token, Team: string(name)}, nil
}

func (s *Service) members(r *http.Request, owner Person) (listed teamapi.Listed, _ error) {
	teammates, err := s.store.Teammates(r.Context(), owner)
	if err != nil {
		return listed, err
	}
	removals, err := s.store.Removals(r.Context(), owner)
	for _, t := range teammates {
		listed.Members = append(listed.Members, teamapi.Member{ID: t.Member, Key: t.Key, Removals: removals[t.Member]})
	}
	return listed, err
}

func (s *Service) command(r *http.Request, owner Person) (reply teamapi.Answered, _ error) {
	body, err := read(r, teamapi.SendBody)
	if err != nil {
		return reply, err
	}
	command := Command{team.RequestID(rand.Text()), Action(body.Action), body.Signed}
	if err := s.store.Send(r.Context(), owner, command, owner.Now.Add(commandTTL)); err != nil {
		return reply, err
	}
	s.log.Info("command queued", "session", owner.Session, "action", command.Action)
	var pending bool
	who := caller{owner.Session, owner.Member}
	err = s.await(r, who, commandTTL, recheckInterval, func(time.Time) (done bool, err error) {
		reply.Signed, err = s.store.Status(r.Context(), owner, command.ID)
		if pending = errors.Is(err, team.ErrNoAnswer); pending {
			return false, nil
		}
		return true, err
	})
	switch {
	case err != nil:
		return reply, err
	case pending:
		return reply, team.ErrNoAnswer
	case reply.Signed == "":
		return reply, team.ErrBadSignature
	}
	return reply, nil
}

func (s *Service) ask(r *http.Request, requester Person) (none teamapi.Asked, _ error) {
	body, err := read(r, teamapi.AskBody)
	request := Request{
		ID: team.RequestID(body.Request), Key: body.Key, Signature: body.Signature,
		ExpiresAt: requester.Now.Add(requestTTL),
	}
	if err = cmp.Or(err, request.ID.Check()); err != nil {
		return none, err
	}
	if err := s.store.Ask(r.Context(), requester, request, s.limits); err != nil {
		return none, err
	}
	s.log.Info("grant requested",
		"session", requester.Session, "request", request.ID, "requester", requester.Member.String())
	return teamapi.Asked{ExpiresAt: teamapi.At(request.ExpiresAt)}, nil
}

func (s *Service) fetch(r *http.Request, requester Person) (none teamapi.Fetched, _ error) {
	id, err := requestID(r)
	if err != nil {
		return none, err
	}
	var request Request
	who := caller{requester.Session, requester.Member}
	err = s.await(r, who, pollTimeout, recheckInterval, func(now time.Time) (done bool, err error) {
		requester.Now = now
		request, err = s.store.Fetch(r.Context(), requester, id)
		return request.State != Pending, err
	})
	if err != nil || request.State == Pending {
		return teamapi.Fetched{Status: teamapi.Pending}, err
	}
	got := request.Report
	s.log.Info("grant delivered", "session", requester.Session, "request", id, "grant", got.Grant)
	return teamapi.Fetched{
		Status: teamapi.Issued, Grant: got.Grant, ExpiresAt: teamapi.At(got.ExpiresAt), Delivery: got.Delivery,
		Signature: got.Signature,
	}, nil
}
