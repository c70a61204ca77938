package host

import "github.com/grantwire/grantwire/grant/team"

// TeamConfig describes a session's team access.
type TeamConfig struct {
	// Owner, if set, opens the session at an account service, for Team.
	Owner *team.Client
	Team  team.Name
}
