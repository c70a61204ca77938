// Package must keeps the error handling in tests short.
package must

import (
	"errors"
	"testing"
)

// Get returns the value of a call that should succeed, and panics if it failed.
func Get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Err returns the error of a call, and drops its value.
func Err[T any](_ T, err error) error { return err }

// Succeed ends the test unless err is nil.
func Succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Be fails the test unless err is of the class. A nil class asks for no error.
func Be(t testing.TB, err, class error) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Errorf("got error %v, want %v", err, class)
	}
}
