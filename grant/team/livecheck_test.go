package team_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/team"
)

const yes = `{"authorized":true}`

var someone = team.MemberAt(envelope.NewAddress(1, 2))

func replies(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func liveCheck(url string, transport http.RoundTripper) *team.LiveCheck {
	token := must.Get(controlproto.ParseBearer("token"))
	return must.Get(team.NewLiveCheck(team.LiveCheckConfig{
		URL: url, Session: controlproto.NewSessionID(),
		Token: func() controlproto.Bearer { return token }, Transport: transport,
	}))
}

// Each row is what the service does, and the status that a teammate then gets
// from the relay. The owner is served whatever it does.
func TestLiveCheckTable(t *testing.T) {
	for name, row := range map[string]struct {
		service http.HandlerFunc
		want    int
	}{
		"true":            {replies(200, yes), 200},
		"201":             {replies(201, yes), 200},
		"1024 bytes":      {replies(200, fmt.Sprintf("%-1024s", yes)), 200},
		"false":           {replies(200, `{"authorized":false}`), 403},
		"a string":        {replies(200, `{"authorized":"true"}`), 403},
		"another case":    {replies(200, `{"Authorized":true}`), 403},
		"no object":       {replies(200, `true`), 403},
		"1025 bytes":      {replies(200, fmt.Sprintf("%-1025s", yes)), 503},
		"a duplicate key": {replies(200, `{"authorized":false,"authorized":true}`), 503},
		"not JSON":        {replies(200, yes+"x"), 503},
		"empty":           {replies(204, ""), 503},
		"403":             {replies(403, yes), 503},
		"500":             {replies(500, yes), 503},
		"unreachable":     {nil, 503},
		"silent":          {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, 503},
		"a redirect": {func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/yes" {
				w.Header().Set("Location", "/yes")
				w.WriteHeader(http.StatusTemporaryRedirect)
			}
			_, _ = io.WriteString(w, yes)
		}, 503},
		"cut short": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			_, _ = io.WriteString(w, yes)
		}, 503},
		"small until unzipped": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			defer z.Close()
			fmt.Fprintf(z, "%-99999s", yes)
		}, 503},
		"dripping": {func(w http.ResponseWriter, r *http.Request) {
			for i := 0; i < len(yes) && r.Context().Err() == nil; i++ {
				_, _ = io.WriteString(w, yes[i:i+1])
				_ = http.NewResponseController(w).Flush()
				time.Sleep(150 * time.Millisecond)
			}
		}, 503},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service := httptest.NewServer(row.service)
			defer service.Close()
			transport := service.Client().Transport
			if row.service == nil {
				service.Close()
			}
			book := grant.NewBook(grant.Config{})
			defer book.Close()
			server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "read"},
				func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, string, error) {
					return nil, "terminal text", nil
				})
			relay := must.Get(mcpguard.New(server, mcpguard.Config{
				Book: book, Tools: map[string]controlproto.Scope{"read": controlproto.ScopeObserve},
				LiveCheck: liveCheck(service.URL, transport),
			}))
			_, mates, _ := book.MintTeam(t.Context(), someone, controlproto.TTL{})
			_, owners, _ := book.Mint(t.Context(), controlproto.Grant{Scopes: controlproto.Observe})
			for bearer, want := range map[string]int{mates.Reveal(): row.want, owners.Reveal(): 200} {
				r := httptest.NewRequest("POST", "http://localhost/",
					strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}`))
				r.Header = http.Header{
					"Authorization": {"Bearer " + bearer}, "Content-Type": {"application/json"}, "Accept": {"*/*"},
				}
				w := httptest.NewRecorder()
				relay.ServeHTTP(w, r)
				if w.Code != want || strings.Contains(w.Body.String(), "terminal text") != (want == 200) {
					t.Errorf("got %d %s, want %d", w.Code, w.Body, want)
				}
			}
		})
	}
}

func TestPlainHTTPIsForLoopback(t *testing.T) {
	_, clientErr := team.NewClient(team.ClientConfig{
		URL: "http://accounts.example", Member: someone, Identity: http.DefaultTransport, Signer: newSigner(),
	})
	_, checkErr := team.NewLiveCheck(team.LiveCheckConfig{
		URL: "http://accounts.example", Session: controlproto.NewSessionID(),
		Token: func() (none controlproto.Bearer) { return none },
	})
	if clientErr == nil || checkErr == nil {
		t.Error(clientErr, checkErr)
	}
}

// A blackholeConn loses all that it is sent once it is cut, as when a laptop changes
// network.
type blackholeConn struct {
	net.Conn
	cut *atomic.Bool
}

func (c blackholeConn) Write(p []byte) (int, error) {
	if c.cut.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// HTTP/2 keeps a connection on which calls time out, until TCP gives up.
func TestADeadConnectionIsDropped(t *testing.T) {
	t.Parallel()
	service := httptest.NewUnstartedServer(replies(200, yes))
	service.EnableHTTP2 = true
	service.StartTLS()
	defer service.Close()
	var latest atomic.Pointer[atomic.Bool]
	transport := service.Client().Transport.(*http.Transport)
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		cut := new(atomic.Bool)
		latest.Store(cut)
		return blackholeConn{conn, cut}, err
	}
	check := liveCheck(service.URL, transport)
	for round := range 2 {
		for tries := 1; ; tries++ {
			timeout := time.Minute
			if round > 0 && tries <= 2 { // these go to the dead connection, so waiting is no use
				timeout = 100 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			yes, err := check.Authorized(ctx, someone, grantOf(0))
			if cancel(); yes {
				break
			} else if tries == 6 {
				t.Fatal(err)
			}
		}
		latest.Load().Store(true)
	}
}
