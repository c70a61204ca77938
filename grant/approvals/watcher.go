package approvals

import (
	"maps"
	"slices"
	"sync"
	"time"
)

const pollInterval = 50 * time.Millisecond

// A watcher wakes those who wait on a row. It learns of another replica's write by
// asking the store, once for all of them, which also works through a connection pooler.
type watcher struct {
	store Store

	mu      sync.Mutex
	watches map[Name][]*watch
	polling bool
}

type watch struct {
	seen    int64
	changed chan struct{}
}

// watch returns a channel that gets a value after each later version of row.
func (w *watcher) watch(row Row) (changed <-chan struct{}, stop func()) {
	name, added := NameOf(row.Digest), &watch{row.Version, make(chan struct{}, 1)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches == nil {
		w.watches = map[Name][]*watch{}
	}
	w.watches[name] = append(w.watches[name], added)
	if !w.polling {
		w.polling = true
		time.AfterFunc(pollInterval, w.poll)
	}
	return added.changed, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.watches[name] = slices.DeleteFunc(w.watches[name], func(other *watch) bool { return other == added })
		if len(w.watches[name]) == 0 {
			delete(w.watches, name)
		}
	}
}

// report tells of a version that the store holds.
func (w *watcher) report(name Name, version int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, each := range w.watches[name] {
		if version > each.seen {
			each.seen = version
			select {
			case each.changed <- struct{}{}:
			default:
			}
		}
	}
}

func (w *watcher) poll() {
	w.mu.Lock()
	names := slices.Collect(maps.Keys(w.watches))
	w.polling = len(names) > 0
	w.mu.Unlock()
	if len(names) == 0 {
		return
	}
	ctx, cancel := storeContext()
	defer cancel()
	versions, _ := w.store.Versions(ctx, names) // the next poll makes up for a failed one
	for name, version := range versions {
		w.report(name, version)
	}
	time.AfterFunc(pollInterval, w.poll)
}
