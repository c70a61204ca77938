package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"go.uber.org/goleak"

	"github.com/grantwire/grantwire/controlproto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = controlproto.Size{Cols: 20, Rows: 4}

func render(size controlproto.Size, output string, readSize int) (text, grid string) {
	d := NewDisplay(size, func(string) {})
	for chunk := range slices.Chunk([]byte(output), readSize) {
		d.Draw(chunk)
	}
	d.EndOutput()
	d.End()
	return string(d.text), d.Screen().Text
}

var emulatorCases = []struct{ name, output, text, grid string }{
	{"colour", "a\x1b[1;31mb\x1b[0m\r\nc", "ab\nc", "ab\nc"},
	{"title", "a\x1b]0;hidden\ab", "ab", "ab"},
	{"title of two lines", "a\x1b]0;hid\r\nden\x1b\\b", "ab", "ab"},
	{"title with 0x9C inside a character", "a\x1b]0;✳ hidden\x1b\\b", "ab", "ab"},
	{"title of screen", "a\x1bkhidden\x1b\\b", "ab", "ab"},
	{"clipboard", "a\x1b]52;c;aGlkZGVu\ab", "ab", "ab"},
	{"APC with text", "a\x1b_é hidden\x1b\\b", "ab", "ab"},
	{"DCS", "a\x1bP1$qhidden\x1b\\b", "ab", "ab"},
	{"C1 begins nothing", "a\u009d0;b\u009c\u009b31mc", "a0;b31mc", "a0;b31mc"},
	{"C1 ends a string", "a\x1b]0;hidden\u009cb", "ab", "ab"},
	{"words encoded twice", "â\u0080\u009caâ\u0080\u009d b â\u0080\u0098câ\u0080\u0099", "âaâ b âcâ", "âaâ b âcâ"},
	{"unclosed control sequence", "\x1b[\r\n1\r\n2\r\n3", "\n\n2\n3", "\n\n2\n3"},
	{"corrected beside a pane", "\x1b[5G│b\r\n\x1b[Aax\bc", "│b\nac", "ac  │b"},
	{"quote encoded twice", "aâ\u0080\u009d.\r\nbâ\u0080\u0098.\r\nc", "aâ.\nbâ.\nc", "aâ.\nbâ.\nc"},
	{"line break in a string", "\u009d\aa\x1b]52;c;aGlk\r\nZGVu\ab", "ab", "ab"},
	{"unclosed", "a\x1b]0;hidden", "a", "a"},
	{"unclosed before lines", "a\x1b]0;hidden\r\nb\r\nc", "a\nb\nc", "a"},
	{"unclosed before a colour", "a\x1b]0;hidden\r\nb\r\n\x1b[mc", "a\nb\nc", "ac"},
	{"unclosed in a line with colour", "a\x1b]0;hidden\r\nb\x1b[mc", "a\nbc", "ac"},
	{"unclosed clipboard", "a\x1b]52;c;QQ\r\n" + strings.Repeat("QUFB", 19) + "\r\nb", "a\nb", "a"},
	{"cut character before a sequence", "\xe2\x1b]0;hidden\ab", "\ufffdb", "\ufffdb"},
	{"wide and joined", "日本e\u0301", "日本e\u0301", "日本e\u0301"},
	{
		"endless marks", "a" + strings.Repeat("\u0301", 99), "a" + strings.Repeat("\u0301", 30),
		"a" + strings.Repeat("\u0301", 30),
	},
	{"line drawing", "\x1b(0lqk\x1b(Bq\x1b)0\x0ex\x0fx", "┌─┐q│x", "┌─┐q│x"},
	{"wrapped", strings.Repeat("x", 19) + "語y", strings.Repeat("x", 19) + "語y", strings.Repeat("x", 19) + "\n語y"},
	{"tabs", "a\tb\r\n\tc", "a\tb\n\tc", "a       b\n        c"},
	{"progress", "10%\r100%\r\n", "10%\n100%\n", "100%"},
	{"progress by column", "10%\x1b[2K\x1b[G100%", "10%\n100%", "100%"},
	{"backspace", "rm -rx\bf", "rm -rf", "rm -rf"},
	{"backspace alone", "abc\b\b\r\n", "abc\n", "abc"},
	{"rubbed out", "$ lx\b \b\b \b\r\n", "$ \n", "$"},
	{"erased by a line editor", "語語\b\b\x1b[Kx", "語x", "語x"},
	{"inserted by a line editor", "eho\b\b\x1b[@c\r\n", "echo\n", "echo"},
	{"overstruck", "_\ba_\bbc\bc", "abc", "abc"},
	{"moves", "abc\x1b[2;3Hd\x1b[1;2H\x1b[K", "abc\nd", "a\n  d"},
	{"moves along the row", "a\x1b[Cb\x1b[6Gc\r\n\x1b[2Cd", "a b  c\n  d", "a b  c\n  d"},
	{"other screen", "a\x1b[?1049hb\x1b[?1049lc", "a\nb\nc", "ac"},
	{"concealed", "a\x1b[1;8mhid語\u0301\x1b[28mb\x1b[8mx\x1b[mc", "a     b c", "a     b c"},
	{"concealed, saved and restored", "a\x1b[8m\x1b7\x1b[m\x1b8hidden", "a", "a"},
	{"colours with an 8", "\x1b[38;5;8ma\x1b[48;2;8;8;8mb\x1b[38:5:8mc\x1b[>4;8md\x1b[38;5;1;8me", "abcd", "abcd"},
	{"tags", "a\U000e0068\U000e0069\U000e0100b", "ab", "ab"},
}

