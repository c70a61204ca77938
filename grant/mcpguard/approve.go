package mcpguard

import (
	"context"

	"github.com/grantwire/grantwire/grant"
)

// A Call is a tool call that needs a person's approval. Nothing of the request
// but this, the progress token and the protocol's own settings reaches the server.
type Call struct {
	Grant      *grant.Grant
	Tool       string
	Definition []byte // the tool's JSON, as the server lists it
	Arguments  []byte // a JSON object, as it was received
	Input      []byte // nil, or a JSON object with inputResponses and requestState
}

// An Approver holds calls until a person has decided on them.
type Approver interface {
	// Await makes or joins the request for call, and waits for its decision or the
	// end of ctx. On a yes it calls recheck, spends the approval only if that
	// returns nil, and returns the call that was approved, which is what runs.
	// The text of any error but the context's is shown to the agent.
	Await(ctx context.Context, call Call, recheck func() error) (Call, error)
}
