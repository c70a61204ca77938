package host

import (
	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
)

// TeamConfig describes a session's team access.
type TeamConfig struct {
	// Owner, if set, opens the session at an account service, for Team.
	Owner *team.Client
	Team  team.Name
}

// NewSessionID returns an id that is bound to the Owner's key, if there is one.
func (c TeamConfig) NewSessionID() controlproto.SessionID {
	if c.Owner == nil {
		return controlproto.NewSessionID()
	}
	return c.Owner.NewSessionID()
}
