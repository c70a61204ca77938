package mcpguard_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pipetest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
)

// A deployer has two tools that ask where to deploy, and then take their time. The tool
// "returns" returns its question, and "waits" sends it and waits for the answer.
type deployer struct {
	*fixture
	bearer    controlproto.Bearer
	arguments string // of the calls that send and park make
	deployed  atomic.Int64
	abandoned atomic.Int64 // questions that got no answer
}

func newDeployer(t *testing.T, p *person, hold, work time.Duration) *deployer {
	return newDeployerWith(t, mcpguard.Config{Approver: p.queue, Hold: hold}, policy.Tool{Ask: true}, work)
}

func newDeployerWith(t *testing.T, config mcpguard.Config, rule policy.Tool, work time.Duration) *deployer {
	roles := policy.Roles{"r": {Tools: policy.Tools{"returns": rule, "waits": rule}}}
	d := &deployer{fixture: newRoleFixture(t, config, roles), arguments: "{}"}
	d.bearer = d.mintRole("r")
	question := &mcp.ElicitParams{Message: "Where?", RequestedSchema: map[string]any{
		"type": "object", "properties": map[string]any{"to": map[string]any{"type": "string"}},
	}}
	deploy := func(ctx context.Context, answer *mcp.ElicitResult) (*mcp.CallToolResult, error) {
		d.deployed.Add(1)
		text := fmt.Sprint("deployed to ", answer.Content["to"])
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, sleep(ctx, work)
	}
	d.server.AddTool(&mcp.Tool{Name: "returns", InputSchema: anObject},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if answer, ok := req.Params.InputResponses["where"].(*mcp.ElicitResult); ok {
				return deploy(ctx, answer)
			}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"where": question}}, nil
		})
	d.server.AddTool(&mcp.Tool{Name: "waits", InputSchema: anObject},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			answer, err := req.Session.Elicit(ctx, question)
			if err != nil {
				d.abandoned.Add(1)
				return nil, err
			}
			return deploy(ctx, answer)
		})
	return d
}

// wantOneDeploy checks that the person approved the call, and then the answer as its next step.
func (d *deployer) wantOneDeploy(t *testing.T, p *person, result string) {
	t.Helper()
	asked := p.asked()
	if !strings.Contains(result, "deployed to production") || d.deployed.Load() != 1 || len(asked) != 2 {
		t.Fatalf("after %d deploys on %d approvals, got %s", d.deployed.Load(), len(asked), result)
	}
	if step := asked[1].Describe(); !strings.Contains(step.Extra, "production") || step.Previous != asked[0].Digest() {
		t.Errorf("the second request was %+v", step)
	}
}

func answering(questions *atomic.Int64) *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		questions.Add(1)
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"to": "production"}}, nil
	}}
}

// finish calls a tool, and repeats the call for as long as it is told to.
func finish(t *testing.T, client *mcp.ClientSession, tool string) string {
	for range 100 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		params := &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"build": "v7"}}
		result, err := client.CallTool(ctx, params)
		if cancel(); err != nil {
			return err.Error()
		}
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, "epeat exactly the same call") {
			return text
		}
	}
	return "no result"
}

// dial puts the SDK's own client behind net/http, on a network that a synctest bubble can hold.
func (f *fixture) dial(
	t *testing.T, bearer controlproto.Bearer, revision string, options *mcp.ClientOptions,
) (*mcp.ClientSession, *http.Server) {
	l, web := make(pipetest.Listener), &http.Server{Handler: f, ReadHeaderTimeout: time.Second}
	go func() { _ = web.Serve(l) }()
	var closed atomic.Bool
	web.RegisterOnShutdown(func() { closed.Store(true) })
	network := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		if closed.Load() {
			return nil, net.ErrClosed
		}
		return l.Dial(ctx)
	}}
	transport := &mcp.StreamableClientTransport{
		Endpoint: "http://localhost/", HTTPClient: &http.Client{Transport: withBearer{network, bearer}},
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "client"}, options)
	session := must.Get(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() {
		_, _ = session.Close(), web.Close()
		network.CloseIdleConnections()
		time.Sleep(time.Minute) // for the client's retries to end
	})
	return session, web
}

var askingTools = [][2]string{
	{"2025-06-18", "waits"}, {"2025-11-25", "waits"}, {"2025-11-25", "returns"}, {"2026-07-28", "returns"},
}

// The person is slower than the hold, and the tool runs for two minutes.
func TestAnswerIsApprovedAsTheNextStep(t *testing.T) {
	for _, c := range askingTools {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, after(100*time.Second, always))
			d, questions := newDeployer(t, p, 0, 2*time.Minute), new(atomic.Int64)
			client, _ := d.dial(t, d.bearer, c[0], answering(questions))
			if d.wantOneDeploy(t, p, finish(t, client, c[1])); questions.Load() != 1 {
				t.Errorf("%s: the client was asked %d times", c, questions.Load())
			}
		})
	}
}

