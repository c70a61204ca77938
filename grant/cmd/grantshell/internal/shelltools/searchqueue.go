package shelltools

import (
	"context"
	"time"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

const (
	// While output pours in, searches pause for this many times as long as they ran.
	pauseRatio = 8
	maxPause   = 100 * time.Millisecond
	busyOutput = 16 << 10 // bytes between two pauses
)

// A searchQueue runs the searches of all waits a step at a time, in turn, so
// that they leave the processor to the program and the owner's terminal.
type searchQueue struct {
	turn  chan struct{}
	spent time.Duration // since the last pause
	end   int64         // of the output at that time
}

func newSearchQueue() *searchQueue { return &searchQueue{turn: make(chan struct{}, 1)} }

// do runs step, unless ctx ends first. The step returns where the output ends,
// and how far behind that it is.
func (q *searchQueue) do(ctx context.Context, step func() (end, backlog int64)) (ran bool) {
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	start := time.Now()
	end, backlog := step()
	pause := time.Duration(0)
	if q.spent += time.Since(start); q.spent > time.Millisecond/pauseRatio {
		if end-q.end > busyOutput && backlog < terminal.MaxBacklog/4 {
			pause = min(pauseRatio*q.spent, maxPause)
		}
		q.spent, q.end = 0, end
	}
	if pause == 0 {
		<-q.turn
	} else {
		time.AfterFunc(pause, func() { <-q.turn })
	}
	return true
}
