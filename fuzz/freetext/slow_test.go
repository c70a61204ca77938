package freetext

import (
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/internal/search"
)

func TestSlowOnLongTextIsNoHang(t *testing.T) {
	s := &settings{timeout: 500 * time.Millisecond}
	run := s.runner(func(_ search.Input, o *search.Outcome) {
		time.Sleep(time.Second)
		o.Verdict = search.Carried
	})
	outcomes, _ := run(t.Context(), []search.Input{{Parts: []string{strings.Repeat("a", 64<<10)}}})
	if outcomes[0].Verdict != search.Carried {
		t.Errorf("got %+v", outcomes[0])
	}
}
