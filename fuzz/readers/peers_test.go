package readers_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/internal/inert"
)

// A comparison puts short texts, unescaped, into documents. The reader and another
// parser must agree on which of them change the structure. Where the other parser
// only accepts or refuses, the grammar allows just one token in the text's place.
type comparison struct {
	reader    readers.Reader
	peer      string   // in testdata/peers
	documents []string // with TEXT
	pieces    []string // of the texts

	// stricter matches documents that the reader may call changed though the peer does not.
	stricter string
}

func pieces(s string) []string { return strings.Split(s, "¦") }

var sqlPieces = pieces("'¦\"¦`¦\\¦$¦$q$¦[¦]¦/*¦*/¦--¦#¦ ¦\n¦\r¦é")

// reopened matches a comment or a string that ends, and starts again where a server sees no seam.
const reopened = `\*/\s*/\*|[\r\n]\s*(--|#)|'[\r\n]'`

var comparisons = []comparison{
	{
		reader: readers.Shell,
		peer:   "peers.py",
		pieces: pieces("'¦\"¦\\¦$'¦ ¦\t¦\r¦#¦;¦|¦(¦é"),
		documents: []string{
			`case xTEXTy in a) ;; esac`,
			`case 'TEXT' in a) ;; esac`,
			`case "TEXT" in a) ;; esac`,
			`case $'TEXT' in a) ;; esac`,
		},
	},
	{
		reader: readers.SQLPostgres, peer: "peers.py", pieces: sqlPieces, stricter: reopened,
		documents: []string{
			`SELECT (text 'TEXT')`,
			`SELECT (text E'TEXT')`,
			`SELECT (text $q$TEXT$q$)`,
			`SELECT * FROM (SELECT 1) t("xTEXT")`,
			`SELECT (text /* TEXT */ 'a')`,
			"SELECT (text -- TEXT x y\n'a')",
		},
	},
	{
		reader: readers.SQLMySQL, peer: "peers.py", pieces: sqlPieces, stricter: reopened,
		documents: []string{
			`CREATE TABLE t (a int COMMENT 'TEXT')`,
			`CREATE TABLE t (a int COMMENT "TEXT")`,
			"CREATE TABLE t (`xTEXTy` int)",
			`CREATE TABLE t (a int /* TEXT x y */)`,
			"CREATE TABLE t (a int -- TEXT x y\n)",
			"CREATE TABLE t (a int #TEXT x y\n)",
		},
	},
	{
		reader: readers.SQLSQLite, peer: "peers.py", pieces: sqlPieces, stricter: reopened,
		documents: []string{
			`CREATE TABLE t (a DEFAULT 'TEXT')`,
			`CREATE TABLE t (a DEFAULT "TEXT")`,
			"CREATE TABLE t (a DEFAULT `TEXT`)",
			`CREATE TABLE t (a DEFAULT [TEXT])`,
			`CREATE TABLE t (a DEFAULT 1 /* TEXT x */)`,
			"CREATE TABLE t (a DEFAULT 1 --TEXT x\n)",
		},
	},
	{
		reader:   readers.HTML,
		peer:     "peers.mjs",
		pieces:   pieces("<¦>¦<i>¦\"¦'¦/¦ ¦=¦-->¦<!--¦</textarea>¦</title¦&#39;¦\\¦\n"),
		stricter: `</[t>]`, // a tree has no stray end tags
		documents: []string{
			`<p>x TEXT y<br></p>`,
			`<p title="TEXT" id=a>x</p>`,
			`<p title='TEXT' id=a>x</p>`,
			`<p title=xTEXTy id=a>x</p>`,
			`<textarea>x TEXT y</textarea><br>`,
			`<!-- TEXT y --><br>`,
			`<svg><style>x TEXT y</style></svg>`,
			`<p onclick="({'xTEXTy': 1})">x</p>`,
			`<script>({"xTEXTy": 1})</script><br>`,
		},
	},
	{
		reader:    readers.HTML,
		peer:      "peers.mjs",
		pieces:    pieces("java¦JAVA¦script:¦data:¦\t¦ ¦\x01¦&Tab;¦&#106;ava¦/¦\u00a0"),
		documents: []string{`<a href="TEXT">x</a>`},
	},
	{
		reader:    readers.XML,
		peer:      "peers.py",
		pieces:    pieces("<¦>¦<b/>¦\"¦'¦&¦amp;¦#0;¦]]¦<![CDATA[¦-¦<!--¦\x01¦\n¦\uffff"),
		documents: []string{`<a>xTEXTy</a>`, `<a b="TEXT"/>`, `<a><![CDATA[xTEXT]]></a>`, `<a><!--TEXT--></a>`},
	},
	{
		reader: readers.JSON, peer: "peers.mjs", pieces: pieces("\"¦\\¦,¦:¦]¦ud800¦u00¦n¦\n¦\x7f¦\u2028"),
		documents: []string{`["TEXT",1]`, `{"TEXT":1}`},
	},
	{
		reader: readers.YAML, peer: "peers.mjs", pieces: pieces("\"¦'¦\\¦: ¦ #¦\n ¦\nc: ¦- ¦[¦,¦x"),
		documents: []string{"a: xTEXTy\nb: 1\n", "a: |\n  xTEXTy\nb: 1\n"},
	},
	{
		reader: readers.YAML, peer: "peers.mjs", pieces: pieces("\"¦'¦\\¦: ¦ #¦\n ¦\x7f¦x"),
		documents: []string{"a: 'TEXT'\nb: 1\n", "a: \"TEXT\"\nb: 1\n"},
	},
	{
		reader: readers.URL,
		peer:   "peers.mjs",
		pieces: pieces("/¦\\¦.¦%2e¦?¦#¦&¦@¦:¦\t¦ ¦x"),
		documents: []string{
			"https://a.test/b/TEXT/c?d=e",
			"https://a.test/?a=TEXT&b=c",
			"https://xTEXTy.test/a",
			"https://xTEXT@a.test/",
			"/TEXTx",
		},
		stricter: `[/\\]\t?(\.|%2e)+\t?[/\\]`, // a dot segment may happen to leave as many segments
	},
	{
		reader: readers.Headers,
		peer:   "peers.py",
		pieces: pieces("\r¦\n¦ ¦\t¦c:¦\"¦\\¦,¦;¦<c@d>¦\v"),
		documents: []string{
			"Subject: xTEXTy\r\nA: b\r\n\r\n",
			"To: \"TEXT\" <a@b>, e@f\r\nA: b\r\n\r\n",
			"Content-Type: a/b; c=\"TEXT\"; d=e\r\nA: b\r\n\r\n",
		},
		stricter: `: [^"]*".*".*"`, // the peer repairs a stray quote
	},
	{reader: readers.CSV, peer: "peers.py", pieces: csvPieces, documents: csvDocuments, stricter: bareQuote},
	{reader: readers.Spreadsheet, peer: "peers.py", pieces: csvPieces, documents: csvDocuments, stricter: bareQuote},
	{
		reader: readers.Logfmt, peer: "peers.mjs", pieces: pieces("\"¦\\¦ ¦c=d¦\n¦\r¦é"),
		documents: []string{`a="xTEXTy" b=1`, `a=xTEXTy b=1`},
		stricter:  `a=x.*["\\]|"x.*".*".*y`, // the peer takes a quote or a backslash anywhere
	},
	{
		reader: readers.Path, peer: "peers.py", pieces: pieces("/¦\\¦.¦..¦x¦ "),
		documents: []string{"/srv/TEXT/data", `C:\srv\TEXT\data`},
	},
	{
		reader:    readers.Terminal,
		peer:      "peers.mjs",
		pieces:    pieces("\x1b¦[¦]¦m¦\a¦\r¦\n¦\t¦\b¦\x7f¦\u009b¦\u0085¦é"),
		documents: []string{"\x1b[1mxTEXTy\x1b[m", "\x1b]0;xTEXTy\ax"},
		stricter:  `x.*[\x1b\x{9b}].*y|;x[^y]*[\x08\r\n]`, // the peer drops a broken sequence, and a control in a string
	},
}

