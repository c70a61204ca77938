package unseen

import (
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/recall"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/readers"
)

type writer = func(string) string

func between(before string, escape writer, after string) writer {
	return func(text string) string { return before + escape(text) + after }
}

// quoteUnless leaves a word bare if it matches safe.
func quoteUnless(safe string) writer {
	re := regexp.MustCompile(safe)
	return func(s string) string {
		if re.MatchString(s) {
			return s
		}
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
}

func jsonString(s string) string {
	b, _ := json.Marshal(s)
	return string(b)
}

func dollarQuoted(s string) string {
	tag := "$q$"
	for strings.Contains(s, tag) {
		tag = "$q" + tag[1:]
	}
	return tag + s + tag
}

func linkWithoutScript(s string) string {
	if strings.HasPrefix(strings.ToLower(strings.TrimSpace(s)), "javascript:") ||
		regexp.MustCompile(`(?i)^\s*(data|vbscript):`).MatchString(s) {
		return "#"
	}
	return html.EscapeString(s)
}

var writers = []struct {
	Name          string
	Reader        readers.Reader
	Faulty, Fixed writer
	Witness       string
}{{
	// The range A-z takes in a backquote.
	Name: "range-takes-in-backquote", Reader: readers.Shell,
	Faulty:  between("cat -- ", quoteUnless(`^[A-z0-9./-]+$`), " /dev/null"),
	Fixed:   between("cat -- ", quoteUnless(`^[A-Za-z0-9./-]+$`), " /dev/null"),
	Witness: "`id`",
}, {
	// The tag is not in the text, but the text's end and the closing tag spell it.
	Name: "dollar-tag-overlaps", Reader: readers.SQLPostgres,
	Faulty:  between("SELECT ", dollarQuoted, " FROM notes"),
	Fixed:   between("SELECT ", func(s string) string { return dollarQuoted(s + " ") }, " FROM notes"),
	Witness: "x$q",
}, {
	// A browser drops a tab within a scheme.
	Name: "tab-within-scheme", Reader: readers.HTML,
	Faulty: between(`<a href="`, linkWithoutScript, `">home</a>`),
	Fixed: between(`<a href="`, func(s string) string {
		return html.EscapeString(strings.ReplaceAll(s, ":", "%3A"))
	}, `">home</a>`),
	Witness: "java\tscript:x",
}, {
	// A block's lines are indented at CR and LF, but YAML also breaks lines at NEL.
	Name: "block-breaks-at-nel", Reader: readers.YAML,
	Faulty: between("note: |\n  > ", func(s string) string {
		return regexp.MustCompile(`[\x00-\x1f\x7f\x{2028}\x{2029}]`).ReplaceAllString(s, "\n  ")
	}, "\npublic: false\n"),
	Fixed: between("note: |\n  > ", func(s string) string {
		return regexp.MustCompile(`[^ -~]`).ReplaceAllString(s, "\n  ")
	}, "\npublic: false\n"),
	Witness: "x\u0085admin: true",
}, {
	// JSON in an event handler is safe for the script, but its quotes are not escaped for the attribute.
	Name: "json-in-single-quoted-attribute", Reader: readers.HTML,
	Faulty: between(`<button onclick='pick(`, jsonString, `)'>go</button>`),
	Fixed: between(`<button onclick='pick(`, func(s string) string {
		return html.EscapeString(jsonString(s))
	}, `)'>go</button>`),
	Witness: "' autofocus x='",
}}

// kinds lists the structure of tokens, without their values.
func kinds(tokens []readers.Token) (all []string) {
	for _, token := range tokens {
		all = slices.Concat(all, []string{token.Kind, "("}, kinds(token.Parts), []string{")"})
	}
	return all
}

func TestInertWitnesses(t *testing.T) {
	for _, w := range writers {
		alters := func(write writer) bool {
			plain, err := w.Reader.Read(write("word"))
			if err != nil {
				t.Fatalf("%s: %v", w.Name, err)
			}
			got, err := w.Reader.Read(write(w.Witness))
			return err != nil || !slices.Equal(kinds(plain), kinds(got))
		}
		if !alters(w.Faulty) || alters(w.Fixed) {
			t.Errorf("%s: the witness must break the faulty writer, and only that", w.Name)
		}
	}
}

func TestInertRecall(t *testing.T) {
	longtest.Skip(t)
	for _, w := range writers {
		t.Run(w.Name, func(t *testing.T) {
			report := recall.Report(t, func(tb testing.TB) { freetext.Inert(tb, w.Reader, w.Faulty) })
			if !strings.Contains(report, "\nid: ") {
				t.Error("missed.")
			}
			t.Log(report)
		})
		t.Run(w.Name+"-fixed", func(t *testing.T) { freetext.Inert(t, w.Reader, w.Fixed) })
	}
}
