package fleet

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

const (
	serverVariable = "GRANTWIRE_FLEET_SERVER"
	audience       = "fleet.example.com"

	// Each request sets its server's clock, so that no test waits for a window to
	// pass, and none goes stale on a slow machine.
	clockHeader = "Test-Clock"
)

var (
	sender = envelope.NewAddress(1, 0xab)
	key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
)

func TestMain(m *testing.M) {
	if config := os.Getenv(serverVariable); config != "" {
		log.Fatal(serve(config))
	}
	m.Run()
}

// serve is a server process. It opens its store at the first byte of its input,
// and ends with that input. It prints its URL, then the query of each request
// that it accepts, which so counts even if the response is lost.
func serve(config string) error {
	var d database
	if err := json.Unmarshal([]byte(config), &d); err != nil {
		return err
	}
	fmt.Println("waiting")
	must.Get(os.Stdin.Read(make([]byte, 1)))
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	db := must.Get(sql.Open(drivers[d.Dialect], d.Source))
	store, err := sqlnonce.Open(context.Background(), db, sqlnonce.Config{Dialect: d.Dialect})
	if err != nil {
		return err
	}
	var clock atomic.Int64
	handler := must.Get(signedhttp.NewHandler(signedhttp.Config{
		Verifier: envelope.Config{
			Audience: audience,
			Keys:     envelope.StaticKeys{sender: {must.Get(envelope.NewPublicKey(key.Public().(ed25519.PublicKey)))}},
			Nonces:   store,
			Now:      func() time.Time { return time.Unix(epoch+clock.Load(), 0) },
		},
		BodyTimeout: time.Hour,
		Logger:      slog.New(slog.DiscardHandler),
	}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.URL.RawQuery) })))
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Printf("http://%s\n", listener.Addr())
	server := http.Server{ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			clock.Store(must.Get(strconv.ParseInt(r.Header.Get(clockHeader), 10, 64)))
			handler.ServeHTTP(w, r)
		})}
	return server.Serve(listener)
}

// A server is one place in a fleet, which outlives its processes.
type server struct {
	t        *testing.T
	database database
	url      atomic.Pointer[string]
	accepted []string // read it only after kill

	process *exec.Cmd
	input   io.Writer
	output  *bufio.Scanner
	reading sync.WaitGroup
}

func newFleet(t *testing.T, d database, size int) (fleet []*server) {
	for range size {
		s := &server{t: t, database: d}
		t.Cleanup(s.kill)
		fleet = append(fleet, s)
	}
	start(fleet...)
	return fleet
}

// start has the servers open their stores at the same moment.
func start(fleet ...*server) {
	for _, s := range fleet {
		cmd := exec.Command(must.Get(os.Executable())) //nolint:gosec // this test
		cmd.Env = append(os.Environ(),
			serverVariable+"="+string(must.Get(json.Marshal(s.database))), "GORACE=halt_on_error=1")
		cmd.Stderr = s.t.Output()
		s.input, s.output = must.Get(cmd.StdinPipe()), bufio.NewScanner(must.Get(cmd.StdoutPipe()))
		if err := cmd.Start(); err != nil {
			s.t.Fatal(err)
		}
		s.process = cmd
		s.output.Scan()
	}
	for _, s := range fleet {
		must.Get(s.input.Write([]byte{0}))
	}
	for _, s := range fleet {
		if !s.output.Scan() {
			s.t.Fatal("a server did not start")
		}
		s.url.Store(new(s.output.Text()))
		s.reading.Go(func() {
			for s.output.Scan() {
				s.accepted = append(s.accepted, s.output.Text())
			}
		})
	}
}

func (s *server) kill() {
	if s.process != nil {
		s.url.Store(nil) // the port may go to someone else
		_ = s.process.Process.Kill()
		s.reading.Wait()
		_ = s.process.Wait()
		s.process = nil
	}
}

// tally ends the servers, and counts how often they accepted each query.
func tally(fleet []*server) map[string]int {
	counts := map[string]int{}
	for _, s := range fleet {
		s.kill()
		for _, query := range s.accepted {
			counts[query]++
		}
	}
	return counts
}
