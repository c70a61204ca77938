package terminal

import (
	"cmp"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const (
	// echoTimeout is how long a program gets to show what the owner's keys did.
	echoTimeout = 300 * time.Millisecond

	// ownerIdle is the pause after which an interrupt may discard the owner's line.
	// Any sooner, the rest of what they type would run on its own.
	ownerIdle = 3 * time.Second
)

// An ownerLine tracks whether the owner has begun a line and not finished it.
// When in doubt they have, however long ago: a grant's text would join theirs.
type ownerLine struct {
	length  int  // in characters
	unknown bool // a key such as an arrow or Tab may have put any text there
	pasting bool
	column  int // of the cursor before the line

	last      rune // the last key, if it was a character
	submitted rune // the last character before Enter, until another key comes
	lastAt    time.Time
}

var (
	// keystroke matches one key, or one report from the owner's terminal.
	keystroke = regexp.MustCompile(`(?s)\x1b\[M...|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_][^\a\x1b]+(?:\a|\x1b\\)|\x1bO.|\x1b[^\x00-\x1f]|.`)

	// report matches the answers to queries, and events of the focus and the mouse.
	report = regexp.MustCompile(`^\x1b(?:\[[<>?M]|\[.*[IORcnty]$|[\]P_].)`)

	// continuation matches the usual prompts of sh, zsh and Python for the rest of a command.
	continuation = regexp.MustCompile(`^(?:(?:d?quote|heredoc|pipe|cmdand|cmdor|for|while|if|then)?>|\.\.\.)(?: |$)`)
)

func (l *ownerLine) begun() bool { return l.length > 0 || l.unknown }

// add takes keys that were pressed with the cursor in this column.
func (l *ownerLine) add(keys []byte, column int) {
	for _, key := range keystroke.FindAllString(string(keys), -1) {
		if report.MatchString(key) || key == "\x0c" || key == "\x04" { // Ctrl-L and Ctrl-D add nothing
			continue
		}
		if !l.begun() {
			l.column = column
		}
		switch r, _ := utf8.DecodeRuneInString(key); {
		case key == "\x1b[200~", key == "\x1b[201~":
			l.pasting = key == "\x1b[200~"
		case l.pasting || !unicode.IsControl(r):
			l.length, l.last = l.length+1, r
		case key == "\r", key == "\n":
			*l = ownerLine{submitted: cmp.Or(l.last, l.submitted)}
		case strings.Contains(lineEnders, key), key == killLine && !l.unknown:
			*l = ownerLine{}
		case key == "\x7f", key == "\b":
			l.length, l.last = max(l.length-1, 0), 0
		default:
			l.unknown, l.last = true, 0
		}
		l.lastAt = time.Now()
	}
}

// gone reports whether the screen shows that the owner's keys left no line.
func (l *ownerLine) gone(s *screen) bool {
	if time.Since(l.lastAt) < echoTimeout {
		return false
	}
	if l.last == 0 { // they erased it, or only moved about
		return s.x <= l.column && s.rows[s.y].width() <= s.x && (s.y == 0 || !s.rows[s.y-1].wrapped)
	}
	// After a key such as a pager's q comes a new prompt, which does not show it.
	return s.prompted.After(l.lastAt) && time.Since(s.prompted) > echoTimeout &&
		s.x > 1 && !strings.ContainsRune(string(s.rows[s.y].appendText(nil, s.x-2, s.x)), l.last)
}

// continued reports whether the program asks for the rest of the line that the
// owner submitted, or may be about to.
func (l *ownerLine) continued(s *screen) bool {
	if l.submitted == 0 {
		return false
	}
	if time.Since(l.lastAt) < echoTimeout {
		return true
	}
	text := func(y int) string { return string(s.rows[y].appendText(nil, 0, s.rows[y].width())) }
	if s.y == 0 || !continuation.MatchString(text(s.y)) {
		return false
	}
	above := text(s.y - 1) // a program with such a prompt of its own prints something first
	return l.submitted == ' ' || strings.HasSuffix(above, string(l.submitted)) || continuation.MatchString(above)
}

// ownerTyped needs the keyboard's lock.
func (t *Terminal) ownerTyped(tty ttyState, keys []byte) {
	t.ownerIsTyping(tty)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keyboard.owner.add(keys, t.emulator.x)
}

// ownerIsTyping needs the keyboard's lock.
func (t *Terminal) ownerIsTyping(tty ttyState) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, s := &t.keyboard.owner, &t.emulator.screen
	if l.begun() && tty.unread+t.keyboard.line == 0 && l.gone(s) {
		*l = ownerLine{submitted: l.submitted}
	}
	return l.begun() || l.continued(s)
}
