package webserver

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
)

func TestUnauthenticatedClientsGiveWay(t *testing.T) {
	l, url, err := Listen("127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	entered, release := make(chan struct{}), make(chan struct{})
	server := New(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			entered <- struct{}{}
			<-release
		}
	}), slog.New(slog.DiscardHandler))
	served, inner := make(chan struct{}, 1), server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(w, r)
		served <- struct{}{} // only now is the connection idle, which fixes their order
	})
	server.ReadTimeout, server.WriteTimeout = 0, 0 // only the cap closes anything
	go func() { _ = server.Serve(l) }()
	defer server.Close()

	honest := make(chan error)
	go func() {
		resp, err := http.Get(url) //nolint:gosec // this test's server
		if err == nil {
			resp.Body.Close()
		}
		honest <- err
	}()
	<-entered
	var idle []net.Conn
	for range maxIdle + 10 {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n")
		<-served
		idle = append(idle, conn)
	}
	_ = idle[0].SetDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(idle[0]); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the oldest idle connection is still open")
	}
	if close(release); <-honest != nil {
		t.Error("a request in progress was cut off")
	}
}

func TestOnlyOurOwnFaultsAreLogged(t *testing.T) {
	var log strings.Builder
	server := httptest.NewUnstartedServer(nil)
	server.Config = New(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("ours") }),
		slog.New(slog.NewTextHandler(&log, nil)))
	server.StartTLS()
	for _, client := range []*http.Client{http.DefaultClient, server.Client()} { // the first does not trust it
		if resp, err := client.Get(server.URL); err == nil {
			resp.Body.Close()
			t.Error("a request was served")
		}
	}
	if server.Close(); strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "ours") {
		t.Error(log.String())
	}
}
