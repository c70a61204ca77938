package approvals

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/grantwire/grantwire/approval"
)

// The most that a memory store keeps of closed requests.
const (
	maxClosedRows  = 1024
	maxClosedBytes = 64 << 20
)

// NewMemoryStore returns the store that a queue has by default. It keeps every open
// request, and 1,024 closed ones, up to 64 MiB.
func NewMemoryStore() Store {
	return &memoryStore{byName: map[Name]*memoryRow{}, latest: map[approval.Digest]*memoryRow{}}
}

type memoryStore struct {
	mu          sync.Mutex
	seq         int64
	rows        []*memoryRow // in the order of seq
	closed      []*memoryRow // in the order in which they closed
	closedBytes int
	byName      map[Name]*memoryRow
	latest      map[approval.Digest]*memoryRow
}

type memoryRow struct {
	Row
	seq int64
}

// closedSize is what the row counts toward maxClosedBytes.
func (r *memoryRow) closedSize() int {
	if r.Open {
		return 0
	}
	return len(r.Request) + len(r.Progress) + len(r.Result)
}

func (m *memoryStore) Add(_ context.Context, row Row) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if last := m.latest[row.Key]; last != nil && last.Attempt >= row.Attempt {
		return ErrConflict
	}
	m.seq++
	added := &memoryRow{row, m.seq}
	added.Open = true // until set says otherwise
	m.rows = append(m.rows, added)
	m.byName[NameOf(row.Digest)], m.latest[row.Key] = added, added
	m.set(added, row)
	return nil
}

func (m *memoryStore) Replace(_ context.Context, row Row) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	stored := m.byName[NameOf(row.Digest)]
	if stored == nil || stored.Version != row.Version-1 {
		return ErrConflict
	}
	m.set(stored, row)
	return nil
}

func (m *memoryStore) set(stored *memoryRow, to Row) {
	if stored.Open && !to.Open {
		m.closed = append(m.closed, stored)
	}
	m.closedBytes -= stored.closedSize()
	stored.Version, stored.Open, stored.Changed = to.Version, to.Open, to.Changed
	stored.Progress, stored.Result = to.Progress, to.Result
	m.closedBytes += stored.closedSize()

	// The newest stays whatever its size, since a caller is about to read it.
	for len(m.closed) > maxClosedRows || len(m.closed) > 1 && m.closedBytes > maxClosedBytes {
		// An agent can make any number of rows without a result, so those go first.
		older := m.closed[:len(m.closed)-1]
		m.remove(older[max(0, slices.IndexFunc(older, func(r *memoryRow) bool { return len(r.Result) == 0 }))])
	}
}

func (m *memoryStore) remove(row *memoryRow) {
	same := func(other *memoryRow) bool { return other == row }
	m.rows, m.closed = slices.DeleteFunc(m.rows, same), slices.DeleteFunc(m.closed, same)
	m.closedBytes -= row.closedSize()
	delete(m.byName, NameOf(row.Digest))
	if m.latest[row.Key] == row {
		delete(m.latest, row.Key)
	}
}

func (m *memoryStore) Get(_ context.Context, name Name) (Row, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return found(m.byName[name])
}

func (m *memoryStore) Latest(_ context.Context, key approval.Digest) (Row, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return found(m.latest[key])
}

func found(row *memoryRow) (Row, error) {
	if row == nil {
		return Row{}, ErrUnknown
	}
	return row.Row, nil
}

func (m *memoryStore) List(_ context.Context, f Filter) (list []Listed, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rows := slices.All(m.rows)
	if f.Reverse {
		rows = slices.Backward(m.rows)
	}
	for _, row := range rows {
		if len(list) < f.Limit && f.matches(row) {
			list = append(list, Listed{row.seq, NameOf(row.Digest)})
		}
	}
	return list, nil
}

func (f Filter) matches(row *memoryRow) bool {
	var all Filter
	switch {
	case f.Open && !row.Open:
	case f.Grant != all.Grant && f.Grant != row.Grant:
	case f.Call != all.Call && f.Call != row.Call:
	case f.Reverse:
		return f.After == 0 || row.seq < f.After
	default:
		return row.seq > f.After
	}
	return false
}

func (m *memoryStore) Versions(_ context.Context, names []Name) (map[Name]int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	versions := map[Name]int64{}
	for _, name := range names {
		if row := m.byName[name]; row != nil {
			versions[name] = row.Version
		}
	}
	return versions, nil
}

func (m *memoryStore) Prune(_ context.Context, rows, results time.Time) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, row := range slices.Clone(m.closed) {
		if row.Changed.Before(rows) {
			m.remove(row)
		} else if row.Changed.Before(results) {
			m.closedBytes -= len(row.Result)
			row.Result = nil
		}
	}
	return nil
}
