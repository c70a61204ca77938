package mcpguard_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// send calls a tool under 2026-07-28.
func (d *deployer) send(tool, input string) answer {
	return d.do(sessionless(d.bearer, "tools/call", tool, `"name":"`+tool+`","arguments":`+d.arguments+input))
}

// deployTo answers the tool "returns".
func deployTo(place string) string {
	return `,"inputResponses":{"where":{"action":"accept","content":{"to":"` + place + `"}}}`
}

// park leaves the tool "waits" at its question, and returns an answer to that.
func (d *deployer) park(t *testing.T) (input string) {
	body := message("tools/call", `{"name":"waits","arguments":`+d.arguments+`}`)
	d.do(leavingAfter(t, time.Second, inSession("POST", d.initialize(d.bearer, "2025-11-25"), d.bearer, body)))
	state := requestState(d.send("waits", ""))
	return `,"requestState":"` + state + `"` + strings.Replace(deployTo("production"), "where", "answer", 1)
}

func (a answer) mustHave(t *testing.T, text string) {
	t.Helper()
	if !a.has(text) {
		t.Errorf("got %s, want %s", a.Body, text)
	}
}

func (p *person) wantAsked(t *testing.T, want int) {
	t.Helper()
	if got := len(p.asked()); got != want {
		t.Errorf("the person had %d requests, want %d", got, want)
	}
}

// onAnswers approves each first step at once, and leaves the answers to decide.
func onAnswers(decide func(*person, approval.Request)) func(*person, approval.Request) {
	return func(p *person, r approval.Request) {
		if r.Describe().Extra == "" {
			always(p, r)
		} else {
			decide(p, r)
		}
	}
}

func TestTheApproverOfAnAnswerSeesItsQuestion(t *testing.T) {
	for _, c := range askingTools {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, always)
			d := newDeployer(t, p, 0, 0)
			client, _ := d.dial(t, d.bearer, c[0], answering(new(atomic.Int64)))
			d.wantOneDeploy(t, p, finish(t, client, c[1]))
			if shown := p.asked()[1].String(); !strings.Contains(shown, `"message":"Where?"`) {
				t.Errorf("%s: the person saw\n%s", c, shown)
			}
		})
	}
}

func TestAnotherAnswerDoesNotGetTheFirstOnesOutcome(t *testing.T) {
	for outcome, decide := range map[string]func(*person, approval.Request){
		"deployed to production": always,
		"not today":              after(12*time.Second, refuse),
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, onAnswers(decide))
			d := newDeployer(t, p, 0, 15*time.Second)
			d.send("returns", "")
			d.send("returns", deployTo("production"))
			for range 2 { // while it is open, and once it has ended
				d.send("returns", deployTo("staging")).mustHave(t, "This answer was dropped")
				time.Sleep(time.Minute)
			}
			d.send("returns", "").mustHave(t, outcome)
			p.wantAsked(t, 2)
		})
	}
}

func TestInputVoidsNoYesToAFirstStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, after(time.Minute, always))
		d := newDeployer(t, p, 0, 0)
		d.send("returns", "")
		time.Sleep(time.Minute)
		d.send("returns", `,"inputResponses":{}`).mustHave(t, "This answer was dropped")
		d.send("returns", "").mustHave(t, "Where?")
		p.wantAsked(t, 1)
	})
}

func TestNobodyIsAskedAboutAnAnswerThatNoToolWaitsFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, always)
		d := newDeployer(t, p, 0, 0)
		input := d.park(t)
		time.Sleep(11 * time.Minute)
		d.send("waits", input).mustHave(t, "no longer waits")
		p.wantAsked(t, 1)

		input = d.park(t) // the old question is not put again
		d.send("waits", input).mustHave(t, "deployed to production")
		d.send("waits", input).mustHave(t, "no longer waits")
		p.wantAsked(t, 3)
	})
}

// The record must not say that an answer ran, when the tool went on without it.
func TestAToolThatStopsWaitingRunsToItsEnd(t *testing.T) {
	for state, decide := range map[lifecycle.State]func(*person, approval.Request){
		lifecycle.Void:   always,
		lifecycle.Denied: refuse,
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, onAnswers(after(2*time.Minute, decide)))
			d, ended := newDeployer(t, p, 0, 0), make(chan error, 1)
			d.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
				soon, cancel := context.WithTimeout(ctx, time.Minute)
				defer cancel()
				if _, err := req.Session.Elicit(soon, &mcp.ElicitParams{Message: "Where?"}); err == nil {
					t.Error("the tool got an answer")
				}
				ended <- sleep(ctx, 20*time.Minute)
				return nil
			}
			d.addTool("waits", `{"type":"object"}`)
			client, _ := d.dial(t, d.bearer, "2025-11-25", answering(new(atomic.Int64)))
			got := finish(t, client, "waits")
			if !strings.Contains(got, "your answer was not passed") || !strings.Contains(got, "may have had an effect") {
				t.Errorf("got %s", got)
			}
			if step := must.Get(p.queue.Record(t.Context(), p.asked()[1].Digest().String())); step.State != state {
				t.Errorf("the answer is %s, want %s", step.State, state)
			}
			must.Be(t, <-ended, nil)
		})
	}
}

