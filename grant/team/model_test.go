package team_test

import (
	"fmt"
	"slices"
	"time"
)

const (
	maxSlots   = 24
	maxPending = 1
	maxIssued  = 2
)

type kind string

const (
	allow       kind = "allow"
	withdraw    kind = "withdraw"
	join        kind = "join"
	leave       kind = "leave"
	ask         kind = "ask"
	askForMore  kind = "ask for more"
	report      kind = "report"
	acknowledge kind = "acknowledge"
	poll        kind = "poll"
	fetch       kind = "fetch"
	use         kind = "use"
	pass        kind = "pass time"
)

// An op is one call. A slot stands for a request, and for the grant made for it.
type op struct {
	Kind               kind
	Session, Who, Slot int
	Time               time.Duration
}

type slot struct {
	asked, reported, delivered, revoked, acknowledged bool
	session, who                                      int
	ends, fetchBy                                     time.Duration
}

// A model is the rules of docs/teams.md, and shares no code with the service.
// Person 0 owns both sessions, and their host answers each command at once.
type model struct {
	now   time.Duration
	out   [4]bool
	on    [2]bool
	slots [maxSlots]slot
}

func newModel() model { return model{out: [4]bool{3: true}} }

func (m model) live(s slot) bool { return s.asked && !s.revoked && m.now < s.ends }

func (m model) unfetched(s slot) bool { return s.reported && !s.delivered && m.now >= s.fetchBy }

func (m model) find(match func(slot) bool) (slots []int) {
	for i, s := range m.slots {
		if s.asked && match(s) {
			slots = append(slots, i)
		}
	}
	return slots
}

func (m *model) revoke(match func(slot) bool) {
	for _, i := range m.find(match) {
		m.slots[i].revoked = true
	}
}

func (m *model) step(o op) (result string) {
	s := &m.slots[o.Slot]
	here := func(s slot) bool { return s.asked && s.session == o.Session }
	waits := func(s slot) bool { return here(s) && m.live(s) && !s.reported }
	if m.out[o.Who] && slices.Contains([]kind{allow, withdraw, ask, fetch}, o.Kind) {
		return "404"
	}
	switch o.Kind {
	case pass:
		m.now += o.Time
	case join:
		m.out[o.Who] = false
	case leave:
		m.out[o.Who] = true
		m.revoke(func(s slot) bool { return s.who == o.Who })
	case allow, withdraw:
		switch {
		case o.Who != 0:
			return "403"
		case o.Kind == withdraw:
			m.revoke(here)
		}
		m.on[o.Session] = o.Kind == allow
	case askForMore:
		return "400"
	case ask:
		if !m.on[o.Session] {
			return "403"
		}
		if len(m.find(func(s slot) bool { return s.who == o.Who && waits(s) })) >= maxPending ||
			len(m.find(func(s slot) bool {
				return s.who == o.Who && here(s) && m.live(s) && !m.unfetched(s)
			})) >= maxIssued {
			return "429"
		}
		*s = slot{asked: true, session: o.Session, who: o.Who, ends: m.now + 5*time.Minute}
	case poll:
		return fmt.Sprint(m.find(waits),
			m.find(func(s slot) bool { return here(s) && (s.revoked || m.unfetched(s)) && !s.acknowledged }))
	case report:
		switch {
		case !here(*s):
			return "404"
		case s.reported:
		case !m.live(*s):
			return "410"
		default:
			s.reported, s.ends, s.fetchBy = true, s.ends+time.Hour, m.now+2*time.Minute
		}
	case acknowledge:
		if !here(*s) {
			return "404"
		}
		s.revoked, s.acknowledged = true, true
	case fetch:
		switch {
		case !here(*s) || s.who != o.Who:
			return "404"
		case !m.live(*s) || s.delivered || m.unfetched(*s):
			return "410"
		case !s.reported:
			return "pending"
		}
		s.delivered = true
		return fmt.Sprint("bearer-", o.Slot)
	case use:
		return fmt.Sprint(here(*s) && s.who == o.Who && s.reported && m.live(*s) && m.on[o.Session] && !m.out[o.Who])
	}
	return "200"
}
