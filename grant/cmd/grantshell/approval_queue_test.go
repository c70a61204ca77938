//go:build linux || darwin

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/approvalhttp"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
	"github.com/grantwire/grantwire/keyfile"
)

// A queueRig is a real queue in SQLite, behind a control socket and a URL. Its approvers are
// ann and bob, and it does not know eve.
type queueRig struct {
	testing.TB
	dir, socket, url string
	book             *grant.Book
	queue            *approvals.Queue
	down             atomic.Bool
	served           atomic.Int64
}

func startQueueRig(t testing.TB, more ...envelope.PublicKey) *queueRig {
	s, quiet := &queueRig{TB: t, dir: t.TempDir(), socket: rigSocket(t)}, slog.New(slog.DiscardHandler)
	var keys []envelope.PublicKey
	for _, name := range []string{"eve", "ann", "bob"} {
		key := must.Get(keyfile.Generate(keyfile.Ed25519))
		must.Succeed(t, key.WriteFile(s.key(name)))
		keys = append(keys, must.Get(key.VerifyKey()))
	}
	keys = append(keys[1:], more...)
	db := must.Get(sqlbook.Open(t.Context(), s.dir+"/book.db"))
	t.Cleanup(func() { db.Close() })
	s.book = grant.NewBook(grant.Config{Roles: policy.Roles{"clerk": {}}, Store: db.Grants(), Logger: quiet})
	t.Cleanup(func() { s.book.Close() })
	s.queue = must.Get(approvals.NewQueue(approvals.Config{
		Approvers: keys, Store: db.Requests(), Book: s.book, Lifetime: time.Hour, Logger: quiet,
	}))

	control := &controlproto.Server{
		Session: controlproto.NewSessionID(), Grants: s.book, Verbs: append(s.book.Verbs(), s.queue.Verbs()...),
	}
	listener := must.Get(controlproto.Listen(s.socket))
	go func() { _ = control.Serve(t.Context(), listener) }()
	handler := must.Get(approvalhttp.NewHandler(approvalhttp.Config{Host: s.queue, Approvers: keys, Logger: quiet}))
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.served.Add(1); s.down.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)
	s.url = web.URL + handler.Path()
	return s
}

func (s *queueRig) key(name string) string { return filepath.Join(s.dir, name+".pem") }

func (s *queueRig) call(subject, arguments string) approvals.Call {
	identity := grant.Identity{Subject: subject, Role: "clerk", Expires: time.Now().Add(time.Hour)}
	g := must.Get(s.book.Identify(s.Context(), identity))
	return approvals.Call{Grant: g, Tool: "shell", Arguments: []byte(arguments)}
}

func (*queueRig) Answers(_, _ []byte) ([]byte, bool) { return nil, false }

func (*queueRig) Check(context.Context, approvals.Call) error { return nil }

func (*queueRig) Run(context.Context, approvals.Call) approvals.Result {
	return approvals.Result{Response: []byte("ran")}
}

// ask leaves a call pending, and returns its digest.
func (s *queueRig) ask(call approvals.Call) string {
	left, leave := context.WithCancel(s.Context())
	leave()
	must.Be(s, must.Err(s.queue.Await(left, call, s)), approvals.ErrPending)
	page := must.Get(s.queue.Records(s.Context(), approval.Query{NewestFirst: true, Limit: 1}))
	return page.Records[0].Request.Digest().String()
}

// await wants the call's result or refusal to hold this text.
func (s *queueRig) await(call approvals.Call, want string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	if result, err := s.queue.Await(ctx, call, s); !strings.Contains(fmt.Sprint(string(result.Response), err), want) {
		s.Fatalf("got %s and %v, want %q", result.Response, err, want)
	}
}

