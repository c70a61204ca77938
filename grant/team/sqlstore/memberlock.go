package sqlstore

import (
	"context"
	"sync"

	"github.com/grantwire/grantwire/grant/team"
)

// memberLocks lets each member have one write in progress. So however many calls
// a teammate sends, an owner's withdrawal waits behind at most one of them.
type memberLocks struct {
	mu    sync.Mutex
	locks map[team.Member]*memberLock
}

type memberLock struct {
	held  chan struct{}
	users int
}

func (l *memberLocks) with(ctx context.Context, member team.Member, do func() error) error {
	lock := l.ref(member)
	defer l.unref(member, lock)
	select {
	case lock.held <- struct{}{}:
		defer func() { <-lock.held }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *memberLocks) ref(member team.Member) *memberLock {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.locks == nil {
		l.locks = map[team.Member]*memberLock{}
	}
	if l.locks[member] == nil {
		l.locks[member] = &memberLock{held: make(chan struct{}, 1)}
	}
	l.locks[member].users++
	return l.locks[member]
}

func (l *memberLocks) unref(member team.Member, lock *memberLock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lock.users--; lock.users == 0 {
		delete(l.locks, member)
	}
}
