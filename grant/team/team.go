// Package team lets a teammate read a session that they do not own, for as long
// as its owner agrees. It holds the clients of the account service:
//
//   - a [Client] is a person's: the owner consents, and a teammate asks;
//   - a [Host] mints and revokes the grants of one session;
//   - a [LiveCheck] is the relay's, and asks again on every use.
//
// The bearer reaches the teammate once, sealed to a key made for that request.
// So the service stores no credential, and the relay stores no yes. Package
// accounts is the service.
package team

import (
	"errors"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
)

// A Member is a person's id.
type Member = grant.Requester

// MemberAt returns the id of someone who signs requests as this address.
func MemberAt(address envelope.Address) Member {
	member, _ := grant.ParseRequester(address.String()) // the zero Address is the zero Member
	return member
}

// A Name names a team: 1 to 64 of A-Za-z0-9._-.
type Name string

// Check reports whether n is a name.
func (n Name) Check() error {
	if !isToken(string(n), "._-") {
		return fmt.Errorf("%w: a team's name is 1 to 64 of A-Za-z0-9._-", ErrMalformed)
	}
	return nil
}

// A RequestID names one teammate's request: 1 to 64 of A-Za-z0-9_-.
type RequestID string

// Check reports whether id is one, and so is safe in a path.
func (id RequestID) Check() error {
	if !isToken(string(id), "_-") {
		return fmt.Errorf("%w: a request's id is 1 to 64 of A-Za-z0-9_-", ErrMalformed)
	}
	return nil
}

func isToken(s, marks string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	return s != "" && len(s) <= 64 && strings.Trim(s, alphabet+marks) == ""
}

// Consent is whether every member of a team may observe a session.
type Consent struct {
	Team    Name
	On      bool
	Version Version
}

// A Version changes each time that consent is set, even to what it was.
type Version int64

// ErrUnavailable means that the service gave no answer that can be used. The
// call may still have taken effect.
var ErrUnavailable = errors.New("the account service is unavailable")

// A Refusal is the service's no, for [errors.Is]. Its value is its code on the
// wire.
type Refusal string

// The refusals.
const (
	ErrMalformed    Refusal = "malformed"
	ErrUnauthorized Refusal = "unauthorized"
	ErrNotFound     Refusal = "not-found"
	ErrNotMember    Refusal = "not-member"
	ErrWhichTeam    Refusal = "which-team"
	ErrNotOwner     Refusal = "not-owner"
	ErrNoConsent    Refusal = "no-consent"
	ErrOldVersion   Refusal = "old-version"
	ErrConflict     Refusal = "conflict"
	ErrGone         Refusal = "gone"
	ErrFull         Refusal = "full"
)

var refusals = map[Refusal]string{
	ErrMalformed:    "malformed",
	ErrUnauthorized: "the account service does not accept this caller",
	ErrNotFound:     "no such session or request, in any team of yours",
	ErrNotMember:    "not a member of that team",
	ErrWhichTeam:    "the owner is in several teams; name the one for this session",
	ErrNotOwner:     "the session is another member's",
	ErrNoConsent:    "team access is off for this session; its owner can turn it on",
	ErrOldVersion:   "team access was set again meanwhile, and stays as that left it",
	ErrConflict:     "that conflicts with what is stored",
	ErrGone:         "the request was revoked, has expired, or was delivered already",
	ErrFull:         "there is no room for more; try again later",
}

func (r Refusal) Error() string { return refusals[r] }
