package terminal

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/vt"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = controlproto.Size{Cols: 20, Rows: 4}

func render(output string, readSize int) (text, grid string) {
	s := newScreen(small, func([]byte) {})
	defer s.close()
	f := newFilter(s)
	for chunk := range slices.Chunk([]byte(output), readSize) {
		text += string(f.write(chunk))
	}
	return text, s.snapshot().Text
}

var filterCases = []struct{ name, output, text, grid string }{
	{"colour", "a\x1b[1;31mb\x1b[0m\r\nc", "ab\nc", "ab\nc"},
	{"title", "a\x1b]0;hidden\ab", "ab", "ab"},
	{"title with 0x9C inside a character", "a\x1b]0;✳ hidden\x1b\\b", "ab", "ab"},
	{"title of screen", "a\x1bkhidden\x1b\\b", "ab", "ab"},
	{"clipboard", "a\x1b]52;c;aGlkZGVu\ab", "ab", "ab"},
	{"APC with text", "a\x1b_é hidden\x1b\\b", "ab", "ab"},
	{"DCS", "a\x1bP1$qhidden\x1b\\b", "ab", "ab"},
	{"C1", "a\u009d0;hidden\u009c\u009b31mb", "ab", "ab"},
	{"quote encoded twice", "aâ\u0080\u009d.\r\nbâ\u0080\u0098.\r\nc", "aâ\nbâ\nc", "aâ\nbâ\nc"},
	{"line break in a string", "\u009d\aa\x1b]52;c;aGlk\r\nZGVu\ab", "ab", "ab"},
	{"marks after an erasure", "a\x1b[K" + strings.Repeat("\u0301", 40) + "9b", "a" + strings.Repeat("\u0301", 40) + "9b", "a\ufffd9b"},
	{"unterminated", "a\x1b]0;hidden", "a", "a"},
	{"cut character before a sequence", "\xe2\x1b]0;hidden\ab", "\ufffdb", "\ufffdb"},
	{"wide and joined", "日本e\u0301", "日本e\u0301", "日本e\u0301"},
	{"progress", "10%\r100%\r\n", "10%\n100%\n", "100%"},
	{"moves", "abc\x1b[2;3Hd\x1b[1;2H\x1b[K", "abcd", "a\n  d"},
	{"other screen", "a\x1b[?1049hb\x1b[?1049lc", "abc", "ac"},
	{"margin past the grid", "a\x1b[1;999r\x1b[9B\nb\x1b[T", "a\nb", ""},
	{"endless cluster", "a" + strings.Repeat("\u0301", 99), "a" + strings.Repeat("\u0301", 99), "\ufffd"},
}

func TestFilter(t *testing.T) {
	for _, c := range filterCases {
		for _, readSize := range []int{1, 2, 3, 4096} {
			if text, grid := render(c.output, readSize); text != c.text || grid != c.grid {
				t.Errorf("%s, in reads of %d: got %q and %q, want %q and %q", c.name, readSize, text, grid, c.text, c.grid)
			}
		}
	}
}

func FuzzFilter(f *testing.F) {
	if len(filterCases) == 0 {
		f.Fatal("no seeds")
	}
	for i, c := range filterCases {
		f.Add(c.output, uint8(i))
	}
	f.Fuzz(func(t *testing.T, output string, readSize uint8) {
		text, grid := render(output, len(output)+1)
		if cutText, cutGrid := render(output, int(readSize)+1); cutText != text || cutGrid != grid {
			t.Errorf("whole: %q and %q; cut: %q and %q", text, grid, cutText, cutGrid)
		}
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(text+grid) || strings.ContainsFunc(text+grid, control) {
			t.Errorf("not plain text: %q and %q", text, grid)
		}

		s := newScreen(small, func([]byte) {})
		defer s.close()
		filter := newFilter(s)
		for _, size := range []controlproto.Size{{Cols: 1 + uint16(readSize%32), Rows: 1 + uint16(readSize/32)}, small} {
			filter.write([]byte(output))
			s.resize(size)
			if got := s.snapshot(); strings.Count(got.Text, "\n") >= int(size.Rows) || got.CursorRow > int(size.Rows) || got.CursorCol > int(size.Cols) {
				t.Errorf("outside the grid: %+v", got)
			}
		}
	})
}

