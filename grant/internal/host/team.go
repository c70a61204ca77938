//go:build linux || darwin

package host

import (
	"context"
	"errors"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/team"
)

// joinTeam opens the session at the account service, if there is one. If that is
// down the session starts anyway, and joins later.
func joinTeam(ctx context.Context, config Config, where *Addresses, book *grant.Book, _ *controlproto.Server) (_ mcpguard.LiveCheck, leave func(), _ error) {
	if config.Owner == nil {
		return nil, func() {}, nil
	}
	link, err := team.NewHost(team.HostConfig{Owner: config.Owner, Team: config.Team, Session: where.Session, Book: book, Logger: config.Logger})
	if err != nil {
		return nil, nil, err
	}
	first, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	if err = link.Sync(first); errors.Is(err, team.ErrUnavailable) {
		where.NotJoined = err
	} else if err != nil {
		return nil, nil, err
	}
	return link, inBackground(ctx, link.Run), nil
}
