//go:build linux

package terminal

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// startShell runs an interactive bash, and waits for its prompt after setup.
func startShell(t *testing.T, setup string) session {
	s := start(t, `export TERM=xterm LC_ALL=C.UTF-8 HISTFILE= INPUTRC=/dev/null PS1='ready$ '; exec bash --norc -i`)
	s.send(nil, setup+` PS1='$((1+1))$ '`, Enter)
	s.await("2$ ")
	return s
}

// Each case is a command, and then the owner's keys, each part after the echo of the last.
func TestOwnersLineInBash(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setup string
		keys  []string
	}{
		"Ctrl-Z":                      {"", []string{"echo a", "\x1a"}},
		"Ctrl-backslash":              {"", []string{"echo a", "\x1c"}},
		"ignored Ctrl-C":              {"trap '' INT;", []string{"echo a", "\x03"}},
		"quoted Enter":                {"", []string{"echo a", "\x16\r"}},
		"Backspace to a backslash":    {"", []string{`echo a \x`, "\x7f", "\r"}},
		"Enter inside the line":       {"", []string{`echo 'a`, "\x01", "\r"}},
		"recalled line":               {`history -s "echo 'a";`, []string{"\x1b[A", "\r"}},
		"pasted lines":                {"", []string{"\x1b[200~echo 'a\r\x1b[201~", "\r"}},
		"Ctrl-U in a continuation":    {"", []string{"echo 'a\r", "b", "\x15"}},
		"Ctrl-Z in a continuation":    {"", []string{"echo 'a\r", "\x1a"}},
		"the owner's own PS2":         {"PS2='more? '", []string{"echo a \\\r"}},
		"an open quote at such a PS2": {"PS2='more? '", []string{"echo 'a\r", "b\r"}},
		"Backspace, then Ctrl-Z":      {"", []string{"echo ab", "\x7f", "\x1a"}},
		"Ctrl-backslash, then Ctrl-L": {"", []string{"echo ab", "\x1c", "\x0c"}},
		"Ctrl-Z in vi mode":           {"set -o vi;", []string{"echo ab", "\x1b", "\x1a"}},
		"Ctrl-W to a backslash":       {"PS2='more? '", []string{`echo a\ b`, "\x17", "\x08", "\r"}},
		"a backslash at the margin":   {"PS2='more? '", []string{": " + xs(74) + `\x`, "\x7f", "\r"}},
		"a quote in a long line":      {"PS2='more? '", []string{": '" + xs(100), "\r"}},
		"an open loop at such a PS2":  {"PS2='more? '", []string{"for i in 1 2", "\r"}},
		"an open $( at such a PS2":    {"PS2='more? '", []string{"echo $(ls", "\r"}},
		"a command put up to verify":  {"shopt -s histverify;", []string{"echo !!", "\r"}},
		"Ctrl-D in a line":            {"", []string{"echo ab", "\x02", "\x04"}},
		"typed ahead":                 {"", []string{"sleep 600\r", "echo 'a\r"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startShell(t, c.setup)
			s.ownerSlowly(c.keys)
			s.send(errOwnerTyping, "ls", Enter)
			if name == "ignored Ctrl-C" {
				s.owner("\r")
			} else {
				s.owner("\x03")
			}
			s.sendSoon("echo $((6*7))", Enter)
			s.await("\n42\n")
		})
	}
}

func TestOwnersFinishedCommandFreesTheKeyboard(t *testing.T) {
	t.Parallel()
	for _, keys := range [][]string{
		{`PS1="it's$ "` + "\r"}, {"echo 'a\r", "b'\r"}, {"cat <<E\r", "a\r", "E\r"}, {": 'a\r", "'\r"},
		{"echo ax", "\x7f", "\r"}, {"echo a", "\x17", "\x17"}, {"echo a ", "\x03"},
		{"for p in 'x$ '; do PS1=$(echo \"$p\"); done\r"}, {"! false\r"},
	} {
		t.Run(keys[0], func(t *testing.T) {
			s := startShell(t, "PS2='more? '")
			s.ownerSlowly(keys)
			s.sendSoon("echo $((6*7))", Enter)
			s.await("\n42\n")
		})
	}
}

