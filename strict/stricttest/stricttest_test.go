package stricttest_test

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/strict"
	"github.com/grantwire/grantwire/strict/stricttest"
)

type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Errorf(format string, args ...any) { r.failures += fmt.Sprintf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...); runtime.Goexit() }

type job struct {
	Name  string
	Tags  []string
	key   []byte
	Wait  time.Duration
	Port  uint16
	Force bool
	Host  netip.Addr
}

func TestCheck(t *testing.T) {
	name := func(j *job) *string { return &j.Name }
	wait := func(j *job) *time.Duration { return &j.Wait }
	sample := job{Name: "web", key: []byte("12345"), Wait: time.Second, Host: netip.IPv6Loopback()}
	for _, c := range []struct {
		want     string
		sample   job
		replaces string
		with     []strict.Field[job]
	}{
		{"", sample, "", nil},
		{"Name:", sample, "name", nil},
		{"Tags:", sample, "tags", nil},
		{"key:", sample, "key", nil},
		{"Port:", sample, "port", nil},
		{"Force:", sample, "force", nil},
		{"Host:", sample, "host", nil},
		{"set Host in the sample", job{Name: "web", key: sample.key}, "", nil},
		{"must be a valid", job{}, "", nil},
		{"Wait:", sample, "wait", []strict.Field[job]{strict.Required("wait", wait, strict.Parsed(strict.Int[int64](0, 60),
			func(s int64) (time.Duration, error) { return time.Duration(s) * time.Second, nil },
			func(d time.Duration) int64 { return int64(d / time.Second) }))}},
		{"Name:", sample, "name", []strict.Field[job]{strict.Required("name", name, strict.Parsed(strict.Text(1, 64),
			func(s string) (string, error) { return s, nil }, strings.TrimSpace))}},
	} {
		for key, f := range map[string]strict.Field[job]{
			"name":  strict.Required("name", name, strict.Text(1, 64)),
			"tags":  strict.Optional("tags", func(j *job) *[]string { return &j.Tags }, strict.List(0, 4, strict.Text(1, 16))),
			"key":   strict.Required("key", func(j *job) *[]byte { return &j.key }, strict.Bytes(5, 5)),
			"wait":  strict.Required("wait", wait, strict.Int(0, time.Minute)),
			"port":  strict.Optional("port", func(j *job) *uint16 { return &j.Port }, strict.Int[uint16](1, 65535)),
			"force": strict.Optional("force", func(j *job) *bool { return &j.Force }, strict.Bool()),
			"host":  strict.Optional("host", func(j *job) *netip.Addr { return &j.Host }, strict.Parsed(strict.Text(1, 45), netip.ParseAddr, netip.Addr.String)),
		} {
			if key != c.replaces {
				c.with = append(c.with, f)
			}
		}
		r := &recorder{TB: t}
		var done sync.WaitGroup
		done.Add(1)
		go func() {
			defer done.Done()
			stricttest.Check(r, strict.Define("job", c.with...), c.sample)
		}()
		if done.Wait(); !strings.Contains(r.failures, c.want) || c.want == "" && r.failures != "" {
			t.Errorf("with %q changed: got %q, want %q", c.replaces, r.failures, c.want)
		}
	}
}
