package wire

import (
	"fmt"
	"math"
	"testing"
)

func TestCheckText(t *testing.T) {
	for text, want := range map[string]string{
		"ab": "", " ~": "", "\ufffd": "", "\u00a0": "", "abcd": "",
		"a":        "must be 2 to 4 bytes long",
		"abcde":    "must be 2 to 4 bytes long",
		"é\xff":    "must be UTF-8, and byte 2 is not",
		"a\x1f":    "must have no control character, and byte 1 is one",
		"\x7fa":    "must have no control character, and byte 0 is one",
		"ab\u009f": "must have no control character, and byte 2 is one",
	} {
		if got := message(CheckText(text, 2, 4)); got != want {
			t.Errorf("CheckText(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestParseDigits(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "090": 90, "9223372036854775807": math.MaxInt64} {
		if got, ok := ParseDigits(text); !ok || got != want {
			t.Errorf("ParseDigits(%q) = %d, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "/", ":", "+1", "-0", "1_0", "９", "9223372036854775808", "18446744073709551617"} {
		if _, ok := ParseDigits(text); ok {
			t.Errorf("ParseDigits took %q", text)
		}
	}
}

// A text that was cut must still be too long, or it could pass for a shorter one.
func TestUnmarshalCutsOneBytePastTheLimit(t *testing.T) {
	length := func(s string) (int, error) { return len(s), nil }
	for size, want := range map[int]int{MaxValue: MaxValue, MaxValue + 1: MaxValue + 1, 1 << 20: MaxValue + 1} {
		var got int
		if err := Unmarshal(&got, make([]byte, size), length); err != nil || got != want {
			t.Errorf("of %d bytes, the parser saw %d, want %d: %v", size, got, want, err)
		}
	}
}

func TestBase64HasOneSpelling(t *testing.T) {
	if got, ok := URL.AppendDecode([]byte("x"), []byte("-_8")); !ok || string(got) != "x\xfb\xff" {
		t.Errorf("got %q, %t", got, ok)
	}
	for enc, texts := range map[Base64][]string{
		URL: {"-_9", "-_8=", "+/8", "-_\r8", "-_8\n", "\r\n\r\n", "AAAA=", "AAA="},
		Std: {"+/9=", "+/8", "-_8=", "+/\r8=", "+/8=\n"},
	} {
		for _, text := range texts {
			if _, ok := enc.Decode(text); ok {
				t.Errorf("took %q", text)
			}
		}
	}
}

func TestReader(t *testing.T) {
	for text, want := range map[string]string{
		`{"s":"a","n":1}`: "a 1 ",
		" \t\r\n{ \"n\" : -0.5E+1 , \"s\" : \"\" } ": "-0.5E+1  ",
		`{"\u0073":"\"\\\/\b\f\n\r\t","n":1e-9}`:     "control \"\\/\b\f\n\r\t 1e-9 ",
		`{"s":"é\u00E9\ud83e\udd8a\ufffd","n":90}`:   "éé🦊\ufffd 90 ",
		"{\"s\":\"\x7f\",\"s\":\"\u009f\"}":          "control \x7f control \u009f ",
		`{"b":true,"b":false}`:                       "true false ",
		`{"r":[{"a":"]\"},"},1] ,"r":null}`:          `[{"a":"]\"},"},1] null `,
		`{"r":1]`:                                    "byte 6: want a comma or a closing bracket",
		`{}`:                                         "",

		``:                     "byte 0: want an object",
		`{"s":"" "n":1}`:       "byte 8: want a comma or a closing bracket",
		`{"s" ""}`:             "byte 5: want a colon",
		`{"s":null}`:           "byte 5: want a string",
		`{"b":True}`:           "byte 5: want true or false",
		`{"s":"","n":1,}`:      "byte 14: want a string",
		"{\"s\":\"\x1f\"}":     "byte 6: a control character must be escaped",
		"{\"s\":\"\x80\"}":     "byte 6: invalid UTF-8",
		`{"s":"\x0041"}`:       "byte 6: invalid escape or lone surrogate",
		`{"s":"\u+041"}`:       "byte 6: invalid escape or lone surrogate",
		`{"s":"\u004`:          "byte 6: invalid escape or lone surrogate",
		`{"s":"\u0041`:         "byte 12: the string is not closed",
		`{"s":"\ud800\u0041"}`: "byte 6: invalid escape or lone surrogate",
		`{"s":"\udc00\ud800"}`: "byte 6: invalid escape or lone surrogate",
		`{"n":"1"}`:            "byte 5: want a number",
		`{"n":01}`:             "byte 5: want a number",
		`{"n":01.5}`:           "byte 5: want a number",
		`{"n":01e5}`:           "byte 5: want a number",
		`{"r":1 ,"n":2}`:       "1 2 ",
		`{"n":-}`:              "byte 5: want a number",
		`{"n":1.}`:             "byte 5: want a number",
		`{"n":.5}`:             "byte 5: want a number",
		`{"n":1e+}`:            "byte 5: want a number",
	} {
		got := walk(text)
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

// walk reads an object whose keys say what each value is.
func walk(s string) (values string) {
	more, i, fault := Open(s, 0, '{')
	for ; more; more, i, fault = More(s, i, '{') {
		var key, value string
		switch key, i, fault = ReadKey(s, i); key {
		case "s":
			value, i, fault = ReadString(s, i)
		case "n":
			value, i, fault = ReadNumber(s, i)
		case "b":
			value, i, fault = ReadBool(s, i)
		case "r":
			value, i = ReadRaw(s, i)
		}
		if fault.Fatal() {
			break
		}
		if fault == HasControl {
			values += "control "
		}
		values += value + " "
	}
	if fault != 0 {
		return fmt.Sprintf("byte %d: %v", i, fault)
	}
	return values
}

func TestQuote(t *testing.T) {
	const text, quoted = "<é \"\\\x1f\u2028\u2029", `"<é \"\\\u001f\u2028\u2029"`
	if got := string(AppendQuote(nil, text)); got != quoted {
		t.Errorf("got %s, want %s", got, quoted)
	}
	for text, want := range map[string]string{"é\u2028é": `"é\u2028é"`, "é\u2029é": `"é\u2029é"`, "é\"é": `"é\"é"`} {
		quoted, lines := string(AppendQuote(nil, text)), string(AppendLines(nil, text))
		if quoted != want || lines != want {
			t.Errorf("got %s and %s, want %s", quoted, lines, want)
		}
	}
	if got, want := string(QuoteVisible("é\x7f\u202e\U000e0041")), `"é\u007f\u202e\udb40\udc41"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestAppendASCII(t *testing.T) {
	const want = `x "~\u007f\u00e9\ud83e\udd8a\ufffd"`
	if got := AppendASCII([]byte("x "), "\"~\x7fé🦊\xff\""); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
