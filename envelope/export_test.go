package envelope

import (
	"os"
	"testing"
	"time"
)

// InterceptSync passes each sync of a file through hook, until the test ends.
func InterceptSync(t *testing.T, hook func(f *os.File, sync func(*os.File) error) error) {
	sync := syncFile
	syncFile = func(f *os.File) error { return hook(f, sync) }
	t.Cleanup(func() { syncFile = sync })
}

// StepClock acts as if the system's clock had been set forward.
func (m *MemoryStore) StepClock(by time.Duration) {
	stepped := m.stepped
	m.stepped = func() time.Duration { return stepped() + by }
}
