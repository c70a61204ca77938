package model

// An Answer is what a verifier says to a request.
type Answer string

// The answers.
const (
	Accepted  Answer = "accepted"
	Stale     Answer = "stale"
	Replay    Answer = "replay"
	Full      Answer = "full"
	WarmingUp Answer = "warming up"
)

// A History is every envelope that a store has accepted. It forgets nothing.
type History struct {
	accepted []Envelope
	clock    int64 // at the latest acceptance
}

// A Nonces is one process's view of a history, which others may share.
type Nonces struct {
	History  *History
	Capacity int
	// Cold is the latest time that an earlier, forgotten process could have
	// accepted.
	Cold int64

	clock int64
}

// Answers returns what the store may say to e at this time. There are two only
// where an expired record, which it may or may not have dropped, has e's nonce.
func (n *Nonces) Answers(e Envelope, now int64) []Answer {
	if e.Time <= n.Cold {
		return []Answer{WarmingUp}
	}
	n.clock = max(n.clock, n.History.clock, now)
	if !Fresh(e.Time, n.clock, 300, 300) {
		return []Answer{Stale}
	}
	var answers []Answer
	free, held := n.Capacity, 0
	for _, old := range n.History.accepted {
		live := Fresh(old.Time, n.clock, 300, 300)
		if old.Address == e.Address && old.Nonce == e.Nonce {
			if answers = []Answer{Replay}; live {
				return answers
			}
		}
		if live {
			if free--; old.Address == e.Address {
				held++
			}
		}
	}
	if held >= free {
		return append(answers, Full)
	}
	return append(answers, Accepted)
}

// Accept records e.
func (n *Nonces) Accept(e Envelope) {
	n.History.accepted, n.History.clock = append(n.History.accepted, e), n.clock
}
