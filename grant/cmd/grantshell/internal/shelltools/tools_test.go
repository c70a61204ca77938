package shelltools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
	"github.com/grantwire/grantwire/grant/mcpguard"
)

const anID = "3f2b8a10-5c1d-4e7a-9b3c-0d1e2f3a4b5c"

// recorder stands in for a terminal where a test needs a fake clock, or types
// fuzzed text that no real program should get.
type recorder struct {
	*terminal.Display
	typed string
	fail  error
}

func newRecorder() *recorder {
	return &recorder{Display: terminal.NewDisplay(controlproto.Size{}, nil)}
}

func (r *recorder) print(text string)   { r.Draw([]byte(strings.ReplaceAll(text, "\n", "\r\n"))) }
func (r *recorder) Exited() (int, bool) { return 0, false }
func (r *recorder) Type(_ context.Context, in terminal.Input) error {
	if !errors.Is(r.fail, terminal.ErrNotTyped) {
		r.typed += string(in.Bytes())
	}
	return r.fail
}

func newBook(t *testing.T, term *recorder) *grant.Book {
	book := grant.NewBook(grant.Config{
		MaxScopes: controlproto.ControlInterrupt, OnMint: term.AddGrant,
		Logger: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(book.Close)
	return book
}

func mint(t *testing.T, book *grant.Book) (*grant.Grant, controlproto.Bearer) {
	_, bearer, _ := book.Mint(t.Context(), controlproto.Grant{Scopes: controlproto.ControlInterrupt})
	g, err := book.Authenticate(t.Context(), bearer)
	if err != nil {
		t.Fatal(err)
	}
	return g, bearer
}

// serve returns a way to call the tools, which gives "" for any refusal.
func serve(t *testing.T, term *recorder) func(tool, args string) string {
	server, book := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil), newBook(t, term)
	handler, err := mcpguard.New(server, mcpguard.Config{Book: book, Tools: Add(server, term)})
	if err != nil {
		t.Fatal(err)
	}
	_, bearer := mint(t, book)
	return func(tool, args string) string {
		body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":%s}}`,
			tool, args)
		r := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(body))
		w := httptest.NewRecorder()
		r.Header = http.Header{
			"Authorization": {"Bearer " + bearer.Reveal()}, "Content-Type": {"application/json"}, "Accept": {"*/*"},
		}
		handler.ServeHTTP(w, r)
		if strings.Contains(w.Body.String(), `"code":-32603`) {
			t.Errorf("the tool panicked or broke its schema: %s", w.Body)
		}
		var reply struct {
			Result struct{ StructuredContent json.RawMessage }
		}
		events := strings.Split(w.Body.String(), "\ndata: ") // a long wait is answered in a stream
		_ = json.Unmarshal([]byte(events[len(events)-1]), &reply)
		return string(reply.Result.StructuredContent)
	}
}

