package ratelog_test

import (
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/ratelog"
)

func TestDerivedLoggersShareTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		logger := ratelog.Logger(slog.New(slog.NewTextHandler(&out, nil)))
		for range 100 {
			logger.Warn("plain")
			logger.With("a", 1).Warn("with")
			logger.WithGroup("g").Warn("group")
			logger.Debug("disabled")
		}
		logger.Error("outage")
		got := out.String()
		if strings.Count(got, "WARN") != 60 || !strings.Contains(got, "outage") || strings.Contains(got, "skipped") {
			t.Errorf("want 60 warnings and the error, got\n%s", got)
		}

		out.Reset()
		time.Sleep(time.Minute - 1)
		logger.Warn("too early")
		time.Sleep(time.Nanosecond)
		logger.With("a", 1).WithGroup("g").Warn("first", "b", 2)
		logger.Warn("second")
		if got := out.String(); !strings.Contains(got, "msg=first a=1 g.b=2 g.skipped=241\n") ||
			!strings.HasSuffix(got, "msg=second\n") {
			t.Errorf("got\n%s", got)
		}
	})
}

func TestKeepsTheRulesOfAHandler(t *testing.T) {
	var out strings.Builder
	slogtest.Run(t, func(*testing.T) slog.Handler {
		out.Reset()
		return ratelog.Logger(slog.New(slog.NewJSONHandler(&out, nil))).Handler()
	}, func(t *testing.T) (line map[string]any) {
		if err := json.Unmarshal([]byte(out.String()), &line); err != nil {
			t.Fatal(err)
		}
		return line
	})
}