func TestAToolThatAsksAgainWithNobodyToAnswerIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, asked := newDeployer(t, newPerson(t, always), 0, 0), make(chan int, 1)
		d.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
			n := 0
			for ; ctx.Err() == nil && n < 100; n++ {
				soon, cancel := context.WithTimeout(ctx, time.Minute)
				_, _ = req.Session.Elicit(soon, &mcp.ElicitParams{Message: "Where?"})
				cancel()
			}
			asked <- n
			return nil
		}
		d.addTool("waits", `{"type":"object"}`)
		d.park(t)
		if n := <-asked; n != 2 {
			t.Errorf("the tool asked %d times", n)
		}
	})
}

func TestAnAnswerNeverStartsAWaitingToolOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdict, p := policy.Ask, newPerson(t, onAnswers(never))
		d := newDeployerWith(t, mcpguard.Config{Approver: p.queue}, decidedBy(&verdict)["r"].Tools["observe"], 0)
		input := d.park(t)
		d.send("waits", input)
		time.Sleep(6 * time.Minute) // the answer's request expires
		verdict = policy.Allow
		d.send("waits", input).mustHave(t, "your answer is waiting")
	})
}

func TestAnIdempotencyKeyDoesNotStartAToolOver(t *testing.T) {
	for name, delay := range map[string]time.Duration{"late answer": 11 * time.Minute, "expired answer": 0} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, onAnswers(never))
			d := newDeployerWith(t, mcpguard.Config{Approver: p.queue}, policy.Tool{Ask: true, IdempotencyKey: "build"}, 0)
			d.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
				defer d.abandoned.Add(1)
				_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Where?"})
				return err
			}
			d.addTool("waits", `{"type":"object","properties":{"build":{"type":"string"}}}`)
			d.arguments = `{"build":"v7"}`
			input := d.park(t)
			time.Sleep(delay)
			d.send("waits", input)
			time.Sleep(6 * time.Minute)
			if a := d.send("waits", ""); !a.has("with a new idempotency key") {
				t.Errorf("%s: got %s", name, a.Body)
			}
			if synctest.Wait(); d.abandoned.Load() != 1 {
				t.Errorf("%s: the tool still waits", name)
			}
		})
	}
}

func TestAnAnswerClosesItsQuestionThoughTheVerdictChanges(t *testing.T) {
	for later, c := range map[policy.Verdict]struct {
		answer, repeat string
		asked          int
	}{
		policy.Allow: {"deployed to production", "Where?", 2},
		policy.Deny:  {"was dropped: the grant's role no longer allows it", "denied by the grant's role", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			verdict, p := policy.Ask, newPerson(t, always)
			d := newDeployerWith(t, mcpguard.Config{Approver: p.queue}, decidedBy(&verdict)["r"].Tools["observe"], 0)
			d.send("returns", "")
			verdict = later
			d.send("returns", deployTo("production")).mustHave(t, c.answer)
			d.send("returns", "").mustHave(t, c.repeat)
			p.wantAsked(t, c.asked)
		})
	}
}

func TestARefusedAnswerStopsOnlyItsOwnTool(t *testing.T) {
	for why, decide := range map[string]func(*deployer, *person, approval.Request){
		"not today":            func(_ *deployer, p *person, r approval.Request) { _ = p.deny(r) },
		"the request expired":  func(*deployer, *person, approval.Request) {},
		"the tool has changed": (*deployer).changeAndApprove,
	} {
		synctest.Test(t, func(t *testing.T) {
			var d *deployer
			p := newPerson(t, onAnswers(func(p *person, r approval.Request) { decide(d, p, r) }))
			d = newDeployer(t, p, 0, 0)
			other := message("tools/call", `{"name":"waits","arguments":{"other":1}}`)
			d.do(leavingAfter(t, time.Second, inSession("POST", d.initialize(d.bearer, "2025-11-25"), d.bearer, other)))
			a := d.send("waits", d.park(t))
			for a.has("keep waiting") {
				a = d.send("waits", "")
			}
			a.mustHave(t, why)
			if synctest.Wait(); d.abandoned.Load() != 1 {
				t.Errorf("%s: %d tools were stopped", why, d.abandoned.Load())
			}
		})
	}
}

func (d *deployer) changeAndApprove(p *person, r approval.Request) {
	d.addTool("waits", `{"type":"object","title":"new"}`)
	always(p, r)
}

func TestAnApprovedToolCannotAskWithoutASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, bearer := newAskingFixture(t, newPerson(t, always))
		f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
			_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Where?"})
			return err
		}
		r := inSession("POST", f.initialize(bearer, "2025-11-25"), bearer, call("input"))
		f.do(jsonOnly(r)).mustHave(t, "no session with a stream")
	})
}
