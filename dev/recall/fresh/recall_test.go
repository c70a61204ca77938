package fresh

import (
	"testing"

	"github.com/grantwire/grantwire/dev/recall"
)

func TestRecall(t *testing.T) { recall.Measure(t) }
