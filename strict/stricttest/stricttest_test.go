package stricttest_test

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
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
	Name   string
	Tags   []string
	key    []byte
	Wait   time.Duration
	Port   uint16
	Force  bool
	Host   netip.Addr
	Bearer controlproto.Bearer
	Labels map[string]string
	common
}

type common struct{ Region, Tenant string }

func TestCheck(t *testing.T) {
	name := func(j *job) *string { return &j.Name }
	wait := func(j *job) *time.Duration { return &j.Wait }
	sample := job{Name: "web", key: []byte("12345"), Wait: time.Second, Host: netip.IPv6Loopback(), Bearer: controlproto.NewBearer(), common: common{Region: "eu"}}
	for _, c := range []struct {
		want     string
		sample   job
		replaces string
	}{
		{"", sample, ""},
		{"job.Name is set", sample, "name"},
		{"job.key is set", sample, "key"},
		{"job.Host is set", sample, "host"},
		{"job.Bearer is set", sample, "bearer"},
		{"must be a valid", job{}, ""},

		// An older version of the message, which lacks a field of the struct.
		{"", sample, "tenant"},
		{"", job{Name: "web", key: sample.key}, "host"},
	} {
		var fields []strict.Field[job]
		for key, f := range map[string]strict.Field[job]{
			"name":   strict.Required("name", name, strict.Text(1, 64)),
			"tags":   strict.Optional("tags", func(j *job) *[]string { return &j.Tags }, strict.List(0, 4, strict.Text(1, 16))),
			"key":    strict.Required("key", func(j *job) *[]byte { return &j.key }, strict.Bytes(5, 5)),
			"wait":   strict.Required("wait", wait, strict.Int(0, time.Minute)),
			"region": strict.Optional("region", func(j *job) *string { return &j.Region }, strict.Text(1, 8)),
			"tenant": strict.Optional("tenant", func(j *job) *string { return &j.Tenant }, strict.Text(1, 8)),
			"bearer": strict.Optional("bearer", func(j *job) *controlproto.Bearer { return &j.Bearer }, strict.Parsed(strict.Text(1, 64), controlproto.ParseBearer, controlproto.Bearer.Reveal)),
			"port":   strict.Optional("port", func(j *job) *uint16 { return &j.Port }, strict.Int[uint16](1, 65535)),
			"labels": strict.Added("labels", func(j *job) *map[string]string { return &j.Labels }, strict.Map(0, 4, strict.Text(1, 64), strict.Lines(0, 64))),
			"force":  strict.Optional("force", func(j *job) *bool { return &j.Force }, strict.Bool()),
			"host":   strict.Optional("host", func(j *job) *netip.Addr { return &j.Host }, strict.Parsed(strict.Text(1, 45), netip.ParseAddr, netip.Addr.String)),
		} {
			if key != c.replaces {
				fields = append(fields, f)
			}
		}
		r := &recorder{TB: t}
		var done sync.WaitGroup
		done.Add(1)
		go func() {
			defer done.Done()
			stricttest.Check(r, strict.Define("job", fields...), c.sample)
		}()
		if done.Wait(); !strings.Contains(r.failures, c.want) || c.want == "" && r.failures != "" {
			t.Errorf("with %q changed: got %q, want %q", c.replaces, r.failures, c.want)
		}
	}
}

// With an Equal method that takes all for the same, only the kit sees what format loses.
type careless struct{ Tenant string }

func (careless) Equal(careless) bool { return true }

func TestCheckFindsTwoValuesWithTheSameSignedBytes(t *testing.T) {
	type order struct{ For careless }
	message := strict.Define("order", strict.Required("for", func(o *order) *careless { return &o.For },
		strict.Parsed(strict.Text(0, 64), func(s string) (careless, error) { return careless{s}, nil },
			func(c careless) string { return strings.ToLower(c.Tenant) })))
	r := &recorder{TB: t}
	var done sync.WaitGroup
	done.Go(func() { stricttest.Check(r, message, order{careless{"acme"}}) })
	if done.Wait(); r.failures == "" {
		t.Error("the check passed")
	}
}
