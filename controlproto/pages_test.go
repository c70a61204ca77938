package controlproto

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pipetest"
)

// pagedGrants serves its pages by cursor.
type pagedGrants struct {
	Grants
	pages map[int64][]GrantInfo
	next  map[int64]int64
}

func (pagedGrants) Shared() bool { return true }

func (g pagedGrants) ListPage(_ context.Context, after int64) ([]GrantInfo, int64, error) {
	if g.pages[after] == nil {
		return nil, 0, errors.New("the database is down")
	}
	return g.pages[after], g.next[after], nil
}

type tooManyGrants struct{ Grants }

func (tooManyGrants) List(context.Context) ([]GrantInfo, error) { return nil, errTooManyToList }

func listOf(t *testing.T, grants Grants) ([]GrantInfo, error) {
	l := make(pipetest.Listener)
	//nolint:errcheck // the call fails if it does
	go (&Server{Session: NewSessionID(), Grants: grants}).Serve(t.Context(), l)
	return Client{Dial: l.Dial}.List(t.Context())
}

func TestListFetchesEveryPage(t *testing.T) {
	first := GrantInfo{ID: NewGrantID(), Label: Text(strings.Repeat("\u202e", 87)), Live: true}
	second, ended := GrantInfo{ID: NewGrantID(), Live: true}, first
	ended.Live = false
	pages := map[int64][]GrantInfo{0: {first}, 3: {}, 7: {second, ended}}
	list := must.Get(listOf(t, pagedGrants{pages: pages, next: map[int64]int64{0: 3, 3: 7}}))
	if len(list) != 2 || list[0].Label != first.Label || list[0].Live || list[1].ID != second.ID {
		t.Errorf("got %+v", list)
	}
	for want, grants := range map[string]Grants{
		"does not advance":       pagedGrants{pages: pages, next: map[int64]int64{0: 7, 7: 7}},
		"the database is down":   pagedGrants{pages: pages, next: map[int64]int64{0: 9}},
		"revoke-all still works": tooManyGrants{},
	} {
		if list, err := listOf(t, grants); list != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %d grants and %v, want %q", len(list), err, want)
		}
	}
}

func FuzzListedGrant(f *testing.F) {
	f.Add([]byte(must.Get(GrantInfo{ID: NewGrantID(), Scopes: []Scope{"a"}, CreatedAt: time.Now()}.encode())))
	f.Add([]byte(" null"))
	f.Fuzz(func(t *testing.T, entry []byte) {
		g, err := decodeGrantInfo(entry)
		if err != nil {
			must.Be(t, err, ErrMalformed)
			return
		}
		if spelled, err := g.encode(); err == nil &&
			must.Get(must.Get(decodeGrantInfo([]byte(spelled))).encode()) != spelled {
			t.Errorf("%s does not survive a round trip", spelled)
		}
	})
}