func TestEmulator(t *testing.T) {
	for _, c := range emulatorCases {
		for _, readSize := range []int{1, 2, 3, 4096} {
			if text, grid := render(small, c.output, readSize); text != c.text || grid != c.grid {
				t.Errorf("%s, in reads of %d: got %q and %q, want %q and %q",
					c.name, readSize, text, grid, c.text, c.grid)
			}
		}
	}
}

// Both tmux 3.3a and xterm.js show these screens.
func TestRecordedScreens(t *testing.T) {
	file, err := os.ReadFile("testdata/screens.ndjson")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(file) {
		var c struct{ Name, Text, Screen string }
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		if _, grid := render(controlproto.Size{}, c.Text, 7); grid != c.Screen {
			t.Errorf("%s: got %q, want %q", c.Name, grid, c.Screen)
		}
	}
}

func FuzzEmulator(f *testing.F) {
	if len(emulatorCases) == 0 {
		f.Fatal("no seeds")
	}
	for i, c := range emulatorCases {
		f.Add(c.output, uint8(i))
	}
	f.Add("\x1b[2;3r\x1b[?6h\x1b7語語\x1b[4h\x1b[?7l\x1b[?1049h\x1b[2@\x1b[P\x1b[3X\x1b[L\x1bM\x1b8x\x1b[9b\x1b#8\x1b[Z\x1bH", uint8(34))
	f.Fuzz(func(t *testing.T, output string, readSize uint8) {
		text, grid := render(small, output, len(output)+1)
		if _, cutGrid := render(small, output, int(readSize)+1); cutGrid != grid {
			t.Errorf("whole: %q; in pieces: %q", grid, cutGrid)
		}
		hidden := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' || isTag(r) }
		if !utf8.ValidString(text+grid) || strings.ContainsFunc(text+grid, hidden) {
			t.Errorf("not plain text: %q and %q", text, grid)
		}

		e := newEmulator(small, func(string) {})
		for _, size := range []controlproto.Size{
			{Cols: 1 + uint16(readSize%32), Rows: 1 + uint16(readSize/32)}, small, small,
		} {
			e.write([]byte(output))
			e.resize(size)
			checkGrid(t, e, size)
		}
	})
}

func checkGrid(t *testing.T, e *emulator, size controlproto.Size) {
	tooWide := func(r row) bool { return len(r.cells) > e.cols || len(r.cells) > 0 && r.cells[0] == rightHalf }
	if e.size() != size || e.y >= len(e.rows) || e.x > e.cols || slices.ContainsFunc(e.rows, tooWide) {
		t.Fatalf("outside the grid: %+v", e.snapshot(e.plainText()))
	}
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // far below 2^63
}

func TestMemoryIsBounded(t *testing.T) {
	for name, c := range map[string][2]string{
		"unclosed string":    {"\x1b]0;", "x"},
		"swallowed lines":    {"\x1b]0;", "x y\n"},
		"endless parameters": {"\x1b[", "9;"},
		"links":              {"", "\x1b]8;;http://example.com/\ax"},
		"marks":              {"x", "\u0301"},
		"one line":           {"", "x"},
		"no wrapping":        {"\x1b[?7l", "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\a\a\a\a\a\a\a\a\a\a"},
		"tabs":               {"", "\t"},
		"repeats":            {"", "x\x1b[2000000000b\x1b[2000000000I" + strings.Repeat("\a", 200)},
		"the other screen":   {"\x1b[?1049h", "0123456789012345678\r\n\x1b[C"},
	} {
		d, piece := NewDisplay(small, func(string) {}), bytes.Repeat([]byte(c[1]), 4096/len(c[1]))
		d.Draw([]byte(c[0]))
		before := heap()
		for range 1000 {
			d.Draw(piece)
		}
		if grown := heap() - before; grown > 2*MaxHistory+512<<10 {
			t.Errorf("%s: the heap grew by %d bytes", name, grown)
		}
		d.EndOutput()
	}
}

func TestResize(t *testing.T) {
	for _, c := range []struct {
		output     string
		cols, rows uint16
		want       string
	}{
		{"1\r\n2\r\n3\r\n4", 5, 2, `"3\n4" at 2,2`},
		{"0123456語89\r\n$ ", 8, 4, `"0123456\n語89\n$" at 3,3`},
		{strings.Repeat("x", 25) + "\r\n$", 30, 4, `"` + strings.Repeat("x", 25) + `\n$" at 2,2`},
		{"\x1b[20G語", 30, 4, `"` + strings.Repeat(" ", 19) + `語" at 22,1`},
		{"\x1b[?1049h0123456語89", 8, 4, `"0123456" at 8,1`},
	} {
		e := newEmulator(small, func(string) {})
		e.write([]byte(c.output))
		e.resize(controlproto.Size{Cols: c.cols, Rows: c.rows})
		s := e.snapshot(e.text())
		if got := fmt.Sprintf("%q at %d,%d", s.Text, s.CursorCol, s.CursorRow); got != c.want {
			t.Errorf("%q: got %s, want %s", c.output, got, c.want)
		}
	}
}

func TestQueries(t *testing.T) {
	var replies string
	e := newEmulator(small, func(reply string) { replies += reply })
	e.write([]byte("ab\x1b[6n\x1b[5n\x1b]11;?\x1b\\\x1b[c\x1b[21t"))
	if want := "\x1b[1;3R\x1b[0n\x1b]11;rgb:0000/0000/0000\a\x1b[?62;22c"; replies != want {
		t.Errorf("got %q, want %q", replies, want)
	}
}
