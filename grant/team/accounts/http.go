package accounts

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/strict"
)

var statuses = map[team.Refusal]int{
	team.ErrMalformed:    http.StatusBadRequest,
	team.ErrWhichTeam:    http.StatusBadRequest,
	team.ErrUnauthorized: http.StatusUnauthorized,
	team.ErrNotMember:    http.StatusForbidden,
	team.ErrNotOwner:     http.StatusForbidden,
	team.ErrNoConsent:    http.StatusForbidden,
	team.ErrNotCovered:   http.StatusForbidden,
	team.ErrBadSignature: http.StatusForbidden,
	team.ErrNoAnswer:     http.StatusGatewayTimeout,
	team.ErrNotFound:     http.StatusNotFound,
	team.ErrOldVersion:   http.StatusConflict,
	team.ErrConflict:     http.StatusConflict,
	team.ErrGone:         http.StatusGone,
	team.ErrFull:         http.StatusTooManyRequests,
}

func (s *Service) route(authenticate Authenticator) error {
	const (
		session = teamapi.Sessions + "{session}"
		request = session + teamapi.Requests + "/{request}"
	)
	s.routes = http.NewServeMux()
	for pattern, handler := range map[string]MemberHandler{
		"PUT " + session:                               forPerson(s, s.open),
		"GET " + session + teamapi.Members:             forPerson(s, s.members),
		"POST " + session + teamapi.Commands:           forPerson(s, s.command),
		"POST " + session + teamapi.Team:               forPerson(s, s.ask),
		"GET " + session + teamapi.Team + "/{request}": forPerson(s, s.fetch),
	} {
		guarded, err := authenticate(handler)
		if err != nil {
			return err
		}
		s.routes.Handle(pattern, guarded)
	}
	s.routes.Handle("DELETE "+session, forHost(s, s.close))
	s.routes.Handle("GET "+session+teamapi.Poll, forHost(s, s.poll))
	s.routes.Handle("POST "+session+teamapi.Commands+"/{request}", forHost(s, s.answerCommand))
	s.routes.Handle("DELETE "+session+teamapi.Consent, forHost(s, s.turnOff))
	s.routes.Handle("POST "+request+teamapi.Delivery, forHost(s, s.report))
	s.routes.Handle("POST "+request+teamapi.RevokeAck, forHost(s, s.acknowledge))
	s.routes.Handle("GET "+teamapi.LiveCheck, forHost(s, s.liveCheck))
	s.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, r *http.Request) {
		answer(s, w, r, teamapi.Empty{}, s.health.check(r.Context(), s.store))
	})
	return nil
}

func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	// A GET route would serve HEAD too, and spend a delivery that it cannot send.
	if r.Method == http.MethodHead && r.URL.Path != "/healthz" {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	// These replace the server's deadlines, which may be too short for a long poll.
	if r.ContentLength != 0 || r.URL.Query().Has(teamapi.Wait) {
		control, deadline := http.NewResponseController(w), time.Now().Add(callTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline.Add(callTimeout))
	}
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	s.routes.ServeHTTP(w, r.WithContext(ctx))
}

func forPerson[Reply any](s *Service, do func(*http.Request, Person) (Reply, error)) MemberHandler {
	return func(w http.ResponseWriter, r *http.Request, member team.Member) {
		var reply Reply
		session, err := controlproto.ParseSessionID(r.PathValue("session"))
		switch {
		case member == (team.Member{}):
			err = team.ErrUnauthorized
		case err != nil:
			err = team.ErrNotFound
		default:
			reply, err = do(r, Person{session, member, s.now()})
		}
		answer(s, w, r, reply, err)
	}
}

func forHost[Reply any](s *Service, do func(*http.Request, Host) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply Reply
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		session, err := controlproto.ParseSessionID(cmp.Or(r.PathValue("session"), r.URL.Query().Get("session")))
		if err != nil || !strings.EqualFold(scheme, "Bearer") || token == "" {
			err = team.ErrUnauthorized
		} else {
			reply, err = do(r, Host{session, sha256.Sum256([]byte(token)), s.now()})
		}
		answer(s, w, r, reply, err)
	}
}

func requestID(r *http.Request) (team.RequestID, error) {
	if id := team.RequestID(r.PathValue("request")); id.Check() == nil {
		return id, nil
	}
	return "", team.ErrNotFound
}

// read takes exactly the declared keys: one that was ignored could be one that the
// caller counted on.
func read[Body any](r *http.Request, message *strict.Message[Body]) (none Body, _ error) {
	limit := int64(min(message.MaxSize(), teamapi.MaxBody))
	if r.ContentLength > limit {
		return none, &http.MaxBytesError{Limit: limit}
	}
	data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return none, err
	} else if err != nil {
		return none, malformed("a whole body")
	}
	body, err := message.Decode(data)
	if err != nil {
		return none, fmt.Errorf("%w: the body: %w", team.ErrMalformed, err)
	}
	return body, nil
}

func malformed(want string) error { return fmt.Errorf("%w: want %s", team.ErrMalformed, want) }

func answer[Reply any](s *Service, w http.ResponseWriter, r *http.Request, reply Reply, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err == nil {
		_ = json.MarshalWrite(w, reply) // fails only if the caller is gone
		return
	}
	status := http.StatusServiceUnavailable
	failure := teamapi.Failure{Code: "unavailable", Message: team.ErrUnavailable.Error()}
	if refusal, ok := errors.AsType[team.Refusal](err); ok && statuses[refusal] != 0 {
		status, failure = statuses[refusal], teamapi.Failure{Code: string(refusal), Message: err.Error()}
	} else if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status = http.StatusRequestEntityTooLarge
		failure = teamapi.Failure{Code: string(team.ErrMalformed),
			Message: fmt.Sprintf("the body is over %d bytes", over.Limit)}
	} else if !errors.Is(r.Context().Err(), context.Canceled) {
		s.faults.Error("request failed", "route", r.Pattern, "cause", err)
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, failure)
}