func testSurroundings(d desk) {
	s := startQueueRig(d)
	for _, host := range []string{s.socket, s.url} {
		ann := "--key=" + s.key("ann")
		cd, rm := s.call(host, `{"line":"cd build"}`), s.call(host, `{"line":"rm -r *","wait":1}`)
		cdDigest, rmDigest := s.ask(cd), s.ask(rm)
		d.run("├─ Subject, verified\n│ \""+host+"\"\n├─ Label, unverified", "approve", ann, host, cdDigest[:32])
		d.run("!it is approved", "approve", ann, host, cdDigest)
		d.run(`"approved":[{"digest":"`+cdDigest, "pending", "--json", ann, host)
		d.run("│ state      approved", "pending", ann, host)
		d.run("An approved call of this grant has not run", "pending", ann, host)
		d.run("not yet run\n│ approved   \"shell\" {\"line\":\"cd build\"}", "approve", ann, host, rmDigest)

		d.run("!at most 2000 bytes", "deny", ann, "--reason", strings.Repeat("x", 2001), host, cdDigest)
		d.run("Withdrawn.", "deny", ann, "--reason", "wrong folder", host, strings.ToUpper(cdDigest))
		s.await(cd, "wrong folder")
		s.await(rm, "ran")
		d.run("!cannot be withdrawn", "deny", ann, host, rmDigest)
		d.run("!no request has that digest", "deny", ann, host, strings.Repeat("0", 32))

		again := s.ask(s.call("another", `{"wait":1,"line":"rm -r *"}`))
		d.run("An identical call already ran", "approve", ann, host, again)
		s.await(s.call("another", `{"wait":1,"line":"rm -r *"}`), "ran")
		d.run(`{"pending":[],"approved":[]}`, "pending", "--json", ann, host)
	}
	d.run("!refused the key", "pending", "--key", s.key("eve"), s.url)
	d.run("!must be https", "pending", "http://tools.invalid/approvals/a")
	d.run("!a URL serves only", "list", s.url)
}

func testQuorum(d desk) {
	s := startQueueRig(d)
	call := s.call("carol", `{"amount":900}`)
	call.Rule.Quorum = 2
	digest := s.ask(call)
	d.run("needs      2 approvers to agree", "pending", s.socket)
	d.run("by 1 of the 2", "approve", "--key", s.key("ann"), s.url, digest)
	d.run("!waits for another approver", "approve", "--key", s.key("ann"), s.socket, digest)
	d.run(`"quorum":2,"approved_by":["`+must.Get(keyfile.Load(s.key("ann"))).String()+`"]`, "pending",
		"--json", s.socket)
	d.run("by 2 of the 2", "approve", "--key", s.key("bob"), s.socket, digest)
	s.await(call, "ran")
}

func testAudit(d desk) {
	s := startQueueRig(d)
	paid, refused := s.call("carol", `{"amount":900,"to":"é\u202e"}`), s.call("carol", `{"amount":1}`)
	d.run("Approved.", "approve", "--key", s.key("ann"), s.socket, s.ask(paid))
	s.await(paid, "ran")
	d.run("Denied.", "deny", "--key", s.key("bob"), "--reason", "too little\nmoney", s.socket, s.ask(refused))
	for i := range 200 { // more than a page
		s.ask(s.call(fmt.Sprint(i), `{}`))
	}
	records := string(must.Get(d.command("audit", s.socket).Output()))
	remote := string(must.Get(d.command("audit", "--key", s.key("bob"), s.url).Output()))
	lines := strings.SplitAfter(records, "\n")
	if len(lines) != 202+1 || remote != records {
		d.Fatalf("got %d lines on the socket, and %d over HTTP", len(lines)-1, strings.Count(remote, "\n"))
	}

	audit := func(input string, code int, want string, flags ...string) {
		d.Helper()
		cmd := exec.Command(d.binary, append([]string{"audit", "--approver", s.key("ann")}, flags...)...) //nolint:gosec // ours
		cmd.Stdin = strings.NewReader(input)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			d.Errorf("got %d, want %d and %q in:\n%.3000s", cmd.ProcessState.ExitCode(), code, want, out)
		}
	}
	audit(lines[0], 0, "└─\nSigned: approved by "+s.key("ann"))
	audit(lines[0], 0, "The host's word: done since")
	audit(lines[0], 0, `{"verified":true,"digest":"`, "--json")
	audit(records, 0, `with the reason "too little\u000amoney"`, "--approver", s.key("bob"))
	audit(records, 0, "this record proves nothing", s.key("bob"))
	audit(records, 1, "1 of 202 records failed")
	audit("\ufeff\r\n"+strings.ReplaceAll(lines[0], "\n", "\r\n\r\n"), 0, "Signed: approved")
	var sorted map[string]json.RawMessage
	must.Succeed(d, json.Unmarshal([]byte(lines[0]), &sorted))
	audit(string(must.Get(json.MarshalIndent(sorted, "", "  "))), 0, "Signed: approved")

	for _, edit := range [][2]string{
		{"900", "100"}, {"carol", "david"}, {`"done"`, `"expired"`}, {`"approved":true`, `"approved":false`},
		{`"changed_at":"2`, `"changed_at":"1`}, {`{"digest"`, `{"state":"denied","digest"`},
	} {
		audit(strings.Replace(lines[0], edit[0], edit[1], 1)+lines[0], 1, "1 of 2 records failed")
	}
	audit(lines[0]+lines[0][:200], 1, "record 2 cannot be read")
	audit("\n", 1, "no record")
}

