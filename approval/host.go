package approval

import "context"

// MinPrefix is how many hex digits of a digest name a request. With fewer than these 128
// bits, an agent could make two requests that start alike.
const MinPrefix = 32

// A Host holds requests, and is what an approver talks to.
type Host interface {
	// Records returns one page of the records that match.
	Records(ctx context.Context, query Query) (Page, error)

	// Record returns the request whose digest starts with prefix, or [ErrNotFound].
	// The prefix has at least [MinPrefix] hex digits.
	Record(ctx context.Context, prefix string) (Record, error)

	// Decide delivers a decision. A no withdraws a yes until the call starts. If the host
	// cannot tell whether it took the decision, the error is envelope.ErrUnavailable.
	Decide(ctx context.Context, digest Digest, d Decision) error
}

// A Query selects records. The zero Query selects all, oldest first.
type Query struct {
	Open  bool   // only those that are pending, approved or running
	Grant string // only those of this grant
	Call  Digest // only those whose name and arguments have this [Fingerprint]

	NewestFirst bool
	After       Cursor // the Next of the page before
	Limit       int    // the most on a page, if the host's own limit is higher
}

// A Cursor is a place in a list of records. Zero is its start.
type Cursor int64

// A Page is part of a list of records. It can be empty before the end.
type Page struct {
	Records []Record
	Next    Cursor // zero at the end
}
