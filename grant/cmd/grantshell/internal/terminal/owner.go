//go:build linux || darwin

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

// An ownerInput tracks whether the owner has begun a command and not finished it.
// When in doubt they have, however long ago: a grant's text would join theirs.
type ownerInput struct {
	line    ownerLine
	entered *ownerLine // the last line that they submitted, which may need more
	lastAt  time.Time

	// A line that vanished may only be in another pane or window, and come back.
	vanished string // as the screen last showed it, with its prompt
	active   bool   // the owner's terminal has sent something since a grant typed
}

// An ownerLine is what the owner's keys say of one line.
type ownerLine struct {
	length  int  // in characters
	unknown bool // a key such as an arrow or Tab may have put any text there
	last    rune // the character at its end, or 0 if that is not known
	column  int  // of the cursor before the line

	prompt    string // the text before the line
	shown     string // that prompt and the line, when the screen last showed both
	continues bool   // that prompt asked for the rest of a command

	pasting, quoting bool // the next key is text, whatever it is

	// A program in raw mode may ignore a key that sends a signal, and keep the line.
	suspended   bool       // the last key was Ctrl-Z or Ctrl-\
	interrupted *cursorRow // what the screen showed at Ctrl-C, if that was the last key
}

var (
	// keystroke matches one key, or one report from the owner's terminal.
	keystroke = regexp.MustCompile(`(?s)\x1b\[M...|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_][^\a\x1b]+(?:\a|\x1b\\)|` +
		`\x1bO.|\x1b[^\x00-\x0c\x0e-\x1f]|.`)

	// report matches the answers to queries, and events of the focus and the mouse.
	report = regexp.MustCompile(`^\x1b(?:\[[<>?M]|\[.*[IORcnty]$|[\]P_].)`)

	// continuation matches the usual prompts for the rest of a command.
	continuation = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`>>?`, // sh, Lua, PowerShell
		`(?: ?(?:[bd]?quote|heredocd?|pipe|cmd\w+|for|while|until|if|then|else|case|function|cursh|subsh))+>`, // zsh
		` *\.\.\.[>:]?`,    // Python, Node, SQLite, IPython
		` +[-'"\x60]>`,     // MySQL
		`\w+[-'"(]\*?[#>]`, // psql
	}, "|") + `)(?: |$)`)

	opensBlock  = regexp.MustCompile(`[({]|(?:^|[;&|]) *(?:for|while|until|if|case)\b`)
	closesBlock = regexp.MustCompile(`[)}]|\b(?:done|fi|esac)\b`)

	// openEnded matches a line with an open quote, pipe or heredoc.
	openEnded = regexp.MustCompile(`^(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*` +
		`(?:'[^']*|"(?:[^"\\]|\\.)*|\||&&|<<.*)$`)
)

// unfinished reports whether a shell would ask for more after line.
func unfinished(line string) bool {
	return openEnded.MatchString(line) ||
		len(opensBlock.FindAllString(line, -1)) > len(closesBlock.FindAllString(line, -1))
}

func (l *ownerLine) begun() bool { return l.length > 0 || l.unknown || l.quoting }

// add takes keys that were pressed at this screen.
func (o *ownerInput) add(keys []byte, tty ttyState, s *screen) {
	o.active = true
	if l, text := &o.line, s.paneLine(s.y); l.prompt != "" && l.prompt != text && strings.HasPrefix(text, l.prompt) {
		l.shown = text
	}
	for _, key := range keystroke.FindAllString(string(keys), -1) {
		if report.MatchString(key) || !o.line.quoting && (key == ctrlL || key == ctrlD) { // these add nothing
			continue
		}
		if !o.line.begun() && !o.line.pasting {
			o.line = ownerLine{column: s.x, prompt: s.paneText(s.y), continues: o.entered.needsMore(s)}
		}
		o.press(key, tty, s)
		o.lastAt = time.Now()
	}
}

func (o *ownerInput) press(key string, tty ttyState, s *screen) {
	l := &o.line
	literal := l.pasting || l.quoting
	l.quoting, l.suspended, l.interrupted = false, false, nil
	switch r, _ := utf8.DecodeRuneInString(key); {
	case key == pasteStart, key == pasteEnd:
		l.pasting = key == pasteStart
	case !unicode.IsControl(r):
		l.length, l.last = l.length+1, r
	case literal:
		l.length, l.last = l.length+1, 0
	case key == ctrlV:
		l.quoting, l.unknown = true, true
	case key == "\r", key == "\n":
		if l.begun() {
			o.entered = new(*l)
		}
		if o.isBack(s) {
			o.vanished = ""
		}
		*l = ownerLine{}
	case key == ctrlC, key == ctrlZ, key == ctrlBackslash:
		o.signal(key, tty, s)
	case key == ctrlU && !l.unknown:
		*l = ownerLine{}
	case tty.erases(key):
		l.length, l.last = max(l.length-1, 0), 0
	default:
		l.unknown, l.last = true, 0
	}
}

