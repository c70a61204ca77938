package signedhttp

import (
	"fmt"
	"sync"

	"github.com/grantwire/grantwire/envelope"
)

// A budget bounds the memory of bodies that are not yet verified. A signature is
// not enough to trust them, since anyone who has seen an envelope can send it again.
type budget struct {
	mu        sync.Mutex
	free      int64
	senders   map[envelope.Address]int64
	envelopes map[envelope.Envelope]*reservation
}

// A reservation is one request's part of a budget.
type reservation struct {
	envelope envelope.Envelope
	bytes    int64
}

var errOverBudget = fmt.Errorf("%w: the sender's unverified bodies are over its share of Config.MaxBuffered",
	envelope.ErrUnavailable)

func newBudget(bytes int64) *budget {
	return &budget{free: bytes, senders: map[envelope.Address]int64{}, envelopes: map[envelope.Envelope]*reservation{}}
}

// take adds n bytes to r. It does not wait for room: on HTTP/2, the unread data
// of waiting streams would block those that hold the room.
func (b *budget) take(r *reservation, n int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if other := b.envelopes[r.envelope]; other != nil && other != r {
		return fmt.Errorf("%w, by a request whose body is still being read", envelope.ErrReplay)
	}
	sender := r.envelope.Address
	if b.senders[sender]+n > b.free-n {
		return errOverBudget
	}
	b.envelopes[r.envelope] = r
	b.senders[sender] += n
	b.free -= n
	r.bytes += n
	return nil
}

func (b *budget) release(r *reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.bytes == 0 {
		return
	}
	sender := r.envelope.Address
	if b.senders[sender] -= r.bytes; b.senders[sender] == 0 {
		delete(b.senders, sender)
	}
	delete(b.envelopes, r.envelope)
	b.free += r.bytes
}
