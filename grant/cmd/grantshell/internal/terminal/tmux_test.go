//go:build linux || darwin

package terminal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
)

// A generator makes output from the whole range of what programs emit.
type generator struct {
	*rand.Rand
	size controlproto.Size
}

func (g generator) pick(options ...string) string { return options[g.IntN(len(options))] }

func (g generator) number(limit uint16) string {
	return g.pick("", "0", "1", "2", strconv.Itoa(int(limit)), "999", strconv.Itoa(1+g.IntN(int(limit))),
		strconv.Itoa(1+g.IntN(int(limit))))
}

func (g generator) text(alphabet ...string) (text string) {
	for range 1 + g.IntN([]int{3, 8, int(g.size.Cols) * 3 / 2}[g.IntN(3)]) {
		text += g.pick(alphabet...)
	}
	return text
}

func (g generator) piece() string {
	letters := strings.Split("abcdefghijklmnopqrstuvwxyz0189 ", "")
	cols, rows := g.size.Cols, g.size.Rows
	switch g.IntN(20) {
	case 0, 1, 2, 3:
		return g.text(letters...)
	case 4:
		return g.text("語", "😀", "한", "Ａ", "x", "é", "e\u0301", "語\u0308", "─", "ก\u0e34")
	case 5, 6:
		return g.pick("\r\n", "\r\n", "\n", "\r", "\b", "\t", "\v", "\f", "\a", "\x00", "\x7f")
	case 7, 8:
		return "\x1b[" + g.number(rows) + ";" + g.number(cols) + g.pick("H", "f")
	case 9:
		return "\x1b[" + g.number(rows) + g.pick("A", "B", "E", "F", "d")
	case 10:
		return "\x1b[" + g.number(cols) + g.pick("C", "D", "G", "`", "Z")
	case 11:
		return "\x1b[" + g.pick("", "0", "1", "2", "3") + g.pick("J", "K", "K")
	case 12:
		return "\x1b[" + g.number(cols) + g.pick("@", "P", "X")
	case 13:
		return "\x1b[" + g.number(rows) + g.pick("L", "M", "S", "T")
	case 14:
		return "\x1b[" + g.number(rows) + ";" + g.number(rows) + "r"
	case 15:
		return "\x1b" + g.pick("7", "8", "[s", "[u", "D", "E", "M", "M", "H", "[g", "[3g")
	case 16:
		return "\x1b[" + g.pick("4", "?6", "?7", "?1049", "?1047", "?47", "?25", "?1;2004") + g.pick("h", "l")
	case 17:
		return g.pick("x", "-") + "\x1b[" + g.pick("", "2", "7") + "b"
	case 18:
		return g.pick("\x1b[1;31m",
			"\x1b[m", "\x1b[38;5;8m", "\x1b[48;2;8;8;8m", "\x1b[4:3m", "\x1b[38:5:8m", "\x1b[>4;8m", "\x1b[2 q",
			"\x1b]0;title\a", "\x1b]8;;http://x\x1b\\", "\x1bP+q544e\x1b\\", "\x1b_x\x1b\\", "\x1b[3\x18",
			"\x1b[1\r;2H", "\x1b=")
	}
	return g.pick("\x1bc", "\x1b#8", "\x1b(B", "\x1b(0AB12\x1b(B", "\x1b)B\x0eab\x0f", "\r\n", "\r\n", "\r\n")
}

