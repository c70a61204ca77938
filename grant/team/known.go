package team

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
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
	return fmt.Sprintf("the key of %s has changed: this machine knows %s, and the service lists %s",
		e.Member, e.Known, e.Listed)
}

// A NewMember is one for whose place in the team the owner has only the service's word.
type NewMember struct {
	Teammate

	// Removed means that the member was in the team and was removed. They were
	// added again, or the service's database was restored.
	Removed bool

	// FirstList means that this machine has no earlier list of the team to compare
	// with. The service cannot bring that about by giving a team another name.
	FirstList bool
}

// A membership is a line of the file of known members, or of the service's list.
type membership struct {
	Teammate
	team     Name   // empty in a line that an earlier release or a person wrote
	removals uint32 // how often the service had removed the member from the team
	removed  bool
}

var membershipLine = regexp.MustCompile(`^(removed\s+)?(\S+)\s+(".*")(?:\s+([\w.-]+)(?:\s+(\d{1,10}))?)?$`)

func parseMembership(line string) (m membership, ok bool) {
	field := membershipLine.FindStringSubmatch(line)
	if field == nil {
		return m, false
	}
	id, _ := strconv.Unquote(field[3]) // no member has the id ""
	teammate, err := parseTeammate(field[2] + " " + id)
	removals, _ := strconv.ParseUint(field[5], 10, 32) // zero if there is none
	return membership{teammate, Name(field[4]), uint32(removals), field[1] != ""}, err == nil
}

func (m membership) line() string {
	line := fmt.Sprintf("%s %q %s %d", m.Key, string(m.Member.Text()), m.team, m.removals)
	if m.removed {
		return "removed " + line
	}
	return line
}

// canonical makes every spelling of an address the same member.
func canonical(m Member) Member {
	if address, err := envelope.ParseAddress(string(m.Text())); err == nil {
		return MemberAt(address)
	}
	return m
}

// knownMembers is a file like ssh's known_hosts; docs/teams.md has its format. A
// member has one key, and a place in each team where the owner has covered them.
type knownMembers struct {
	path  string // empty for the default
	owner Teammate
}

// A knownTeam is what the file says of one team. Its maps are by [canonical] member.
type knownTeam struct {
	keys    map[Member]envelope.PublicKey // of every team's members
	members map[Member]membership
}

// check returns the listed members that are new to the team, or refuses a changed
// key. A key in accepted is neither. If the owner did not name the team, the
// service did, and then only the first list of all is a first list.
func (k knownMembers) check(team Name, ownerNamed bool, listed []membership, accepted []Teammate) ([]NewMember, error) {
	file, known, err := k.open(team, ownerNamed)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	first := len(known.keys) == 0 || ownerNamed && len(known.members) == 0
	if _, ok := known.keys[canonical(k.owner.Member)]; !ok {
		known.keys[canonical(k.owner.Member)] = k.owner.Key
	}
	var unknown []NewMember
	for _, m := range listed {
		key, hasKey := known.keys[canonical(m.Member)]
		was, inTeam := known.members[canonical(m.Member)]
		switch {
		case m.Teammate == k.owner || slices.Contains(accepted, m.Teammate):
		case hasKey && key != m.Key:
			return nil, &KeyChangedError{m.Member, key, m.Key}
		case !inTeam || was.removed || was.removals != m.removals:
			unknown = append(unknown, NewMember{m.Teammate, inTeam, first})
		}
	}
	return unknown, nil
}

// recordList remembers the team's whole list, so whoever is not on it was removed.
func (k knownMembers) recordList(team Name, ownerNamed bool, listed []membership) error {
	return k.update(team, ownerNamed, func(members map[Member]membership) {
		for id := range members {
			markRemoved(members, id)
		}
		for _, m := range listed {
			members[canonical(m.Member)] = m
		}
	})
}

// recordNamed remembers members whom the owner has named.
func (k knownMembers) recordNamed(team Name, ownerNamed bool, named []Teammate) error {
	return k.update(team, ownerNamed, func(members map[Member]membership) {
		for _, t := range named {
			members[canonical(t.Member)] = membership{Teammate: t, removals: members[canonical(t.Member)].removals}
		}
	})
}

func (k knownMembers) recordRemoval(team Name, ownerNamed bool, member Member) error {
	return k.update(team, ownerNamed, func(members map[Member]membership) {
		markRemoved(members, canonical(member))
	})
}

func markRemoved(members map[Member]membership, id Member) {
	if m, ok := members[id]; ok {
		m.removed = true
		members[id] = m
	}
}

// update adds a line for each of the team's members who differs after the change.
func (k knownMembers) update(team Name, ownerNamed bool, change func(map[Member]membership)) error {
	if err := team.Check(); err != nil {
		return err
	}
	file, known, err := k.open(team, ownerNamed)
	if err != nil {
		return err
	}
	defer file.Close()
	members := maps.Clone(known.members)
	change(members)
	var lines []string
	for id, m := range members {
		if m.team = team; m != known.members[id] {
			lines = append(lines, "\n"+m.line()) // an editor may have left the last line open
		}
	}
	slices.Sort(lines)
	_, err = file.WriteString(strings.Join(lines, ""))
	return errors.Join(err, file.Sync())
}

func (k knownMembers) open(team Name, ownerNamed bool) (_ *os.File, known knownTeam, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the file of known members: %w", err)
		}
	}()
	if k.path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return nil, known, err
		}
		// Named for the owner's key, since the service could change its URL.
		name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(k.owner.Key.String())))
		k.path = filepath.Join(dir, "grantwire", "known_members", name)
	}
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return nil, known, err
	}
	file, err := os.OpenFile(k.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, known, err
	}
	if known, err = k.read(file, team, ownerNamed); err != nil {
		file.Close()
	}
	return file, known, err
}

// read refuses a damaged line, which could be hiding a member's key.
func (k knownMembers) read(file io.Reader, team Name, ownerNamed bool) (knownTeam, error) {
	text, err := io.ReadAll(file)
	known := knownTeam{map[Member]envelope.PublicKey{}, map[Member]membership{}}
	hasOwnLines := false
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		m, ok := parseMembership(line)
		if !ok {
			return known, fmt.Errorf(`%s: line %d is not KEY "MEMBER" TEAM; correct or delete it`, k.path, i+1)
		}
		// The earlier lines without a team may have been for another. Unless the owner
		// names the team, they count only once, since the service can rename it.
		if !hasOwnLines && (m.team == team || m.team != "" && !ownerNamed) {
			clear(known.members)
			hasOwnLines = m.team == team
		}
		if known.keys[canonical(m.Member)] = m.Key; m.team == team || m.team == "" {
			known.members[canonical(m.Member)] = m
		}
	}
	for id, m := range known.members { // a later line for another team may have changed the key
		m.Key = known.keys[id]
		known.members[id] = m
	}
	return known, err
}
