package envelope

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch = 256

	// storeTimeout bounds the wait for a disk, a database or a held lock.
	storeTimeout = 10 * time.Second
)

// GroupCommit makes a [NonceStore] from a function that spends up to 256 claims
// in one durable write. A lone claim is committed at once. Claims that arrive
// during a commit share the next, in their order of arrival.
//
// Calls of commit never overlap. It sets refusals[i] for each claim that it
// refuses, by the rules of [NonceStore]; two claims may have the same nonce. If it
// returns an error, every claim fails with [ErrUnavailable]. So does a claim that
// has waited for 10 seconds.
func GroupCommit(commit func(ctx context.Context, claims []Claim, refusals []error) error) NonceStore {
	return &groupCommit{commit: commit, leader: make(chan struct{}, 1)}
}

type groupCommit struct {
	commit func(context.Context, []Claim, []error) error
	leader chan struct{} // held by the caller that commits for the others

	mu    sync.Mutex
	queue []*pendingClaim
}

type pendingClaim struct {
	ctx    context.Context
	claim  Claim
	result chan error
}

func (g *groupCommit) Spend(ctx context.Context, claim Claim) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	p := &pendingClaim{ctx, claim, make(chan error, 1)}
	g.mu.Lock()
	g.queue = append(g.queue, p)
	g.mu.Unlock()
	for len(p.result) == 0 {
		select {
		case err := <-p.result:
			return err
		case <-ctx.Done():
			g.mu.Lock()
			g.queue = slices.DeleteFunc(g.queue, func(other *pendingClaim) bool { return other == p })
			g.mu.Unlock()
			return canceled(ctx)
		case g.leader <- struct{}{}:
			g.lead()
		}
	}
	return <-p.result
}

// lead commits one batch.
func (g *groupCommit) lead() {
	defer func() { <-g.leader }()
	runtime.Gosched() // verifiers that are ready to run join this batch; with none, it returns at once

	g.mu.Lock()
	n := min(len(g.queue), maxBatch)
	batch := slices.Clone(g.queue[:n])
	g.queue = slices.Delete(g.queue, 0, n)
	g.mu.Unlock()

	var claims []Claim
	batch = slices.DeleteFunc(batch, func(p *pendingClaim) bool { return p.ctx.Err() != nil })
	for _, p := range batch {
		claims = append(claims, p.claim)
	}
	if len(batch) == 0 {
		return
	}
	ctx := batch[0].ctx
	if len(batch) > 1 { // one caller's leaving must not fail the others
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
	}
	refusals := make([]error, len(claims))
	err := refusalOrUnavailable(g.commit(ctx, claims, refusals), "nonce store")
	for i, p := range batch {
		if err != nil {
			refusals[i] = err
		}
		p.result <- refusals[i]
	}
}
