package terminal

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
)

func admit(t *testing.T, d *Display) (view *View, bearer string) {
	book := grant.NewBook(grant.Config{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(book.Close)
	_, secret, _ := book.Mint(t.Context(), controlproto.Grant{Scopes: controlproto.Observe})
	g, err := book.Authenticate(t.Context(), secret)
	if err != nil {
		t.Fatal(err)
	}
	d.AddGrant(g, secret)
	view, _ = d.View(g)
	return view, secret.Reveal()
}

func all(view *View) string {
	span, _ := view.Since(0)
	return string(span.Text)
}

func TestViewBeginsAtTheScreen(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{"secret\r\n\x1b[H\x1b[2J$ ", "ls", "$ ls"},
		{"secret\r\n1\r\n2\r\n3\r\n", "4", "1\n2\n3\n4"},
		{"secret\r\x1b[K", "x", "\nx"},
		{"secret\x1b[2J", "\bx", "      \nx"},
		{"secret\x1b[?1049h\x1b[Htop", "", "top"},
		{"a\x1b]0;title\r\nsecret", "\x1b[mb", "a\nb"},
		{"a\tb\r\n", "c", "a b\nc"},
		{strings.Repeat("x", 30), "y", strings.Repeat("x", 30) + "y"},
	} {
		d := NewDisplay(small, nil)
		d.Draw([]byte(c.before))
		view, _ := admit(t, d)
		if d.Draw([]byte(c.after)); all(view) != c.want {
			t.Errorf("%q, then %q: got %q, want %q", c.before, c.after, all(view), c.want)
		}
	}
}

func TestCorrectionFollowsWhatWasRead(t *testing.T) {
	d := NewDisplay(small, nil)
	view, _ := admit(t, d)
	for _, keys := range []string{"$ lx", "\b\x1b[Ks", " -l\r\n"} {
		d.Draw([]byte(keys))
		all(view)
	}
	if got := all(view); got != "$ lx\n$ ls -l\n" {
		t.Errorf("got %q", got)
	}
}

func TestUnclosedStringTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := NewDisplay(small, nil)
		view, _ := admit(t, d)
		d.Draw([]byte("\x1b]52;c;"))
		for range 10 { // a slow transfer
			d.Draw([]byte(strings.Repeat("QUFB", 19) + "\r\nQUFB"))
			time.Sleep(stringTimeout / 2)
		}
		d.Draw([]byte("\aa\x1b]0;title\r\nb\r\n"))
		time.Sleep(2 * stringTimeout)
		if d.Draw([]byte("c")); all(view) != "a\nb\nc" {
			t.Errorf("got %q", all(view))
		}
	})
}

func TestBearersAreRedacted(t *testing.T) {
	for name, show := range map[string]func(bearer string) []string{
		"wrapped":  func(b string) []string { return []string{"B=" + b + "\r\n"} },
		"coloured": func(b string) []string { return []string{b[:2] + "\x1b[1m" + b[2:30] + "\x1b[m" + b[30:]} },
		"wrapped by readline": func(b string) []string {
			return []string{strings.Repeat(".", 19) + b[:1] + " \r" + b[1:21] + " \r" + b[21:]}
		},
		"in a box": func(b string) []string {
			return []string{"│" + b[:18] + "│\r\n│" + b[18:36] + "│\r\n│" + b[36:]}
		},
		"beside a pane": func(b string) []string {
			return []string{
				"a | b " + b[:8] + "│one\r\n" + b[8:22] + "│two\r\n" + b[22:36] + "│six\r\n" + b[36:50] + "│ten",
			}
		},
		"in a table": func(b string) []string {
			return []string{
				"|語|" + b[:15] + "|\r\n", "|ab|" + b[15:25] + "|x|\r\n", "|cd|" + b[25:40] + "|\r\n",
				"|ef|" + b[40:],
			}
		},
		"typed":                func(b string) []string { return strings.Split(b, "") },
		"cut short":            func(b string) []string { return []string{b[:50] + " ..."} },
		"without its start":    func(b string) []string { return []string{b[5:]} },
		"cropped at both ends": func(b string) []string { return []string{"| " + b[4:50] + " |"} },
		"scrolled halfway":     func(b string) []string { return []string{b + "\r\n\n"} },
		"corrected":            func(b string) []string { return []string{b[:15] + "x", "\b" + b[15:]} },
		"of another session":   func(string) []string { return []string{controlproto.NewBearer().Reveal()} },
	} {
		d := NewDisplay(small, nil)
		view, bearer := admit(t, d)
		pieces, seen := show(bearer), ""
		for _, piece := range pieces {
			d.Draw([]byte(piece))
			seen += all(view) + " " + d.Screen().Text + " "
		}
		late, _ := admit(t, d)
		seen += all(late)
		if strings.ContainsFunc(seen, func(r rune) bool { return r != 'B' && r < utf8.RuneSelf && base32[r] != 0 }) ||
			!strings.Contains(seen, "********") {
			t.Errorf("%s: %q shows as %q", name, pieces, seen)
		}
	}
}