var argumentCases = []struct{ tool, args, want string }{
	{"shell_status", `{}`, `"scopes":["observe","input","interrupt"]`},
	{"shell_status", `{"x":1}`, ""},
	{"shell_screen", `{"cursor":0}`, ""},
	{"shell_output", `{}`, `"text":"one\ntwo\n"`},
	{"shell_output", `{"cursor":4}`, `"text":"two\n"`},
	{"shell_output", `{"cursor": null}`, `"text":"one\ntwo\n"`},
	{"shell_send", `{"text":"<null>","keys":null,"enter":null,"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_output", `{"cursor":9}`, ""},
	{"shell_output", `{"cursor":-1}`, ""},
	{"shell_output", `{"Cursor":4}`, ""},
	{"shell_wait", `{"cursor":0,"pattern":"^one$"}`, `"text":"one"`},
	{"shell_wait", `{"cursor":0,"pattern":"\\Qtw","timeout_ms":0}`, `"text":"one\ntw"`},
	{"shell_wait", `{"cursor":4,"pattern":"\\Atw"}`, `"outcome":"matched"`},
	{"shell_wait", `{"cursor":0,"pattern":"\\Atw"}`, `"outcome":"timeout"`},
	{"shell_wait", `{"cursor":4}`, `"outcome":"output"`},
	{"shell_wait", `{"pattern":"one","timeout_ms":9223372036854775807}`, `"outcome":"timeout"`},
	{"shell_wait", `{"cursor":0,"contains":"e\nt"}`, `"text":"one\nt"`},
	{"shell_wait", `{"cursor":0,"contains":"(one)"}`, `"outcome":"timeout"`},
	{"shell_wait", `{"contains":"a","pattern":"a"}`, ""},
	{"shell_wait", `{"timeout_ms":-1}`, ""},
	{"shell_wait", `{"pattern":"a)(b"}`, ""},
	{"shell_wait", `{"pattern":"(abc){1000}"}`, ""},
	{"shell_wait", `{"pattern":"` + strings.Repeat("a", maxPattern+1) + `"}`, ""},
	{"shell_send", `{"text":"a\tb","enter":true,"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_send", `{"text":"","enter":true,"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_send", `{"keys":["escape","up"],"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_send", `{"text":"a\nb","keys":["ctrl_d"],"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_send", `{"keys":["interrupt"],"operation_id":"` + anID + `"}`, ""},
	{"shell_send", `{"operation_id":"` + anID + `"}`, ""},
	{"shell_interrupt", `{"operation_id":"` + anID + `"}`, `"status":"delivered"`},
	{"shell_interrupt", `{}`, ""},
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
		term, start := newRecorder(), time.Now()
		term.print("one\ntwo\n")
		if result = serve(t, term)(tool, args); time.Since(start) > maxWait {
			t.Errorf("the call took %v", time.Since(start))
		}
		var sent SendArgs
		if tool == "shell_send" && result != "" {
			if err := json.Unmarshal([]byte(args), &sent); err != nil {
				t.Errorf("accepted, though: %v", err)
			}
		}
		control := func(r rune) bool { return r != '\t' && r != '\n' && unicode.Is(unicode.Cc, r) }
		if strings.ContainsFunc(sent.Text, control) || len(sent.Text) > 8192 {
			t.Errorf("accepted %q", sent.Text)
		}
		if strings.Contains(sent.Text, "\n") {
			sent.Text = "\x1b[200~" + sent.Text + "\x1b[201~"
		}
		sent.Text += string(terminal.Input{Keys: sent.Keys}.Bytes())
		if strings.ContainsAny(sent.Text, "\x03\x1a\x1c") {
			t.Errorf("a key signals: %q", sent.Text)
		}
		if sent.Enter {
			sent.Text += "\r"
		}
		if tool == "shell_interrupt" && result != "" {
			sent.Text = "\x03"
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
		"after much":          {"done$", []string{strings.Repeat("é", pageSize), "done\n"}, `édone"`},
		"no false line start": {"^b+c", []string{"a" + strings.Repeat("b", overlap), "b", "c"}, `"outcome":"exited"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			term := newRecorder()
			go func() {
				defer term.EndOutput()
				for _, read := range c.reads {
					time.Sleep(time.Second)
					term.print(read)
				}
			}()
			got := serve(t, term)("shell_wait", fmt.Sprintf(`{"pattern":%q}`, c.pattern))
			if !strings.Contains(got, c.want) || len(got) > pageSize+200 {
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
			term := newRecorder()
			time.AfterFunc(maxWait, func() { term.print("done\n") })
			got := serve(t, term)("shell_wait", `{"pattern":"done"}`)
			if !strings.Contains(got, "matched") && !strings.Contains(got, `"cursor":0`) {
				t.Fatal(got)
			}
		})
	}
}

// A wait that is far behind still finds its match, or says that it may not have.
func TestWaitInAFlood(t *testing.T) {
	for size, want := range map[int]string{
		3 * terminal.MaxHistory: `"outcome":"matched"`, 2 * terminal.MaxBacklog: `"skipped":true`,
	} {
		synctest.Test(t, func(t *testing.T) {
			term := newRecorder()
			time.AfterFunc(time.Second, func() { term.print("done" + strings.Repeat("x", size)) })
			if got := serve(t, term)("shell_wait", `{"contains":"done"}`); !strings.Contains(got, want) {
				t.Errorf("%d bytes: got %.200s", size, got)
			}
		})
	}
}

func TestWaitCannotMatchABearer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term := newRecorder()
		call := serve(t, term)
		_, bearer := mint(t, newBook(t, term))
		term.print(bearer.Reveal())
		got := call("shell_wait", `{"cursor":0,"contains":"`+bearer.Reveal()[:4]+`"}`)
		if !strings.Contains(got, `"timeout"`) || !strings.Contains(got, "gw_****") {
			t.Error(got)
		}
	})
}

// The search in steps, with its needles, finds a match if regexp does.
func TestSearchAgreesWithRegexp(t *testing.T) {
	atoms := rapid.SampledFrom([]string{
		"a", "bc", "(?i:Sé)", "(?i:aB)", "A", "[ab]", `\d`, ".", "^", "$", `\b`, "|", "(?:ca)?", "(b|1c)+", "a{2}",
		`\n`,
	})
	rapid.Check(t, func(t *rapid.T) {
		expr := strings.Join(rapid.SliceOfN(atoms, 1, 5).Draw(t, "pattern"), "")
		text := strings.Repeat("~", rapid.SampledFrom([]int{0, 2 * overlap}).Draw(t, "padding")) +
			rapid.StringMatching("[abcA1 sſéÉ\n]{0,40}").Draw(t, "text")
		p, err := compile(expr)
		if err != nil {
			t.Fatal(err)
		}
		p.step = int64(max(len(text)-rapid.IntRange(0, 40).Draw(t, "step"), utf8.UTFMax))
		span := terminal.Span{Text: []byte(text), End: int64(len(text))}
		searched, found := p.search(span, 0)
		for !found && searched < span.End {
			searched, found = p.search(span, searched)
		}
		if found != regexp.MustCompile("(?m)"+expr).MatchString(text) {
			t.Fatalf("found is %t", found)
		}
	})
}

func TestFailedSends(t *testing.T) {
	for fail, want := range map[error][2]string{
		context.DeadlineExceeded: {"delivery_uncertain", "delivery_uncertain"},
		terminal.ErrNotTyped:     {"", "delivered"},
	} {
		term := newRecorder()
		call := serve(t, term)
		for i, fail := range []error{fail, nil} {
			term.fail = fail
			got := call("shell_send", `{"text":"a","operation_id":"`+anID+`"}`)
			if !strings.Contains(got, want[i]) || (got == "") != (want[i] == "") {
				t.Errorf("call %d: got %q, want %q", i, got, want[i])
			}
		}
		if term.typed != "a" {
			t.Errorf("typed %q", term.typed)
		}
	}
}

func TestOperationsNeverRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var operations Operations
		book := newBook(t, newRecorder())
		g, _ := mint(t, book)
		do := func(n int, wantRun bool, want error) {
			ran := false
			_, err := operations.Do(t.Context(), g, fmt.Sprintf("%08x%s", n, anID[8:]), terminal.Input{Text: "x"},
				func() (Receipt, error) { ran = true; return Receipt{}, nil })
			if ran != wantRun || !errors.Is(err, want) {
				t.Fatalf("operation %d: ran=%t with %v, want %t with %v", n, ran, err, wantRun, want)
			}
		}
		start := time.Now()
		for n := range operationBurst + 2*operationRate {
			do(n, true, nil)
		}
		if took := time.Since(start); took < time.Second {
			t.Errorf("no rate limit bounds the memory: %v", took)
		}
		do(0, false, nil)
		_ = book.Revoke(t.Context(), g.ID())
		synctest.Wait()
		if _, kept := operations.grants.Load(g); kept {
			t.Error("the operations of a revoked grant are kept")
		}
		do(0, false, grant.ErrRevoked)
	})
}

func TestSchemasSuitStrictClients(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	Add(server, newRecorder())
	ours, theirs := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), theirs, nil); err != nil {
		t.Fatal(err)
	}
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), ours, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	list, err := client.ListTools(t.Context(), nil)
	if err != nil || len(list.Tools) != 6 {
		t.Fatal(list, err)
	}
	for _, tool := range list.Tools {
		for _, schema := range []any{tool.InputSchema, tool.OutputSchema} {
			text, _ := json.Marshal(schema)
			if strings.Contains(string(text), `"type":[`) || !strings.Contains(string(text), `"properties":{`) {
				t.Errorf("%s: %s", tool.Name, text)
			}
		}
	}
}

func TestLostReportsWhatAnEscapeStringMayHaveSwallowed(t *testing.T) {
	hashes := strings.Repeat(strings.Repeat("0123456789abcdef", 4)+"\n", 3)
	for output, lost := range map[string]bool{
		"\x1b]0;title\a":                          false,
		"\x1b]8;;link\x1b\\":                      false,
		"\x1b]52;c;QUFB\n" + hashes + "QUFB\a":    false,
		"\x1b]0;title" + "hello\nworld\n":         true,
		"\x1b]0;title" + "hello\x1b[m":            true,
		"\x1b]0;title" + "hello\x18":              true,
		"\x1b]52;c;\n" + hashes + "done\n":        true,
		"\x1b]0;title\none\ntwo\n\a":              true,
		"\x1b]0;title\none\ntwo\n\x1b\\":          true,
		"\x1b]0;title\none\nâ\u0080\u009ctwo\n":   true,
		"\x1b]52;c;QUFB\none\ntwo\n\a":            true,
		"\x1bP" + strings.Repeat("x", 99) + "\n ": true,
	} {
		synctest.Test(t, func(t *testing.T) {
			term := newRecorder()
			call := serve(t, term)
			term.print("before\n")
			term.print(output)
			time.Sleep(time.Minute)
			term.print("after\n")
			for _, tool := range []string{"shell_output", "shell_wait"} {
				if got := call(tool, `{"cursor":0}`); !strings.Contains(got, fmt.Sprintf(`"lost":%t`, lost)) {
					t.Errorf("%q: %s gave %s", output, tool, got)
				}
			}
			got := call("shell_output", fmt.Sprintf(`{"cursor":%d}`, term.End()))
			if !strings.Contains(got, `"lost":false`) {
				t.Errorf("%q: what came later gave %s", output, got)
			}
		})
	}
}
