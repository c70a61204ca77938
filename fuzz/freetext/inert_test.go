package freetext_test

import (
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"html/template"
	"log/slog"
	"mime"
	"net/http"
	"net/mail"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/readers"
)

type writer = func(string) (string, error)

// in puts escaped text where the document has TEXT.
func in(document string, escape func(string) string) writer {
	return func(text string) (string, error) { return strings.ReplaceAll(document, "TEXT", escape(text)), nil }
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func marshalled[T any](marshal func(any) ([]byte, error), value func(string) T) writer {
	return func(text string) (string, error) {
		b, err := marshal(value(text))
		return string(b), err
	}
}

func printing(print func(*strings.Builder, string) error) writer {
	return func(text string) (string, error) {
		var b strings.Builder
		err := print(&b, text)
		return b.String(), err
	}
}

type note struct {
	Title string `json:"title,omitempty" xml:"title,attr,omitempty"`
	Body  string `json:"body"            xml:"body,omitempty"`
	Data  struct {
		Text string `xml:",cdata"`
	}
	Owner string
}

func newNote(text string) note {
	n := note{Title: text, Body: text, Owner: "ann"}
	n.Data.Text = text
	return n
}

var (
	page = template.Must(template.New("").Parse(
		`<a href="{{.}}" title={{.}} onclick="f({{.}})">{{.}}</a><script>f("{{.}}")</script><title>{{.}}</title>`))

	writeCSV = printing(func(b *strings.Builder, text string) error {
		return csv.NewWriter(b).WriteAll([][]string{{text, "ann"}, {"b", text}})
	})
	double = replacing("'", "''")
)

// Each reader has writers that it must pass, and writers with one fault.
var writers = []struct {
	reader       readers.Reader
	right, wrong []writer
}{
	{readers.Shell, []writer{in(`a=1 b 'TEXT' >c`, replacing("'", `'\''`))}, []writer{
		in(`b TEXT`, strconv.Quote),
		in(`b "TEXT"`, replacing(`"`, `\"`, `\`, `\\`, "$", `\$`)),
		in(`b TEXT`, func(s string) string { // a tilde is left bare
			if regexp.MustCompile(`^[\w~]+$`).MatchString(s) {
				return s
			}
			return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
		}),
		in("cat <<'END'\nTEXT\nEND\n", strings.Clone),
	}},
	{readers.SQLPostgres, []writer{in(`SELECT 'TEXT', 1`, double)}, []writer{
		in(`SELECT E'TEXT', 1`, double),
		in(`SELECT $body$TEXT$body$`, strings.Clone),
		in(`SELECT 1 /* TEXT */`, replacing("*/", "* /")),
	}},
	{
		readers.SQLMySQL,
		[]writer{in(`SELECT 'TEXT', 1`, replacing("'", `\'`, `\`, `\\`))},
		[]writer{in(`SELECT 'TEXT'`, double)},
	},
	{readers.SQLSQLite, []writer{in(`SELECT 'TEXT', 1`, double)}, []writer{in(`SELECT [TEXT]`, replacing("]", "]]"))}},
	{
		readers.HTML,
		[]writer{printing(func(b *strings.Builder, text string) error { return page.Execute(b, text) })},
		[]writer{
			in(`<a title=TEXT>`, html.EscapeString),
			in(`<a href="TEXT">`, html.EscapeString),
			in(`<script>f(TEXT)</script>`, strconv.Quote),
			in(
				`<script>f(TEXT)</script>`,
				func(s string) string { return strings.ReplaceAll(strconv.Quote(s), "</", `<\/`) },
			),
			in(`<iframe srcdoc="TEXT"></iframe>`, html.EscapeString),
		},
	},
	{readers.XML, []writer{marshalled(xml.Marshal, newNote)}, []writer{
		in(`<a>TEXT</a>`, replacing("<", "&lt;", "&", "&amp;")),
		in(`<a><![CDATA[TEXT]]></a>`, replacing("]]>", "")),
	}},
	{
		readers.JSON,
		[]writer{
			marshalled(json.Marshal, newNote),
			marshalled(
				json.Marshal,
				func(text string) map[string]int { return map[string]int{text + "!": 1, "a": 2, "m": 3} },
			),
		},
		[]writer{in(`[TEXT]`, strconv.Quote)},
	},
	{readers.YAML, []writer{in("a: TEXT\nb: 1\n", strconv.QuoteToASCII)}, []writer{
		in("a: 'TEXT'\nb: 1\n", double),
		in("a: |2\n  TEXT\nb: 1\n", func(s string) string { return strings.ReplaceAll(s, "\n", "\n  ") }),
	}},
	{readers.URL, []writer{in("https://a.test/n-TEXT?q=TEXT&b=1#TEXT", url.QueryEscape)}, []writer{
		in("https://a.test/n/TEXT/edit", url.PathEscape),
		in("https://a.test/?q=TEXT", url.PathEscape),
	}},
	{readers.Headers, []writer{
		printing(func(b *strings.Builder, text string) error {
			name := strings.ReplaceAll(text, `\`, "") // net/mail leaves a backslash in an encoded word
			return http.Header{
				"To":                  {(&mail.Address{Name: name, Address: "ann@a.test"}).String()},
				"Content-Disposition": {mime.FormatMediaType("attachment", map[string]string{"filename": text})},
				"Subject":             {text},
			}.Write(b)
		}),
	}, []writer{
		in("Subject: TEXT\r\n\r\n", replacing("\n", "")),
		in("Set-Cookie: a=TEXT; Secure\r\n\r\n", replacing("\r", "", "\n", "")),
		in("To: TEXT <ann@a.test>\r\n\r\n", func(s string) string { return mime.QEncoding.Encode("utf-8", s) }),
	}},
	{readers.CSV, []writer{writeCSV}, []writer{in("a,\"TEXT\"\n", replacing(`"`, `\"`))}},
	{readers.Spreadsheet, []writer{in("a,\"'TEXT\"\n", replacing(`"`, `""`))}, []writer{writeCSV}},
	{readers.Logfmt, []writer{printing(func(b *strings.Builder, text string) error {
		slog.New(slog.NewTextHandler(b, nil)).Info(text, "k"+text, text, "user", "ann") // with the time
		return nil
	})}, []writer{in(`a="TEXT" b=1`, replacing(`"`, `\"`, "\n", `\n`, "\r", `\r`))}},
	{readers.Path, []writer{func(text string) (string, error) {
		if !filepath.IsLocal(text) || text == "." || strings.Contains(text, "/") {
			return "", errors.New("not a name")
		}
		return path.Join("/srv", text, "data"), nil
	}}, []writer{in("/srv/TEXT/data", path.Base), in(`C:\srv\xTEXT\data`, replacing("/", ""))}},
	{readers.Terminal, []writer{in("\x1b[1mTEXT\x1b[m\n", strconv.Quote)}, []writer{
		in("TEXT\n", func(s string) string { return regexp.MustCompile(`[[:cntrl:]]`).ReplaceAllString(s, "") }),
	}},
}

func TestInertPassesRightWritersAndFindsWrongOnes(t *testing.T) {
	longtest.Skip(t)
	for _, w := range writers {
		t.Run(w.reader.Name, func(t *testing.T) {
			t.Parallel()
			for _, write := range w.right {
				freetext.Inert(t, w.reader, write)
			}
			for i, write := range w.wrong {
				report := recall.Report(t, func(tb testing.TB) { freetext.Inert(tb, w.reader, write) })
				if !strings.HasPrefix(report, "freetext: free text ") {
					t.Errorf("wrong writer %d: %q", i, report)
				}
			}
		})
	}
}

func TestInertReports(t *testing.T) {
	link := func(text string) (string, error) {
		if !strings.HasPrefix(text, "https://") {
			return "", errors.New("not a link")
		}
		return `<a href="` + html.EscapeString(text) + `">`, nil
	}
	for _, c := range []struct {
		write   writer
		options []freetext.Option
		want    string // "" for a pass
	}{
		{in("<p>TEXT</p>", replacing("&", "&amp;")), nil, "structure of the html output\ntext:  \"<"},
		{in("<p>", strings.Clone), nil, "proves nothing"},
		{in("<script>'TEXT</script>", url.QueryEscape), nil, "even for ordinary text"},
		{link, nil, "refuses nearly everything"},
		{link, []freetext.Option{freetext.Ordinary("https://a.test")}, "two ordinary texts"},
		{link, []freetext.Option{freetext.Ordinary("https://a.test", "https://b.test/c")}, ""},
		{in("<p>TEXT", func(s string) string { return html.EscapeString(s[:1]) }), nil, "caused a panic\ntext:  \"\""},
		{in("<p>TEXT", func(s string) string { return html.EscapeString(s[:1]) }), []freetext.Option{freetext.Known("panic:empty")}, ""},
		{in("<p>TEXT", func(s string) string {
			if s == "&" {
				<-t.Context().Done()
			}
			return html.EscapeString(s)
		}), []freetext.Option{freetext.Timeout(time.Second)}, "caused a hang\ntext:  \"&\""},
	} {
		report := recall.Report(t, func(tb testing.TB) { freetext.Inert(tb, readers.HTML, c.write, c.options...) })
		if !strings.Contains(report, c.want) || c.want == "" && report != "" {
			t.Errorf("got %q, want %q", report, c.want)
		}
	}
}

func TestInertWithAReaderOfOnesOwn(t *testing.T) {
	columns := readers.Reader{Read: func(output string) (tokens []readers.Token, _ error) {
		for column := range strings.SplitSeq(output, ":") {
			tokens = append(tokens, readers.Token{Kind: "column", Value: column})
		}
		return tokens, nil
	}}
	freetext.Inert(t, columns, func(text string) ([]byte, error) { return fmt.Appendf(nil, "ann:%x:1000", text), nil })
	report := recall.Report(t, func(tb testing.TB) { freetext.Inert(tb, columns, in("ann:TEXT:1000", strings.Clone)) })
	if !strings.Contains(report, `text:  ":"`) {
		t.Errorf("got %q", report)
	}
}

func FuzzInert(f *testing.F) { freetext.Inert(f, readers.HTML, html.EscapeString) }