func TestOtherTextIsNotRedacted(t *testing.T) {
	for _, output := range []string{
		"gw_IP=10.0.0.1", "nat_gw_A  UP  RUNNING", "gw_ ABCDEFGHIJKL", "gw_default", "gw_SETTINGS\nPATH\nHOME",
		strings.Repeat("ABC234", 10),
	} {
		d := NewDisplay(controlproto.Size{}, nil)
		view, _ := admit(t, d)
		if d.Draw([]byte(strings.ReplaceAll(output, "\n", "\r\n"))); all(view) != output || d.Screen().Text != output {
			t.Errorf("%q shows as %q and %q", output, all(view), d.Screen().Text)
		}
	}
}

func FuzzRedactor(f *testing.F) {
	f.Add("gw_A\n", "B", uint8(20))
	f.Add("ggw", "*", uint8(1))
	const bearer = "gw_ABCDEFGHIJKLMNOPQRSTUVWXYZ234567ABCDEFGHIJKLMNOPQRST"
	f.Fuzz(func(t *testing.T, before, after string, wrapAt uint8) {
		i := int(wrapAt) % len(bearer)
		text := redactWhole([]byte(before+bearer[:i]+" \n"+bearer[i:]+after), nil)
		shown := text[len(before) : len(text)-len(after)]
		if slices.ContainsFunc(shown, func(b byte) bool { return base32[b] != 0 }) {
			t.Errorf("got %q", text)
		}
	})
}

// Whatever stands in the other pane, and however narrow the bearer's is.
func FuzzRedactColumns(f *testing.F) {
	f.Add("other", uint8(20), uint8(3), true)
	f.Add("A|gw_|", uint8(0), uint8(0), false)
	const bearer = "gw_ABCDEFGHIJKLMNOPQRSTUVWXYZ234567ABCDEFGHIJKLMNOPQRST"
	f.Fuzz(func(t *testing.T, other string, width, indent uint8, onLeft bool) {
		other = strings.ReplaceAll(other, "\n", "")
		var text []byte
		var places []int
		for piece := range slices.Chunk([]byte(strings.Repeat(".", int(indent))+bearer), 1+int(width)) {
			if !onLeft {
				text = append(text, other+"│"...)
			}
			for _, b := range piece {
				places, text = append(places, len(text)), append(text, b)
			}
			if onLeft {
				text = append(text, "│"+other...)
			}
			text = append(text, '\n')
		}
		text = redactWhole(text, nil)
		if slices.ContainsFunc(places, func(i int) bool { return base32[text[i]] != 0 }) {
			t.Errorf("got %q", text)
		}
	})
}

func BenchmarkDraw(b *testing.B) {
	for name, line := range map[string]string{
		"plain":   "web-1  : 12:00:01 INFO GET /api/items/42 took 3 ms, status 200\r\n",
		"borders": "web-1  | 12:00:01 INFO GET /api/items/42 took 3 ms, status 200\r\n",
	} {
		b.Run(name, func(b *testing.B) {
			d, output := NewDisplay(controlproto.Size{}, nil), []byte(strings.Repeat(line, 250))
			b.SetBytes(int64(len(output)))
			for b.Loop() {
				d.Draw(output)
			}
		})
	}
}

func TestViewKeepsTheEnd(t *testing.T) {
	d := NewDisplay(small, nil)
	view, _ := admit(t, d)
	follower := view.Follow()
	defer follower.Close()
	_, _ = follower.Since(0)
	line := []byte(strings.Repeat("日", 10000))
	for range 100 {
		d.Draw(line)
	}
	for cursor, want := range map[int64]int{0: MaxHistory / 3 * 3, d.End() - 6: 6, d.End() - 5: 3, d.End(): 0} {
		span, err := view.Since(cursor)
		if err != nil || len(span.Text) != want || !utf8.Valid(span.To(span.Start()+4).Text) {
			t.Errorf("since %d: %d bytes, %v", cursor, len(span.Text), err)
		}
	}
	if span, _ := follower.Since(0); span.Start() != 0 {
		t.Errorf("the follower lost %d bytes", span.Start())
	}
	for line := []byte(strings.Repeat("x", 1<<16)); d.End() < 3*MaxBacklog; {
		d.Draw(line)
	}
	if _, err := view.Since(d.End() + 1); err == nil || cap(d.text) > 2*MaxBacklog {
		t.Errorf("past the end: %v; the buffer holds %d bytes", err, cap(d.text))
	}
}