func testLargestCall(d desk) {
	longtest.Skip(d)
	s := startQueueRig(d)
	arguments := `{"a":"` + strings.Repeat("\x7f", approval.MaxJSON-8) + `"}` // each is shown in six bytes
	call := s.call("carol", arguments)
	digest := s.ask(call)
	for _, host := range []string{s.socket, s.url} {
		d.run(digest, "pending", "--key", s.key("ann"), host)
	}
	d.run("Approved.", "approve", "--key", s.key("ann"), s.url, digest)
	s.await(call, "ran")
	audit := exec.Command(d.binary, "audit", "--approver", s.key("ann")) //nolint:gosec // ours
	audit.Stdin = bytes.NewReader(must.Get(d.command("audit", s.socket).Output()))
	must.Succeed(d, audit.Run())
}

func testLongList(d desk) {
	longtest.Skip(d)
	s := startQueueRig(d)
	for i := range 5000 {
		s.call(fmt.Sprint(i), `{}`)
	}
	if lines := bytes.Count(must.Get(d.command("list", s.socket).Output()), []byte(" live ")); lines != 5000 {
		d.Errorf("%d grants were listed", lines)
	}
}

func testRemoteReview(d desk) {
	agent := d.newSSHAgent()
	agent.start()
	agent.confirmWith("echo >> confirmations")
	s := startQueueRig(d, must.Get(must.Get(keyfile.Load(agent.dir+"/held.pub")).VerifyKey()))
	r := d.startReview("--key", agent.dir+"/held.pub", s.url)
	r.typeUntil("", "Waiting for requests")
	s.down.Store(true)
	r.typeUntil("", "does not answer")
	s.down.Store(false)

	first, second := s.call("carol", `{"n":1}`), s.call("carol", `{"n":2}`)
	s.ask(first)
	r.typeUntil("", fullQuestion)
	r.typeUntil("y please\r", fullQuestion)
	r.typeUntil("Y\r", "Approved.")
	s.await(first, "ran")
	s.ask(second)
	r.typeUntil("", fullQuestion)
	r.typeUntil("no, Zoë is awayé\x7f!\r", "Denied.")
	s.await(second, "reason: Zoë is away!")

	digest := s.ask(s.call("dave", `{}`))
	r.typeUntil("", fullQuestion)
	d.run("Denied.", "deny", "--key", s.key("ann"), s.socket, digest)
	r.typeUntil("y\r", "Not decided")
	r.typeUntil("", "Waiting for requests")
	r.quit("")
	if asked := must.Get(os.ReadFile(agent.dir + "/confirmations")); len(asked) != 1+3 || s.served.Load() < 10 {
		d.Errorf("%d requests and 3 decisions took %d confirmations", s.served.Load(), len(asked))
	}
}

// BenchmarkApproverCommands runs each command with few and many ended records, and with
// few and many pending ones.
func BenchmarkApproverCommands(b *testing.B) {
	d := desk{TB: b, binary: buildGrantwire(b)}
	for _, size := range []struct{ ended, pending int }{{10, 10}, {5000, 10}, {10, 1000}} {
		s := startQueueRig(b)
		ann := must.Get(approval.NewApprover(must.Get(must.Get(keyfile.Load(s.key("ann"))).CryptoSigner())))
		for range size.ended {
			call := s.call("0", `{"n":0}`)
			request := must.Get(s.queue.Record(b.Context(), s.ask(call))).Request
			must.Succeed(b, s.queue.Decide(b.Context(), request.Digest(), must.Get(ann.Approve(b.Context(), request))))
			s.await(call, "ran")
		}
		for i := range size.pending {
			s.ask(s.call(fmt.Sprint(i), fmt.Sprintf(`{"n":%d}`, i)))
		}
		for way, host := range map[string]string{"socket": s.socket, "http": s.url} {
			for _, command := range []string{"pending --json", "pending", "approve", "audit"} {
				name := fmt.Sprintf("%d ended,%d pending/%s/%s", size.ended, size.pending, way, command)
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						args := append(strings.Fields(command), "--key", s.key("ann"), host)
						call := s.call("0", `{}`)
						if command == "approve" {
							args = append(args, s.ask(call))
						}
						if must.Succeed(b, d.command(args...).Run()); command == "approve" {
							s.await(call, "ran")
						}
					}
				})
			}
		}
	}
}