func (s session) ownerSlowly(parts []string) {
	for _, keys := range parts {
		s.owner(keys)
		time.Sleep(echoTimeout)
	}
}

// sendSoon tries again while the program has yet to show that the owner is done.
func (s session) sendSoon(text string, keys ...Key) {
	s.t.Helper()
	for range 10 {
		if s.Type(s.t.Context(), Input{text, keys}) == nil {
			return
		}
	}
	s.t.Fatalf("cannot type at %q", s.Screen().Text)
}

func TestSuspendedProgramFreesTheKeyboard(t *testing.T) {
	s := startShell(t, "")
	s.send(nil, `bash -c 'stty -icanon -echo; echo $((6*7)); exec cat >/dev/null'`, Enter)
	s.await("42")
	s.owner("jj\x1b[A")
	s.owner("\x1a")
	s.await("Stopped")
	s.sendSoon("kill -9 %1; echo $((7*7))", Enter)
	s.await("49")
}

func TestHeredoc(t *testing.T) {
	s := startShell(t, "")
	s.send(nil, "echo $((6*7)); tr 'a\t' 'b-' <<END\na\ta\n\naa\nEND")
	s.await("\nEND")
	if time.Sleep(echoTimeout); strings.Contains(all(s.view), "42") {
		t.Fatal("a line ran before Enter")
	}
	s.send(nil, "", Enter)
	s.await("42\nb-b\n\nbb\n")
	s.send(nil, "cat", Enter)
	s.send(errNoPaste, "a\nb", Enter)
}

func TestEndOfInput(t *testing.T) {
	s := start(t, `echo ready; echo "got $(wc -c)."`)
	s.send(nil, xs(maxLine), "ctrl_d")
	s.send(nil, "abc", Enter, "ctrl_d")
	s.await("got 4099.")
}

// Dash leaves lines to the kernel, so it would take a Ctrl-D that a job left unread.
func TestEndOfJobInputSparesTheShell(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"bash --norc", "sh"} {
		for name, job := range map[string]string{
			"a job that reads": "cat", "a job that does not": "sleep 2", "a job in raw mode": "stty -icanon; sleep 2",
		} {
			t.Run(shell+"/"+name, func(t *testing.T) {
				s := start(t, `export HISTFILE= PS1='ready$ '; exec `+shell+` -i`)
				s.send(errNoJob, "", EndOfJobInput)
				s.send(nil, `sh -c 'echo $((6*7)); `+job+`'; stty icanon; echo $((7*7))`, Enter)
				s.await("42")
				if s.Type(t.Context(), Input{Keys: []Key{EndOfJobInput, EndOfJobInput, EndOfJobInput}}) == nil {
					t.Error("every key went in")
				}
				s.await("49")
				s.send(nil, "echo $((8*8))", Enter)
				s.await("64")
			})
		}
	}
}

func TestBackspaceErasesACharacter(t *testing.T) {
	s := start(t, `echo ready; echo "got $(head -n 1 | wc -c)."`)
	s.send(nil, "aé", "backspace", Enter)
	s.await("got 2.")
}

func TestUnclosedTitleLosesNoLine(t *testing.T) {
	t.Parallel()
	numbered := func(n int, format string) (text string) {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format, i)
		}
		return b.String()
	}
	for name, want := range map[string]string{
		"many lines":    numbered(10_000, "línea número %d\n"),
		"compact JSON":  numbered(50, `{"id":%d,"name":"`+xs(60)+"\"}\n"),
		"hashes":        numbered(50, "%064x\n"),
		"one long line": numbered(30_000, "%d,") + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "output")
			if err := os.WriteFile(file, []byte(want), 0o600); err != nil {
				t.Fatal(err)
			}
			s := start(t, `echo ready; printf '\033]0;title\n'; cat `+strconv.Quote(file))
			<-s.Done()
			if got := all(s.view); !strings.HasSuffix(got, "\n"+want) || strings.Contains(got, "title") {
				t.Errorf("got %d bytes, want %d", len(got), len(want))
			}
		})
	}
}

