package mcpguard

import (
	"errors"
	"fmt"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
)

// An outcome is what became of a request, as the log names it.
type outcome string

// The outcomes of a request that gets a JSON-RPC response.
const (
	allowed     outcome = "allowed"
	denied      outcome = "denied"
	undeclared  outcome = "undeclared"
	pending     outcome = "pending"
	running     outcome = "running"
	notApproved outcome = "not-approved"
	panicked    outcome = "panicked"
)

// The outcomes of a [refusal].
const (
	badRequest   outcome = "bad-request"
	tooLarge     outcome = "too-large"
	tooMany      outcome = "too-many"
	lacksScope   outcome = "lacks-scope"
	noSession    outcome = "no-session"
	hasListener  outcome = "has-stream"
	disconnected outcome = "disconnected"
	failed       outcome = "failed"

	// These hold for every message of the grant.
	revoked     outcome = "revoked"
	expired     outcome = "expired"
	noConsent   outcome = "no-consent"
	unavailable outcome = "unavailable"
)

// A refusal ends a request in place of a response. Nothing in it comes from a tool.
type refusal struct {
	outcome outcome
	message string
	scope   controlproto.Scope // that the grant lacks
	cause   error              // for the log
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) grantEnded() bool { return r.outcome == revoked || r.outcome == expired }

func (r *refusal) ofGrant() bool {
	return r.grantEnded() || r.outcome == noConsent || r.outcome == unavailable
}

func refuse(why outcome, format string, args ...any) *refusal {
	return &refusal{outcome: why, message: fmt.Sprintf(format, args...)}
}

var (
	errNoConsent = refuse(noConsent, "the session's owner does not allow this team grant")
	errNoSession = refuse(noSession, "this grant has no such session; initialize a new one")
	errHungUp    = refuse(disconnected, "the request was cancelled")
)

// A client cannot tell a grant that has ended from one that never was. It may be
// repeating a call that it was told is running.
const noGrantText = "the grant is unknown, expired or revoked. " +
	"An earlier call under it may have run, so check before you repeat that under a new grant."

// grantRefusal is for an error of the book about a grant. A refusal stays as it is.
func grantRefusal(err error) *refusal {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	}
	if ended, ok := errors.AsType[*grant.EndedError](err); ok {
		err = ended.Cause
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, grant.ErrUnavailable):
		return cannotCheck("the grant", err)
	case errors.Is(err, grant.ErrExpired):
		return refuse(expired, noGrantText)
	}
	return refuse(revoked, noGrantText)
}

// afterStart returns the refusal for a call that the server may have got. It is the
// same whether or not the call has a result, which would otherwise show.
func (r *refusal) afterStart() *refusal {
	const advice = "The call may have run, so check its effect before you repeat it."
	late := *r
	switch {
	case r.grantEnded():
		late.message = "the grant expired or was revoked during the call. " + advice
	case r.outcome == unavailable:
		late.message = "the grant cannot be checked now. " + advice
	case r.outcome == noConsent, r.outcome == noSession:
		late.message += ". " + advice
	}
	return &late
}

func cannotCheck(what string, cause error) *refusal {
	return &refusal{outcome: unavailable, cause: cause, message: what + " cannot be checked now; try again"}
}

func overLimit(what, setting string, limit int) *refusal {
	return refuse(tooMany, "this grant has too many %s (%s is %d)", what, setting, limit)
}

func overSize(limit int64) *refusal {
	return refuse(tooLarge, "the body is over the limit of %d bytes", limit)
}
