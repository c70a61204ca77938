package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

const (
	// settleTime is how long the keyboard must be still before a question is asked.
	settleTime = 200 * time.Millisecond

	// The display wraps at no fewer columns, and a page needs some rows beside its prompt.
	minColumns, minRows = 40, 8
)

// A screen is the raw terminal on which review shows calls and reads answers.
type screen struct{ keys chan rune }

// openScreen calls quit on Ctrl-C, on Ctrl-D, and when the terminal goes.
func openScreen(quit func()) (_ screen, restore func(), _ error) {
	// In line mode the kernel would keep a half-typed answer for the next question.
	state, err := term.MakeRaw(stdinFD())
	if err != nil {
		return screen{}, nil, err
	}
	s := screen{make(chan rune, 4096)}
	go func() {
		defer quit()
		s.readKeys(os.Stdin)
	}()
	return s, func() { _ = term.Restore(stdinFD(), state) }, nil
}

func (s screen) readKeys(keyboard io.Reader) {
	const ctrlC, ctrlD = 3, 4
	for in := bufio.NewReader(keyboard); ; {
		key, _, err := in.ReadRune()
		if err != nil || key == ctrlC || key == ctrlD {
			return
		}
		select {
		case s.keys <- key:
		default: // nothing is asked, and Ctrl-C must still be read
		}
	}
}

// size takes a terminal that does not tell its size for the classic one.
func (screen) size() (columns, rows int, _ error) {
	columns, rows, err := term.GetSize(int(os.Stdout.Fd()))
	switch {
	case err != nil || columns == 0 || rows == 0:
		return 80, 24, nil
	case columns < minColumns || rows < minRows:
		return 0, 0, fmt.Errorf("review needs a terminal of at least %d columns and %d rows", minColumns, minRows)
	}
	return columns, rows, nil
}

func (screen) say(text string) error {
	_, err := os.Stdout.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
	return err
}

// discardKeys returns once no key has come for this long.
func (s screen) discardKeys(ctx context.Context, still time.Duration) {
	for {
		select {
		case <-s.keys:
		case <-time.After(still):
			return
		case <-ctx.Done():
			return
		}
	}
}

// ask returns the line that was typed after the question appeared.
func (s screen) ask(ctx context.Context, question string) (answer string, err error) {
	s.discardKeys(ctx, settleTime)
	for err = s.say(question); err == nil; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case key := <-s.keys:
			switch {
			case key == '\r' || key == '\n':
				return strings.TrimSpace(answer), s.say("\n")
			case (key == '\b' || key == 0x7f) && answer != "":
				_, size := utf8.DecodeLastRuneInString(answer)
				answer, err = answer[:len(answer)-size], s.say("\b \b")
			case unicode.IsPrint(key):
				answer, err = answer+string(key), s.say(string(key))
			}
		}
	}
	return "", err
}

// page shows rows a screenful at a time, and reports whether the last was passed.
func (s screen) page(ctx context.Context, rows []string, height int) (whole bool, _ error) {
	s.discardKeys(ctx, settleTime) // or they would turn pages unseen
	pages := slices.Collect(slices.Chunk(rows, height))
	for i, page := range pages {
		more := fmt.Sprintf("-- %d/%d: space, or q to stop --", i+1, len(pages))
		if err := s.say(strings.Join(page, "") + more); err != nil {
			return false, err
		}
		var key rune
		for !strings.ContainsRune(" \r\nq", key) { // an arrow is several bytes, and turns no page
			select {
			case key = <-s.keys:
			case <-ctx.Done():
				return false, ctx.Err()
			}
		}
		if err := s.say("\r" + strings.Repeat(" ", len(more)) + "\r"); err != nil || key == 'q' {
			return i == len(pages)-1, err
		}
	}
	return true, nil
}

// outline shortens a display to at most height rows. It keeps the call's name and as
// much of each argument as fits, so that one long argument hides no other.
func outline(rows []string, height int) []string {
	rows = rows[slices.Index(rows, "├─ The call\n"):]
	var kept []string
	for most := height; most > 0; most-- {
		if kept = fold(rows, most); len(kept) <= height {
			return kept
		}
	}
	return append(kept[:height-1], "┆ and more\n")
}

// fold keeps the first rows of each argument, and counts the others.
func fold(rows []string, most int) (kept []string) {
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && (strings.HasSuffix(rows[n-1], "↩\n") || strings.HasPrefix(rows[n], "│    ")) {
			n++
		}
		if n > most+1 {
			kept = append(append(kept, rows[:most]...), fmt.Sprintf("┆ %d more rows\n", n-most))
		} else {
			kept = append(kept, rows[:n]...)
		}
		rows = rows[n:]
	}
	return kept
}
