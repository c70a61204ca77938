package controlproto_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/leaktest"
	"github.com/grantwire/grantwire/dev/must"
)

func b64(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }

const someID = "VT-WQXscYuj6_yrOR0Wvjw"

var hostileGrant = cp.Grant{
	Label:  must.Get(cp.ParseLabel("Agent control 86400")),
	Scopes: cp.Observe,
	TTL:    must.Get(cp.ParseTTL("900")),
}

func TestEveryVerbRoundTrips(t *testing.T) {
	for line, req := range map[string]cp.Request{
		"ping":                      must.Get(cp.NewRequest(cp.VerbPing)),
		"stop":                      must.Get(cp.NewRequest(cp.VerbStop)),
		"attach":                    must.Get(cp.NewRequest(cp.VerbAttach)),
		"mcp list":                  must.Get(cp.NewRequest(cp.VerbList)),
		"mcp revoke-all":            must.Get(cp.NewRequest(cp.VerbRevokeAll)),
		"resize 65535 0":            cp.NewResize(cp.Size{Cols: 65535}),
		"resize 0 65535":            cp.NewResize(cp.Size{Rows: 65535}),
		"mcp revoke " + someID:      must.Get(cp.NewRevoke(must.Get(cp.ParseGrantID(someID)))),
		"rotate " + b64("now stop"): must.Get(cp.NewRotate(must.Get(cp.ParsePassword("now stop")))),
		"mcp grant-v2 " + b64(`{"label":"Agent control 86400","scopes":"observe","ttl":900}`): must.Get(cp.NewGrant(hostileGrant)),
	} {
		if got := must.Get(req.Encode()); string(got) != line+"\n" {
			t.Errorf("%v encodes to %q, want %q", req, got, line)
		}
		got, err := cp.Decoder{}.Decode([]byte(line + "\r\n"))
		if err != nil || got.Verb() != req.Verb() || got.Size() != req.Size() || got.Grant() != req.Grant() ||
			got.GrantID() != req.GrantID() || got.Password().Reveal() != req.Password().Reveal() {
			t.Errorf("%q decodes to %#v, %v", line, got, err)
		}
	}
}

func TestZeroValuesMakeNoRequest(t *testing.T) {
	must.Be(t, must.Err(cp.Request{}.Encode()), cp.ErrMalformed)
	must.Be(t, must.Err(cp.NewRequest(cp.VerbGrant)), cp.ErrMalformed)
	must.Be(t, must.Err(cp.NewRequest("ping\nstop")), cp.ErrMalformed)
	must.Be(t, must.Err(cp.NewRotate(cp.Password{})), cp.ErrBadPassword)
	must.Be(t, must.Err(cp.NewRevoke(cp.GrantID{})), cp.ErrMalformed)
	for _, scopes := range []cp.Scopes{0, 2, 4, 5, 6, 8, 9, 15} {
		must.Be(t, must.Err(cp.NewGrant(cp.Grant{Scopes: scopes})), cp.ErrBadScopes)
		if scopes.Has(cp.ScopeObserve) || scopes.List() != nil || scopes.String() != "invalid scopes" {
			t.Errorf("Scopes(%d) has authority", scopes)
		}
	}
}

func TestDecodeRefusals(t *testing.T) {
	for class, lines := range map[error][]string{
		cp.ErrMalformed: {
			"", "\n", "ping", "ping \n", " ping\n", "ping x\n", "ping\r\r\n", "ping\n\n", "mcp list x\n",
			"resize 1\n", "resize 1 2 3\n", "resize 65536 1\n", "resize 1 65536\n", "resize +1 1\n", "resize 1 x\n",
			"rotate\n", "rotate YQ==\n", "rotate YQ YQ\n", "mcp revoke\n", "mcp revoke " + someID + " x\n",
			"mcp revoke " + someID[1:] + "\n", "mcp revoke " + strings.Replace(someID, "_", "/", 1) + "\n",
			"mcp grant-v2\n", "mcp grant-v2 = \n", "mcp grant-v2 =\n", "mcp grant-v2 " + b64("{}") + "\n",
			"mcp grant a\n", "mcp grant a observe 1 2\n", "mcp grant  observe 900\n",
			"mcp\tgrant a control 9\n", "mcp grant\u00a0a control 9\n", "title a\tb\n", "title \xff\n", "STOP \x1b\n",
		},
		cp.ErrTooLarge:       {strings.Repeat("x", 2048) + "\n", "mcp grant-v2 " + strings.Repeat("A", 1537) + "\n"},
		cp.ErrUnknownCommand: {strings.Repeat("x", 2047) + "\n", "mcp\n", "mcp ping\n", "list\n"},
		cp.ErrBadLabel:       {"mcp grant \u2003a observe\n", "mcp grant a\x1b observe\n"},
		cp.ErrBadScopes: {
			"mcp grant a observe,\n", "mcp grant a observe,control\n", "mcp grant a observe,interrupt\n",
			"mcp grant a " + strings.Repeat("observe,", 14) + "input,input,input\n",
		},
		cp.ErrBadTTL:      {"mcp grant a observe +1\n"},
		cp.ErrBadPassword: {"rotate " + b64(strings.Repeat("x", 1025)) + "\n"},
	} {
		for _, line := range lines {
			if _, err := (cp.Decoder{LegacyGrant: true}).Decode([]byte(line)); !errors.Is(err, class) {
				t.Errorf("%.40q: got %v, want %v", line, err, class)
			}
		}
	}
}

