package shelltools

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

const (
	maxText       = 8192
	maxOperations = 256
	longestSend   = 5 * time.Second
)

// The refusals of shell_send.
var (
	ErrBadText        = errors.New("text: want 1 to 8192 bytes of UTF-8 with no control character but TAB; set enter to submit a line")
	ErrBadOperationID = errors.New("operation_id: want a version 4 UUID")
	ErrConflict       = errors.New("operation_id: conflict, since it was used with other arguments; make a new one")
	ErrTooMany        = fmt.Errorf("the session remembers %d operations of live grants, and can take no more until one of those grants ends", maxOperations)
)

var uuid4 = regexp.MustCompile(`^[[:xdigit:]]{8}-[[:xdigit:]]{4}-4[[:xdigit:]]{3}-[89abAB][[:xdigit:]]{3}-[[:xdigit:]]{12}$`)

// SendArgs are the arguments of shell_send.
type SendArgs struct {
	Text        string `json:"text" jsonschema:"1 to 8192 bytes, with no control character but TAB"`
	Enter       bool   `json:"enter,omitempty" jsonschema:"press Enter after the text"`
	OperationID string `json:"operation_id" jsonschema:"a new version 4 UUID; use the same one to retry"`
}

// A SendResult is the result of shell_send.
type SendResult struct {
	Status string `json:"status" jsonschema:"delivered or delivery_uncertain"`
	Cursor int64  `json:"cursor" jsonschema:"the end of the output before the text was typed"`
}

func (a SendArgs) check() error {
	control := func(r rune) bool { return r != '\t' && unicode.IsControl(r) }
	if a.Text == "" || len(a.Text) > maxText || !utf8.ValidString(a.Text) || strings.ContainsFunc(a.Text, control) {
		return ErrBadText
	}
	if !uuid4.MatchString(a.OperationID) {
		return ErrBadOperationID
	}
	return nil
}

// A Sender does each operation once. The zero Sender remembers none.
type Sender struct {
	mu         sync.Mutex
	operations map[operationKey]*operation
}

type operationKey struct {
	grant *grant.Grant
	id    string
}

type operation struct {
	keys   [sha256.Size]byte // hashed, since people type passwords
	done   chan struct{}
	result SendResult
}

func (t *tools) send(ctx context.Context, args SendArgs) (SendResult, error) {
	g := mcpguard.GrantFrom(ctx)
	return t.sender.Send(ctx, g, args, func(keys []byte) SendResult {
		// A dropped request does not cut the text short, so its retry finds it
		// delivered. The grant's death does.
		ctx, cancel := context.WithTimeout(g.Context(), longestSend)
		defer cancel()
		result := SendResult{"delivered", t.terminal.Output().End()}
		if t.terminal.Type(ctx, keys) != nil {
			result.Status = "delivery_uncertain"
		}
		return result
	})
}

// Send passes the keys to write, unless the operation is known. Then it waits
// for the first result.
func (s *Sender) Send(ctx context.Context, g *grant.Grant, args SendArgs, write func(keys []byte) SendResult) (SendResult, error) {
	if err := args.check(); err != nil {
		return SendResult{}, err
	}
	keys := []byte(args.Text)
	if args.Enter {
		keys = append(keys, '\r')
	}
	op, first, err := s.claim(operationKey{g, strings.ToLower(args.OperationID)}, sha256.Sum256(keys))
	if err != nil {
		return SendResult{}, err
	}
	if first {
		defer close(op.done)
		op.result = write(keys)
		return op.result, nil
	}
	select {
	case <-op.done:
		return op.result, nil
	case <-ctx.Done():
		return SendResult{}, ctx.Err()
	}
}

func (s *Sender) claim(key operationKey, keys [sha256.Size]byte) (op *operation, first bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A dead grant's operations may be forgotten already.
	if err := key.grant.Err(); err != nil {
		return nil, false, err
	}
	if op := s.operations[key]; op != nil && op.keys == keys {
		return op, false, nil
	} else if op != nil {
		return nil, false, ErrConflict
	}
	if len(s.operations) == maxOperations {
		maps.DeleteFunc(s.operations, func(k operationKey, _ *operation) bool { return k.grant.Err() != nil })
	}
	if len(s.operations) == maxOperations {
		return nil, false, ErrTooMany
	}
	if s.operations == nil {
		s.operations = map[operationKey]*operation{}
	}
	op = &operation{keys: keys, done: make(chan struct{})}
	s.operations[key] = op
	return op, true, nil
}
