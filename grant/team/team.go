// Package team lets a teammate read a session that they do not own, for as long
// as its owner agrees. The session's host holds that consent. An account service
// (package accounts) relays messages to the host: it can deny access, but never sees
// a bearer, and cannot get one for anybody whom the consent does not list. That
// list is the owner's own, or the service's as [ClientConfig.Confirm] approves it.
//
//   - A [Client] is a person's: the owner consents, and a teammate asks.
//   - A [Host] holds the consent, and mints and revokes one session's team grants.
//   - A [Local] reaches a host on the same machine, without the service.
//   - A [LiveCheck] asks the service on every use, as a second condition.
//
// # Signed messages
//
// Four messages are signed from end to end, by [strict.Message.Sign]:
//
//	team-command-v2   owner to host     session, challenge, action, version, members, time
//	team-status-v1    host to owner     session, challenge, team, on, version, members, owner_named
//	team-request-v2   teammate to host  session, requester, request, key, time
//	team-delivery-v1  host to teammate  session, request, grant, expires, delivery
//
// A host signs with its owner's key. A command or a status travels whole. The
// service relays the fields of the other two, so their signature is the signed
// message without its JSON, and a request's has its time and a space before that.
//
// A time is in Unix seconds, and must be within five minutes of the host's clock.
// A replay has no effect. An "allow" holds for one version of the consent, a
// status repeats its command's random challenge, a host mints once for a request,
// and a delivery names a request's random id.
package team

import (
	"errors"
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
)

// A Member is a person's id. The book calls it a Requester, and a [Teammate] is one
// with their key.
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

// A RequestID names a teammate's request, or a command that the service has queued
// for a host: 1 to 64 of A-Za-z0-9_-.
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

// A Teammate is a member and the key that signs their requests.
type Teammate struct {
	Member Member             `json:"member"`
	Key    envelope.PublicKey `json:"public_key"`
}

// maxMembers is how many teammates one consent can cover.
const maxMembers = 1000

// Consent is who may observe a session, as its host states it.
type Consent struct {
	Session controlproto.SessionID
	Team    Name // empty until the host has reached the service
	On      bool
	Version Version
	Members []Teammate // none if it is off
}

// A Version changes each time that consent is set, even to what it was.
type Version int64

// ErrUnavailable means that the service gave no answer that can be used. The
// call may still have taken effect.
var ErrUnavailable = errors.New("the account service is unavailable")

// ErrUnconfirmed means that the service lists a new member, and that nobody could
// be asked about them. See [ClientConfig.Confirm].
var ErrUnconfirmed = errors.New("a new member needs the owner's yes")

// A Refusal is an error from the service or the host, for [errors.Is]. Its value
// is its code on the wire.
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
	ErrNotCovered   Refusal = "not-covered"
	ErrBadSignature Refusal = "bad-signature"
	ErrNoAnswer     Refusal = "no-answer"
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
	ErrNotCovered:   "the owner's consent does not cover you with this key; ask the owner to turn team access on again",
	ErrBadSignature: "a relayed message has a bad, expired or reused signature; check keys, clocks and releases",
	ErrNoAnswer:     "the session's host did not answer",
	ErrOldVersion:   "team access was changed in the meantime; check it and try again",
	ErrConflict:     "that conflicts with what is stored",
	ErrGone:         "the request was revoked, has expired, or was delivered already",
	ErrFull:         "a limit is reached; try again later",
}

func (r Refusal) Error() string { return refusals[r] }
