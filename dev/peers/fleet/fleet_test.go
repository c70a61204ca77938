package fleet

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/envelope/sqlnonce"
)

const (
	perSecond = 50 // so that the first is still fresh after the last
	inFlight  = 8
)

// requests is how many each of the two long tests sends.
func requests() int {
	if !longtest.Enabled() {
		return 1_000
	}
	return 10_000
}

func TestEachRequestIsAcceptedExactlyOnce(t *testing.T) {
	fleet := newFleet(t, newDatabase(t, sqlnonce.PostgreSQL), 2)
	inParallel(t, func(i int) {
		r := sign(strconv.Itoa(i), "", i/perSecond)
		a, b := toBoth(fleet, func(s *server) int { return r.send(s, r.time) })
		if min(a, b) != http.StatusOK || max(a, b) != http.StatusUnauthorized {
			t.Errorf("request %d got %d and %d", i, a, b)
		}
	})
	if n := acceptedOnce(t, fleet); n != requests() {
		t.Errorf("%d of %d requests were accepted", n, requests())
	}
}

func TestNoRequestIsAcceptedTwiceAcrossCrashes(t *testing.T) {
	// Left to these settings, the database would lose its last commits.
	postgres := pgtest.StartServer(t, "synchronous_commit=off", "wal_writer_delay=10s")
	fleet := newFleet(t, database{sqlnonce.PostgreSQL, postgres.URL}, 2)
	crashes := []struct{ kill, restart func() }{
		{fleet[0].kill, func() { start(fleet[0]) }},
		{postgres.Kill, postgres.Start},
		{fleet[1].kill, func() { start(fleet[1]) }},
	}

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	var unanswered atomic.Int64
	retry := func(r request, s *server, now int) int {
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if status := r.send(s, now); status == http.StatusOK || status == http.StatusUnauthorized {
				return status
			}
			unanswered.Add(1)
		}
		t.Error("a server never answered")
		return 0
	}

	sent := make([]request, requests())
	due, killed := make(chan struct{}, len(crashes)), make(chan struct{}, len(crashes))
	sending.Go(func() {
		defer close(due)
		inParallel(t, func(i int) {
			if i > 0 && i%(requests()/(len(crashes)+1)) == 0 {
				due <- struct{}{}
				select { // the others go on, but this one is sure to meet the crash
				case <-killed:
				case <-ctx.Done():
				}
			}
			sent[i] = sign(strconv.Itoa(i), "", i/perSecond)
			toBoth(fleet, func(s *server) int { return retry(sent[i], s, sent[i].time) })
		})
	})
	for _, crash := range crashes {
		<-due
		crash.kill()
		killed <- struct{}{}
		for before := unanswered.Load(); unanswered.Load() == before; time.Sleep(time.Millisecond) {
			if t.Failed() || ctx.Err() != nil {
				t.Fatal("no request met the crash")
			}
		}
		crash.restart()
	}
	sending.Wait()

	inParallel(t, func(i int) {
		if status := retry(sent[i], fleet[i%2], requests()/perSecond); status != http.StatusUnauthorized {
			t.Errorf("request %d got %d when it was sent again", i, status)
		}
	})
	// A crash can spend the nonce of a request in flight, and not run it.
	n := acceptedOnce(t, fleet)
	t.Logf("%d requests were accepted; %d attempts met a crash", n, unanswered.Load())
	if n < requests()-inFlight*len(crashes) {
		t.Errorf("only %d of %d requests were accepted", n, requests())
	}
}

func TestABodyDrippedPastTheWindow(t *testing.T) {
	for name, slowClock := range map[string]int{"both clocks move": 301, "only the other server's moves": 0} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, sqlnonce.PostgreSQL)
			fleet := newFleet(t, d, 2)
			quick, slow := fleet[0], fleet[1]
			spent, fresh := sign("spent", "a slow body", 0), sign("fresh", "a slow body", 100)
			spent.send(quick, 0)
			finishSpent, finishFresh := spent.drip(t, slow, 0), fresh.drip(t, slow, 0)

			sign("sweeper", "", 301).send(quick, 301)
			if n := records(t, d.connect(t)); n != 1 {
				t.Fatalf("%d records, want only the sweeper's", n)
			}
			request{}.send(slow, slowClock)
			if a, b := finishSpent(), finishFresh(); a != http.StatusUnauthorized || b != http.StatusOK {
				t.Errorf("the copy got %d, and a request still in its window got %d", a, b)
			}
			if got := tally(fleet); !maps.Equal(got, map[string]int{"spent": 1, "fresh": 1, "sweeper": 1}) {
				t.Errorf("accepted %v", got)
			}
		})
	}
}

