// Package approval makes what a person approved the thing that runs, once.
//
// [Ask] turns a named operation with JSON arguments into a [Request], which can
// be stored anywhere. An [Approver] shows it to a person and signs a [Decision].
// [Gate.Spend] checks the decision, spends the request, and returns the operation
// to run. Whoever changes a stored request or decision can stop the operation, but
// cannot run another.
//
// # One form
//
// Arguments have one form, which is shown, hashed and run: JSON without white
// space or needless escapes, with the order of its keys and the spelling of its
// numbers kept. JSON that two readers could take differently is refused.
//
// # Digest and decision
//
// A request's digest is the SHA-256 of the signed bytes of the strict message
// "approval-request-v1": a random id, the session, the grant, the role, the hash of
// the operation's definition, the operation, the label and the expiry.
//
// A decision is an envelope for the audience "approval.grantwire.invalid". Its
// body is the signed bytes of "approval-decision-v1": the digest, and yes or no.
// Its address is the start of the SHA-256 of the approver's key. The nonce that is
// spent comes from the digest, so one request runs once however many decisions it
// gets.
//
// A request can be decided for five minutes, and a decision spent for five more.
package approval

import "errors"

// The classes of error, for [errors.Is]. Nothing may run after any of them, or
// after envelope.ErrUnavailable from the nonce store.
var (
	ErrMalformed       = errors.New("not a request that can be approved")
	ErrUnknownApprover = errors.New("the decision is not signed by an approver's key")
	ErrWrongRequest    = errors.New("the decision is about another request")
	ErrChanged         = errors.New("the session, grant, role or definition has changed since approval was asked")
	ErrExpired         = errors.New("the request or its decision has expired")
	ErrSpent           = errors.New("the request was already spent")
	ErrDenied          = errors.New("a person denied the request")
)
