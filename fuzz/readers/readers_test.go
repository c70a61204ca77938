package readers_test

import (
	"strings"
	"testing"

	"github.com/grantwire/grantwire/fuzz/readers"
)

const unreadable = "unreadable"

func kindsOf(r readers.Reader, output string) string {
	tokens, err := r.Read(output)
	if err != nil {
		return unreadable
	}
	return kinds(tokens)
}

func kinds(tokens []readers.Token) string {
	var list []string
	for _, t := range tokens {
		if len(t.Parts) > 0 {
			t.Kind += "(" + kinds(t.Parts) + ")"
		}
		list = append(list, t.Kind)
	}
	return strings.Join(list, ", ")
}

// What no other parser shows without running the text.
var cases = []struct {
	reader       readers.Reader
	output, want string
}{
	{readers.Shell, `a 'b'"c"\ d$'e' -f`, "statement(command(word, word, word))"},
	{
		readers.Shell,
		"a \"$b`c`\"",
		"statement(command(word, word(variable(name), command substitution(statement(command(word))))))",
	},
	{
		readers.Shell,
		`* a? [a] {a,b} {1..2} ~`,
		"statement(command(word(glob), word(glob), word(glob), word(brace expansion), word(brace expansion), word(tilde expansion)))",
	},
	{readers.Shell, `\* '?' [ {a} {a\,b} a~ "~"`, "statement(command(word, word, word, word, word, word, word))"},
	{readers.Shell, "a=* b= c &", "background statement(command(assignment(word), assignment(word), word))"},
	{readers.Shell, "a <<E\n~ * $b\nE\n", "statement(command(word), redirection <<(word, word(variable(name))))"},
	{readers.Shell, "a\x00", unreadable},
	{readers.SQLPostgres, `a = $1 /* /* */ */`, "name, =, $, number, comment"},
	{readers.SQLMySQL, `1--1 /*! a */`, "number, -, -, number, executable comment"},
	{
		readers.HTML,
		"<script>a = /['/]/.b / `${c}` // '\n</script>",
		"tag, code, =, regular expression, ., code, /, string(substitution), comment, end tag",
	},
	{readers.HTML, `<script type="text/template">it's</script>`, "tag(attribute(value)), text, end tag"},
	{readers.HTML, `<iframe srcdoc="&lt;b>">`, "tag(attribute(tag))"},
	{
		readers.HTML,
		`<a href="javascript:a('%27,%27')">`,
		"tag(attribute(javascript: URL, code, (, string, ,, string, )))",
	},
	{
		readers.XML,
		`<?xml version="1.0" encoding="ISO-8859-1"?> <a>b<![CDATA[c]]>&lt;</a>`,
		"instruction, element(text)",
	},
	{readers.JSON, "{\"a\":1,\"a\":null}\n[true]", "object(key(number), key(null)), array(boolean)"},
	{readers.JSON, `[1`, unreadable},
	{
		readers.YAML,
		"[yes, 1e3, 0o7, 1_0, 2001-01-01, '1', !!binary YQ==]",
		"document(sequence(string, string, string, string, string, string, string))",
	},
	{
		readers.YAML,
		"[~, True, 010, 0x1f, 1., .inf]",
		"document(sequence(null, boolean, number, number, number, number))",
	},
	{
		readers.YAML,
		"- &a !b c\n- *a\n- 1:",
		"document(sequence(tagged string(tag, anchor), alias, mapping(number key(null))))",
	},
	{readers.YAML, "\"\x7f\\ud83d\\ude00\"", "document(string)"},
	{readers.YAML, "a: |\n  \t\n", "document(mapping(key(string)))"},
	{readers.YAML, "a\x7f", unreadable},
	{readers.YAML, "a: b\u2028c: d", "document(mapping(key(string), key(string)))"},
	{readers.URL, `postgres://a:b@[::1]:5/c\d#e`, "scheme, user, password, host, port, slash, segment, fragment"},
	{
		readers.Headers,
		"HTTP/1.1 404 Not Found\r\nSet-Cookie: a=\"b; c\"\r\n\r\n",
		"start line, start line, start line, header(parameter(value), parameter(value)), body",
	},
	{
		readers.Headers,
		"Content-Disposition: a; b=\"?\"; b*=UTF-8''%C3%A9",
		"header(parameter(value), parameter(value))",
	},
	{
		readers.Spreadsheet,
		"=a,\"\r@a\",+a,-1+a,-1,+1.5,-,'=a",
		"record(formula, formula, formula, formula, cell, cell, cell, cell)",
	},
	{readers.CSV, "\ufeff\n", "record(cell)"},
	{readers.Spreadsheet, "\ufeff\"=a\"", "record(formula)"},
	{readers.CSV, "=a", "record(cell)"},
	{readers.Logfmt, `a="\x00" "b c"=d=`, "line(key(value), key(value))"},
	{readers.Terminal, "a\x9b\x1b]8;;b\x1b\\", `text, control string, control '\u009c'`},
}

func TestKinds(t *testing.T) {
	for _, c := range cases {
		if got := kindsOf(c.reader, c.output); got != c.want {
			t.Errorf("%s reads %q as\n%s, want\n%s", c.reader.Name, c.output, got, c.want)
		}
	}
}

func FuzzReaders(f *testing.F) {
	for _, c := range cases {
		f.Add(c.output)
	}
	for _, c := range comparisons {
		f.Add(c.documents[0])
	}
	f.Fuzz(func(t *testing.T, output string) {
		for _, r := range readers.All() {
			tokens, err := r.Read(output)
			for _, token := range tokens {
				if token.Kind == "" || err != nil {
					t.Errorf("%s gave %+v and %v", r.Name, token, err)
				}
			}
		}
	})
}
