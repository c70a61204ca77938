package mcpguard

import (
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is begun by initialize, in the revisions before 2026-07-28.
type session struct {
	*mcp.ServerSession
	version string
}

// addSession makes room by closing the session that has been idle for longest, since
// many clients never close theirs.
func (h *holder) addSession(s session) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.grant.Context().Err() != nil { // closeSessions may have run
		return h.ended()
	}
	if len(h.sessions) >= h.MaxSessions {
		idle := slices.IndexFunc(h.sessions, func(s session) bool {
			return !slices.ContainsFunc(h.exchanges, func(x *exchange) bool { return x.session == s })
		})
		if idle < 0 {
			return tooMany("sessions in use")
		}
		go h.sessions[idle].Close()
		h.sessions = slices.Delete(h.sessions, idle, idle+1)
	}
	h.sessions = append(h.sessions, s)
	return nil
}

// joinSession puts x in one of the grant's own sessions.
func (h *holder) joinSession(x *exchange, id string) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.sessions, func(s session) bool { return s.ID() == id })
	if i < 0 {
		return noSession
	}
	x.session = h.sessions[i]
	h.sessions = append(slices.Delete(h.sessions, i, i+1), x.session)
	return nil
}

// endSession closes the session of x, and cancels its other requests.
func (h *holder) endSession(x *exchange) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sessions = slices.DeleteFunc(h.sessions, func(s session) bool { return s == x.session })
	for _, other := range h.exchanges {
		if other != x && other.session == x.session {
			other.cancel(noSession)
		}
	}
	go x.session.Close()
}

func (h *holder) closeSessions() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		go s.Close() // which waits for the session's handlers
	}
	h.sessions = nil
}
