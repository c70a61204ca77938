package shelltools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/terminal"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

const anID = "3f2b8a10-5c1d-4e7a-9b3c-0d1e2f3a4b5c"

// recorder stands in for a terminal where a test needs a fake clock, or types
// fuzzed text that no real program should get.
type recorder struct {
	output terminal.Output
	typed  string
	deaf   bool
}

func (r *recorder) Output() *terminal.Output                        { return &r.output }
func (r *recorder) Screen(context.Context) (terminal.Screen, error) { return terminal.Screen{}, nil }
func (r *recorder) Size() controlproto.Size                         { return controlproto.Size{} }
func (r *recorder) Exited() (int, bool)                             { return 0, false }
func (r *recorder) Type(ctx context.Context, p []byte) error {
	if r.typed += string(p); r.deaf {
		<-ctx.Done()
	}
	return ctx.Err()
}

func newBook(t *testing.T) *grant.Book {
	book := grant.NewBook(grant.Config{MaxScopes: controlproto.Control})
	t.Cleanup(book.Close)
	return book
}

func mint(t *testing.T, book *grant.Book) (*grant.Grant, controlproto.Bearer) {
	_, bearer, _ := book.Mint(t.Context(), controlproto.Grant{Scopes: controlproto.Control})
	g, err := book.Check(bearer)
	if err != nil {
		t.Fatal(err)
	}
	return g, bearer
}

// serve returns a way to call the tools, which gives "" for any refusal.
func serve(t *testing.T, term Terminal) func(tool, args string) string {
	server, book := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), newBook(t)
	handler, err := mcpguard.New(server, mcpguard.Config{Book: book, Tools: Add(server, term)})
	if err != nil {
		t.Fatal(err)
	}
	_, bearer := mint(t, book)
	return func(tool, args string) string {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, args)
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(body)), httptest.NewRecorder()
		r.Header = http.Header{"Authorization": {"Bearer " + bearer.Reveal()}, "Content-Type": {"application/json"}, "Accept": {"*/*"}}
		handler.ServeHTTP(w, r)
		if strings.Contains(w.Body.String(), `"code":-32603`) {
			t.Errorf("the tool panicked or broke its schema: %s", w.Body)
		}
		var reply struct {
			Result struct{ StructuredContent json.RawMessage }
		}
		_ = json.Unmarshal(w.Body.Bytes(), &reply)
		return string(reply.Result.StructuredContent)
	}
}

