package fuzz

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
)

// A nonceFile is a directory's file after a few acceptances. The test knows
// nothing of its format, only how long it was after each.
type nonceFile struct {
	dir, path string
	whole     []byte
	ends      []int // ends[i] and ends[i+1] enclose what claim i added
}

func claim(i int) envelope.Claim {
	return envelope.Claim{
		Address: envelope.NewAddress(1, 2), Nonce: envelope.Nonce{byte(i & 0xff)},
		Time: 1_800_000_000, Now: 1_800_000_000,
	}
}

func newNonceFile(t testing.TB) nonceFile {
	f := nonceFile{dir: filepath.Join(t.TempDir(), "store")}
	f.path = filepath.Join(f.dir, "nonces")
	store := must.Get(f.open())
	for i := range 5 {
		f.ends = append(f.ends, len(must.Get(os.ReadFile(f.path))))
		if err := store.Spend(t.Context(), claim(i)); err != nil {
			t.Fatal(err)
		}
	}
	f.whole = must.Get(os.ReadFile(f.path))
	f.ends = append(f.ends, len(f.whole))
	return f
}

func (f nonceFile) open() (*envelope.DirStore, error) {
	return envelope.OpenDirStore(envelope.DirConfig{Path: f.dir})
}

// check writes data in the file's place. The store may refuse to open, but may not
// forget a claim. It must open if only zeros were added, as by a crash.
func (f nonceFile) check(t rapid.TB, data []byte) {
	if err := os.WriteFile(f.path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	store, err := f.open()
	if added, whole := bytes.CutPrefix(data, f.whole); err != nil {
		agree(t, string(data), err, whole && len(bytes.Trim(added, "\x00")) == 0, []error{envelope.ErrUnavailable})
		return
	}
	for i := range len(f.ends) - 1 {
		if err := store.Spend(context.Background(), claim(i)); !errors.Is(err, envelope.ErrReplay) {
			t.Fatalf("claim %d again: got %v, want a replay; the file is\n%x, and was\n%x", i, err, data, f.whole)
		}
	}
}

// damaged copies a part of the file over another, which keeps checksums good;
// overwrites a part; and cuts or lengthens the whole.
func (f nonceFile) damaged(from, to, size, at byte, patch []byte, length byte) []byte {
	data := make([]byte, 512)
	copy(data, f.whole)
	copy(data[to:], data[from:][:size])
	copy(data[at:], patch)
	return data[:length]
}

func FuzzNonceFile(f *testing.F) {
	file := newNonceFile(f)
	end := byte(len(file.whole) & 0xff)
	f.Add(byte(0), byte(0), byte(0), byte(0), []byte{}, end)
	f.Add(byte(0), byte(0), byte(0), byte(0), []byte{}, end-5)
	f.Add(byte(0), byte(0), byte(0), byte(0), []byte{}, end-32)
	f.Add(byte(0), byte(0), byte(0), byte(64), make([]byte, 32), end)
	f.Add(byte(32), byte(64), byte(32), byte(0), []byte{}, end)    // a record written in another's place
	f.Add(byte(96), byte(64), byte(96), byte(0), []byte{}, end-32) // a record cut out
	f.Fuzz(func(t *testing.T, from, to, size, at byte, patch []byte, length byte) {
		file.check(t, file.damaged(from, to, size, at, patch, length))
	})
}

func TestNonceFile(t *testing.T) {
	file := newNonceFile(t)
	offsets := rapid.OneOf(rapid.Map(rapid.SampledFrom(file.ends), func(n int) byte { return byte(n & 0xff) }),
		rapid.Byte())
	property(t, 5, func(t *rapid.T) {
		size, length := byte(0), byte(len(file.whole)&0xff)
		if rapid.Bool().Draw(t, "copy") {
			size = offsets.Draw(t, "size")
		}
		if rapid.Bool().Draw(t, "resize") {
			length = offsets.Draw(t, "length")
		}
		patch := pick(t, "patch", nil, []byte(bytesOf(t, "byte", 1)), make([]byte, 32), make([]byte, 64))
		file.check(t, file.damaged(offsets.Draw(t, "from"),
			offsets.Draw(t, "to"), size, offsets.Draw(t, "at"), patch, length))
	})
}