// tmuxScreens returns what tmux shows after each output, and after a change to
// the second size.
func tmuxScreens(t *testing.T, size, resized controlproto.Size, outputs []string) (screens []string) {
	dir, err := os.MkdirTemp("/tmp", "tmux") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	tmux := func(args ...string) string {
		args = append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(dir, "s")}, args...)
		cmd := exec.Command("tmux", args...) //nolint:gosec // our own arguments
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "LC_ALL=C.UTF-8", "SHELL=/bin/sh")
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("tmux %v: %v: %s", args, err, out)
		}
		return string(out)
	}
	tmux("start-server", ";", "set", "-s", "exit-empty", "off", ";",
		"set", "-g", "history-limit", "0", ";",
		"set", "-g", "status", "off")
	defer tmux("kill-server")
	for i, output := range outputs {
		// The answer to the query says that tmux has read all before it.
		name := "s" + strconv.Itoa(i)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(output+"\x1b[5n"), 0o600); err != nil {
			t.Fatal(err)
		}
		screen := tmux("new", "-d", "-s", name, "-x", fmt.Sprint(size.Cols), "-y", fmt.Sprint(size.Rows),
			fmt.Sprintf("stty raw -echo; cat %s; head -c 4 >/dev/null; tmux -S s wait -S %[1]s; exec sleep 60", name),
			";", "wait", name, ";",
			"clear-history", "-t", name, ";",
			"resize-window", "-t", name, "-x", fmt.Sprint(resized.Cols), "-y", fmt.Sprint(resized.Rows), ";",
			"capture-pane", "-p", "-t", name, ";", "kill-session", "-t", name)
		screens = append(screens, strings.TrimRight(screen, "\n"))
	}
	return screens
}

// xtermScreens is tmuxScreens for xterm.js.
func xtermScreens(t *testing.T, size, resized controlproto.Size, outputs []string) (screens []string) {
	question, _ := json.Marshal(map[string]any{"Size": size, "Resized": resized, "Outputs": outputs})
	node := exec.Command("node", "testdata/xterm/render.mjs")
	node.Stdin = bytes.NewReader(question)
	answer, err := node.Output()
	if err := cmp.Or(err, json.Unmarshal(answer, &screens)); err != nil {
		t.Fatal(err)
	}
	return screens
}

// The screen must be what tmux shows, unless xterm.js shows something else than
// tmux. GRANTWIRE_SCREENS sets how many outputs are tried at each size.
func TestScreenAgainstTmux(t *testing.T) {
	_, noTmux := exec.LookPath("tmux")
	_, noXterm := os.Stat("testdata/xterm/node_modules")
	if cmp.Or(noTmux, noXterm) != nil && os.Getenv("CI") != "true" {
		t.Skip("needs tmux, and: npm ci --prefix grant/cmd/grantshell/internal/terminal/testdata/xterm")
	}
	count, _ := strconv.Atoi(cmp.Or(os.Getenv("GRANTWIRE_SCREENS"), "40"))
	for _, sizes := range [][2]controlproto.Size{
		{{Cols: 80, Rows: 24}, {}}, {{Cols: 10, Rows: 4}, {}},
		{{Cols: 12, Rows: 5}, {Cols: 20, Rows: 8}}, {{Cols: 12, Rows: 5}, {Rows: 3}},
	} {
		size, resized := sizes[0], fit(sizes[1], sizes[0])
		g := generator{rand.New(rand.NewPCG(1, uint64(resized.Rows))), size} //nolint:gosec // no secret
		outputs := make([]string, count)
		for i := range outputs {
			for range 2 + g.IntN(15) {
				outputs[i] += g.piece()
			}
			outputs[i] += "$" // shows where the cursor is
		}
		tmux, xterm, agreed := tmuxScreens(t, size, resized, outputs), xtermScreens(t, size, resized, outputs), 0
		for i, output := range outputs {
			if tmux[i] != xterm[i] {
				continue
			}
			agreed++
			e := newEmulator(size, func(string) {})
			e.write([]byte(output))
			if e.resize(resized); string(e.text()) != tmux[i] {
				t.Errorf("%v to %v: %q\n got %q\nwant %q", size, resized, output, e.text(), tmux[i])
			}
		}
		if t.Logf("%v to %v: tmux and xterm.js agree on %d of %d", size, resized, agreed, count); agreed < count/4 {
			t.Error("too few to tell anything")
		}
	}
}

func TestAnyOutputAtAnySize(t *testing.T) {
	g := generator{Rand: rand.New(rand.NewPCG(2, 2))} //nolint:gosec // no secret
	e := newEmulator(small, func(string) {})
	for range 20_000 {
		g.size = controlproto.Size{Cols: uint16(1 + g.IntN(9)), Rows: uint16(1 + g.IntN(5))} //nolint:gosec // small
		e.resize(g.size)
		for range 10 {
			e.write([]byte(g.piece()))
			checkGrid(t, e, g.size)
		}
		e.transcript.ready = nil
	}
}