func TestRefusalNamesTheByte(t *testing.T) {
	for line, want := range map[string]string{
		"resize 1  2\n": "byte 9:", "mcp grant-v2 =\n": "base64url", "ping": "byte 4:", "ping\nx": "byte 5:",
	} {
		if _, err := (cp.Decoder{}).Decode([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q in it", line, err, want)
		}
	}
}

func TestLegacyGrantIsOffAndNeverHandedOn(t *testing.T) {
	_, err := cp.Decoder{}.Decode([]byte("mcp grant a control 60\n"))
	must.Be(t, err, cp.ErrUnknownCommand)
	if _, handedOn := errors.AsType[*cp.UnknownCommandError](err); handedOn {
		t.Error("a host would pass the legacy grant to its own parser")
	}
}

func TestScopes(t *testing.T) {
	all := []cp.Scope{cp.ScopeObserve, cp.ScopeInput, cp.ScopeInterrupt}
	for text, n := range map[string]int{
		"observe": 1, "observe,observe": 1, "control": 2, "input,observe": 2, "controlInterrupt": 3,
		"interrupt,input,observe": 3,
		strings.Repeat("input,", 16) + "interrupt,observe,observe"[:17] + ",observe,input": 3,
	} {
		scopes := must.Get(cp.ParseScopes(text))
		if !slices.Equal(scopes.List(), all[:n]) {
			t.Errorf("%q is %v", text, scopes.List())
		}
		for i, scope := range all {
			if scopes.Has(scope) != (i < n) {
				t.Errorf("%q: Has(%v) is wrong", text, scope)
			}
		}
	}
}

func TestScopesAreSets(t *testing.T) {
	presets := []cp.Scopes{cp.Observe, cp.Control, cp.ControlInterrupt}
	for i, a := range presets {
		for j, b := range presets {
			if a|b != presets[max(i, j)] || a&b != presets[min(i, j)] {
				t.Errorf("%v and %v: | gives %v, and & gives %v", a, b, a|b, a&b)
			}
		}
	}
	if cp.ControlInterrupt.Has("admin") {
		t.Error("a preset has an unknown scope")
	}
}

func TestMisspeltVerbsAreNeverHandedOn(t *testing.T) {
	for line, handedOn := range map[string]bool{
		"STOP": false, "Ping": false, `"stop"`: false, "stop;": false,
		"ROTATE YQ": false, "MCP grant a control 60": false,
		"mcp GRANT a control 60": false, "mcp 'grant' a control 60": false,
		"mcp grant_v2 e30": false, "mcp revoke_all": false,
		"Mcp status": false, "mcp-grant a control 60": false,
		"stop2": true, "stopwatch": true, "title STOP": true, "mcp status": true, "list": true, "grant a": true,
	} {
		_, err := cp.Decoder{LegacyGrant: true}.Decode([]byte(line + "\n"))
		must.Be(t, err, cp.ErrUnknownCommand)
		if _, got := errors.AsType[*cp.UnknownCommandError](err); got != handedOn {
			t.Errorf("%s: handed on is %t", line, got)
		}
	}
}

func TestHostVerbs(t *testing.T) {
	d := cp.Decoder{HostVerbs: []string{"stop web", "PING", "mcp", "mcp grant", "mcp grant-v2"}}
	for line, handedOn := range map[string]bool{
		"stop web": true, "stop web now": true, "PING": true,
		"stop": false, "stop webs": false, "stop web \x1b": false, "stop web  now": false,
		"mcp list": false, "mcp grant a control": false, "mcp grant-v2 e30": false,
		"mcp grant-v2": false, "mcp GRANT a control": false,
	} {
		_, err := d.Decode([]byte(line + "\n"))
		own, got := errors.AsType[*cp.UnknownCommandError](err)
		if got != handedOn || got && strings.Join(own.Fields(), " ") != line {
			t.Errorf("%q: got %v", line, err)
		}
	}
}

func TestSecretsAreNotLostInJSON(t *testing.T) {
	password, bearer := must.Get(cp.ParsePassword("secret")), must.Get(cp.ParseBearer("secret"))
	for _, err := range []error{
		must.Err(json.Marshal(password)), must.Err(json.Marshal(bearer)),
		must.Err(json.Marshal(cp.Reply{Bearer: bearer})),
		must.Err(json.Marshal(must.Get(cp.NewRotate(password)))),
		json.Unmarshal([]byte(`{}`), &bearer), json.Unmarshal([]byte(`"a b"`), &bearer),
		json.Unmarshal([]byte(`"\n"`), &password),
	} {
		if err == nil {
			t.Error("no error")
		}
	}
	var got cp.Reply
	err := json.Unmarshal(must.Get(json.Marshal(cp.Reply{OK: true})), &struct{ Bearer *cp.Bearer }{&got.Bearer})
	if err != nil {
		t.Errorf("a reply without a secret: %v", err)
	}
	long := strings.Repeat("b", 8192)
	if err := json.Unmarshal([]byte(`{"Bearer":"`+long+`","Password":"p"}`), &got); err != nil ||
		got.Bearer.Reveal() != long || got.Password.Reveal() != "p" {
		t.Errorf("a stored secret does not load: %v", err)
	}
	must.Be(t, got.Bearer.UnmarshalText([]byte(long+"b")), cp.ErrMalformed)
}

func TestLogsShowNoInvisibleText(t *testing.T) {
	const text = "a\u202e\u009b"
	label := cp.Text(text)
	for _, handler := range []func(io.Writer) slog.Handler{
		func(w io.Writer) slog.Handler { return slog.NewJSONHandler(w, nil) },
		func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, nil) },
	} {
		var out strings.Builder
		grant := cp.Grant{Label: must.Get(cp.ParseLabel("a\u202e"))}
		slog.New(handler(&out)).Info("", "text", label, "label", grant.Label, "scope", cp.Scope(text), "grant", grant,
			"list", []cp.GrantInfo{{Label: label, Scopes: []cp.Scope{text}}}, "bearer", cp.NewBearer(),
			"password", must.Get(cp.ParsePassword("p")), "request", must.Get(cp.NewGrant(hostileGrant)))
		got := out.String()
		if strings.ContainsAny(got, text[1:]) || strings.Count(got, "u202e") != 6 ||
			strings.Count(got, `\\u202e`) < 3 || strings.Contains(got, "ERROR") {
			t.Errorf("the log has %+q", got)
		}
	}
}