func TestDeniedAnswerDoesNotReachTheTool(t *testing.T) {
	for _, c := range askingTools {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, after(time.Minute, onAnswers(refuse)))
			d := newDeployer(t, p, 0, 0)
			client, _ := d.dial(t, d.bearer, c[0], answering(new(atomic.Int64)))
			got := finish(t, client, c[1])
			if !strings.Contains(got, "not today") || strings.Contains(got, "has not run") || d.deployed.Load() > 0 {
				t.Errorf("%s: after %d deploys, got %s", c, d.deployed.Load(), got)
			}
			if synctest.Wait(); c[1] == "waits" && d.abandoned.Load() != 1 {
				t.Errorf("%s: the tool still waits", c)
			}
		})
	}
}

// A caller of 2026-07-28 can take over a question that was put in a session, and so
// learns the name of the parked tool.
func TestAnswerGoesOnlyToItsOwnCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPerson(t, always)
		d := newDeployer(t, p, 0, 0)
		first := message("tools/call", `{"name":"waits","arguments":{"build":"v7","n":1}}`)
		d.do(leavingAfter(t, time.Second, inSession("POST", d.initialize(d.bearer, "2025-11-25"), d.bearer, first)))
		repeat := func(arguments, input string) answer {
			return d.do(sessionless(d.bearer, "tools/call", "waits", `"name":"waits","arguments":`+arguments+input))
		}
		state := requestState(repeat(`{"build":"v7","n":1}`, ""))
		input := `,"requestState":"` + state +
			`","inputResponses":{"answer":{"action":"accept","content":{"to":"production"}}}`
		if a := repeat(`{"build":"v8","n":1}`, input); !a.has("no longer waits") || d.deployed.Load() > 0 {
			t.Errorf("an answer that was shown with another call got %s", a.Body)
		}
		if a := repeat(`{"n":1.0,"build":"v7"}`, input); !a.has("deployed to production") {
			t.Errorf("got %s", a.Body)
		}
		if a := repeat(`{"n":1,"build":"v7"}`, input); !a.has("no longer waits") || d.deployed.Load() != 1 {
			t.Errorf("a second use of the answer got %s", a.Body)
		}
	})
}

// Such input would start the tool over, while the person is shown its next step.
func TestInputThatIsNoAnswerIsNotPutToAPerson(t *testing.T) {
	const accept = `{"action":"accept","content":{"to":"production"}}`
	for tool, inputs := range map[string][]string{
		"waits": {
			`"inputResponses":{"answer":` + accept + `}`,
			`"inputResponses":{"answer":` + accept + `},"requestState":"another"`,
		},
		"returns": {
			`"inputResponses":{}`,
			`"inputResponses":{"where":null}`,
			`"inputResponses":{"where":{"roots":[]}}`,
			`"inputResponses":{"where":{"action":"accept","roots":[]}}`,
			`"inputResponses":{"another":` + accept + `}`,
			`"inputResponses":{"where":` + accept + `},"requestState":"another"`,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, always)
			d := newDeployer(t, p, 0, 0)
			params := `"name":"` + tool + `","arguments":{}`
			first := sessionless(d.bearer, "tools/call", tool, params)
			if tool == "waits" { // which only a session allows
				first = inSession("POST", d.initialize(d.bearer, "2025-11-25"), d.bearer, message("tools/call", "{"+params+"}"))
			}
			d.do(leavingAfter(t, time.Second, first))
			for _, input := range inputs {
				a := d.do(sessionless(d.bearer, "tools/call", tool, params+","+input))
				if refused := a.has("does not answer") || a.has("must be results"); !refused || len(p.asked()) != 1 {
					t.Errorf("%s with %s: after %d approvals, got %s", tool, input, len(p.asked()), a.Body)
				}
			}
			if a := d.do(sessionless(d.bearer, "tools/call", tool, params)); !a.has("Where?") {
				t.Errorf("%s: the question was not put again: %s", tool, a.Body)
			}
		})
	}
}

func TestAnswerReachesItsToolThoughTheVerdictChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		verdict := policy.Ask
		f := newRoleFixture(t, mcpguard.Config{Approver: newPerson(t, always).queue}, decidedBy(&verdict))
		f.during = func(ctx context.Context, req *mcp.CallToolRequest) error {
			_, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Go on?"})
			return err
		}
		const params = `"name":"observe","arguments":{}`
		bearer := f.mintRole("r")
		session := f.initialize(bearer, "2025-11-25")
		f.do(leavingAfter(t, time.Second, inSession("POST", session, bearer, message("tools/call", "{"+params+"}"))))
		state := requestState(f.do(sessionless(bearer, "tools/call", "observe", params)))

		verdict = policy.Allow
		input := `,"requestState":"` + state + `","inputResponses":{"answer":{"action":"accept"}}`
		if a := f.do(sessionless(bearer, "tools/call", "observe", params+input)); a.has("error") || f.runs.Load() != 1 {
			t.Errorf("after %d runs, got %s", f.runs.Load(), a.Body)
		}
	})
}

