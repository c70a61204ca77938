package approval

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/bidi"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// fixed makes a request from all its texts, with nothing random.
func fixed(texts ...string) (Request, error) {
	return newRequest(content{
		storedTerms: storedTerms{session: texts[0], grant: texts[1], role: texts[2], definition: make([]byte, 32)},
		operation:   Operation{texts[3], []byte(texts[4]), []byte(texts[5])},
		id:          make([]byte, 16), label: texts[6], expires: 1790000000,
	})
}

func shown(t *testing.T, arguments string, columns int) string {
	t.Helper()
	r, err := fixed("s", "g", "r", "run", arguments, "", "")
	if err != nil {
		t.Fatal(err)
	}
	_, display, _ := strings.Cut(r.Display(columns), "│ arguments  ")
	display, _, _ = strings.Cut(display, "\n├─ Label")
	return display
}

// The first form of loopjacking: the display leaves out a part of the operation.
func TestDisplayIsWhole(t *testing.T) {
	r, err := fixed("s", "g", "editor", "write_file", `{"path":"/a","content":"one\ntwo, {\"\\n","flags":[[],{},1.50]}`, `{"state":"\u001b[2J"}`, "Ann\u202e")
	want := `┌─ Request for approval
│ digest     ` + r.digest.String() + `
│ expires    2026-09-21T14:13:20Z
│ session    "s"
│ grant      "g"
│ role       "editor"
├─ The call
│ name       "write_file"
│ arguments  {
│   "path":"/a",
│   "content":"one\n
│     ┊two, {\"\\n",
│   "flags":[
│     [],
│     {},
│     1.50
│   ]
│ }
│ extra      {
│   "state":"\u001b[2J"
│ }
├─ Label, unverified
│ "Ann\u202e"
└─
`
	if got := r.String(); err != nil || got != want {
		t.Errorf("%v: got\n%swant\n%s", err, got, want)
	}
	if got := shown(t, strings.Repeat("[", 20)+"1"+strings.Repeat("]", 20), 0); !strings.Contains(got, "│ "+strings.Repeat(" ", 16)+"1\n") {
		t.Errorf("deep values are indented without limit:\n%s", got)
	}
}

func TestLookAlikesAreEscapedOrNamed(t *testing.T) {
	const care, beyond = "\n├─ Take care\n│ ", "There are letters beyond ASCII: "
	for text, want := range map[string]string{
		"~ 5 € 🚀":               `"~ 5 € 🚀"`,
		"\U0001f300\U0001faff🄰": "\"\U0001f300" + `\ud83e\udeff\ud83c\udd30"`,
		"\U0001fb00":            `"\ud83e\udf00"`,
		"caf\u00e9":             `"café"` + care + beyond + "Latin.",
		"cafe\u0301":            `"cafe\u0301"`,
		"\ua78c \u0261it \u4e28\u65e5 \u13aa\u13a0 \u0436": `"\ua78c \u0261it \u4e28\u65e5 \u13aa\u13a0 \u0436"`,
		"привет \u0441\u0441 мир":                          `"привет \u0441\u0441 мир"` + care + beyond + "Cyrillic.",
		"Straße é":                                         `"Straße é"` + care + beyond + "Latin.",
		"\u0436\u03bb":                                     `"\u0436\u03bb"` + care + "A word has mixed scripts. Its letters beyond ASCII are shown as escapes.",
		"\uff8a\uff9b":                                     `"\uff8a\uff9b"`,
		"p\u0430ypal":                                      `"p\u0430ypal"` + care + "A word has mixed scripts. Its letters beyond ASCII are shown as escapes.",
		"\u0440\u0430\u0441\u0435":                         `"\u0440\u0430\u0441\u0435"`,
		"Goのサーバー नमस्ते":                                   `"Goのサーバー नमस्ते"` + care + beyond + "East Asian, Devanagari.",
		"\x1f\u0436\u0431 ~":                               "\"\\u001f\u0436\u0431 ~\"" + care + beyond + "Cyrillic.",
		"\u0947\u0915\u0916":                               `"\u0947\u0915\u0916"`,
		"\u115f\u1160":                                     `"\u115f\u1160"`,
		"\uff52m":                                          `"\uff52m"`,
		"\u02bc":                                           `"\u02bc"`,
		"\u0947":                                           `"\u0947"`,
		"क\u0947\u0947\u0947":                              "\"क\u0947\u0947\u0947\"" + care + beyond + "Devanagari.",
		"क\u0947\u0947\u0947\u0947":                        `"\u0915\u0947\u0947\u0947\u0947"`,
		"a\u3164\u200b\u00a0\x7f":                          `"a\u3164\u200b\u00a0\u007f"`,
		"\u2215etc “│└─↩┊":                                 `"\u2215etc \u201c\u2502\u2514\u2500\u21a9\u250a"`,
		"\t\u0436\u0431":                                   "\"\\t\u0436\u0431\"" + care + beyond + "Cyrillic.",
	} {
		if got := shown(t, quote(text), 0); got != want {
			t.Errorf("%+q shows as %s, want %s", text, got, want)
		}
	}
}

