package team

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/envelope"
)

// A KeyChangedError means that the service lists a member with another key than
// the one that this machine remembers. Either the member has a new key, or the
// service is lying. See [Client.Accept].
type KeyChangedError struct {
	Member        Member
	Known, Listed envelope.PublicKey
}

func (e *KeyChangedError) Error() string {
	return fmt.Sprintf("the key of %s has changed: this machine knows %s, and the service lists %s", e.Member, e.Known, e.Listed)
}

// knownMembers is a file like ssh's known_hosts. Each line is the owner's key, a
// member's key and that member's id in quotes, and a member's last line counts. It goes by
// the owner's key because the service could change its own URL or team name.
type knownMembers struct {
	path  string // empty for the default
	owner Teammate
}

// remember records the keys, and returns the members that had none. Unless
// replace is set, it records nothing if a key differs.
func (k knownMembers) remember(members []Teammate, replace bool) (added []Member, err error) {
	file, err := k.open()
	if err != nil {
		return nil, fmt.Errorf("the file of known members: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	known, err := k.parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	var lines strings.Builder
	for _, m := range members {
		key, ok := known[m.Member]
		switch {
		case key == m.Key:
			continue
		case !ok:
			added = append(added, m.Member)
		case !replace:
			return nil, &KeyChangedError{m.Member, key, m.Key}
		}
		fmt.Fprintf(&lines, "%s %s %q\n", k.owner.Key, m.Key, string(m.Member.Text()))
	}
	if lines.Len() == 0 {
		return nil, nil
	}
	lineEnd := ""
	if len(text) > 0 && text[len(text)-1] != '\n' {
		lineEnd = "\n"
	}
	_, err = file.WriteString(lineEnd + lines.String())
	return added, errors.Join(err, file.Sync())
}

func (k knownMembers) open() (*os.File, error) {
	if k.path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return nil, err
		}
		k.path = filepath.Join(dir, "grantwire", "known_members")
	}
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(k.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// parse refuses a damaged line, which could be hiding a member's key.
func (k knownMembers) parse(text string) (map[Member]envelope.PublicKey, error) {
	known, mine := map[Member]envelope.PublicKey{k.owner.Member: k.owner.Key}, k.owner.Key.String()
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		owner, rest, _ := strings.Cut(line, " ")
		if owner != mine && len(owner) == len(mine) {
			continue
		}
		key, quoted, _ := strings.Cut(rest, " ")
		id, _ := strconv.Unquote(quoted) // no member has the id ""
		m, err := parseTeammate(key + " " + id)
		if err != nil || owner != mine {
			return nil, fmt.Errorf("line %d is not your key, a member's key and their id in quotes; correct or delete it", i+1)
		}
		known[m.Member] = m.Key
	}
	return known, nil
}
