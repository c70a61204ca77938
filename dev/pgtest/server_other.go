//go:build !linux

package pgtest

import "testing"

// A Server is a private PostgreSQL that a test may crash, on Linux.
type Server struct{ URL string }

// StartServer skips the test.
func StartServer(t testing.TB, _ ...string) *Server {
	t.Skip("crashing PostgreSQL needs Linux")
	return nil
}

// Start is never reached.
func (*Server) Start() {}

// Kill is never reached.
func (*Server) Kill() {}

// PgBouncer skips the test.
func PgBouncer(t testing.TB, _ string) string {
	t.Skip("this test starts PgBouncer on Linux only")
	return ""
}
