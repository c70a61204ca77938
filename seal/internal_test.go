package seal

import (
	"runtime"
	"testing"
	"time"

	"github.com/grantwire/grantwire/strict"
)

func TestExpandedKeysAreForgottenWhenUnused(t *testing.T) {
	kept, err := NewRequestKey(V3)
	dropped, droppedErr := NewRequestKey(V3)
	if err != nil || droppedErr != nil {
		t.Fatal(err, droppedErr)
	}
	held := func(raw string) bool {
		expanded.Lock()
		defer expanded.Unlock()
		_, ok := expanded.keys[raw]
		return ok
	}
	forget(kept.public.raw) // as the cleanup of an earlier copy might
	for raw, start := dropped.public.raw, time.Now(); held(raw); runtime.GC() {
		if time.Since(start) > 10*time.Second {
			t.Fatal("an unused key is still held")
		}
	}
	if !held(kept.public.raw) {
		t.Error("a key in use was forgotten")
	}
	runtime.KeepAlive(kept)
}

func TestDeclaredBindingInV2(t *testing.T) {
	got, err := Bind(strict.Empty, struct{}{}).encode(V2)
	if want := "\x00grantwire strict v1\x00\x00\x00\x05empty"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}
