package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
)

// Pending returns the requests that wait for a decision, oldest first.
func (q *Queue) Pending() (requests []approval.Request) {
	q.lock()
	defer q.mu.Unlock()
	for _, e := range q.open {
		if e.decision == nil {
			requests = append(requests, e.request)
		}
	}
	return requests
}

// Decide records the first valid decision on a request. The call runs when a
// caller waits for it, now or within five minutes.
func (q *Queue) Decide(ctx context.Context, digest approval.Digest, d approval.Decision) error {
	return q.decide(ctx, digest.String(), d)
}

func (q *Queue) decide(ctx context.Context, digest string, d approval.Decision) error {
	q.lock()
	defer q.mu.Unlock()
	e, err := q.find(digest)
	if err != nil {
		return err
	}
	if err := q.gate.Verify(ctx, e.request, d); err != nil {
		q.log.Warn("approval decision refused", "digest", e.digest, "cause", err)
		return err
	}
	e.decision, e.expires = &d, time.Now().Add(time.Duration(envelope.MaxSkew)*time.Second)
	close(e.decided)
	q.log.Info("approval decided", "digest", e.digest, "approved", d.Approved, "envelope", d.Envelope, "signature", d.Signature)
	return nil
}

// find returns the one undecided request whose digest has this prefix.
func (q *Queue) find(prefix string) (found *entry, _ error) {
	for _, e := range q.open {
		if strings.HasPrefix(e.digest, prefix) {
			if found != nil {
				return nil, errors.New("several requests have a digest that starts so; give more of it")
			}
			found = e
		}
	}
	if found != nil && found.decision != nil {
		return nil, ErrDecided
	}
	if found != nil {
		return found, nil
	}
	for _, e := range q.ended {
		if strings.HasPrefix(e.digest, prefix) {
			return nil, fmt.Errorf("the request is no longer pending: %w", e.cause)
		}
	}
	return nil, ErrUnknown
}

// Verbs returns what a control server needs to show requests and take decisions.
func (q *Queue) Verbs() []controlproto.Handler {
	return []controlproto.Handler{
		mcpverbs.Pending.Handle(func(context.Context, struct{}) (digests []string, _ error) {
			for _, request := range q.Pending() {
				digests = append(digests, request.Digest().String())
			}
			return digests[:min(len(digests), mcpverbs.MaxListed)], nil
		}),
		mcpverbs.Show.Handle(func(_ context.Context, prefix string) ([]byte, error) {
			q.lock()
			e, err := q.find(prefix)
			if q.mu.Unlock(); err != nil {
				return nil, err
			}
			return e.request.MarshalText()
		}),
		mcpverbs.Decide.Handle(func(ctx context.Context, d mcpverbs.Decided) (struct{}, error) {
			return struct{}{}, q.decide(ctx, d.Digest, d.Decision)
		}),
	}
}
