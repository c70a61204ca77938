package approvals

import (
	"context"
	"errors"
	"time"
)

const (
	sweepInterval = 10 * time.Minute
	keepResults   = 24 * time.Hour
)

// each settles every request that matches, and passes it to f.
func (q *Queue) each(filter Filter, f func(*entry)) error {
	for filter.Limit = pageSize; ; {
		listed, err := q.list(filter)
		if err != nil {
			return err
		}
		for _, row := range listed {
			switch e, err := q.load(row.Name); {
			case err == nil:
				f(e)
			case !errors.Is(err, ErrUnknown):
				return err
			}
			filter.After = row.Seq
		}
		if len(listed) < filter.Limit {
			return nil
		}
	}
}

func (q *Queue) sweepLater() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sweeper == nil && !q.draining {
		q.sweeper = time.AfterFunc(sweepInterval, q.sweep)
	}
}

// sweep closes the requests that nobody has looked at since they ended, and prunes the old.
func (q *Queue) sweep() {
	q.mu.Lock()
	q.sweeper = nil
	q.mu.Unlock()

	again := q.config.Store != nil // an idle queue in memory sets no timer, so it can be collected
	err := q.each(Filter{Open: true}, func(*entry) { again = true })

	now, rows := time.Now(), time.Unix(0, 0)
	if q.config.KeepRecords > 0 {
		rows = now.Add(-q.config.KeepRecords)
	}
	ctx, cancel := context.WithTimeout(context.Background(), sweepInterval)
	defer cancel()
	if err := errors.Join(err, q.store.Prune(ctx, rows, now.Add(-keepResults))); err != nil {
		q.config.Logger.Warn("old approvals were not pruned", "cause", err)
	}
	if again {
		q.sweepLater()
	}
}
