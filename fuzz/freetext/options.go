package freetext

import (
	"cmp"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/grantwire/grantwire/internal/search"
)

// An Option adjusts any check.
type Option func(*settings)

// Known marks findings as known, by the id that a report gives, so that they no
// longer fail the check. An id also covers any finding of the same or a lesser
// harm that takes the same characters, so prefer [Only] or a fix. A panic or a hang
// always needs an id of its own.
func Known(ids ...string) Option {
	return func(s *settings) { s.Known = append(s.Known, ids...) }
}

// Only declares what text can occur, as in Only(utf8.ValidString). The check tries
// no text, field or wire that allow rejects. Given twice, both apply.
func Only(allow func(text string) bool) Option {
	return func(s *settings) {
		earlier := s.Allow
		s.Allow = func(text string) bool { return (earlier == nil || earlier(text)) && allow(text) }
	}
}

// Budget ends the search after d, for code that is too slow for the usual number
// of tries. What it covers then depends on the machine.
func Budget(d time.Duration) Option { return func(s *settings) { s.Budget = d } }

// Timeout sets how long one try may take before it is reported as a hang. The
// default is five seconds. Long text gets as much again for each 4 KiB. Go cannot
// stop the call, so it runs on beside the rest of the test.
func Timeout(d time.Duration) Option { return func(s *settings) { s.timeout = d } }

type settings struct {
	search.Options
	timeout  time.Duration
	ordinary []string
}

// defaultChecks is the default of -rapid.checks, which scales the budget.
const defaultChecks = 100

var started = time.Now()

func flagValue(name string) string {
	if f := flag.Lookup(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// newSettings applies the options, and then rapid's flags.
func newSettings(tb testing.TB, tries int, words []string, options []Option) *settings {
	tb.Helper()
	s := &settings{Options: search.Options{Tries: tries, Words: words}, timeout: 5 * time.Second}
	for _, option := range options {
		option(s)
	}
	if s.timeout <= 0 || s.Budget < 0 {
		tb.Fatal("freetext: a Timeout or a Budget must be positive")
	}
	for _, id := range s.Known {
		if err := search.CheckID(id); err != nil {
			tb.Fatalf("freetext: Known: %v", err)
		}
	}
	s.Seed, _ = strconv.ParseUint(flagValue("rapid.seed"), 10, 64)
	checks, _ := strconv.ParseInt(flagValue("rapid.checks"), 10, 64)
	s.Tries = max(int(int64(cmp.Or(s.Tries, search.DefaultTries))*checks/defaultChecks), 1)

	// A search that is too slow should say so, before the test's own timeout.
	if timeout, _ := time.ParseDuration(flagValue("test.timeout")); timeout > 0 {
		s.Limit = max(timeout-time.Since(started), 0) / 10 * 9
	}
	return s
}
