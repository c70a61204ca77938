package shelltools

import (
	"context"
	"encoding/hex"
	"errors"
	"hash/maphash"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

// A grant's operations are remembered for as long as it lives, which is an hour
// at most. A rate limit bounds their memory, so that none is ever refused.
const (
	operationBurst = 50_000
	operationRate  = 50 // a second
)

// The refusals of an operation's id.
var (
	ErrBadOperationID = errors.New("operation_id: want a version 4 UUID")
	ErrConflict       = errors.New("operation_id: conflict, since it was used with other arguments; make a new one")
)

var uuid4 = regexp.MustCompile(`^(?i)[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

// Operations does each operation of a grant once. The zero value is ready.
type Operations struct {
	grants sync.Map // of *grant.Grant to *history
}

// A Receipt is the result of an operation, which its repeats get too.
type Receipt struct {
	Status string `json:"status" jsonschema:"delivered or delivery_uncertain"`
	Cursor int64  `json:"cursor" jsonschema:"the end of the output before anything was typed"`
}

type history struct {
	lock    chan struct{} // held for the whole of an operation
	seed    maphash.Seed
	limiter *rate.Limiter
	done    map[[16]byte]operation
}

type operation struct {
	input   uint64 // hashed, since people type passwords
	receipt Receipt
}

// Do calls run, unless g has used id before. If run fails it must have typed
// nothing, and id stays unused.
func (o *Operations) Do(
	ctx context.Context, g *grant.Grant, id string, in terminal.Input, run func() (Receipt, error),
) (Receipt, error) {
	if !uuid4.MatchString(id) {
		return Receipt{}, ErrBadOperationID
	}
	var key [16]byte
	_, _ = hex.Decode(key[:], []byte(strings.ReplaceAll(id, "-", ""))) // checked above

	h := o.historyOf(g)
	select {
	case h.lock <- struct{}{}:
		defer func() { <-h.lock }()
	case <-ctx.Done():
		return Receipt{}, ctx.Err()
	}
	// The history of a grant that has ended may be gone.
	if err := g.Check(ctx); err != nil {
		return Receipt{}, err
	}
	input := maphash.Bytes(h.seed, in.Bytes())
	if op, known := h.done[key]; known && op.input == input {
		return op.receipt, nil
	} else if known {
		return Receipt{}, ErrConflict
	}
	if err := h.limiter.Wait(ctx); err != nil {
		return Receipt{}, err
	}
	receipt, err := run()
	if err == nil {
		h.done[key] = operation{input, receipt}
	}
	return receipt, err
}

func (o *Operations) historyOf(g *grant.Grant) *history {
	h, known := o.grants.LoadOrStore(g, &history{
		lock:    make(chan struct{}, 1),
		seed:    maphash.MakeSeed(),
		limiter: rate.NewLimiter(operationRate, operationBurst),
		done:    map[[16]byte]operation{},
	})
	if !known {
		context.AfterFunc(g.Context(), func() { o.grants.Delete(g) })
	}
	return h.(*history)
}
