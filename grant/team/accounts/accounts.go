// Package accounts is the account service of team grants. It relays signed
// messages between people and a session's host, keeps the list of members, and
// answers the live check. Package team has its clients.
//
// It never sees a bearer, and cannot sign for an owner or a teammate. Whoever controls it or
// its store can deny access, and can put members on the list that an owner is
// asked to confirm.
package accounts

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/ratelog"
)

const (
	commandTTL  = 8 * time.Second // over pollTimeout, for a host whose poll was not woken
	requestTTL  = 5 * time.Minute
	deliveryTTL = 2 * time.Minute
	maxGrantTTL = 12 * time.Hour

	hostTimeout   = 5 * time.Minute
	retention     = time.Hour // of what has ended
	sweepInterval = 15 * time.Second

	callTimeout = 10 * time.Second
)

// Config is what a [Service] needs.
type Config struct {
	Store        Store         // required
	Authenticate Authenticator // required; see [Signed]
	Limits       Limits

	// Now is the clock. Nil means [time.Now].
	Now func() time.Time

	// Logger gets each change, up to 60 failed requests a minute, and never a
	// credential. Nil means [slog.Default].
	Logger *slog.Logger
}

// An Authenticator returns the handler for people's routes. That handler calls
// next with who the caller is, or else answers 401 itself.
type Authenticator func(next MemberHandler) (http.Handler, error)

// A MemberHandler serves a request from a known caller.
type MemberHandler func(w http.ResponseWriter, r *http.Request, caller team.Member)

// Signed authenticates people by signed requests. A member's id is
// [team.MemberAt] their address. It logs up to 60 refusals a minute.
func Signed(config signedhttp.Config) Authenticator {
	config.MaxBody, config.Logger = cmp.Or(config.MaxBody, teamapi.MaxBody), ratelog.Logger(config.Logger)
	return func(next MemberHandler) (http.Handler, error) {
		if config.Form != (signedhttp.Form{}) {
			return nil, errors.New("accounts: a body-only signature would hold for any session")
		}
		return signedhttp.NewHandler(config, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sender, _ := signedhttp.SenderFrom(r.Context())
			next(w, r, team.MemberAt(sender.Address))
		}))
	}
}

// A Service is an [http.Handler]. Several may share one store.
type Service struct {
	store  Store
	limits Limits
	now    func() time.Time
	log    *slog.Logger
	faults *slog.Logger // rate-limited, for failed requests
	routes *http.ServeMux

	waiters waiters
	health  health
	running context.Context // ends with Run
	stop    func()
}

// New checks config. Call [Service.Run] too.
func New(config Config) (*Service, error) {
	l := config.Limits
	if config.Store == nil || config.Authenticate == nil ||
		min(l.Pending, l.Issued, l.Requests, l.PerMember, l.Sessions) < 0 {
		return nil, errors.New("accounts: a Config needs a Store, Authenticate, and limits that are not negative")
	}
	l.Pending, l.Issued, l.Sessions = cmp.Or(l.Pending, 4), cmp.Or(l.Issued, 8), cmp.Or(l.Sessions, 4096)
	l.PerMember = cmp.Or(l.PerMember, l.Requests-l.Requests/2, 256)
	s := &Service{
		store: config.Store, limits: l, now: config.Now,
		log: cmp.Or(config.Logger, slog.Default()), faults: ratelog.Logger(config.Logger),
	}
	s.waiters.counts = map[caller]int{}
	s.running, s.stop = context.WithCancel(context.Background())
	s.health.limiter = rate.NewLimiter(healthChecks, healthChecks)
	if s.now == nil {
		s.now = time.Now
	}
	if err := s.route(config.Authenticate); err != nil {
		return nil, err
	}
	return s, nil
}

// Run closes the sessions whose host has been silent for five minutes, and
// deletes what ended over an hour ago, until ctx ends. That also ends the long
// polls, so end ctx before you shut the server down.
func (s *Service) Run(ctx context.Context) {
	context.AfterFunc(ctx, s.stop)
	// Time when this service or its store was down does not count as a host's silence.
	listening, last := s.now(), s.now()
	for ctx.Err() == nil {
		now := s.now()
		if now.UnixMilli()-last.UnixMilli() > time.Minute.Milliseconds() { // the machine slept, or its clock jumped
			listening = now
		}
		last = now
		if err := s.sweep(ctx, now, now.Sub(listening) > hostTimeout); err != nil && ctx.Err() == nil {
			s.log.Error("sweeping failed", "cause", err)
			listening = s.now()
		}
		select {
		case <-ctx.Done():
		case <-time.After(sweepInterval):
		}
	}
}

func (s *Service) sweep(ctx context.Context, now time.Time, closeSilent bool) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := s.store.Sweep(ctx, now.Add(-retention)); err != nil || !closeSilent {
		return err
	}
	return s.store.CloseSilent(ctx, now.Add(-hostTimeout), now)
}