func TestNewTTLNeverLengthens(t *testing.T) {
	for _, d := range []time.Duration{-time.Hour, 0, time.Second - 1} {
		must.Be(t, must.Err(cp.NewTTL(d)), cp.ErrBadTTL)
	}
	for _, d := range []time.Duration{time.Second, 2*time.Second - 1} {
		if got := must.Get(cp.NewTTL(d)).Seconds(); got != 1 {
			t.Errorf("%v is %d s", d, got)
		}
	}
}

func TestIDs(t *testing.T) {
	seen := map[cp.SessionID]bool{}
	for range 1000 {
		id := cp.NewSessionID()
		if seen[id] || strings.HasPrefix(id.String(), "-") || must.Get(cp.ParseSessionID(id.String())) != id {
			t.Fatalf("bad session id %v", id)
		}
		seen[id] = true
	}
	a, b := cp.NewBearer().Reveal(), cp.NewBearer().Reveal()
	if a == b || len(a) < 50 || must.Get(cp.ParseBearer(a)).Reveal() != a {
		t.Errorf("bad bearers %s and %s", a, b)
	}
	session, grant := cp.NewSessionID(), cp.NewGrantID()
	must.Get(cp.ParseGrantID(grant.String()))
	if got := must.Get(json.Marshal([]any{session, grant})); string(got) != fmt.Sprintf("[%q,%q]", session, grant) {
		t.Errorf("JSON is %s", got)
	}
}

