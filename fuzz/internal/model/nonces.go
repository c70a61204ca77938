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
	cutoff   int64 // records from before it may have been dropped
}

// A Nonces is one process's view of a history, which others may share.
type Nonces struct {
	History  *History
	Capacity int
	// Cold is the latest time that an earlier, forgotten process could have
	// accepted.
	Cold int64
}

// Answers returns what the store may say to e, which is fresh at this time. There
// are several only where an expired record, which it may have dropped, decides.
func (n *Nonces) Answers(e Envelope, now int64) (answers []Answer) {
	if e.Time <= n.Cold {
		return []Answer{WarmingUp}
	}
	h := n.History
	for _, old := range h.accepted {
		if old.Time < now-300 {
			h.cutoff = max(h.cutoff, old.Time+1)
		}
	}
	if e.Time < h.cutoff {
		answers = append(answers, Stale)
	}
	// A record takes room, and one of the sender's own counts twice.
	least, most := 0, 0
	for _, old := range h.accepted {
		kept, weight := old.Time >= h.cutoff, 1
		if old.Address == e.Address {
			if weight = 2; old.Nonce == e.Nonce {
				if answers = append(answers, Replay); kept || old == e {
					return answers
				}
			}
		}
		if kept {
			least += weight
		}
		if old.Time >= now-300 {
			most += weight
		}
	}
	if most >= n.Capacity {
		answers = append(answers, Full)
	}
	if least < n.Capacity {
		answers = append(answers, Accepted)
	}
	return answers
}

// Accept records e.
func (n *Nonces) Accept(e Envelope) { n.History.accepted = append(n.History.accepted, e) }
