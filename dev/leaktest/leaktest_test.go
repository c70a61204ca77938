package leaktest

import (
	"testing"
)

type recorder struct {
	testing.TB
	failed bool
}

func (r *recorder) Errorf(string, ...any) { r.failed = true }

// masked has the usual flaw: its String hides what reflection still finds.
type masked struct{ key []byte }

func (masked) String() string { return "[hidden]" }

func TestCheckSeesPastAStringMethod(t *testing.T) {
	secret := []byte("a secret of some length")
	r := &recorder{TB: t}
	if Check(r, masked{secret}, secret); !r.failed {
		t.Error("a key in an unexported field went unnoticed")
	}
	Check(t, func() []byte { return secret }, secret)
}