func TestWordsThatUnicodeConfusesWithASCIIAreEscaped(t *testing.T) {
	for _, word := range []string{"ԁеѵ", "ραγ", "ѡеЬ", "ηο", "сёх", "ყჿ", "ሀዐ", "ഠഠ", "טס", "ーー", "🝌", "etcノpasswd日本"} {
		if got := shown(t, quote(word), 0); !isASCII(got) {
			t.Errorf("%+q shows as %s", word, got)
		}
	}
	for _, word := range []string{"нет", "работает", "καλημέρα", "français", "Łódź", "blåbær", "一つ", "서울", "สวัสดี"} {
		if got := shown(t, quote(word), 0); !strings.Contains(got, word) {
			t.Errorf("%s shows as %s", word, got)
		}
	}
}

func TestRightToLeftWordsReorderNothing(t *testing.T) {
	for text, want := range map[string]string{
		"pay דנה 9000 1":   "\"pay |דנה |9000 1\"",
		"cat אבג > דהו":    "\"cat |אבג |> |דהו|\"",
		"mv ملف  مجلد/1.2": "\"mv |ملف  |مجلد|/1.2\"",
		"1 2 שלום3":        "\"1 2 |שלום|3\"",
	} {
		got, notes, _ := strings.Cut(shown(t, quote(text), 0), "\n├─ Take care")
		if got = strings.ReplaceAll(got, "↩\n│ ", "|"); got != want || !strings.Contains(notes, "right-to-left") {
			t.Errorf("%+q has the rows %+q, want %+q; and the notes %s", text, got, want, notes)
		}
	}
}

func TestMisleadingNumbersGetANote(t *testing.T) {
	for number, want := range map[string]string{
		"0.000000000000000000000009e30": "it is 9000000.",
		"-5E-2":                         "it is -0.05.",
		"1e-400":                        "it is 0.",
		"1e400":                         "infinite",
		"9007199254740993":              "read it as 9007199254740992.",
		"9007199254740993.00":           "read it as 9007199254740992.",
		"100000000000000000000000":      "read it as 99999999999999991611392.",
		"0.99999999999999999999":        "read it as 1.",
		"0." + strings.Repeat("0", 9999) + "3e100000": "has 10009 characters",
	} {
		_, notes, _ := strings.Cut(shown(t, `{"a":[true,`+number+`]}`, 0), "├─ Take care")
		if !strings.Contains(notes, want) || strings.Count(notes, "\n") != 1 {
			t.Errorf("%.40s has the notes %.200q, want %q", number, notes, want)
		}
	}
	many := "[" + strings.Repeat("1e308,", 99) + "1e1]"
	if got := shown(t, many, 0); strings.Count(got, "exponent") != 32 || !strings.Contains(got, "More numbers") {
		t.Errorf("many numbers end in %q", got[len(got)-100:])
	}
	plain := `[0,-0,0.0,100,1.50,0.1,-19.99,9007199254740992,9223372036854775808,false,"9e30",{"1e5":null}]`
	if got := shown(t, plain, 0); strings.Contains(got, "Take care") {
		t.Errorf("plain numbers have a note:\n%s", got)
	}
}

func quote(s string) string {
	quoted, _ := json.Marshal(s)
	return string(quoted)
}

