package sqlbook_test

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/grant/sqlbook"
)

var approver = must.Get(approval.NewApprover(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))

// A replica guards a server with two tools. The role reader may call "look", and "pay"
// with approval.
type replica struct {
	book  *grant.Book
	queue *approvals.Queue
	guard http.Handler
}

type replicaConfig struct {
	db        *sqlbook.DB // nil for memory
	hold      time.Duration
	onRequest func(approval.Request)
	onPay     func(context.Context)
}

func newReplica(config replicaConfig) replica {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank"}, nil)
	for _, name := range []string{"look", "pay"} {
		tool := &mcp.Tool{Name: name, InputSchema: map[string]string{"type": "object"}}
		server.AddTool(tool, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if name == "pay" && config.onPay != nil {
				config.onPay(ctx)
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + name}}}, nil
		})
	}
	books := grant.Config{
		Roles: policy.Roles{"reader": {Tools: policy.Tools{"look": {}, "pay": {Ask: true}}}}, Logger: quiet,
	}
	queues := approvals.Config{
		Approvers: []envelope.PublicKey{approver.PublicKey()}, OnRequest: config.onRequest, Logger: quiet,
	}
	if config.db != nil {
		books.Store, queues.Store = config.db.Grants(), config.db.Requests()
	}
	queues.Book = grant.NewBook(books)
	queue := must.Get(approvals.NewQueue(queues))
	guard := must.Get(mcpguard.New(server, mcpguard.Config{Book: queues.Book, Approver: queue, Hold: config.hold}))
	return replica{queues.Book, queue, guard}
}

// stopWith stops the replica when the test ends.
func (r replica) stopWith(t testing.TB) replica {
	t.Cleanup(func() {
		must.Succeed(t, r.queue.Drain(context.Background()))
		r.book.Close()
	})
	return r
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: time.Minute}

func newCall(url string, bearer controlproto.Bearer, tool string) *http.Request {
	message := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{}}}`, tool)
	request := must.Get(http.NewRequest(http.MethodPost, url, strings.NewReader(message)))
	request.Header.Set("Authorization", "Bearer "+bearer.Reveal())
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	return request
}

// call returns the status and body of a tool call's answer, or zero if there was none.
func call(url string, bearer controlproto.Bearer, tool string) (status int, body string) {
	response, err := client.Do(newCall(url, bearer, tool))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(data)
}

func TestARevocationEndsACallAtAnotherReplica(t *testing.T) {
	source := teamtest.SQLite(t)
	synctest.Test(t, func(t *testing.T) {
		other, stopped := newReplica(replicaConfig{db: open(t, source)}).stopWith(t), make(chan struct{})
		r := newReplica(replicaConfig{
			db:        open(t, source),
			onRequest: func(request approval.Request) { must.Be(t, other.approve(request), nil) },
			onPay:     func(ctx context.Context) { <-ctx.Done(); close(stopped) },
		}).stopWith(t)
		g, bearer := mint(t, other.book, "reader")
		var revokedAt time.Time
		time.AfterFunc(3210*time.Millisecond, func() {
			revokedAt = time.Now()
			must.Be(t, other.book.Revoke(t.Context(), g.ID()), nil)
		})
		answer := httptest.NewRecorder()
		r.guard.ServeHTTP(answer, newCall("http://localhost", bearer, "pay"))
		<-stopped
		if took := time.Since(revokedAt); answer.Code != http.StatusUnauthorized || took > time.Second {
			t.Errorf("after %v, got %d %s", took, answer.Code, answer.Body)
		}
		time.Sleep(time.Minute) // until the guard drops the idle grant
	})
}
