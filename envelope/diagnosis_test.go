package envelope_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

func TestMillisecondsAreNamedThoughTheClocksDiffer(t *testing.T) {
	const at, hour = 1_800_000_000, 3600
	for off, named := range map[int64]bool{24*hour - 1: true, 1 - 24*hour: true, 24 * hour: false, -24 * hour: false} {
		c := config()
		c.Now = clockAt(at)
		err := verify(c, signAt((at+off)*1000), nil)
		if wantErr(t, err, envelope.ErrStale); err != nil && strings.Contains(err.Error(), "milliseconds") != named {
			t.Errorf("with clocks %d s apart: %v", off, err)
		}
	}
}

// As when the file alone is copied into a new directory.
func TestDamageShowsOnOpeningWithoutALockFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	must.Succeed(t, os.Mkdir(dir, 0o700))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "nonces"), []byte("damaged"), 0o600))
	wantErr(t, must.Err(envelope.OpenDirStore(envelope.DirConfig{Path: dir})), envelope.ErrUnavailable)
}