func TestSkippedLinesDoNotShow(t *testing.T) {
	starts := rapid.SampledFrom([]string{"", "\x1b[3;5H", "x\r\ny\r\nz\x1b[H", "\x1b[2;4r", "\x1b[2;3r", "\x1b[?7l"})
	lines := rapid.SliceOfN(rapid.StringMatching(`([a-c日]{0,25}(\r|\n|\t|\x1b\[K)?){0,2}`), 10, 40)
	rapid.Check(t, func(t *rapid.T) {
		output := starts.Draw(t, "start") + strings.Join(lines.Draw(t, "lines"), "\r\n")
		plain := vt.NewEmulator(int(small.Cols), int(small.Rows))
		_, _ = plain.WriteString(output)
		if _, grid := render(output, 4096); grid != strings.TrimRight(plain.String(), "\n") {
			t.Fatalf("got %q, want %q", grid, plain.String())
		}
	})
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc) //nolint:gosec // far below 2^63
}

func TestMemoryIsBounded(t *testing.T) {
	for name, c := range map[string]struct {
		start string
		times int
		piece func(int) string
	}{
		"unterminated string": {"\x1b]0;", 2000, func(int) string { return strings.Repeat("x", 1000) }},
		"endless parameters":  {"\x1b[", 2000, func(int) string { return strings.Repeat("9;", 500) }},
		"new modes":           {"", 50000, func(i int) string { return fmt.Sprintf("\x1b[?%dh", i+3000) }},
		"links":               {"", 80, func(i int) string { return fmt.Sprintf("\x1b]8;;%030000d\ax", i) }},
		"clusters":            {"", 80, func(int) string { return "x" + strings.Repeat("\u0301", 15000) }},
		"repeats":             {"x", 10, func(int) string { return "\x1b[2000000000b\x1b[2000000000I" }},
		"scrolling":           {"", 3000, func(int) string { return "0123456789012345678\r\n\x1b[C" }},
		"the other screen":    {"\x1b[?1049h", 3000, func(int) string { return "0123456789012345678\r\n\x1b[C" }},
		"after a reset":       {"\x1bc", 3000, func(int) string { return "0123456789012345678\r\n\x1b[C" }},
	} {
		s := newScreen(small, func([]byte) {})
		f := newFilter(s)
		f.write([]byte(c.start))
		before := heap()
		for i := range c.times {
			f.write([]byte(c.piece(i)))
		}
		if grown := heap() - before; grown > 512<<10 {
			t.Errorf("%s: the heap grew by %d bytes", name, grown)
		}
		runtime.KeepAlive(f)
		s.close()
	}
}

func TestShrinkingKeepsTheNewestRows(t *testing.T) {
	s := newScreen(small, func([]byte) {})
	defer s.close()
	newFilter(s).write([]byte("1\r\n2\r\n3\r\n4"))
	s.resize(controlproto.Size{Cols: 5, Rows: 2})
	if got := s.snapshot(); got.Text != "3\n4" || got.CursorRow != 2 || got.CursorCol != 2 {
		t.Errorf("got %+v", got)
	}
}

func TestOutputKeepsTheEnd(t *testing.T) {
	var o Output
	for range 200 {
		o.Append([]byte(strings.Repeat("日", 10000)))
	}
	for cursor, want := range map[int64]struct {
		size int
		lost bool
	}{0: {Kept / 3 * 3, true}, o.End() - 6: {6, false}, o.End() - 5: {3, false}, o.End(): {0, false}} {
		span, err := o.Since(cursor)
		if err != nil || len(span.Text) != want.size || span.Lost != want.lost || !utf8.Valid(span.First(4).Text) {
			t.Errorf("since %d: %d bytes, lost=%t, %v", cursor, len(span.Text), span.Lost, err)
		}
	}
	if _, err := o.Since(o.End() + 1); err == nil || cap(o.text) > 3*Kept {
		t.Errorf("past the end: %v; the buffer holds %d bytes", err, cap(o.text))
	}
}
