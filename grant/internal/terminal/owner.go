package terminal

import (
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// echoTimeout is how long a new prompt gets to show keys that were typed ahead.
const echoTimeout = 500 * time.Millisecond

// An ownerLine tracks whether the owner has begun a line and not finished it.
// When in doubt they have, however long ago: a grant's text would join theirs.
type ownerLine struct {
	length  int  // in characters
	unknown bool // a key such as an arrow or Tab may have put any text there
	pasting bool

	last   rune // the last key, if it was a character
	lastAt time.Time
}

var (
	// keystroke matches one key, or one report from the owner's terminal.
	keystroke = regexp.MustCompile(`(?s)\x1b\[M...|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_][^\a\x1b]+(?:\a|\x1b\\)|\x1bO.|\x1b[^\x00-\x1f]|.`)

	// report matches the answers to queries, and events of the focus and the mouse.
	report = regexp.MustCompile(`^\x1b(?:\[[<>?M]|\[.*[IORcnty]$|[\]P_].)`)
)

func (l *ownerLine) add(keys []byte) {
	for _, key := range keystroke.FindAllString(string(keys), -1) {
		r, _ := utf8.DecodeRuneInString(key)
		switch {
		case report.MatchString(key), key == "\x0c", key == "\x04": // Ctrl-L and Ctrl-D add nothing
		case key == "\x1b[200~", key == "\x1b[201~":
			l.pasting = key == "\x1b[200~"
		case l.pasting || !unicode.IsControl(r):
			l.length, l.last, l.lastAt = l.length+1, r, time.Now()
		case strings.Contains(lineEnders, key), key == killLine && !l.unknown:
			*l = ownerLine{}
		case key == "\x7f", key == "\b":
			l.length, l.last = max(l.length-1, 0), 0
		default:
			l.unknown, l.last = true, 0
		}
	}
}

// ownerTyped needs the keyboard's lock.
func (t *Terminal) ownerTyped(tty ttyState, keys []byte) {
	t.ownerIsTyping(tty)
	t.keyboard.owner.add(keys)
}

// ownerIsTyping needs the keyboard's lock. A key such as a pager's q begins no
// line: a new prompt follows, which does not show it.
func (t *Terminal) ownerIsTyping(tty ttyState) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	l, e := &t.keyboard.owner, t.emulator
	newPrompt := e.prompted.After(l.lastAt) && time.Since(e.prompted) > echoTimeout && tty.unread+t.keyboard.line == 0
	if l.last != 0 && newPrompt && e.x > 1 && !strings.ContainsRune(string(e.rows[e.y].appendText(nil, e.x-2, e.x)), l.last) {
		*l = ownerLine{}
	}
	return l.length > 0 || l.unknown
}
