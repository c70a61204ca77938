package mcpverbs

import (
	"context"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/internal/hostrpc"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/strict"
)

var approvals = controlproto.DefineVerb("mcp approvals", hostrpc.Message, strict.Define("approvals-reply-v1",
	strict.Required("json", func(reply *[]byte) *[]byte { return reply }, strict.Bytes(1, hostrpc.MaxReply)),
))

// Verbs returns what a control server needs to show a host's records and take
// decisions. Whoever can use the socket can read every call.
func Verbs(host approval.Host) []controlproto.Handler {
	serve := func(ctx context.Context, request hostrpc.Request) ([]byte, error) {
		reply, _, err := hostrpc.Serve(ctx, host, request)
		return reply, err
	}
	return []controlproto.Handler{approvals.Handle(serve)}
}

// Host returns the host whose [Verbs] are behind a control socket. If there are none,
// its errors match [controlproto.ErrUnknownCommand].
func Host(client controlproto.Client) approval.Host {
	return hostrpc.Client(func(ctx context.Context, request hostrpc.Request) ([]byte, error) {
		return approvals.Call(ctx, client, request)
	})
}
