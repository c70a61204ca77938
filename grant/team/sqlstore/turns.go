package sqlstore

import (
	"context"
	"sync"

	"github.com/grantwire/grantwire/grant/team"
)

// turns lets each member have one write under way. So however many calls a
// teammate sends, an owner's withdrawal waits behind one of them at most.
type turns struct {
	mu     sync.Mutex
	queues map[team.Member]*queue
}

type queue struct {
	turn  chan struct{}
	users int
}

func (t *turns) take(ctx context.Context, member team.Member, do func() error) error {
	q := t.join(member)
	defer t.leave(member, q)
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turns) join(member team.Member) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[team.Member]*queue{}
	}
	if t.queues[member] == nil {
		t.queues[member] = &queue{turn: make(chan struct{}, 1)}
	}
	t.queues[member].users++
	return t.queues[member]
}

func (t *turns) leave(member team.Member, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.users--; q.users == 0 {
		delete(t.queues, member)
	}
}