func TestHugeLineCostsNoMore(t *testing.T) {
	cost := func(size int) float64 {
		line := append(bytes.Repeat([]byte{'x'}, size), '\n')
		refuse := func() { must.Be(t, must.Err(cp.Decoder{}.Decode(line)), cp.ErrTooLarge) }
		least := math.Inf(1) // since the race detector empties fmt's pool at random
		for range 50 {
			least = min(least, testing.AllocsPerRun(1, refuse))
		}
		return least
	}
	if small, huge := cost(3<<10), cost(64<<20); huge > small {
		t.Errorf("%v allocations for 64 MiB, %v for 3 KiB", huge, small)
	}
}

func TestSecretsNeverPrint(t *testing.T) {
	const secret = "correct-horse-battery"
	password, bearer := must.Get(cp.ParsePassword(secret)), must.Get(cp.ParseBearer(secret))
	leaktest.Check(t, password, []byte(secret))
	leaktest.Check(t, bearer, []byte(secret))
	leaktest.Check(t, must.Get(cp.NewRotate(password)), []byte(secret))
	leaktest.Check(t, cp.Reply{Bearer: bearer, Password: password}, []byte(secret))
	for _, err := range []error{
		must.Err(cp.ParsePassword(secret + "\n")),
		must.Err(cp.ParseBearer(secret + " ")),
		must.Err(cp.Decoder{}.Decode([]byte("rotate " + secret + "!\n"))),
		must.Err(cp.Decoder{}.Decode([]byte("rotat " + b64(secret) + "\n"))),
		must.Err(cp.DecodeReply(cp.VerbGrant, []byte(`{"ok":"`+secret+`"}`+"\n"))),
		must.Err(cp.DecodeReply(cp.VerbList, []byte(`{"ok":true,"grants":[{"created_at":"`+secret+`"}]}`+"\n"))),
	} {
		if err == nil {
			t.Fatal("no refusal")
		}
		leaktest.Check(t, err, []byte(secret))
	}
}

func TestTextDisplay(t *testing.T) {
	for _, readable := range []string{
		`plain "text" é 日本語 �`, "👩\u200d💻", "👩🏽\u200d💻", "❤\ufe0f\u200d🔥", "🙂\u200d↔\ufe0f", "🐈\u200d⬛",
		"1\ufe0f\u20e3", "©\ufe0f", "☺\ufe0e", "\U0001fae9", "می\u200cخواهم", "क्\u200dष",
	} {
		if got := cp.Text(readable).String(); got != readable {
			t.Errorf("%+q shows as %+q", readable, got)
		}
	}
	for text, want := range map[cp.Text]string{
		"\x1b[2J\r\n\x7f\u009b": `\x1b[2J\r\n\x7f\u009b`,
		"a\u202eb\u2066\u061c":  `a\u202eb\u2066\u061c`,
		"a\u200db\u200cc\u200b": `a\u200db\u200cc\u200b`,
		"\u2028\u00a0\ufeff":    `\u2028\u00a0\ufeff`,
		"\u3164\u2800\u034f":    `\u3164\u2800\u034f`,
		"a\ufe0f1\ufe0f":        `a\ufe0f1\ufe0f`,
		"👩\u200d\u200d💻\u200d":  `👩\u200d\u200d💻\u200d`,
		"👩\u200c💻\ufe01":        `👩\u200c💻\ufe01`,
		"❤\ufe0f\ufe0f":         "❤\ufe0f" + `\ufe0f`,
		"م\u200ca\u200cم":       `م\u200ca\u200cم`,
		"\U000e0041\xff":        `\U000e0041\xff`,
		"م\u200c،":              `م\u200c،`,
		`\x1b`:                  `\\x1b`,
	} {
		if got := fmt.Sprint(text); got != want {
			t.Errorf("%+q shows as %s, want %s", string(text), got, want)
		}
	}
	if got := fmt.Sprint(must.Get(cp.ParseLabel("\u202e")), cp.Scope("\n")); got != `\u202e\n` {
		t.Errorf("a label and a scope show as %q", got)
	}
}

func TestValuesSurviveJSON(t *testing.T) {
	type stored struct {
		Grant   cp.Grant
		ID      cp.GrantID
		Session cp.SessionID
	}
	sent, got := stored{hostileGrant, cp.NewGrantID(), cp.NewSessionID()}, stored{}
	sent.Grant.Label = must.Get(cp.ParseLabel("a\u202e\\"))
	if err := json.Unmarshal(must.Get(json.Marshal(sent)), &got); err != nil || got != sent {
		t.Errorf("got %v, %v", got, err)
	}
	must.Be(t, got.Grant.TTL.UnmarshalText(bytes.Repeat([]byte{'0'}, 2048)), nil)
	must.Be(t, got.Grant.TTL.UnmarshalText(bytes.Repeat([]byte{'0'}, 2049)), cp.ErrBadTTL)
}