var argumentCases = []struct{ tool, args, want string }{
	{"shell_status", `{}`, `"scopes":["observe","input"]`},
	{"shell_status", `{"x":1}`, ""},
	{"shell_screen", `{"cursor":0}`, ""},
	{"shell_output", `{}`, `"text":"one\ntwo\n"`},
	{"shell_output", `{"cursor":4}`, `"text":"two\n"`},
	{"shell_output", `{"cursor":9}`, ""},
	{"shell_output", `{"cursor":-1}`, ""},
	{"shell_output", `{"Cursor":4}`, ""},
	{"shell_wait", `{"cursor":0,"pattern":"^one$"}`, `"text":"one"`},
	{"shell_wait", `{"cursor":0,"pattern":"\\Qtw","timeout_ms":0}`, `"text":"one\ntw"`},
	{"shell_wait", `{"cursor":4,"pattern":"\\Atw"}`, `"outcome":"matched"`},
	{"shell_wait", `{"cursor":0,"pattern":"\\Atw"}`, `"outcome":"timeout"`},
	{"shell_wait", `{"cursor":4}`, `"outcome":"output"`},
	{"shell_wait", `{"pattern":"one","timeout_ms":9223372036854775807}`, `"outcome":"timeout"`},
	{"shell_wait", `{"timeout_ms":-1}`, ""},
	{"shell_wait", `{"pattern":"a)(b"}`, ""},
	{"shell_wait", `{"pattern":"(abc){1000}"}`, ""},
	{"shell_wait", `{"pattern":"` + strings.Repeat("a", maxPattern+1) + `"}`, ""},
	{"shell_send", `{"text":"a\tb","enter":true,"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_send", `{"text":"a"}`, ""},
	{"shell_send", `{"text":"a\n","operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"text":"a","text":"b","operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"text":"\ud800","operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"text":"` + "\xff" + `","operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"text":"a","Enter":true,"operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"text":"a","enter":"true","operation_id":"` + anID + `"}`, ""},
}

// try makes one call, and checks what must hold for any arguments.
func try(t *testing.T, tool, args string) (result string) {
	synctest.Test(t, func(t *testing.T) {
		term, start := new(recorder), time.Now()
		term.output.Append([]byte("one\ntwo\n"))
		if result = serve(t, term)(tool, args); time.Since(start) > longestWait {
			t.Errorf("the call took %v", time.Since(start))
		}
		var sent SendArgs
		if tool == "shell_send" && result != "" {
			if err := json.Unmarshal([]byte(args), &sent); err != nil {
				t.Errorf("accepted, though: %v", err)
			}
		}
		if strings.ContainsFunc(sent.Text, func(r rune) bool { return r != '\t' && unicode.Is(unicode.Cc, r) }) || len(sent.Text) > 8192 {
			t.Errorf("accepted %q", sent.Text)
		}
		if sent.Enter {
			sent.Text += "\r"
		}
		if term.typed != sent.Text {
			t.Errorf("typed %q, want %q", term.typed, sent.Text)
		}
	})
	return result
}

func TestArguments(t *testing.T) {
	for _, c := range argumentCases {
		if got := try(t, c.tool, c.args); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s %s: got %q, want %q", c.tool, c.args, got, c.want)
		}
	}
}

func FuzzToolArguments(f *testing.F) {
	if len(argumentCases) == 0 {
		f.Fatal("no seeds")
	}
	for _, c := range argumentCases {
		f.Add(c.tool, c.args)
	}
	f.Fuzz(func(t *testing.T, tool, args string) {
		if json.Valid([]byte(args)) { // or it could spell another message
			try(t, tool, args)
		}
	})
}

func TestWaitAcrossReads(t *testing.T) {
	for name, c := range map[string]struct {
		pattern string
		reads   []string
		want    string
	}{
		"split match":         {"done", []string{"do", "ne!"}, `"outcome":"matched"`},
		"after much":          {"done$", []string{strings.Repeat("é", page), "done\n"}, `édone"`},
		"no false line start": {"^b+c", []string{"a" + strings.Repeat("b", overlap), "b", "c"}, `"outcome":"exited"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			term := new(recorder)
			go func() {
				defer term.output.Close()
				for _, read := range c.reads {
					time.Sleep(time.Second)
					term.output.Append([]byte(read))
				}
			}()
			if got := serve(t, term)("shell_wait", fmt.Sprintf(`{"pattern":%q}`, c.pattern)); !strings.Contains(got, c.want) || len(got) > page+200 {
				t.Errorf("%s: got %.200s", name, got)
			}
		})
	}
}

// Text that comes as the time runs out must be searched by this wait or the next.
// Which timer fires first is random, hence the rounds.
func TestTimeoutSkipsNoMatch(t *testing.T) {
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			term := new(recorder)
			time.AfterFunc(longestWait, func() { term.output.Append([]byte("done\n")) })
			got, err := (&tools{terminal: term}).wait(t.Context(), waitArgs{Pattern: "done"})
			if err != nil || got.Outcome != "matched" && got.Cursor != 0 {
				t.Fatalf("got %+v, %v", got, err)
			}
		})
	}
}

func TestSearchStopsWhenCancelled(t *testing.T) {
	pattern, _ := compile("$")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, found := pattern.search(ctx, terminal.Span{Text: []byte("abc"), End: 3}, 0); found {
		t.Error("a cancelled search went on, or took its own end for the text's")
	}
}

func TestUncertainIsRemembered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := &recorder{deaf: true}
		call := serve(t, term)
		for range 2 {
			if got := call("shell_send", `{"text":"a","operation_id":"`+anID+`"}`); !strings.Contains(got, "delivery_uncertain") || term.typed != "a" {
				t.Errorf("got %s, with %q typed", got, term.typed)
			}
			term.deaf = false
		}
	})
}

func TestFullSenderForgetsOnlyTheDead(t *testing.T) {
	var sender Sender
	book := newBook(t)
	a, _ := mint(t, book)
	b, _ := mint(t, book)
	send := func(g *grant.Grant, n int, wantWrite bool, want error) {
		t.Helper()
		wrote := false
		_, err := sender.Send(t.Context(), g, SendArgs{Text: "x", OperationID: fmt.Sprintf("%08x%s", n, anID[8:])},
			func([]byte) SendResult { wrote = true; return SendResult{} })
		if wrote != wantWrite || !errors.Is(err, want) {
			t.Fatalf("operation %d: wrote=%t with %v, want %t with %v", n, wrote, err, wantWrite, want)
		}
	}
	for n := range 128 {
		send(a, n, true, nil)
		send(b, n, true, nil)
	}
	send(a, 128, false, ErrTooMany)
	send(a, 0, false, nil)
	_ = book.Revoke(t.Context(), b.ID())
	send(a, 128, true, nil)
	send(a, 0, false, nil)
	send(b, 0, false, grant.ErrRevoked)
}