// signal takes a key that usually sends a signal.
func (o *ownerInput) signal(key string, tty ttyState, s *screen) {
	if key == ctrlC && o.entered != nil {
		o.entered.interrupted = new(s.cursorRow())
	}
	switch l := &o.line; {
	case tty.canonical && tty.interrupt == 0: // the kernel takes it for text
		l.unknown, l.last = true, 0
	case tty.canonical, !l.begun():
		*l = ownerLine{}
	case key == ctrlC:
		l.unknown, l.interrupted = true, new(s.cursorRow())
	default:
		l.suspended = true
	}
}

// gone reports whether the screen shows that the owner's keys left no line.
func (o *ownerInput) gone(s *screen) bool {
	l := &o.line
	switch {
	case time.Since(o.lastAt) < echoTimeout, l.quoting:
		return false
	case l.interrupted != nil:
		return l.discarded(s)
	case l.last == 0 && !l.suspended: // they may have erased it, or only moved about
		return l.unknown && s.atEmptyPrompt(l.column)
	}
	// After a key such as a pager's q comes a new prompt, which does not show it.
	return s.prompted.After(o.lastAt) && time.Since(s.prompted) > echoTimeout &&
		s.x > 1 && !strings.ContainsRune(string(s.rows[s.y].appendText(nil, s.x-2, s.x)), l.last)
}

// isBack reports whether the cursor is in a line that had vanished.
func (o *ownerInput) isBack(s *screen) bool {
	return o.active && o.vanished != "" && strings.HasPrefix(s.paneLine(s.y), o.vanished)
}

// discarded reports whether the program has acted on a Ctrl-C.
func (l *ownerLine) discarded(s *screen) bool {
	return l.interrupted != nil && *l.interrupted != s.cursorRow()
}

// needsMore reports whether the program asks for the rest of a line that the
// owner submitted. l may be nil.
func (l *ownerLine) needsMore(s *screen) bool {
	if l == nil || l.discarded(s) {
		return false
	}
	prompt, above := s.paneText(s.y), s.paneLine(s.y-1)
	typed, found := strings.CutPrefix(above, l.prompt)
	nothingPrinted := found && l.prompt != ""
	switch {
	case strings.HasSuffix(above, `\`):
		return true
	case nothingPrinted && l.continues && prompt == l.prompt,
		nothingPrinted && !l.continues && prompt != l.prompt && unfinished(typed):
		return true // whatever the prompt looks like
	case nothingPrinted && strings.Contains(typed, "!") && prompt != l.prompt && strings.HasPrefix(prompt, l.prompt):
		return true // the shell has expanded its history, and shows the line to be verified
	case !continuation.MatchString(prompt):
		return false
	case continuation.MatchString(above):
		return true
	case l.last == 0, l.last == ' ':
		return l.continues || !continuation.MatchString(l.prompt)
	}
	// A program whose own prompt looks like a continuation, as Node's does, prints
	// something first. After the owner's line, zsh may show a prompt on the right.
	return strings.Contains(above+"  ", string(l.last)+"  ")
}

// ownerTyped needs the keyboard's lock.
func (t *Terminal) ownerTyped(tty ttyState, keys []byte) {
	t.ownerIsTyping(tty)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.keyboard.owner.add(keys, tty, &t.emulator.screen)
}

// grantTypes notes that a grant's input is about to go in. It needs the keyboard's lock.
func (t *Terminal) grantTypes(tty ttyState, in Input) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.interrupts() { // the one input that may meet the owner's line
		t.keyboard.owner.signal(ctrlC, tty, &t.emulator.screen)
	} else {
		t.keyboard.owner = ownerInput{vanished: t.keyboard.owner.vanished}
	}
}

// ownerIsTyping needs the keyboard's lock.
func (t *Terminal) ownerIsTyping(tty ttyState) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	o, s := &t.keyboard.owner, &t.emulator.screen
	if o.line.begun() && tty.unread+t.keyboard.line == 0 && o.gone(s) {
		o.vanished, o.line = cmp.Or(o.line.shown, o.vanished), ownerLine{}
	}
	// Until the program has read a line and answered, nobody knows whether it needs more.
	unanswered := o.entered != nil && (tty.unread > 0 || time.Since(o.lastAt) < echoTimeout)
	return o.line.begun() || unanswered || o.entered.needsMore(s) || o.isBack(s)
}
