package approvals_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/approvals"
)

// What every store must do is tested in package sqlbook. These are the bounds of memory.

type memory struct {
	*testing.T
	approvals.Store
	rows uint64
}

// end adds a request, and then closes it with progress and a result of these sizes.
func (m *memory) end(progress, result int) approvals.Row {
	row := m.open()
	row.Open, row.Progress, row.Result = false, make([]byte, progress), make([]byte, result)
	for range 2 { // a queue also writes that the end was delivered
		row.Version++
		must.Be(m, m.Replace(m.Context(), row), nil)
	}
	return row
}

func (m *memory) open() approvals.Row {
	m.rows++
	row := approvals.Row{Attempt: 1, Version: 1, Open: true, Changed: time.Unix(1, 0)}
	binary.BigEndian.PutUint64(row.Digest[:], m.rows)
	row.Key = row.Digest
	must.Be(m, m.Add(m.Context(), row), nil)
	return row
}

func (m *memory) wantKept(row approvals.Row, want bool) {
	m.Helper()
	_, byName := m.Get(m.Context(), approvals.NameOf(row.Digest))
	_, byKey := m.Latest(m.Context(), row.Key)
	listed := false
	for _, each := range must.Get(m.List(m.Context(), approvals.Filter{Limit: 1 << 20})) {
		listed = listed || each.Name == approvals.NameOf(row.Digest)
	}
	if (byName == nil) != want || (byKey == nil) != want || listed != want {
		m.Errorf("got %v, %v and listed: %t; want kept: %t", byName, byKey, listed, want)
	}
}

func TestMemoryKeepsAllOpenRequestsAnd1024Others(t *testing.T) {
	m := &memory{T: t, Store: approvals.NewMemoryStore()}
	open, oldest := m.open(), m.end(0, 1)
	for range 1023 {
		m.end(0, 1)
	}
	m.wantKept(oldest, true)
	m.end(0, 1)
	m.wantKept(oldest, false)
	m.wantKept(open, true)
	oldest.Version++
	must.Be(t, m.Replace(t.Context(), oldest), approvals.ErrConflict)
}

func TestMemoryKeeps64MiB(t *testing.T) {
	const size = 16 << 20
	m := &memory{T: t, Store: approvals.NewMemoryStore()}
	pruned := m.end(1, size)
	must.Be(t, m.Prune(t.Context(), time.Unix(0, 0), time.Unix(2, 0)), nil)
	first, second := m.end(size, size), m.end(size-1, size)
	m.wantKept(pruned, true)
	m.end(0, 1)
	m.wantKept(pruned, false)
	m.wantKept(first, true)

	huge := m.end(0, 5*size) // its caller is about to read it
	m.wantKept(second, false)
	m.wantKept(huge, true)
}

func TestAFloodOfRequestsPushesOutNoResult(t *testing.T) {
	store := approvals.NewMemoryStore()
	add := func(n int, result string) approvals.Name {
		row := approvals.Row{Attempt: 1, Version: 1, Request: make([]byte, 1<<20), Result: []byte(result)}
		row.Digest[0], row.Key[0] = byte(n), byte(n) //nolint:gosec // under 100
		must.Be(t, store.Add(t.Context(), row), nil)
		return approvals.NameOf(row.Digest)
	}
	ran, expired := add(0, "refunded"), add(1, "")
	for n := 2; n < 100; n++ {
		must.Be(t, must.Err(store.Get(t.Context(), add(n, ""))), nil)
	}
	must.Be(t, must.Err(store.Get(t.Context(), ran)), nil)
	must.Be(t, must.Err(store.Get(t.Context(), expired)), approvals.ErrUnknown)
}
