package fastverify

import (
	"bytes"
	"crypto/ed25519"
	"crypto/fips140"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/hook"
)

type signer struct {
	key       publicKey
	signature [64]byte // of the empty message
}

func newSigner(n byte) signer {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, 32))
	return signer{publicKey(private[32:]), [64]byte(ed25519.Sign(private, nil))}
}

func (s signer) use(t *testing.T, c *cache, times int) {
	for range times {
		if !c.verify(s.key, nil, s.signature) {
			t.Error("a good signature was refused")
		}
	}
}

func (s signer) forge(t *testing.T, c *cache) {
	if c.verify(s.key, []byte("other"), s.signature) {
		t.Error("a bad signature was accepted")
	}
}

func TestOnlyValidSignaturesAreCached(t *testing.T) {
	c, s := newCache(1), newSigner(1)
	for range 2 * cacheAfter {
		s.forge(t, c)
	}
	if s.use(t, c, cacheAfter-1); len(c.tables) != 0 {
		t.Error("a table came too early")
	}
	if s.use(t, c, 1); c.tables[s.key] == nil {
		t.Fatal("no table was built")
	}
	if s.forge(t, c); c.tables[s.key].used.Load() {
		t.Error("a forgery keeps a table alive")
	}
}

func TestOnlyAnIdleTableIsReplaced(t *testing.T) {
	c, busy, idle, late := newCache(2), newSigner(1), newSigner(2), newSigner(3)
	busy.use(t, c, cacheAfter+1)
	idle.use(t, c, cacheAfter)
	if late.use(t, c, replaceEvery-2*cacheAfter-1); c.tables[late.key] != nil {
		t.Error("a table was replaced too soon")
	}
	if late.use(t, c, 1); len(c.tables) != 2 || c.tables[busy.key] == nil || c.tables[late.key] == nil {
		t.Error("the idle table was not the one to go")
	}
}

func TestMemoryStaysUnderTheCap(t *testing.T) {
	const maxMemory = 4 << 20
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc) //nolint:gosec // megabytes
	}
	before, c := heap(), newCache(maxMemory/tableBytes)
	var wg sync.WaitGroup
	for n := range byte(2 * maxMemory / tableBytes) {
		wg.Go(func() { newSigner(n).use(t, c, cacheAfter) })
	}
	wg.Wait()
	for n := range byte(2 * maxMemory / tableBytes) {
		newSigner(n).use(t, c, 2)
	}
	for n := range 20 * maxCandidates {
		c.admit(publicKey{byte(n), byte(n >> 8), byte(n >> 16)})
	}
	if grown := heap() - before; grown > maxMemory+1<<20 || len(c.tables) != c.maxTables {
		t.Errorf("%d tables take %d bytes", len(c.tables), grown)
	}
}

func TestInAVerifier(t *testing.T) {
	address := envelope.NewAddress(1, 2)
	s := must.Get(envelope.NewSigner(address, ed25519.NewKeyFromSeed(make([]byte, 32))))
	v := must.Get(envelope.NewVerifier(envelope.Config{
		Audience:    "a",
		Keys:        envelope.StaticKeys{address: {s.PublicKey()}},
		Nonces:      envelope.NewMemoryStore(envelope.MemoryConfig{UnsafeSkipWarmUp: true}),
		Accelerator: New(1 << 20),
	}))
	for range 2 * cacheAfter {
		good, forged := must.Get(s.Sign(t.Context(), "a", nil)), must.Get(s.Sign(t.Context(), "a", nil))
		forged.Signature = good.Signature
		_, goodErr := v.Verify(t.Context(), good, nil)
		if _, err := v.Verify(t.Context(), forged, nil); goodErr != nil || !errors.Is(err, envelope.ErrBadSignature) {
			t.Fatalf("got %v and %v", goodErr, err)
		}
	}
}

func TestDefersInFIPSMode(t *testing.T) {
	defers := hook.Verify(New(tableBytes)) == nil
	if defers != fips140.Enabled() || hook.Verify(New(tableBytes-1)) != nil {
		t.Errorf("defers: %t, FIPS mode: %t", defers, fips140.Enabled())
	}
	if fips140.Enabled() {
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$") //nolint:gosec // this test binary
	child.Env = append(os.Environ(), "GODEBUG=fips140=on")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
