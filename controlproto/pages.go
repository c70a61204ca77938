package controlproto

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/grantwire/grantwire/strict"
)

// SharedGrants are [Grants] that may be kept in a database, where they can be many and
// other hosts can reach them. A grant.Book is one.
type SharedGrants interface {
	Grants

	// ListPage returns up to 1,024 entries of the list, after a cursor. Cursors rise.
	// Zero is that of the first page, and is returned with the last.
	ListPage(ctx context.Context, after int64) (page []GrantInfo, next int64, err error)

	// Shared reports whether the grants outlast this host. If so, a [Server] that loses
	// its socket does not revoke them.
	Shared() bool
}

// A client that reads this text in a refusal asks for pages.
const tooManyToList = "too many live grants to list"

var errTooManyToList = fmt.Errorf("%w: %s; revoke-all still works", ErrTooLarge, tooManyToList)

type listPage struct {
	entries [][]byte // as the reply to "mcp list" spells them
	next    int64
}

var (
	cursor = strict.Int[int64](0, math.MaxInt64)

	// verbListPage serves a list that does not fit the reply to "mcp list".
	verbListPage = DefineVerb("mcp list-page",
		strict.Define("list-page-v1", strict.Required("after", func(after *int64) *int64 { return after }, cursor)),
		strict.Define("listed-page-v1",
			strict.Required("grants", func(p *listPage) *[][]byte { return &p.entries },
				strict.List(0, 1024, strict.Bytes(1, 4096))),
			strict.Required("next", func(p *listPage) *int64 { return &p.next }, cursor),
		),
	)
)

func (s *Server) sharesGrants() bool {
	grants, ok := s.Grants.(SharedGrants)
	return ok && grants.Shared()
}

// list reads no more of a database than one page.
func (s *Server) list(ctx context.Context) ([]GrantInfo, error) {
	if !s.sharesGrants() {
		return s.Grants.List(ctx)
	}
	page, next, err := s.Grants.(SharedGrants).ListPage(ctx, 0)
	if err == nil && next != 0 {
		return nil, errTooManyToList
	}
	return page, err
}

// handlers returns the host's own verbs, and the one for pages if Grants has them.
func (s *Server) handlers() []Handler {
	grants, ok := s.Grants.(SharedGrants)
	if !ok {
		return s.Verbs
	}
	return append(slices.Clip(s.Verbs), verbListPage.Handle(func(ctx context.Context, after int64) (listPage, error) {
		list, next, err := grants.ListPage(ctx, after)
		page := listPage{next: next}
		for _, g := range list {
			entry, encodeErr := g.encode()
			page.entries, err = append(page.entries, []byte(entry)), errors.Join(err, encodeErr)
		}
		return page, err
	}))
}

// List returns the host's grants, live and ended. A list that is too long for one reply
// is fetched in pages, and then has each grant that was live throughout.
func (c Client) List(ctx context.Context) ([]GrantInfo, error) {
	reply, err := c.do(ctx, Request{verb: VerbList})
	if refusal, ok := errors.AsType[*HostError](err); ok && strings.Contains(string(refusal.Text), tooManyToList) {
		if list, pagesErr := c.listPages(ctx); !errors.Is(pagesErr, ErrUnknownCommand) {
			return list, pagesErr
		}
	}
	return reply.Grants, err
}

func (c Client) listPages(ctx context.Context) (list []GrantInfo, _ error) {
	places := map[GrantID]int{}
	for after := int64(0); ; {
		page, err := verbListPage.Call(ctx, c, after)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.entries {
			g, err := decodeGrantInfo(entry)
			if err != nil {
				return nil, err
			}
			if i, seen := places[g.ID]; seen { // it has ended since an earlier page
				list[i] = g
				continue
			}
			places[g.ID], list = len(list), append(list, g)
		}
		switch {
		case page.next == 0:
			return list, nil
		case page.next <= after:
			return nil, fmt.Errorf("%w: the host's cursor does not advance", ErrMalformed)
		}
		after = page.next
	}
}

func decodeGrantInfo(entry []byte) (_ GrantInfo, err error) {
	if !utf8.Valid(entry) || !json.Valid(entry) {
		return GrantInfo{}, fmt.Errorf("%w: a listed grant is not JSON in UTF-8", ErrMalformed)
	}
	g := readGrantInfo(splitObject(string(entry), &err))
	return g, err
}