// newTmux returns the socket of a tmux server that ends with the test.
func newTmux(t *testing.T) (socket string) {
	if _, err := exec.LookPath("tmux"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs tmux")
	}
	dir, err := os.MkdirTemp("/tmp", "tmux") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = tmuxAt(dir+"/s", "kill-server")
		os.RemoveAll(dir)
	})
	return dir + "/s"
}

func tmuxAt(socket string, args ...string) error {
	return exec.Command("tmux", append([]string{"-S", socket}, args...)...).Run() //nolint:gosec // our own arguments
}

func TestOwnersLineWaitsInAnotherPane(t *testing.T) {
	t.Parallel()
	const shell = `'PS1="ready$ " exec bash --norc'`
	for name, c := range map[string]struct{ other, away, back string }{
		"next pane":   {"splitw -dh cat", "\x02o", "\x02o"},
		"arrows":      {"splitw -dhb " + shell, "\x02\x1b[D", "\x02\x1b[C"},
		"next window": {"neww -d cat", "\x02n", "\x02p"},
		"the mouse":   {"splitw -dh cat", "\x1b[<0;60;5M\x1b[<0;60;5m", "\x1b[<0;9;5M\x1b[<0;9;5m"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, `export TERM=xterm LC_ALL=C.UTF-8 SHELL=/bin/bash HISTFILE=; exec tmux -u -f /dev/null -S `+
				newTmux(t)+` new `+shell+` \; `+c.other+` \; set mouse on \; set assume-paste-time 0`)
			prompts := 1 + strings.Count(c.other, "ready")
			poll(t.Context(), func() bool { return strings.Count(s.Screen().Text, "ready") == prompts })
			s.owner("echo ab")
			s.await("echo ab")
			s.ownerSlowly([]string{c.away})
			_ = s.Type(t.Context(), Input{Keys: []Key{Enter}}) // either way, it is not the owner's line
			s.ownerSlowly([]string{c.back})
			time.Sleep(echoTimeout)
			s.send(errOwnerTyping, "ls", Enter)
			s.ownerSlowly([]string{"\r"})
			s.sendSoon("echo ab$((6*7))")
			s.await("7))")
			s.send(nil, "", Enter)
			s.await("ab42")
		})
	}
}

func TestBearerInASplitWindow(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ side, width string }{{"-h", "39"}, {"-hb", "39"}, {"-h", "11"}, {"-hb", "17"}} {
		t.Run(c.side+c.width, func(t *testing.T) {
			socket := newTmux(t)
			// The first pane has text on every row, and corrects each row once told to.
			s := start(t, `export TERM=xterm LC_ALL=C.UTF-8 SHELL=/bin/bash; exec tmux -u -f /dev/null -S `+socket+` \
				new 'yes other | head -n 20; echo ready; read -r; for y in {1..20}; do
					printf "\033[$y;1Hxy"; sleep 0.01; printf "\b\033[Xz"; sleep 0.01; done; echo corrected; exec sleep 600' \
				\; set status off`)
			_, bearer := admit(t, s.Display)
			show := `for i in 3 8 30; do printf "%${i}s%s\n" = ` + bearer + `; done; echo shown; exec sleep 600`
			if err := tmuxAt(socket, "split-window", "-d", c.side, "-l", c.width, show); err != nil {
				t.Fatal(err)
			}
			s.await("shown")
			s.send(nil, "", Enter)
			s.await("corrected")
			late, _ := admit(t, s.Display)
			for name, text := range map[string]string{
				"screen": s.Screen().Text, "output": all(s.view), "new view": all(late),
			} {
				for i := len(bearerPrefix); i+4 <= len(bearer); i++ {
					if strings.Contains(text, bearer[i:i+4]) {
						t.Fatalf("the %s shows a part of %s:\n%s", name, bearer, text)
					}
				}
				if !strings.Contains(text, "********") {
					t.Errorf("the %s has no bearer at all:\n%s", name, text)
				}
			}
		})
	}
}
