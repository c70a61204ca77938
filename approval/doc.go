// Package approval makes what a person approved the thing that runs, once.
//
// [Ask] turns a named operation with JSON arguments into a [Request], which can
// be stored anywhere. An [Approver] shows it to a person and signs a [Decision].
// [Gate.Spend] checks the decision, spends the request, and returns the operation
// to run. Whoever changes a stored request or decision can stop the operation, but
// cannot run another.
//
// A [Host], such as the queue in grant/approvals, holds its requests itself. It
// takes the decisions of several approvers, and gives a [Record] of each request.
//
// # One form
//
// Arguments have one form, which is shown, hashed and run: JSON without white
// space or needless escapes, with the order of its keys and the spelling of its
// numbers kept. JSON that two readers could take differently is refused.
//
// # Requests
//
// The formats are messages of package strict, which says how to get their signed
// bytes. A request is the message "approval-request-v1", and its digest is the
// SHA-256 of its signed bytes. Its fields, in order, are:
//
//	id          bytes         16 random bytes
//	session     text
//	grant       text
//	role        text
//	definition  bytes         the SHA-256 of the operation's definition
//	name        text
//	arguments   bytes         JSON in the one form
//	extra       bytes         optional; JSON in the one form
//	label       text
//	expires     int           in seconds since 1970
//
// These added fields follow, and are in the signed bytes only if they are present:
//
//	service     text
//	asked       int           in seconds since 1970; if absent, 300 before expires
//	subject     text
//	approvers   list of text  public keys in padded base64, sorted
//	quorum      int           2 or more; if absent, 1
//	previous    bytes         the digest of the step before
//	recorder    text          the public key that signs the request's record
//	question    bytes         what the step before asked; JSON in the one form,
//	                          though its keys may differ only in case
//
// # Decisions
//
// A decision is a JSON object. Its "message" is the signed message
// "approval-decision-v2", and "approved" and "by" repeat its answer and its key:
//
//	digest      bytes         the request's
//	approved    bool
//	time        int           in seconds since 1970
//	reason      text          optional
//
// A yes counts if its time is not after the request's expiry. It can be spent until
// that expiry, and in any case for five minutes or the request's lifetime, whichever
// is shorter.
//
// A request without a service can also have a decision of version 1, with the
// members "approved", "envelope" and "signature". The envelope is for the audience
// "approval.grantwire.invalid". Its body is the signed bytes of
// "approval-decision-v1", which has the first two of the fields above.
//
// # Records
//
// A record is a JSON object with the members "request", "decisions", "state" and
// "changed_at". For people and scripts, "digest", "tool" and "arguments" repeat parts
// of the request. Its "outcome" is the signed message "approval-outcome-v1", by the
// request's recorder:
//
//	digest      bytes          the request's
//	decisions   list of bytes  the SHA-256 of each decision's message
//	state       text           as in package lifecycle
//	changed     int            in seconds since 1970
//
// An approver who signs a request also signs for its recorder. So the approvers' keys
// are enough to check the whole record, and only the host can say what became of it.
package approval

import "errors"

// The classes of error, for [errors.Is]. Nothing may run after any of them, or
// after envelope.ErrUnavailable from the nonce store.
var (
	ErrMalformed       = errors.New("not a request that can be approved")
	ErrUnknownApprover = errors.New("the decision is not signed by an approver's key")
	ErrWrongRequest    = errors.New("the decision is about another request")
	ErrChanged         = errors.New("the service, grant, role or definition has changed since approval was asked")
	ErrExpired         = errors.New("the request or its decision has expired")
	ErrSpent           = errors.New("the request was already spent")
	ErrDenied          = errors.New("a person denied the request")
	ErrNotFound        = errors.New("no request has that digest")
	ErrBadRecord       = errors.New("the record does not hold")
)
