package coreops

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

const (
	accepted  = "accepted"
	restarted = "restarted"
)

// runSteps runs one verifier through a sequence of steps, on a real store.
func runSteps(in *adapter.Inputs, out corpus.Values) error {
	now := in.Int("start")
	keys := envelope.StaticKeys{}
	config := envelope.Config{
		Audience:   envelope.Audience(in.Text("audience")),
		Keys:       keys,
		PastSkew:   envelope.Seconds(in.IntOr("past_skew", 0)),   //nolint:gosec // a negative one is refused
		FutureSkew: envelope.Seconds(in.IntOr("future_skew", 0)), //nolint:gosec // likewise
		Now:        func() time.Time { return time.Unix(now, 0) },
	}
	for _, entry := range in.Objects("keys") {
		address, addressErr := envelope.ParseAddress(entry.Text("address"))
		key, keyErr := envelope.ParsePublicKey(entry.Text("public_key"))
		in.Fail(cmp.Or(addressErr, keyErr))
		keys[address] = append(keys[address], key)
	}
	capacity := int(min(in.IntOr("capacity", 0), 1<<24))
	var dir string
	switch in.Text("store") {
	case "memory":
	case "durable":
		var err error
		if dir, err = os.MkdirTemp("", "grantwire-steps-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	default:
		in.Fail(errors.New("store must be durable or memory"))
	}
	start := func() (verifier *envelope.Verifier, err error) {
		if dir == "" {
			config.Nonces = envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: capacity, Start: config.Now()})
		} else {
			config.Nonces, err = envelope.OpenDirStore(envelope.DirConfig{Path: dir, Capacity: capacity})
			if err != nil {
				return nil, err
			}
		}
		return envelope.NewVerifier(config)
	}

	verifier, err := start()
	var results []string
	for _, step := range in.Objects("steps") {
		if err != nil {
			in.Fail(err) // which says more than that the later steps went unread
			break
		}
		switch now = step.Int("now"); step.Text("do") {
		case "restart":
			verifier, err = start()
			results = append(results, restarted)
		case "verify":
			ends := step.IntOr("body_ends", now)
			body := io.MultiReader(strings.NewReader(step.Text("body")), atEOF(func() { now = ends }))
			if _, err := verifier.Verify(context.Background(), readSigned(step), body); err != nil {
				results = append(results, string(adapter.ClassOf(err, coreRefusals)))
			} else {
				results = append(results, accepted)
			}
		default:
			in.Fail(errors.New("do must be verify or restart"))
		}
	}
	corpus.Set(out, "results", results)
	return err
}

// atEOF is an empty reader that calls itself when it is read.
type atEOF func()

func (f atEOF) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

// judgeSteps lets another implementation refuse a step with any class.
func judgeSteps(c corpus.Case, out corpus.Values, foreign bool) adapter.Comparison {
	comparison := adapter.Comparison{Want: c.Want, Got: out}
	want, _ := corpus.Get[[]string](c.Want, "results")
	got, _ := corpus.Get[[]string](out, "results")
	isRefusal := func(result string) bool { return result != accepted && result != restarted && result != "" }
	for i := range min(len(want), len(got)) {
		comparison.Accepted = comparison.Accepted || isRefusal(want[i]) && got[i] == accepted
		if isRefusal(want[i]) && isRefusal(got[i]) {
			got[i] = want[i]
		}
	}
	if foreign && len(out) == 1 && got != nil {
		comparison.Got = corpus.Values{}
		corpus.Set(comparison.Got, "results", got)
	}
	return comparison
}
