//go:build linux

package sqlbook_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/approval/mcpverbs"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

// With this variable set, the test binary is a replica, and its arguments are those of serve.
const asReplica = "GRANTWIRE_TEST_REPLICA"

func TestMain(m *testing.M) {
	if os.Getenv(asReplica) != "" {
		serve(os.Args[1], os.Args[2], os.Args[3])
		return
	}
	m.Run()
}

// serve prints the replica's URL, and runs until its standard input is closed. Each run of
// "pay" adds a line to the ledger, which no crash of the database can undo.
func serve(source, socket, ledgerPath string) {
	ledger := must.Get(os.OpenFile(filepath.Clean(ledgerPath), os.O_WRONLY|os.O_APPEND, 0))
	r := newReplica(replicaConfig{
		db: must.Get(sqlbook.Open(context.Background(), source)), hold: 200 * time.Millisecond,
		onPay: func(ctx context.Context) {
			must.Get(fmt.Fprintln(ledger, mcpguard.GrantFrom(ctx).ID(), now()))
			time.Sleep(50 * time.Millisecond) // so that some are killed while they run
		},
	})
	control := &controlproto.Server{
		Session: controlproto.NewSessionID(), Grants: r.book,
		Verbs: append(r.book.Verbs(), r.queue.Verbs()...), Logger: quiet,
	}
	commands, port := must.Get(controlproto.Listen(socket)), must.Get(net.Listen("tcp", "127.0.0.1:0"))
	go func() { panic(control.Serve(context.Background(), commands)) }()
	go func() { panic((&http.Server{Handler: r.guard, ReadHeaderTimeout: time.Minute}).Serve(port)) }()
	fmt.Printf("http://%s\n", port.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// now reads the wall clock, which the processes share.
func now() int64 { return time.Now().UnixNano() }

type process struct {
	arguments []string
	control   controlproto.Client
	url       atomic.Pointer[string]
	cmd       *exec.Cmd
}

func (p *process) start(t *testing.T) {
	p.cmd = exec.Command(must.Get(os.Executable()), p.arguments...) //nolint:gosec // this test
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), asReplica+"=1"), t.Output()
	must.Get(p.cmd.StdinPipe())
	output := must.Get(p.cmd.StdoutPipe())
	must.Succeed(t, p.cmd.Start())
	url, err := bufio.NewReader(output).ReadString('\n')
	must.Succeed(t, err)
	p.url.Store(new(strings.TrimSpace(url)))
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// An event is something that was done to one grant and its one request, or seen of them.
type event string

const (
	worked   event = "worked"  // the guard accepted the bearer
	refused  event = "refused" // it answered 401
	revoked  event = "revoked"
	approved event = "approved"
	denied   event = "denied"
	ran      event = "ran"  // the ledger has a line
	paid     event = "paid" // a caller got the result
)

// An operation whose outcome is unknown may take effect at any later time, or never.
type operation struct {
	event   event
	unknown bool
	seen    lifecycle.State // in place of an event: the state of the request's record
}

// A state starts with a grant that was minted and a request that was listed as pending.
type state struct {
	revoked, ran bool
	request      lifecycle.State
}

// next is the specification. It takes running for done, and withdrawn for denied.
func (s state) next(op operation) (_ state, possible bool) {
	was := s
	waits := s.request == lifecycle.Pending || s.request == lifecycle.Approved
	switch {
	case op.event == worked:
		return s, !s.revoked
	case op.event == refused:
		return s, s.revoked
	case op.event == paid:
		return s, s.ran
	case op.event == revoked:
		s.revoked, possible = true, true
	case op.event == approved:
		s.request, possible = lifecycle.Approved, was.request == lifecycle.Pending
	case op.event == denied:
		s.request, possible = lifecycle.Denied, waits
	case op.event == ran:
		s.request, s.ran, possible = lifecycle.Done, true, was.request == lifecycle.Approved && !s.revoked
	case op.seen == lifecycle.Void:
		s.request, possible = lifecycle.Void, was.request == lifecycle.Void || waits && s.revoked
	case op.seen == lifecycle.Running, op.seen == lifecycle.Done: // a crash can spend a yes without a run
		s.request, possible = lifecycle.Done, was.request == lifecycle.Done || was.request == lifecycle.Approved
	case op.seen == lifecycle.Withdrawn:
		return s, s.request == lifecycle.Denied
	default:
		return s, s.request == op.seen
	}
	if !possible && op.unknown {
		return was, true
	}
	return s, possible
}

var model = porcupine.Model{
	Init: func() any { return state{request: lifecycle.Pending} },
	Step: func(s, op, _ any) (bool, any) {
		next, possible := s.(state).next(op.(operation))
		return possible, next
	},
}

// A story is what clients do with one grant, each time at a random replica.
type story struct {
	replicas []*process
	minted   mcpverbs.Minted
	request  approval.Request // zero if none was seen

	mu       sync.Mutex
	history  []porcupine.Operation
	firstPay int64 // no run can start before it
}

func (s *story) anyReplica() *process { return s.replicas[rand.N(len(s.replicas))] } //nolint:gosec // no secret

func (s *story) record(op operation, start, end int64) {
	if op.unknown {
		end = math.MaxInt64
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history, porcupine.Operation{Input: op, Call: start, Return: end})
}

func (s *story) String() (lines string) {
	for _, op := range s.history {
		lines += fmt.Sprintf("%v from %v to %v\n", op.Input,
			time.Duration(op.Call-s.history[0].Call), time.Duration(op.Return-s.history[0].Call))
	}
	return lines
}

func (s *story) call(at *process, tool string) (status int) {
	start := now()
	status, body := call(*at.url.Load(), s.minted.Bearer, tool)
	switch {
	case strings.Contains(body, "ran pay"):
		s.record(operation{event: paid}, start, now())
		fallthrough
	case strings.Contains(body, "ran look"):
		s.record(operation{event: worked}, start, now())
	case status == http.StatusUnauthorized:
		s.record(operation{event: refused}, start, now())
	}
	return status
}

func (s *story) pay() {
	s.mu.Lock()
	s.firstPay = min(s.firstPay, now())
	s.mu.Unlock()
	s.call(s.anyReplica(), "pay")
}

func (s *story) change(what event, send func(controlproto.Client) error) {
	start := now()
	err := send(s.anyReplica().control)
	s.record(operation{event: what, unknown: err != nil}, start, now())
}

func (s *story) decide(ctx context.Context, what event, d approval.Decision) {
	s.change(what, func(c controlproto.Client) error { return mcpverbs.Host(c).Decide(ctx, s.request.Digest(), d) })
}

func (s *story) read(ctx context.Context, at *process) error {
	start := now()
	record, err := mcpverbs.Host(at.control).Record(ctx, s.request.Digest().String())
	if err == nil {
		s.record(operation{seen: record.State}, start, now())
	}
	return err
}

// play opens a request, and then races one yes against repeats, a no and a revocation. Only
// that request is ever approved, so the grant must have no more than one run.
func (s *story) play(ctx context.Context) {
	s.call(s.anyReplica(), "pay")
	page, err := mcpverbs.Host(s.anyReplica().control).Records(ctx, approval.Query{Grant: s.minted.ID.String()})
	if err != nil || len(page.Records) == 0 {
		return
	}
	s.request = page.Records[0].Request
	var wg sync.WaitGroup
	//nolint:gosec // no secret
	sometimes := func(percent int, do func()) {
		if rand.N(100) < percent {
			wg.Go(func() { time.Sleep(rand.N(300 * time.Millisecond)); do() })
		}
	}
	sometimes(100, func() { s.decide(ctx, approved, must.Get(approver.Approve(ctx, s.request))) })
	sometimes(20, func() { s.decide(ctx, denied, must.Get(approver.Deny(ctx, s.request))) })
	sometimes(40, func() { s.change(revoked, func(c controlproto.Client) error { return c.Revoke(ctx, s.minted.ID) }) })
	for range 3 {
		sometimes(80, s.pay)
		sometimes(60, func() { s.call(s.anyReplica(), "look") })
		sometimes(40, func() { _ = s.read(ctx, s.anyReplica()) })
	}
	wg.Wait()
	s.pay()
}

// load plays stories until stop is called, which returns them.
func load(replicas []*process) (stop func() []*story) {
	var (
		stopped atomic.Bool
		wg      sync.WaitGroup
		mu      sync.Mutex
		stories []*story
	)
	for range 16 {
		wg.Go(func() {
			for !stopped.Load() {
				s := &story{replicas: replicas, firstPay: math.MaxInt64}
				var err error
				s.minted, err = mcpverbs.GrantRole.Call(context.Background(), s.anyReplica().control,
					mcpverbs.RoleGrant{Role: "reader"})
				if err != nil {
					time.Sleep(50 * time.Millisecond)
					continue
				}
				s.play(context.Background())
				mu.Lock()
				stories = append(stories, s)
				mu.Unlock()
			}
		})
	}
	return func() []*story {
		stopped.Store(true)
		wg.Wait()
		return stories
	}
}

// Two replicas serve clients while each of them, and the database, is killed again and again.
// The server's default is not to wait for the disk, so the store has to ask for that itself.
func TestCrashes(t *testing.T) {
	longtest.Skip(t)
	database := pgtest.StartServer(t, "synchronous_commit=off")
	dir := must.Get(os.MkdirTemp("", "crash")) // t.TempDir is too long for a socket
	defer os.RemoveAll(dir)
	ledger := filepath.Join(dir, "ledger")
	must.Succeed(t, os.WriteFile(ledger, nil, 0o600))
	var replicas []*process
	for _, name := range []string{"a", "b"} {
		socket := filepath.Join(dir, name)
		p := &process{arguments: []string{database.URL, socket, ledger}, control: controlproto.NewClient(socket)}
		p.start(t)
		defer p.kill()
		replicas = append(replicas, p)
	}
	probe := must.Get(mcpverbs.GrantRole.Call(t.Context(), replicas[0].control,
		mcpverbs.RoleGrant{Role: "reader"})).Bearer

	stop := load(replicas)
	defer stop()
	for range 5 {
		for _, p := range replicas {
			time.Sleep(1500 * time.Millisecond)
			p.kill()
			p.start(t)
		}
		time.Sleep(1500 * time.Millisecond)
		database.Kill()
		for _, p := range replicas {
			if status, body := call(*p.url.Load(), probe, "look"); status != http.StatusServiceUnavailable {
				t.Errorf("without a database, a call got %d %s", status, body)
			}
		}
		database.Start()
		for _, p := range replicas {
			awaitRecovery(t, *p.url.Load(), probe)
		}
	}
	stories := stop()
	time.Sleep(1500 * time.Millisecond) // after which the pools test a connection before they use it
	checkStories(t, stories, string(must.Get(os.ReadFile(filepath.Clean(ledger)))))
}

func awaitRecovery(t *testing.T, url string, bearer controlproto.Bearer) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		status, body := call(url, bearer, "look")
		if status == http.StatusOK {
			return
		}
		if status != http.StatusServiceUnavailable || time.Now().After(deadline) {
			t.Fatalf("with the database back, a call got %d %s", status, body)
		}
	}
}

