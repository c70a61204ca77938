//go:build linux || darwin

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// A printer is a script that prints a file on request. The terminal's answer to
// a query then shows that the last line is on its screen.
type printer struct{ requests, done string }

func newPrinter(b *testing.B) printer {
	p := printer{filepath.Join(b.TempDir(), "requests"), filepath.Join(b.TempDir(), "done")}
	must.Succeed(b, syscall.Mkfifo(p.requests, 0o600))
	must.Succeed(b, syscall.Mkfifo(p.done, 0o600))
	return p
}

func (p printer) command() []string {
	return []string{
		"bash", "--norc", "-c",
		`stty -echo; while read -r file <"$0"; do cat "$file"; read -rsd n -p $'\e[5n'; echo >"$1"; done`,
		p.requests, p.done,
	}
}

func (p printer) time(b *testing.B, file string) time.Duration {
	start := time.Now()
	must.Succeed(b, os.WriteFile(p.requests, []byte(file+"\n"), 0o600))
	_, err := os.ReadFile(p.done)
	must.Succeed(b, err)
	return time.Since(start)
}

// parkWaits starts 63 waits of several kinds, and returns what waits for their matches.
func (h *hostRig) parkWaits(bearers []string) (matched func()) {
	var waits sync.WaitGroup
	cursor := h.call(bearers[0], "shell_status", "{}").Cursor
	for i := range 63 {
		condition := []string{
			`"contains":"THE END"`, `"pattern":"^THE END$"`, `"pattern":"(?i)panic|fatal|the end"`,
			`"pattern":"[A-Z]+ END\\b"`,
		}[i%4]
		waits.Go(func() {
			got := h.call(bearers[i%len(bearers)], "shell_wait", fmt.Sprintf(`{%s,"cursor":%d}`, condition, cursor))
			if got.Outcome != "matched" {
				h.t.Errorf("%s: %.200s", condition, got.Body)
			}
		})
	}
	time.Sleep(200 * time.Millisecond)
	return waits.Wait
}

// BenchmarkTerminal prints a log in a detached tmux, in a headless host, and in
// that host with 63 waits parked. It reports the ratios of the median times.
func BenchmarkTerminal(b *testing.B) {
	inTmux, inHost, socket := newPrinter(b), newPrinter(b), rigSocket(b)
	tmux := func(args ...string) error {
		args = append([]string{"-u", "-f", os.DevNull, "-S", socket}, args...)
		return exec.Command("tmux", args...).Run() //nolint:gosec // our own arguments
	}
	if err := tmux(append([]string{"new", "-d", "-x", "80", "-y", "24"}, inTmux.command()...)...); err != nil {
		b.Skip("needs tmux: ", err)
	}
	defer tmux("kill-server") //nolint:errcheck // fails only if it is gone
	h := startRig(b, append([]string{"--"}, inHost.command()...)...)
	var bearers []string
	for range 8 {
		bearers = append(bearers, h.mint(controlproto.Observe))
	}
	const plain = "2026-03-01T12:00:00Z INFO worker %d finished the job in 12ms\n"
	for _, log := range []struct {
		name, line string
		size       int
	}{
		{"plain", plain, 1_700_000},
		{
			"coloured",
			"\x1b[2m2026-03-01T12:00:00Z\x1b[0m \x1b[1;32mINFO\x1b[0m worker \x1b[38;5;208m%d\x1b[0m finished\x1b[K\n",
			1_700_000,
		},
		{"short", "%d\n", 1_700_000},
		{"unicode", "✓ 作業 %d を完了しました — готово 😀\n", 1_700_000},
		{"tenfold", plain, 17_000_000},
	} {
		b.Run(log.name, func(b *testing.B) {
			var text bytes.Buffer
			for i := 0; text.Len() < log.size; i++ {
				fmt.Fprintf(&text, log.line, i)
			}
			file := filepath.Join(b.TempDir(), "log")
			must.Succeed(b, os.WriteFile(file, append(text.Bytes(), "THE END\n"...), 0o600))
			var times [3][]time.Duration
			for b.Loop() {
				times[0], times[1] = append(times[0], inTmux.time(b, file)), append(times[1], inHost.time(b, file))
				matched := h.parkWaits(bearers)
				times[2] = append(times[2], inHost.time(b, file))
				matched()
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() }
			b.ReportMetric(median(1)*1e9, "ns/op")
			b.ReportMetric(median(1)/median(0), "host/tmux")
			b.ReportMetric(median(2)/median(1), "waits/host")
		})
	}
}