func TestProcessesOpenAtOnce(t *testing.T) {
	onEach(t, func(t *testing.T, d database) {
		fleet := newFleet(t, d, 4)
		r := sign("once", "", 0)
		for i, s := range fleet {
			want := http.StatusUnauthorized
			if i == 0 {
				want = http.StatusOK
			}
			if got := r.send(s, 0); got != want {
				t.Errorf("server %d answered %d, want %d", i, got, want)
			}
		}
	})
}

// acceptedOnce ends the fleet, and returns how many requests it accepted.
func acceptedOnce(t *testing.T, fleet []*server) int {
	t.Helper()
	counts := tally(fleet)
	for name, n := range counts {
		if n > 1 {
			t.Fatalf("request %s was accepted %d times", name, n)
		}
	}
	t.Logf("the servers accepted %d and %d", len(fleet[0].accepted), len(fleet[1].accepted))
	return len(counts)
}

// inParallel shares the requests among a few goroutines, until the test fails.
func inParallel(t *testing.T, do func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range inFlight {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < requests() && !t.Failed(); i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	group.Wait()
}

func toBoth(fleet []*server, send func(*server) int) (first, second int) {
	var group sync.WaitGroup
	group.Go(func() { first = send(fleet[0]) })
	group.Go(func() { second = send(fleet[1]) })
	group.Wait()
	return first, second
}

// A request is what an eavesdropper would have, and can be sent any number of times.
type request struct {
	header     http.Header
	name, body string
	time       int
}

// RoundTrip keeps a signed request in place of sending it.
func (r *request) RoundTrip(signed *http.Request) (*http.Response, error) {
	r.header = signed.Header
	return nil, errors.ErrUnsupported
}

var signer = must.Get(envelope.NewSigner(sender, key))

// sign puts the name in the query. Requests in bulk have no body, since refusing
// one closes its connection, and the machine would run out of ports.
func sign(name, body string, at int) request {
	url := "http://127.0.0.1/?" + name
	r, dated := request{name: name, body: body, time: at}, *signer
	dated.Now = func() time.Time { return time.Unix(int64(epoch+at), 0) }
	transport := must.Get(signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: &dated, Audience: audience, URL: url, Base: &r,
	}))
	_, err := transport.RoundTrip(must.Get(http.NewRequest(http.MethodPost, url, strings.NewReader(body))))
	if r.header == nil {
		panic(err)
	}
	return r
}

var client = &http.Client{
	Timeout: time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: inFlight, ExpectContinueTimeout: time.Minute},
}

// send returns the status, or 0 if there is no answer.
func (r request) send(s *server, now int) int { return r.post(s, now, strings.NewReader(r.body)) }

func (r request) post(s *server, now int, body io.Reader) int {
	url := s.url.Load()
	if url == nil {
		return 0
	}
	req := must.Get(http.NewRequest(http.MethodPost, *url+"/?"+r.name, body))
	maps.Copy(req.Header, r.header)
	req.Header.Set(clockHeader, strconv.Itoa(now))
	req.ContentLength = int64(len(r.body))
	resp, err := client.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode
}

// drip returns once the server has found the envelope good and asked for the body.
func (r request) drip(t *testing.T, s *server, now int) (finish func() int) {
	r.header = r.header.Clone()
	r.header.Set("Expect", "100-continue")
	source, sink := io.Pipe()
	t.Cleanup(func() { sink.Close() })
	status := make(chan int, 1)
	go func() { status <- r.post(s, now, source) }()
	if _, err := io.WriteString(sink, r.body[:1]); err != nil {
		t.Fatalf("refused with %d before its body", <-status)
	}
	return func() int {
		_, _ = io.WriteString(sink, r.body[1:])
		sink.Close()
		return <-status
	}
}
