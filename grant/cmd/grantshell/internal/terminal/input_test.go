//go:build linux

package terminal

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

type session struct {
	*Terminal
	t    *testing.T
	view *View
}

// start runs a script, and waits until it prints "ready".
func start(t *testing.T, script string) session {
	t.Parallel()
	s := session{Terminal: New(), t: t}
	s.view, _ = admit(t, s.Display)
	cmd := exec.Command("bash", "--norc", "-c", script) //nolint:gosec // our own scripts
	if err := s.Start(cmd, Parent{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Signal(syscall.SIGKILL); <-s.Done() })
	s.await("ready")
	return s
}

func (s session) await(text string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if poll(ctx, func() bool { return strings.Contains(all(s.view), text) }); ctx.Err() != nil {
		s.t.Fatalf("no %q in %q", text, all(s.view))
	}
}

func (s session) send(want error, text string, keys ...Key) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	if err := s.Type(ctx, Input{text, keys}); !errors.Is(err, want) || want != nil && !errors.Is(err, ErrNotTyped) {
		s.t.Fatalf("typing %.20q and %v: got %v, want %v", text, keys, err, want)
	}
}

func (s session) owner(keys string) { s.TypeFrom(s.t.Context(), strings.NewReader(keys)) }

func xs(n int) string { return strings.Repeat("x", n) }

func TestLinesAreWholeOrRefused(t *testing.T) {
	s := start(t, `stty -echo; echo ready; while read -r line; do echo "got ${#line}."; done`)
	s.send(errLineTooLong, xs(maxLine+1), Enter)
	s.send(nil, xs(maxLine), Enter)
	s.await("got 4095.")
	s.send(nil, xs(4000))
	s.send(errLineTooLong, xs(96), Enter)
	s.send(nil, xs(94), Enter)
	s.await("ready\ngot 4095.\ngot 4094.\n")
}

func TestLongTextReachesALineEditor(t *testing.T) {
	s := start(t, `TERM=xterm; read -re -p ready line; echo "got ${#line}."`)
	s.send(nil, xs(4092)+"\t"+xs(4099), Enter) // the TAB is text, too
	s.await("got 8192.")
}

func TestLongTextIsNotGivenToARelay(t *testing.T) {
	start(t, `stty raw; echo ready; cat`).send(errLineTooLong, xs(maxLine+1), Enter)
}

func TestLongTextIsTakenBackUnread(t *testing.T) {
	s := start(t, `stty raw -echo; printf '\033[?2004hready'; exec sleep 600`)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err := s.Type(ctx, Input{xs(8192), []Key{Enter}})
	if tty := s.inputState(); !errors.Is(err, errNotReading) || !errors.Is(err, ErrNotTyped) || tty.unread != 0 {
		t.Errorf("got %v, with %d bytes left for the program", err, tty.unread)
	}
}

func TestKeysAreReadApart(t *testing.T) {
	s := start(t,
		`stty raw -echo; read1() { dd bs=99 count=1 2>/dev/null | cat -v; echo; }
		echo ready; read1; read1; read1; printf '\033[?1hset\n'; read1; sleep 600`)
	s.send(nil, "hi", Enter, "up")
	s.await("hi\n^M\n^[[A\nset")
	s.send(nil, "", "up")
	s.await("^[OA")
}

func TestInterruptPassesUnreadInput(t *testing.T) {
	s := start(t, `stty intr ^X; trap 'echo caught' INT; echo ready; while :; do sleep 0.05; done`)
	s.send(nil, xs(4000), Enter)
	s.send(errNotReading, xs(100), Enter)
	s.send(nil, "", Interrupt)
	s.await("caught")
}

func TestTypingNeedsNoReportFromTheKernel(t *testing.T) {
	s := start(t, `echo ready; read -r a; read -r b; echo "got $a $b"`)
	s.tty.Close()
	s.owner("a\r")
	s.send(nil, "b", Enter)
	s.await("got a b")
}

func TestOwnersLineIsNotJoined(t *testing.T) {
	s := start(t, `echo ready; while read -r line; do echo "got $line."; done`)
	s.owner("rm -rf ")
	s.send(errOwnerTyping, "/", Enter)
	s.owner("build\r")
	s.send(nil, "ls", Enter)
	s.await("got rm -rf build.")
	s.await("got ls.")
}

