package shelltools

import (
	"context"

	"github.com/grantwire/grantwire/grant"
)

// A Sender is [Operations] in the form that grantops calls.
type Sender struct{ operations Operations }

// A SendResult is a [Receipt].
type SendResult = Receipt

// Send passes the input to write, unless the operation is known.
func (s *Sender) Send(ctx context.Context, g *grant.Grant, args SendArgs, write func([]byte) SendResult) (SendResult, error) {
	in, err := args.Input()
	if err != nil {
		return SendResult{}, err
	}
	return s.operations.Do(ctx, g, args.OperationID, in, func() (Receipt, error) { return write(in.Bytes()), nil })
}
