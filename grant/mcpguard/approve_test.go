package mcpguard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// newAskingFixture returns a control grant, whose tool "input" needs the person's approval.
func newAskingFixture(t *testing.T, p *person) (*fixture, controlproto.Bearer) {
	f := newFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: p.queue})
	return f, f.mint(controlproto.Control)
}

func after(d time.Duration, decide func(*person, approval.Request)) func(*person, approval.Request) {
	return func(p *person, r approval.Request) {
		time.Sleep(d)
		decide(p, r)
	}
}

// sleep is a tool's work, which fails if it is cut off.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func leavingAfter(t *testing.T, d time.Duration, r *http.Request) *http.Request {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return r.WithContext(ctx)
}

const cancelFirst = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`

func TestApprovedCallIsWhatRuns(t *testing.T) {
	const arguments = `{"z":9007199254740993,"a":1.0}`
	p := newPerson(t, always)
	f, bearer := newAskingFixture(t, p)
	var seen string
	f.during = func(_ context.Context, req *mcp.CallToolRequest) error {
		all := []any{req.Params, req.ID.Raw(), req.Extra.Header, req.Session.InitializeParams()}
		seen = string(must.Get(json.Marshal(all)))
		if string(req.Params.Arguments) != arguments || req.Params.RequestState != "s" {
			t.Errorf("the tool got %s", seen)
		}
		return nil
	}

	// The client puts the word UNSEEN wherever it can.
	const capabilities = `{"experimental":{"UNSEEN":{}},"elicitation":{"url":{"UNSEEN":1},"UNSEEN":1},"roots":{}}`
	const clientInfo = `{"name":"UNSEEN","version":"UNSEEN"}`
	session := f.post(bearer, message("initialize", `{"protocolVersion":"2025-11-25","_meta":{"a":"UNSEEN"},`+
		`"capabilities":`+capabilities+`,"clientInfo":`+clientInfo+`}`)).Header().Get("Mcp-Session-Id")
	body := func(meta string) string {
		return `{"jsonrpc":"2.0","id":"UNSEEN","method":"tools/call","params":{"name":"input","arguments":` +
			arguments + `,"requestState":"s","other":"UNSEEN","_meta":{"progressToken":"UNSEEN","as":"UNSEEN"` +
			strings.ReplaceAll(meta, "@", "io.modelcontextprotocol/") + `}}}`
	}
	recent := request("http://localhost/", bearer, body(`,"@protocolVersion":"2026-07-28","@logLevel":"UNSEEN",`+
		`"@clientCapabilities":`+capabilities+`,"@clientInfo":`+clientInfo))
	recent.Header = sessionless(bearer, "tools/call", "input", `"a":1`).Header
	for name, r := range map[string]*http.Request{
		"alone":      request("http://localhost/", bearer, body("")),
		"session":    inSession("POST", session, bearer, body("")),
		"2026-07-28": recent,
	} {
		r.Header.Set("X-Note", "UNSEEN")
		a := f.do(r)
		if a.want(t, 200, true); !a.has(`"id":"UNSEEN"`) || !a.has(`"progressToken":"UNSEEN"`) {
			t.Errorf("%s: the client did not get its own id and token back: %s", name, a.Body)
		}
		if strings.Contains(seen, "UNSEEN") || strings.Contains(seen, `"elicitation":{"url":{}}`) != (name != "alone") {
			t.Errorf("%s: the tool saw %s", name, seen)
		}
	}
	if shown := p.asked()[0].Describe(); shown.Arguments != arguments || shown.Extra != `{"requestState":"s"}` {
		t.Errorf("the person saw %+v", shown)
	}
}

func TestNobodyIsAskedAboutWhatCannotRun(t *testing.T) {
	p := newPerson(t, always)
	f := newRoleFixture(t, mcpguard.Config{Approver: p.queue}, policy.Roles{"r": {Tools: policy.Tools{
		"pay":    {Ask: true, Args: policy.Args{"to": policy.Any, "n": policy.Between(1, 9), "note": policy.Any}},
		"absent": {Ask: true},
	}}})
	f.addTool("pay", `{"type":"object","required":["to"],"properties":{
		"to":{"type":"string","x-mcp-header":"To"},"n":{"type":"integer"},"note":{"type":"string","default":""}}}`)
	bearer := f.mintRole("r")
	pay := func(to, params string) *http.Request {
		r := sessionless(bearer, "tools/call", "pay", `"name":"pay",`+params)
		r.Header.Set("Mcp-Param-To", to)
		return r
	}
	const good = `"arguments":{"to":"a","n":1}`
	plain := func(body string) *http.Request { return request("http://localhost/", bearer, body) }
	meta := fmt.Sprintf(`"_meta":{%q:"2026-07-28"}`, mcp.MetaKeyProtocolVersion)
	noCapabilities := plain(message("tools/call", `{"name":"pay",`+good+`,`+meta+`}`))
	noCapabilities.Header = pay("a", good).Header
	for want, r := range map[string]*http.Request{
		"from 1 to 9":           pay("a", `"arguments":{"to":"a","n":10}`),
		`want \"integer\"`:      pay("a", `"arguments":{"to":"a","n":1.5}`),
		"missing properties":    plain(message("tools/call", `{"name":"pay","arguments":{"n":1}}`)),
		"Mcp-Param-To":          pay("b", good),
		"must be results":       pay("a", good+`,"inputResponses":{"a":{}}`),
		"clientCapabilities":    noCapabilities,
		"unknown tool":          calling(bearer, "absent"),
		"a request needs an id": plain(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"pay",` + good + `}}`),
	} {
		if a := f.do(r); !a.has(want) || len(p.asked()) > 0 {
			t.Fatalf("after %d requests, got %s, want %s", len(p.asked()), a.Body, want)
		}
	}
	f.do(pay("a", good)).want(t, 200, true)
}

func TestHeldCallDoesNotRun(t *testing.T) {
	var ruleFails atomic.Bool
	for want, meanwhile := range map[string]func(*fixture, *person, approval.Request){
		"Repeat exactly the same call": nil,
		"not today":                    func(_ *fixture, p *person, r approval.Request) { _ = p.deny(r) },
		"revoked": func(f *fixture, _ *person, _ approval.Request) {
			_ = f.book.RevokeAll(t.Context())
		},
		"must be safe": func(*fixture, *person, approval.Request) { ruleFails.Store(true) },
		"the tool has changed": func(f *fixture, _ *person, _ approval.Request) {
			f.addTool("observe", `{"type":"object","title":"new"}`)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ruleFails.Store(false)
			safe := policy.Func("safe", func(jsontext.Value) bool { return !ruleFails.Load() })
			var f *fixture
			p := newPerson(t, func(p *person, r approval.Request) {
				if meanwhile != nil {
					meanwhile(f, p, r)
					always(p, r)
				}
			})
			f = newRoleFixture(t, mcpguard.Config{Approver: p.queue},
				policy.Roles{"r": {Tools: policy.Tools{"observe": {Ask: true, Args: policy.Args{"a": safe}}}}})
			start := time.Now()
			const params = `{"name":"observe","arguments":{"a":1},"_meta":{"progressToken":7}}`
			a := f.post(f.mintRole("r"), message("tools/call", params))
			if !a.has(want) || a.has("isError") == (want == "revoked") ||
				a.has("The call may have run") || f.runs.Load() > 0 {
				t.Errorf("got %s, want %s", a.Body, want)
			}
			reports := strings.Count(a.Body.String(), `"progressToken":7`)
			if held := time.Since(start); meanwhile == nil && (held != 45*time.Second || reports < 9) {
				t.Errorf("held for %v, with %s", held, a.Body)
			}
		})
	}
}

func TestUnlistedToolIsNotAskedFor(t *testing.T) {
	f, bearer := newAskingFixture(t, newPerson(t, always))
	f.intercept(func(_ context.Context, method string, _ mcp.Request) error {
		if method == "tools/list" {
			return errors.New(secret)
		}
		return nil
	})
	if a := f.post(bearer, call("input")); !a.has("unknown tool") || f.runs.Load() > 0 {
		t.Errorf("got %s", a.Body)
	}
}

func TestLiveCheckBeforeSpending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refuseOnce atomic.Bool
		p := newPerson(t, func(p *person, r approval.Request) { refuseOnce.Store(true); always(p, r) })
		f := newFixture(t, mcpguard.Config{
			LiveCheck: liveFunc(func() (bool, error) { return !refuseOnce.Swap(false), nil }),
			Ask:       []controlproto.Scope{"observe"}, Approver: p.queue,
		})
		bearer := f.mintTeam()
		if f.post(bearer, call("observe")).want(t, 403, false); f.runs.Load() > 0 {
			t.Error("the call ran")
		}
		if f.post(bearer, call("observe")).want(t, 200, true); len(p.asked()) != 1 {
			t.Error("the approval was spent")
		}
	})
}

func TestProgressRises(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, bearer := newAskingFixture(t, newPerson(t, after(12*time.Second, always)))
		f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
			for n := range 3 {
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: req.Params.GetProgressToken(), Progress: float64(n),
				})
				time.Sleep(6 * time.Second)
			}
			return nil
		}
		for accept, want := range map[string]int{"*/*": 6, "application/json": 0} {
			r := request("http://localhost/", bearer,
				message("tools/call", `{"name":"input","_meta":{"progressToken":7}}`))
			r.Header.Set("Accept", accept)
			body, last := f.do(r).Body.String(), 0.0
			reports := regexp.MustCompile(`"progress":([^,]+),"progressToken":7`).FindAllStringSubmatch(body, -1)
			for _, report := range reports {
				progress := must.Get(strconv.ParseFloat(report[1], 64))
				if progress <= last {
					t.Errorf("progress must rise: %s", body)
				}
				last = progress
			}
			if len(reports) != want || want > 0 && last != 2 || !strings.Contains(body, secret) {
				t.Errorf("%s: want %d reports, got %s", accept, want, body)
			}
		}
	})
}

func TestApprovedCallRunsToItsEnd(t *testing.T) {
	for _, how := range []string{"outlasts the hold", "client leaves", "session is deleted"} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, after(40*time.Second, always))
			f, bearer := newAskingFixture(t, p)
			f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, 30*time.Second) }
			switch session := f.initialize(bearer, "2025-11-25"); how {
			case "outlasts the hold":
				if a := f.post(bearer, call("input")); !a.has("is running") || a.has("not run:") {
					t.Errorf("got %s", a.Body)
				}
			case "client leaves":
				f.do(leavingAfter(t, 41*time.Second, sessionless(bearer, "tools/call", "input", `"name":"input"`)))
				time.Sleep(time.Minute)
			default:
				f.begin(inSession("POST", session, bearer, call("input")))
				time.Sleep(41 * time.Second)
				f.do(inSession("DELETE", session, bearer, ""))
			}
			if a := f.post(bearer, call("input")); !a.has(secret) || f.runs.Load() != 1 || len(p.asked()) != 1 {
				t.Errorf("%s: after %d runs, the repeat got %s", how, f.runs.Load(), a.Body)
			}
		})
	}
}

// Clients that cancel also hang up, and either can arrive first.
func TestApprovedCallStops(t *testing.T) {
	for _, how := range []string{"cancel", "leave and cancel", "repeat, leave and cancel", "revoke"} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, always)
			f, bearer := newAskingFixture(t, p)
			stopped := make(chan error, 1)
			f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error {
				stopped <- sleep(ctx, time.Minute)
				return nil
			}
			r := calling(bearer, "input")
			if strings.HasPrefix(how, "repeat") {
				f.post(bearer, call("input"))
			}
			if strings.Contains(how, "leave") {
				r = leavingAfter(t, time.Second, r)
			}
			done := f.begin(r)
			if time.Sleep(2 * time.Second); how == "revoke" {
				must.Succeed(t, f.book.RevokeAll(t.Context()))
			} else {
				f.post(bearer, cancelFirst).want(t, 202, false)
			}
			err := <-stopped
			if synctest.Wait(); err == nil || len(p.asked()) != 1 {
				t.Errorf("%s: the tool ended with %v, after %d requests", how, err, len(p.asked()))
			}
			a := <-done
			if a.has("has not run") ||
				how == "revoke" && (a.Code != 401 || !a.has("during the call. The call may have run")) {
				t.Errorf("%s: got %d %s", how, a.Code, a.Body)
			}
		})
	}
}

func TestAskCoversEveryRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, never)
		f := newRoleFixture(t, mcpguard.Config{Ask: []controlproto.Scope{"input"}, Approver: p.queue}, policy.Roles{
			"named": {Tools: policy.Tools{"input": {}, "observe": {}}}, "all": policy.Everything(),
			"other": {Tools: policy.Tools{"observe": {}}},
		})
		for role, want := range map[string]string{"named": "approval", "all": "approval", "other": "unknown tool"} {
			bearer := f.mintRole(role)
			if a := f.post(bearer, call("input")); !a.has(want) || a.has(secret) {
				t.Errorf("%s: got %s", role, a.Body)
			}
			f.post(bearer, call("observe")).want(t, 200, true)
		}
	})
}

func TestIdempotencyKeyOfAPreset(t *testing.T) {
	p := newPerson(t, always)
	f := newFixture(t, mcpguard.Config{
		Ask: []controlproto.Scope{"input"}, IdempotencyKeys: map[string]string{"input": "op"}, Approver: p.queue,
	})
	bearer := f.mint(controlproto.Control)
	for range 2 {
		f.post(bearer, message("tools/call", `{"name":"input","arguments":{"op":"a"}}`)).want(t, 200, true)
	}
	if f.runs.Load() != 1 || len(p.asked()) != 1 {
		t.Errorf("%d runs on %d requests", f.runs.Load(), len(p.asked()))
	}
}

func TestRoleDecidesByTheCallAndItsCaller(t *testing.T) {
	var caller policy.Caller
	decide := policy.By(func(_ context.Context, who policy.Caller, in struct {
		N int `json:"n"`
	},
	) policy.Decision {
		if caller = who; in.N < 0 {
			panic(secret)
		}
		return policy.Decision{Verdict: map[bool]policy.Verdict{true: policy.Ask, false: policy.Allow}[in.N > 100]}
	})
	roles := policy.Roles{"r": {Tools: policy.Tools{"observe": {Decide: decide}}}}
	with := func(n int) string {
		return message("tools/call", fmt.Sprintf(`{"name":"observe","arguments":{"n":%d}}`, n))
	}
	p := newPerson(t, always)
	f := newRoleFixture(t, mcpguard.Config{Approver: p.queue}, roles)
	bearer := f.mintRole("r")
	for n, asked := range []int{0, 1} {
		if f.post(bearer, with(100+n)).want(t, 200, true); len(p.asked()) != asked {
			t.Errorf("%d: the person had %d requests", 100+n, len(p.asked()))
		}
	}
	if want := must.Get(f.book.Check(bearer)).Caller(); caller != want {
		t.Errorf("the function got %v, want %v", caller, want)
	}
	panicked := f.post(bearer, with(-1))
	panicked.want(t, 200, false)
	panicked.mustHave(t, "its rule failed")

	f = newFixture(t, mcpguard.Config{Book: grant.NewBook(grant.Config{Roles: roles})})
	if a := f.post(f.mintRole("r"), with(101)); !a.has("no approvers") || f.runs.Load() > 0 {
		t.Errorf("without a queue, got %s", a.Body)
	}
}

// The function may go by a budget or the time of day, and a deploy may change it.
func TestRepeatJoinsItsRequestThoughTheVerdictChanges(t *testing.T) {
	for _, c := range []struct {
		verdict policy.Verdict
		wait    time.Duration // until it is running, or done
		runs    int64         // after one more call
	}{{policy.Allow, 0, 2}, {policy.Allow, time.Minute, 2}, {policy.Deny, 0, 1}, {policy.Deny, time.Minute, 1}} {
		synctest.Test(t, func(t *testing.T) {
			verdict := policy.Ask
			p := newPerson(t, always)
			f := newRoleFixture(t, mcpguard.Config{Approver: p.queue}, decidedBy(&verdict))
			f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, time.Minute) }
			bearer := f.mintRole("r")
			if a := f.post(bearer, call("observe")); !a.has("runs only once") {
				t.Fatalf("got %s", a.Body)
			}
			verdict = c.verdict
			time.Sleep(c.wait)
			if a := f.post(bearer, call("observe")); !a.has(secret) || f.runs.Load() != 1 {
				t.Errorf("%v: after %d runs, got %s", c, f.runs.Load(), a.Body)
			}
			if f.post(bearer, call("observe")); f.runs.Load() != c.runs || len(p.asked()) != 1 {
				t.Errorf("%v: a new call led to %d runs and %d requests", c, f.runs.Load(), len(p.asked()))
			}
		})
	}
}

func TestLateCancellationAsksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, always)
		f, bearer := newAskingFixture(t, p)
		f.during = func(ctx context.Context, _ *mcp.CallToolRequest) error { return sleep(ctx, 2*time.Second) }
		f.do(leavingAfter(t, time.Second, calling(bearer, "input")))
		f.post(bearer, call("input")).want(t, 200, true)
		f.post(bearer, cancelFirst).want(t, 202, false)
		if synctest.Wait(); len(p.asked()) != 1 {
			t.Errorf("the person had %d requests", len(p.asked()))
		}
	})
}
