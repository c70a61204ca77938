package team

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

// A KeyChangedError means that the service lists a member with another key than
// the one that this machine remembers. Either the member has a new key, or the
// service is lying.
type KeyChangedError struct {
	Member        Member
	Known, Listed envelope.PublicKey
}

func (e *KeyChangedError) Error() string {
	return fmt.Sprintf("the key of %s has changed: this machine knows %s, and the service lists %s", e.Member, e.Known, e.Listed)
}

// A NewMember is one for whom the owner has only the service's word.
type NewMember struct {
	Teammate

	// Removed means that this machine knows the key, but has seen the member
	// removed. They were added again, or the service's database was restored.
	Removed bool
}

// knownMembers is a file like ssh's known_hosts. Each line is a member's key and
// their id in quotes, after "removed" if they were. A member's last line counts.
type knownMembers struct {
	path  string // empty for the default
	owner Teammate
}

const removedMark = "removed "

// check returns the listed members that are new, or refuses a changed key. A key
// in accepted is neither.
func (k knownMembers) check(listed []Teammate, accepted []Teammate) (unknown []NewMember, _ error) {
	file, known, err := k.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for _, m := range listed {
		switch was, ok := known[m.Member]; {
		case slices.Contains(accepted, m):
		case ok && was.Key != m.Key:
			return nil, &KeyChangedError{m.Member, was.Key, m.Key}
		case !ok || was.Removed:
			unknown = append(unknown, NewMember{m, was.Removed})
		}
	}
	return unknown, nil
}

// record adds a line for each member whose last line says something else.
func (k knownMembers) record(members []Teammate, removed bool) error {
	file, known, err := k.open()
	if err != nil {
		return err
	}
	defer file.Close()
	var lines strings.Builder
	for _, m := range members {
		// Each write starts a line, in case an editor left the last one open.
		if was := known[m.Member]; !removed && was != (NewMember{Teammate: m}) {
			fmt.Fprintf(&lines, "\n%s %q", m.Key, string(m.Member.Text()))
		} else if removed && was == (NewMember{Teammate: m}) {
			fmt.Fprintf(&lines, "\n%s%s %q", removedMark, m.Key, string(m.Member.Text()))
		}
	}
	_, err = file.WriteString(lines.String())
	return errors.Join(err, file.Sync())
}

func (k knownMembers) open() (_ *os.File, _ map[Member]NewMember, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the file of known members: %w", err)
		}
	}()
	if k.path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return nil, nil, err
		}
		// Named for the owner's key, since the service could change its URL or a team's name.
		k.path = filepath.Join(dir, "grantwire", "known_members", fmt.Sprintf("%.8x", sha256.Sum256([]byte(k.owner.Key.String()))))
	}
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return nil, nil, err
	}
	file, err := os.OpenFile(k.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	known, err := k.read(file)
	if err != nil {
		file.Close()
	}
	return file, known, err
}

// read refuses a damaged line, which could be hiding a member's key.
func (k knownMembers) read(file io.Reader) (map[Member]NewMember, error) {
	text, err := io.ReadAll(file)
	known := map[Member]NewMember{k.owner.Member: {Teammate: k.owner}}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		line, removed := strings.CutPrefix(line, removedMark)
		key, quoted, _ := strings.Cut(line, " ")
		id, _ := strconv.Unquote(quoted) // no member has the id ""
		m, err := parseTeammate(key + " " + id)
		if err != nil {
			return nil, fmt.Errorf(`%s: line %d is not KEY "MEMBER"; correct or delete it`, k.path, i+1)
		}
		known[m.Member] = NewMember{m, removed}
	}
	return known, err
}
