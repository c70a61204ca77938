// Package fastverify checks the signatures of returning signers faster than
// crypto/ed25519 does, with the same answer on every input. It is for busy
// relays; nobody who does not import it has to review it.
//
//	config.Accelerator = fastverify.New(32 << 20)
//
// It keeps a table of multiples of each frequent signer's key, and so needs no
// doublings. It sees public data only, and does not run in constant time.
package fastverify

import (
	"crypto/ed25519"
	"crypto/fips140"
	"sync"
	"sync/atomic"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/hook"
)

const (
	// tableBytes is what one signer's table takes on the heap, rounded up.
	tableBytes = 170 << 10

	// A table costs about ten checks to build. A key gets one after cacheAfter
	// valid signatures, among the last maxCandidates keys.
	cacheAfter    = 16
	maxCandidates = 4096

	// Once memory is full, one table is replaced for this many slow checks at
	// most, so that signers in rotation cannot make it slower than no cache.
	replaceEvery = 512
)

// New returns an accelerator whose signers' tables, of 170 KiB each, take at
// most maxMemory bytes. Another 1 MiB is fixed. It is safe for concurrent use,
// and verifiers may share it. In FIPS 140 mode, or without room for one table,
// it leaves every check to crypto/ed25519.
func New(maxMemory int) envelope.Accelerator {
	if fips140.Enabled() || maxMemory < tableBytes {
		return envelope.Accelerator{}
	}
	return hook.NewAccelerator(newCache(maxMemory / tableBytes).verify)
}

type publicKey = [ed25519.PublicKeySize]byte

type cache struct {
	maxTables int

	mu         sync.RWMutex
	tables     map[publicKey]*entry
	candidates map[publicKey]uint8 // valid signatures so far
	slow       int                 // valid slow checks since the last search for room
	building   bool
}

type entry struct {
	table *table
	used  atomic.Bool // since the last search for room passed it
}

func newCache(maxTables int) *cache {
	return &cache{maxTables: maxTables, tables: map[publicKey]*entry{}, candidates: map[publicKey]uint8{}}
}

func (c *cache) verify(key publicKey, message []byte, signature [ed25519.SignatureSize]byte) bool {
	c.mu.RLock()
	e := c.tables[key]
	c.mu.RUnlock()
	if e != nil {
		valid := verify(e.table, key, message, signature)
		if valid && !e.used.Load() {
			e.used.Store(true)
		}
		return valid
	}
	if !ed25519.Verify(key[:], message, signature[:]) {
		return false
	}
	if c.admit(key) {
		t := newKeyTable(key)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.tables[key], c.building = &entry{table: t}, false
	}
	return true
}

// admit counts a valid signature. If it returns true, there is room for the
// key's table and the caller must build it.
func (c *cache) admit(key publicKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.candidates) >= maxCandidates {
		clear(c.candidates)
	}
	c.slow = min(c.slow+1, replaceEvery)
	c.candidates[key] = min(c.candidates[key]+1, cacheAfter)
	if c.candidates[key] < cacheAfter || c.building || c.tables[key] != nil || !c.makeRoom() {
		return false
	}
	delete(c.candidates, key)
	c.building = true
	return true
}

func (c *cache) makeRoom() bool {
	if len(c.tables) < c.maxTables {
		return true
	}
	if c.slow < replaceEvery {
		return false
	}
	c.slow = 0
	for key, e := range c.tables {
		if !e.used.Swap(false) {
			delete(c.tables, key)
			return true
		}
	}
	return false
}