func TestOwnersKeyBeforeAPrompt(t *testing.T) {
	s := start(t,
		`export TERM=xterm; read -rsn1 -p ready; read -re -p 'first> '
		stty -icanon -echo; echo busy; until read -t0; do sleep 0.01; done
		stty echo; read -re -p 'second> '`)
	s.owner("q") // as in a pager
	s.await("first> ")
	time.Sleep(echoTimeout)
	s.send(nil, "", Enter)
	s.await("busy")
	s.owner("ahead") // is still there at the next prompt
	s.await("second> ")
	s.send(errOwnerTyping, "ls")
}

func TestInterruptWaitsOnlyForAPause(t *testing.T) {
	s := start(t, `trap 'echo caught' INT; echo ready; while :; do sleep 0.05; done`)
	s.owner("x")
	s.keyboard.owner.lastAt = time.Now().Add(time.Hour) // still typing
	s.send(errOwnerTyping, "", Interrupt)
	s.keyboard.owner.lastAt = time.Now().Add(-ownerIdle)
	s.send(nil, "", Interrupt)
	s.await("caught")
	s.send(nil, "ls")
}

// Each case has the screen before the owner's keys, the keys, and what they draw.
func TestOwnerLineOnTheScreen(t *testing.T) {
	for c, want := range map[[3]string]bool{
		{"$ ", "\x1b[A", "ls"}:                          true,
		{"$ ", "\x1b[A\x01", "ls\b\b"}:                  true,
		{"$ ", "\x1b[A\x1b[B", "ls\b\b\x1b[K"}:          false,
		{"$ ", "ls\x17", "ls\b\b\x1b[K"}:                false,
		{"$ ", xs(19) + "\t", xs(19)}:                   true,
		{"file", "\x1b[B", "\r\x1b[Kline\r\n:"}:         false,
		{"Password: ", "secret", ""}:                    true,
		{"$ ", "rm \\\r", "rm \\\r\n> "}:                true,
		{"$ ", "rm 'a\r\r", "rm 'a\r\n> \r\n> "}:        true,
		{"$ ", "rm 'a\r\x03", "rm 'a\r\n> ^C\r\n$ "}:    false,
		{"$ ", "node\r", "node\r\nWelcome.\r\n> "}:      false,
		{"> ", "\x1b[A\r", "1+1\r\n2\r\n> "}:            false,
		{"db=# ", "drop\r", "drop\r\ndb-# "}:            true,
		{"% ", "rm 'a\r", "rm 'a     ~/src\r\nquote> "}: true,
		{"% ", "rm\x1b\r", "rm\r\n"}:                    true,
		{"top│$ ", "rm 'a\r", "rm 'a\r\ntop│> "}:        true,
		{"Password: ", "secret\x7f", ""}:                true,
	} {
		synctest.Test(t, func(t *testing.T) {
			term := New()
			term.emulator.resize(small)
			term.Draw([]byte(c[0]))
			term.ownerTyped(ttyState{}, []byte(c[1]))
			term.Draw([]byte(c[2]))
			if time.Sleep(time.Hour); term.ownerIsTyping(ttyState{}) != want {
				t.Errorf("%q: want %t", c, want)
			}
		})
	}
}

func TestOwnerLine(t *testing.T) {
	for keys, want := range map[string]bool{
		"a": true, "a\r": false, "a\rb": true, "a\x03": false, "a\x15": false, "aé\x7f": true, "aé\x7f\x7f": false,
		"\x1b[A": true, "\x1bOA\r": false, "\x1b\r": true, "a\t\x7f": true, "ab\x1b[D\x15": true, "\x0c": false,
		"a\x1a": false, "a\b": true, "a\x16\r": true, "a\x16\x03": true, "a\x16\r\r": false,
		"\x1b[200~a\r\x1b[201~": true, "\x1b[200~a\x1b[201~\r": false,
		"\x1b[12;1R\x1b[?62;4c\x1b[I\x1b[<0;1;1M\x1b[M !!\x1b]11;rgb:0/0/0\x1b\\\x1bP>|tmux\x1b\\": false,
	} {
		var o ownerInput
		tty := ttyState{canonical: true, interrupt: ctrlC[0], erase: del}
		if o.add([]byte(keys), tty, &newEmulator(small, nil).screen); o.line.begun() != want {
			t.Errorf("%q: got %+v", keys, o)
		}
	}
}
