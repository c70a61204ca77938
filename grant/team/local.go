package team

import (
	"context"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict"
)

// The verbs can only show consent or withdraw it, so they need no signature.
var (
	localMessage = strict.Define("team-local-v1",
		strict.Optional("owner", func(owner *Member) *Member { return owner }, memberType))

	showVerb     = controlproto.DefineVerb("team show", localMessage, statusMessage)
	withdrawVerb = controlproto.DefineVerb("team withdraw", localMessage, statusMessage)
)

// Verbs returns what a [controlproto.Server] needs in its Verbs to serve [Local].
func (h *Host) Verbs() []controlproto.Handler {
	serve := func(do func() Consent) func(context.Context, Member) (status, error) {
		return func(_ context.Context, owner Member) (status, error) {
			if owner != (Member{}) && owner != h.owner.member {
				return status{}, ErrNotOwner
			}
			return status{Consent: do()}, nil
		}
	}
	return []controlproto.Handler{showVerb.Handle(serve(h.issuer.current)), withdrawVerb.Handle(serve(h.Withdraw))}
}

// A Local reaches a [Host] through its control socket. It needs neither the
// service nor a key.
type Local struct {
	Socket controlproto.Client

	// Owner, if set, makes another member's host refuse.
	Owner Member
}

// Consent returns what the owner has agreed to.
func (l Local) Consent(ctx context.Context) (Consent, error) {
	got, err := showVerb.Call(ctx, l.Socket, l.Owner)
	return got.Consent, err
}

// Withdraw calls [Host.Withdraw].
func (l Local) Withdraw(ctx context.Context) (Consent, error) {
	got, err := withdrawVerb.Call(ctx, l.Socket, l.Owner)
	return got.Consent, err
}