func requestState(a answer) string {
	_, rest, _ := strings.Cut(a.Body.String(), `"requestState":"`)
	state, _, _ := strings.Cut(rest, `"`)
	return state
}

func TestUnansweredQuestionEndsItsTool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDeployer(t, newPerson(t, always), 0, 0)
		client, _ := d.dial(t, d.bearer, "2025-11-25", &mcp.ClientOptions{
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return nil, os.ErrClosed
			},
		})
		result := must.Get(client.CallTool(t.Context(), &mcp.CallToolParams{Name: "waits"}))
		text := result.Content[0].(*mcp.TextContent).Text
		if !strings.Contains(text, "has started") || d.abandoned.Load() > 0 {
			t.Errorf("got %s", text)
		}
		if time.Sleep(11 * time.Minute); d.abandoned.Load() != 1 {
			t.Error("the tool still waits")
		}
	})
}

func TestRealClientsFinishAToolThatAsks(t *testing.T) {
	testRealClients(t, 200*time.Millisecond, 500*time.Millisecond, 500*time.Millisecond)
}

func TestRealClientsFinishALongTool(t *testing.T) {
	longtest.Skip(t)
	testRealClients(t, 0, 50*time.Second, 2*time.Minute)
}

func testRealClients(t *testing.T, hold, decision, work time.Duration) {
	t.Parallel()
	var all sync.WaitGroup // they only wait, so -parallel need not limit them
	defer all.Wait()
	run := func(name string, client func(*testing.T, *deployer) string) {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				p := newPerson(t, after(decision, always))
				d := newDeployer(t, p, hold, work)
				d.wantOneDeploy(t, p, client(t, d))
			})
		})
	}
	for _, c := range askingTools {
		run(fmt.Sprint("Go ", c), func(t *testing.T, d *deployer) string {
			return finish(t, d.connect(t, d.bearer, c[0], answering(new(atomic.Int64))), c[1])
		})
	}
	for _, tool := range []string{"returns", "waits"} {
		run("TypeScript "+tool, func(t *testing.T, d *deployer) string {
			const dir = "../cmd/grantshell/testdata/tsclient"
			if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil && os.Getenv("CI") != "true" {
				t.Skip("run: npm ci --prefix grant/cmd/grantshell/testdata/tsclient")
			}
			web := httptest.NewServer(d)
			defer web.Close()
			//nolint:gosec // our own script
			node := exec.CommandContext(t.Context(), "node", filepath.Join(dir, "input.mjs"), web.URL, tool)
			node.Stdin, node.Stderr = strings.NewReader(d.bearer.Reveal()), os.Stderr
			out, err := node.Output()
			must.Succeed(t, err)
			return string(out)
		})
	}
}

// The tool asks two questions at once, and then one more. The person is slow at each step.
func TestEachOfSeveralAnswersIsApproved(t *testing.T) {
	for revision, approvals := range map[string]int{"2025-06-18": 4, "2025-11-25": 4, "2026-07-28": 3} {
		synctest.Test(t, func(t *testing.T) {
			p := newPerson(t, after(4*time.Minute, always))
			d, questions := newDeployer(t, p, 0, 0), new(atomic.Int64)
			ask := &mcp.ElicitParams{Message: "Where?", RequestedSchema: map[string]any{
				"type": "object", "properties": map[string]any{"to": map[string]any{"type": "string"}},
			}}
			d.server.AddTool(&mcp.Tool{Name: "returns", InputSchema: anObject},
				func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					result := new(mcp.CallToolResult)
					switch state := req.Params.RequestState; {
					case state == "":
						result.InputRequests, result.RequestState = mcp.InputRequestMap{"a": ask, "b": ask}, "1"
					case state == "1" && len(req.Params.InputResponses) == 2:
						result.InputRequests, result.RequestState = mcp.InputRequestMap{"a": ask}, "2"
					default:
						result.Content = []mcp.Content{&mcp.TextContent{Text: state}}
					}
					return result, nil
				})
			client, _ := d.dial(t, d.bearer, revision, answering(questions))
			if got := finish(t, client, "returns"); got != "2" || questions.Load() != 3 || len(p.asked()) != approvals {
				t.Errorf("%s: %d questions, %d approvals, then %s", revision, questions.Load(), len(p.asked()), got)
			}
		})
	}
}
