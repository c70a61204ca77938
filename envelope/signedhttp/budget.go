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
	envelopes map[envelope.Envelope]*hold
}

// A hold is one request's part of a budget.
type hold struct {
	envelope envelope.Envelope
	bytes    int64
}

var errOverBudget = fmt.Errorf("%w: the sender's unverified bodies are over its share of Config.MaxBuffered", envelope.ErrUnavailable)

func newBudget(bytes int64) *budget {
	return &budget{free: bytes, senders: map[envelope.Address]int64{}, envelopes: map[envelope.Envelope]*hold{}}
}

// take adds n bytes to h. It does not wait for room: on HTTP/2, the unread data
// of waiting streams would block those that hold the room.
func (b *budget) take(h *hold, n int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if other := b.envelopes[h.envelope]; other != nil && other != h {
		return fmt.Errorf("%w, by a request whose body is still being read", envelope.ErrReplay)
	}
	sender := h.envelope.Address
	if b.senders[sender]+n > b.free-n {
		return errOverBudget
	}
	b.envelopes[h.envelope] = h
	b.senders[sender] += n
	b.free -= n
	h.bytes += n
	return nil
}

func (b *budget) release(h *hold) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if h.bytes == 0 {
		return
	}
	sender := h.envelope.Address
	if b.senders[sender] -= h.bytes; b.senders[sender] == 0 {
		delete(b.senders, sender)
	}
	delete(b.envelopes, h.envelope)
	b.free += h.bytes
}
