package fuzz

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

// A process is a verifier with its store, beside the store's model.
type process struct {
	verifier *envelope.Verifier
	nonces   *model.Nonces
}

// A service verifies requests through restarts and steps of its clock. With a
// directory, it has two processes that share it.
type service struct {
	dir          string
	capacity     int
	past, future int64

	now, latest int64
	history     *model.History
	processes   []process
	sent        []model.Envelope
	accepted    []model.Envelope
}

func (s *service) start() process {
	nonces := &model.Nonces{History: s.history, Capacity: s.capacity, Cold: math.MinInt64}
	var store envelope.NonceStore
	if s.dir != "" {
		store = must.Get(envelope.OpenDirStore(envelope.DirConfig{Path: s.dir, Capacity: s.capacity}))
	} else {
		// Memory cannot know of a step back across a restart, so there is none.
		s.now = s.latest
		nonces.History, nonces.Cold = new(model.History), s.now+s.future
		store = envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: s.capacity, Start: time.Unix(s.now, 0)})
	}
	return process{must.Get(envelope.NewVerifier(envelope.Config{
		Audience: "service", Keys: oneKey(must.Get(envelope.ParsePublicKey(sender.Key()))), Nonces: store,
		PastSkew: envelope.UnixTime(s.past).Sub(0), FutureSkew: envelope.UnixTime(s.future).Sub(0),
		Now: func() time.Time { return time.Unix(s.now, 0) },
	})), nonces}
}

func (s *service) step(t *rapid.T) {
	s.now += pick[int64](t, "seconds", 1, 30, 300, 299, 301, 29, 600, 601, 901, 1<<16, -1, -300, -700, -1<<16)
	s.latest = max(s.latest, s.now)
}

// A slowBody is empty, and takes time to say so.
type slowBody func()

func (b slowBody) Read([]byte) (int, error) { b(); return 0, io.EOF }

func (s *service) send(t *rapid.T, e model.Envelope) {
	p := s.processes[rapid.IntRange(0, len(s.processes)-1).Draw(t, "process")]
	began := s.now
	slow := rarely(t, "slow body")
	signed := envelope.Signed{Envelope: e.String(), Signature: sender.Sign(e.String())}
	if rarely(t, "a forgery first") { // it must not spend the nonce
		forged := envelope.Signed{Envelope: signed.Envelope, Signature: registry.Sign(signed.Envelope)}
		_, err := p.verifier.Verify(t.Context(), forged, nil)
		agree(t, "a forgery", err, false, envelopeClasses)
		_, err = p.verifier.Verify(t.Context(), signed, &scriptedConn{reads: []string{"another body"}})
		agree(t, "another body", err, false, envelopeClasses)
	}
	_, err := p.verifier.Verify(t.Context(), signed, slowBody(func() {
		if slow {
			s.step(t)
		}
	}))

	allowed := []model.Answer{model.Stale}
	if model.Fresh(e.Time, began, s.past, s.future) && model.Fresh(e.Time, s.now, s.past, s.future) {
		allowed = p.nonces.Answers(e, s.now)
	}
	if !slices.Contains(allowed, answerOf(err)) {
		t.Fatalf("%v at %d: got %q (%v), want one of %q", e, s.now, answerOf(err), err, allowed)
	}
	if err == nil {
		if slices.Contains(s.accepted, e) {
			t.Fatalf("%v was accepted twice", e)
		}
		p.nonces.Accept(e)
		s.accepted = append(s.accepted, e)
	}
	s.sent = append(s.sent, e)
}

func answerOf(err error) model.Answer {
	switch {
	case err == nil:
		return model.Accepted
	case errors.Is(err, envelope.ErrStoreFull):
		return model.Full
	case errors.Is(err, envelope.ErrUnavailable):
		return model.WarmingUp
	case errors.Is(err, envelope.ErrReplay):
		return model.Replay
	case errors.Is(err, envelope.ErrStale):
		return model.Stale
	}
	return "another error"
}

func (s *service) sendNew(t *rapid.T) {
	s.send(t, model.Envelope{
		Address:  pick(t, "sender", "000100000001", "000100000002", "000200000001"),
		Time:     s.now + pick(t, "lead", 0, s.future, -s.past, 1, s.future+1, -s.past-1),
		Nonce:    fmt.Sprintf("%016x", rapid.IntRange(0, 8).Draw(t, "nonce")),
		BodyHash: model.Hash(""), Audience: "service",
	})
}

// replay sends a recent envelope again, often at its last fresh second.
func (s *service) replay(t *rapid.T) {
	from := s.accepted
	if len(from) == 0 || rarely(t, "refused or not") {
		from = s.sent
	}
	if len(from) == 0 {
		t.Skip("nothing was sent")
	}
	e := from[len(from)-1-rapid.IntRange(0, len(from)-1).Draw(t, "ago")]
	s.now = cmp.Or(pick(t, "at", e.Time+s.past, 0, e.Time), s.now)
	s.latest = max(s.latest, s.now)
	s.send(t, e)
}

func runService(t *rapid.T, dir string, processes int) {
	s := &service{
		dir: dir, capacity: pick(t, "capacity", 100, 4, 1, 7),
		past: pick[int64](t, "past", 300, 10), future: pick[int64](t, "future", 300, 2),
		now: 1_800_000_000, latest: 1_800_000_000, history: new(model.History),
	}
	for range processes {
		s.processes = append(s.processes, s.start())
	}
	t.Repeat(map[string]func(*rapid.T){
		"new": s.sendNew, "new too": s.sendNew, "replay": s.replay, "step": s.step,
		"maybe restart": func(t *rapid.T) {
			if rapid.Bool().Draw(t, "restart") {
				s.capacity = pick(t, "capacity", s.capacity, 1, 100)
				s.processes[0] = s.start()
			}
		},
	})
}

func TestMemoryStore(t *testing.T) {
	property(t, 2, func(t *rapid.T) { runService(t, "", 1) })
}

func TestDirStore(t *testing.T) {
	root := t.TempDir()
	property(t, 1, func(t *rapid.T) {
		dir := must.Get(os.MkdirTemp(root, ""))
		defer os.RemoveAll(dir)
		runService(t, dir, 2)
	})
}