func checkStories(t *testing.T, stories []*story, ledger string) {
	runs := map[string][]int64{}
	for line := range strings.Lines(ledger) {
		var id string
		var at int64
		must.Get(fmt.Sscan(line, &id, &at))
		runs[id] = append(runs[id], at)
	}
	counts := map[operation]int{}
	for _, s := range stories {
		for _, at := range runs[s.minted.ID.String()] {
			s.record(operation{event: ran}, min(s.firstPay, at), at)
		}
		// Whatever was acknowledged must still be there, at each replica.
		for _, p := range s.replicas {
			if status := s.call(p, "look"); status != http.StatusOK && status != http.StatusUnauthorized {
				t.Errorf("at the end, a call got %d", status)
			}
			if s.request.Digest() != (approval.Digest{}) {
				must.Be(t, s.read(t.Context(), p), nil)
			}
		}
		if !porcupine.CheckOperations(model, s.history) {
			t.Fatalf("no order of events explains this history:\n%s", s)
		}
		for _, op := range s.history {
			counts[op.Input.(operation)]++
		}
	}
	t.Logf("%d grants: %v", len(stories), counts)
	for _, each := range []event{worked, refused, revoked, approved, denied, ran, paid} {
		if counts[operation{event: each}] == 0 {
			t.Errorf("nothing was %s, so the histories prove too little", each)
		}
	}
}

func TestTheModelRefusesEachFault(t *testing.T) {
	yes, run, pending := operation{event: approved}, operation{event: ran}, operation{seen: lifecycle.Pending}
	for fault, history := range map[string][]operation{
		"":                       {pending, {event: approved, unknown: true}, pending, run, {event: paid}},
		"a second run":           {yes, run, run},
		"a run without a yes":    {run},
		"a run after a no":       {yes, {event: denied}, run},
		"a no after the run":     {yes, run, {event: denied}},
		"a run after the end":    {yes, {event: revoked}, run},
		"a lost grant":           {{event: refused}},
		"a lost revocation":      {{event: revoked}, {event: worked}},
		"a lost yes":             {yes, pending},
		"a spent yes that waits": {yes, run, {seen: lifecycle.Approved}},
		"a result without a run": {yes, {event: paid}},
		"a void of a live grant": {{seen: lifecycle.Void}},
	} {
		var s story
		for i, op := range history {
			s.record(op, int64(2*i), int64(2*i+1))
		}
		if porcupine.CheckOperations(model, s.history) != (fault == "") {
			t.Errorf("the model is wrong about %q", fault)
		}
	}
}
