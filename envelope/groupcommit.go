package envelope

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	maxBatch = 256

	maxGather     = 5 * time.Millisecond
	probeInterval = 200 * time.Millisecond

	// storeTimeout bounds the wait for a disk, a database or a held lock.
	storeTimeout = 10 * time.Second
)

// GroupCommit makes a [NonceStore] from a function that spends up to 256 claims
// in one durable write. A lone claim is committed at once. Concurrent claims
// share a commit, in their order of arrival, and wait up to 5 ms for each other.
//
// Calls of commit run in a goroutine of their own, and never overlap. It sets
// refusals[i] for each claim that it refuses, by the rules of [NonceStore]; two
// claims may have the same nonce. If it returns an error, every claim fails with
// [ErrUnavailable]. So does a claim whose context ends, or that has waited for 10
// seconds, even while commit is stuck. Such a claim may yet be spent.
func GroupCommit(commit func(ctx context.Context, claims []Claim, refusals []error) error) NonceStore {
	return &groupCommit{commit: commit}
}

type groupCommit struct {
	commit func(context.Context, []Claim, []error) error

	// Only run uses these.
	target           int       // the batch size worth waiting for
	probed, lastBusy time.Time // the last probe, and the end of the last shared commit

	mu      sync.Mutex
	queue   []*pendingClaim
	running bool          // whether a goroutine is in run
	wanted  int           // the length of queue that gather is waiting for
	arrived chan struct{} // closed at that length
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
	if g.queue = append(g.queue, p); len(g.queue) == g.wanted {
		g.wanted = 0
		close(g.arrived)
	}
	if !g.running {
		g.running = true
		go g.run()
	}
	g.mu.Unlock()
	select {
	case err := <-p.result:
		return err
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		g.queue = slices.DeleteFunc(g.queue, func(other *pendingClaim) bool { return other == p })
		return canceled(ctx)
	}
}

// run commits batches until the queue is empty.
func (g *groupCommit) run() {
	for more := true; more; {
		g.commitBatch(g.gather())
		g.mu.Lock()
		more = len(g.queue) > 0
		g.running = more
		g.mu.Unlock()
	}
}

func (g *groupCommit) commitBatch(batch []*pendingClaim) {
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
		defer func() { g.lastBusy = time.Now() }()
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

// gather takes the next batch from the queue.
//
// Back-to-back commits of a few claims each would keep a core busy, so under load
// it waits for half of the callers, while the other half keep the processor fed.
// It counts them five times a second, by waiting out maxGather.
func (g *groupCommit) gather() []*pendingClaim {
	busy := time.Since(g.lastBusy) < maxGather
	if busy && time.Since(g.probed) > probeInterval {
		g.target, g.probed = maxBatch, time.Now()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if busy && len(g.queue) < g.target {
		g.wanted, g.arrived = g.target, make(chan struct{})
		g.mu.Unlock()
		select {
		case <-g.arrived:
		case <-time.After(maxGather):
		}
		g.mu.Lock()
		if g.wanted = 0; len(g.queue) < g.target {
			g.target = len(g.queue) / 2
		}
	}
	n := min(len(g.queue), maxBatch)
	batch := slices.Clone(g.queue[:n])
	g.queue = slices.Delete(g.queue, 0, n)
	return batch
}