// bareQuote matches a quote within an unquoted cell, which only some readers accept.
const bareQuote = `[ x\\]"`

var (
	csvPieces    = pieces("\"¦,¦\r¦\n¦ ¦x¦\\")
	csvDocuments = []string{"a,TEXT,b\r\nc,d,e\r\n", "a,\"TEXT\",b\r\nc,d,e\r\n", "a\nTEXT\nb\n"}
)

func TestReadersAgreeWithOtherParsers(t *testing.T) {
	longtest.Skip(t)
	for _, r := range readers.All() {
		if !slices.ContainsFunc(comparisons, func(c comparison) bool { return c.reader.Name == r.Name }) {
			t.Errorf("%s is compared with nothing", r.Name)
		}
	}
	for _, c := range comparisons {
		t.Run(c.reader.Name, func(t *testing.T) {
			t.Parallel()
			for _, document := range c.documents {
				c.run(t, document)
			}
		})
	}
}

func (c comparison) run(t *testing.T, document string) {
	texts := []string{""}
	for range 3 {
		for _, text := range texts {
			for _, piece := range c.pieces {
				texts = append(texts, text+piece)
			}
		}
	}
	slices.Sort(texts)
	documents := []string{strings.Replace(document, "TEXT", "word", 1)}
	for _, text := range slices.Compact(texts) {
		documents = append(documents, strings.Replace(document, "TEXT", text, 1))
	}
	theirs := c.ask(t, documents)
	judge, err := inert.NewJudge(c.reader, documents[0])
	if theirs[0] == "" || err != nil || judge.Learn(strings.Replace(document, "TEXT", "other", 1)) != nil {
		t.Fatalf("%q must be readable", documents[0])
	}
	stricter := regexp.MustCompile(c.stricter)
	var changes, disagreements int
	for i, d := range documents {
		change, err := judge.Compare(d)
		weSee, theySee := change != nil || err != nil, theirs[i] != theirs[0]
		if theySee {
			changes++
		}
		if weSee == theySee || weSee && c.stricter != "" && stricter.MatchString(d) {
			continue
		}
		if disagreements++; disagreements <= 4 {
			t.Errorf("%q: changed for the reader: %t; for the peer: %t", d, weSee, theySee)
		}
	}
	if changes == 0 {
		t.Errorf("no text changed %q for the peer", document)
	}
}

// ask returns the structure of each document, or "" if the peer refuses it.
func (c comparison) ask(t *testing.T, documents []string) (structures []string) {
	interpreter := map[string]string{"peers.py": "python3", "peers.mjs": "node"}[c.peer]
	//nolint:gosec // our own scripts
	cmd := exec.CommandContext(t.Context(), interpreter, "testdata/peers/"+c.peer, c.reader.Name)
	if c.reader.Name == readers.SQLPostgres.Name {
		cmd.Args = append(cmd.Args, pgtest.URL(t))
	}
	input, err := json.Marshal(documents)
	must.Succeed(t, err)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.Env = bytes.NewReader(input), &stderr, append(os.Environ(), "LC_ALL=C.UTF-8")
	output, err := cmd.Output()
	if err != nil || json.Unmarshal(output, &structures) != nil || len(structures) != len(documents) {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return structures
}
