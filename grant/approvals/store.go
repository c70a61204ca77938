package approvals

import (
	"context"
	"errors"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
)

// A Store keeps a queue's requests. It knows nothing of their life cycle: the queue
// reads a row, works out the next one, and replaces it unless somebody else was first.
//
// A write that returns nil is durable, and every later read sees it, in any process.
// An error other than those named here means that the store cannot answer, and then
// a write may or may not have been made.
type Store interface {
	// Add stores a new row under the next Seq. It returns [ErrConflict] if a row has
	// the same Key and Attempt.
	Add(ctx context.Context, row Row) error

	// Replace sets the Version, Open, Changed, Progress and Result of the row with
	// this Digest. It returns [ErrConflict] unless the stored Version is row.Version-1.
	Replace(ctx context.Context, row Row) error

	// Get returns the row whose Digest starts with these bytes, or [ErrUnknown].
	Get(ctx context.Context, name Name) (Row, error)

	// Latest returns the row with this Key and the highest Attempt, or [ErrUnknown].
	Latest(ctx context.Context, key approval.Digest) (Row, error)

	// List returns the Seq and the Name of the rows that match, in the order of Seq.
	// It may be asked often, so it must use an index for each field of the filter.
	List(ctx context.Context, filter Filter) ([]Listed, error)

	// Versions returns the Version of each of these rows that exists.
	Versions(ctx context.Context, names []Name) (map[Name]int64, error)

	// Prune deletes the rows that are not Open and last changed before rows. It drops
	// the Result of those that last changed before results, and keeps their Version.
	Prune(ctx context.Context, rows, results time.Time) error
}

// The errors of a [Store].
var (
	ErrUnknown  = approval.ErrNotFound
	ErrConflict = errors.New("the request was changed meanwhile")
)

// A Name is the first 128 bits of a request's digest, which is enough to name it.
type Name [16]byte

// NameOf returns the start of a digest.
func NameOf(digest approval.Digest) Name { return Name(digest[:]) }

// A Row is one request as it is stored.
type Row struct {
	// These never change.
	Digest  approval.Digest
	Grant   controlproto.GrantID
	Call    approval.Digest // the same for identical calls, under any grant
	Key     approval.Digest // the same for calls that repeat one another
	Attempt int64           // counts the requests with this Key, from 1
	Request []byte

	Version  int64 // from 1
	Open     bool
	Changed  time.Time // in whole seconds
	Progress []byte
	Result   []byte // empty if there is none
}

// A Filter selects rows. A zero field selects all.
type Filter struct {
	Open  bool
	Grant controlproto.GrantID
	Call  approval.Digest

	Reverse bool  // highest Seq first
	After   int64 // the last Seq of the page before, in either order
	Limit   int   // at least 1
}

// Listed is a row in a list.
type Listed struct {
	Seq  int64 // from 1, in the order in which rows were added
	Name Name
}