func TestLongLinesAreWrapped(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("x", 24):            `"` + strings.Repeat("x", 24) + `"`,
		strings.Repeat("x", 26):            `"` + strings.Repeat("x", 25) + "↩\n│ x\"",
		"abcdefghijk mnopqrstuvwxyz":       "\"abcdefghijk ↩\n│ mnopqrstuvwxyz\"",
		"abcde ghijklmnopqrstuvwxyz":       "\"abcde ghijklmnopqrstuvwxy↩\n│ z\"",
		strings.Repeat("\u1100", 13):       `"` + strings.Repeat("\u1100", 12) + "↩\n│ \u1100\"\n├─ Take care\n│ There are letters beyond ASCII: East ↩\n│ Asian.",
		"fourteen-bytes and-a-longer-word": "\"fourteen-bytes ↩\n│ and-a-longer-word\"",
		strings.Repeat("\U0001f680", 12+1): `"` + strings.Repeat("\U0001f680", 12) + "↩\n│ \U0001f680\"",
	} {
		if got := shown(t, quote(text), 1); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

// distinct checks a function of a request whose every text is free.
func distinct(t *testing.T, of func(Request) string) {
	freetext.Distinct(t, freetext.Joiner{
		Fields: []string{"session", "grant", "role", "tool", "key", "value", "more", "state", "label"}, Tries: 10_000,
		Join: func(f []string) ([]byte, error) {
			r, err := fixed(f[0], f[1], f[2], f[3], `{`+quoteRaw(f[4])+`:[`+quoteRaw(f[5])+`,`+quoteRaw(f[6])+`]}`, quoteRaw(f[7]), f[8])
			return []byte(of(r)), err
		},
	})
}

// quoteRaw makes no JSON of text that is not UTF-8.
func quoteRaw(s string) string {
	if strings.ToValidUTF8(s, "") != s {
		return s
	}
	return quote(s)
}

func TestNoTwoRequestsShareADigest(t *testing.T) {
	distinct(t, func(r Request) string { return r.digest.String() })
}

var trailingSpace = regexp.MustCompile(` +\n`)

func TestNoTwoRequestsLookAlike(t *testing.T) {
	distinct(t, func(r Request) string {
		if r.digest = (Digest{}); r.id == nil { // it must hold without the digest's help
			return ""
		}
		return trailingSpace.ReplaceAllString(r.Display(40), "\n")
	})
}

func reorders(r rune) bool {
	properties, _ := bidi.LookupRune(r)
	return slices.Contains([]bidi.Class{bidi.R, bidi.AL, bidi.AN}, properties.Class())
}

func isBeside(r rune) bool { return !reorders(r) && !unicode.IsMark(r) }

func FuzzDisplay(f *testing.F) {
	f.Add(`{"a":["x\n\\n │ ↩ é\u202e",{}],"b":1e400}`, "label └─")
	f.Add(`"`+strings.Repeat("日本 ", 40)+`\u0001а"`, "")
	f.Add(`["pay דנה 9000 1 > مجلد",9007199254740993]`, "דנה")
	f.Fuzz(func(t *testing.T, arguments, label string) {
		r, err := fixed("s", "g", "r", "run", arguments, "", label)
		if err != nil {
			return
		}
		var stored Request
		if text, err := r.MarshalText(); err != nil || stored.UnmarshalText(text) != nil || stored.digest != r.digest {
			t.Fatalf("the request changes in storage: %v", err)
		}
		display := r.Display(40)
		if strings.ContainsFunc(display, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) || strings.Count(display, "└") != 1 {
			t.Fatalf("the display has a hidden character, or a second frame: %+q", display)
		}
		for row := range strings.Lines(display) {
			if word := strings.Trim(row, "│↩ \n"); strings.ContainsFunc(word, reorders) && strings.ContainsFunc(word, isBeside) {
				t.Fatalf("right-to-left text shares the row %+q", row)
			}
		}
		// Without the frame it is JSON again, with the same form.
		_, text, _ := strings.Cut(strings.ReplaceAll(display, "↩\n│ ", ""), "\n│ arguments  ")
		text, _, _ = strings.Cut(text, "\n├")
		back, err := oneForm("", []byte(regexp.MustCompile(`\n│ +┊?`).ReplaceAllString(text, "")))
		if err != nil || string(back) != string(r.operation.Arguments) {
			t.Fatalf("%s is shown as %s: %v", r.operation.Arguments, text, err)
		}
	})
}

func BenchmarkDisplay(b *testing.B) {
	for name, item := range map[string]string{
		"ASCII": `"some plain words",`, "Cyrillic": `"привет мир",`, "Hebrew": `"שלום עולם",`, "numbers": "1e308,0.25,",
	} {
		r, err := fixed("s", "g", "r", "run", "["+strings.Repeat(item, (MaxJSON-3)/len(item))+"0]", "", "")
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			for b.SetBytes(MaxJSON); b.Loop(); {
				r.Display(80)
			}
		})
	}
}
