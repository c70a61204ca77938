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
func joinTeam(
	ctx context.Context, config Config, where *Addresses, book *grant.Book, control *controlproto.Server,
) (_ mcpguard.LiveCheck, leave func(), _ error) {
	if config.Owner == nil {
		return nil, func() {}, nil
	}
	link, err := team.NewHost(team.HostConfig{
		Owner: config.Owner, Team: config.Team, Session: where.Session, Book: book, Logger: config.Logger,
	})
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
	control.Verbs = append(control.Verbs, link.Verbs()...)
	stopSync, stopVerbs := inBackground(ctx, link.Run), func() {}
	if where.Socket != where.Session.SocketPath() {
		stopVerbs = serveAtUsualPath(ctx,
			&controlproto.Server{Session: where.Session, Verbs: link.Verbs(), Logger: config.Logger})
	}
	return link, func() { stopSync(); stopVerbs() }, nil
}

// serveAtUsualPath lets "permissions SESSION" find a host that has its control
// socket elsewhere. A failure does not stop the host, since --socket is the cure
// for a usual path that cannot be used.
func serveAtUsualPath(ctx context.Context, server *controlproto.Server) (stop func()) {
	warn := func(err error) {
		if err != nil {
			server.Logger.Warn("to withdraw without the account service, give permissions the socket's path",
				"cause", err)
		}
	}
	socket, err := controlproto.Listen(server.Session.SocketPath())
	if warn(err); err != nil {
		return func() {}
	}
	return inBackground(ctx, func(ctx context.Context) { warn(server.Serve(ctx, socket)) })
}
