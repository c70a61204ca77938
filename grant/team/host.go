package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/ratelog"
)

const (
	minRetry, maxRetry = 100 * time.Millisecond, 5 * time.Second
	closeTimeout       = 2 * time.Second

	// A service that never holds a poll gets this many a second, after a burst.
	pollRate, pollBurst = 20, 200
)

// HostConfig is what a [Host] needs.
type HostConfig struct {
	Owner   *Client                // opens the session, and its key alone can consent; required
	Session controlproto.SessionID // from [Client.NewSessionID]; required
	Book    *grant.Book            // required

	// Team may be empty if the owner is in only one. The session then stays in
	// that one, whichever teams the owner joins or leaves.
	Team Name

	// Transport sends the requests that carry the session's token. Nil means
	// [http.DefaultTransport].
	Transport http.RoundTripper

	// Logger gets each change of consent, each team grant, and up to 60 failures
	// and refusals a minute. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Host holds one session's consent, and mints its team grants. Whatever the
// service says, it mints only for a request that a covered teammate signed, seals
// the bearer to the key in that request, and revokes no grant but these.
type Host struct {
	// LiveCheck goes in the session's mcpguard.Config.
	*LiveCheck

	owner  *Client
	issuer *issuer
	logger *slog.Logger
	token  atomic.Pointer[controlproto.Bearer] // nil until the session is open
	wake   chan struct{}                       // ends a long poll, when there is something to tell the service

	syncing chan struct{} // a lock, which guards held
	held    map[RequestID]*heldGrant
}

// NewHost checks config. It sends nothing. Team access starts off.
func NewHost(config HostConfig) (*Host, error) {
	if config.Owner == nil || config.Book == nil {
		return nil, errors.New("team: HostConfig needs an Owner and a Book")
	}
	if err := cmp.Or(config.Team, "any").Check(); err != nil {
		return nil, err
	}
	if !teamapi.Owns(config.Owner.signer.PublicKey(), config.Session) {
		return nil, fmt.Errorf("team: HostConfig.Session must come from the Owner's NewSessionID: %w", ErrNotOwner)
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	h := &Host{
		owner: config.Owner, issuer: newIssuer(config), logger: ratelog.Logger(config.Logger),
		wake: make(chan struct{}, 1), syncing: make(chan struct{}, 1), held: map[RequestID]*heldGrant{},
	}
	check := LiveCheckConfig{config.Owner.service.base.String(), config.Session, h.Token, config.Transport}
	var err error
	if h.LiveCheck, err = NewLiveCheck(check); err != nil {
		return nil, err
	}
	return h, nil
}

// Token returns what lets a relay run the live check. It cannot give consent.
// It is zero until the session is open, and changes if that is opened again.
func (h *Host) Token() controlproto.Bearer { return *cmp.Or(h.token.Load(), new(controlproto.Bearer)) }

// Withdraw turns team access off, and returns once every team grant is revoked.
// It does not wait for the service, which is told when it can be reached.
func (h *Host) Withdraw() Consent {
	defer h.wakePoll()
	return h.issuer.withdraw()
}

func (h *Host) wakePoll() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// Run keeps a long poll open at the service, and acts on each reply. When ctx
// ends, it revokes the team's grants and closes the session.
func (h *Host) Run(ctx context.Context) {
	defer h.close(ctx)
	limiter, retry := rate.NewLimiter(pollRate, pollBurst), time.Duration(0)
	for ctx.Err() == nil { // select alone could pick a timer that is already due
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(retry, limiter.Reserve().Delay())):
		}
		switch err := h.sync(ctx, retry == 0); {
		case err == nil && retry > 0:
			h.logger.Info("team sync has recovered")
			retry = 0
		case err != nil && ctx.Err() == nil:
			if retry == 0 {
				h.logger.Warn("team sync failed; retrying", "cause", err)
			}
			retry = min(max(2*retry, minRetry), maxRetry)
		}
	}
}

// Sync is one step of [Host.Run] that does not wait for work. Call it before Run
// to learn whether the session opens. After an error, the next step resumes.
func (h *Host) Sync(ctx context.Context) error { return h.sync(ctx, false) }

func (h *Host) sync(ctx context.Context, wait bool) error {
	select {
	case h.syncing <- struct{}{}:
		defer func() { <-h.syncing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if h.token.Load() != nil {
		if err := h.poll(ctx, wait); !errors.Is(err, ErrUnauthorized) {
			return err
		}
		h.logger.Warn("the account service has closed this session, so team access is off")
		h.reset()
	}
	open := teamapi.Open{Team: string(h.issuer.current().Team)}
	to := h.service.session(h.session, "")
	opened, err := send[teamapi.Opened](ctx, h.owner.service, http.MethodPut, to, teamapi.OpenBody, open)
	if err != nil {
		return fmt.Errorf("opening the session: %w", err)
	}
	token, err := controlproto.ParseBearer(opened.Token)
	if err != nil || Name(opened.Team).Check() != nil {
		return errBadReply
	}
	h.issuer.joined(Name(opened.Team))
	h.token.Store(&token)
	return nil
}

func (h *Host) reset() {
	h.issuer.withdraw()
	clear(h.held)
	h.token.Store(nil)
}

func (h *Host) close(ctx context.Context) {
	h.Withdraw()
	h.syncing <- struct{}{}
	defer func() { <-h.syncing }()
	defer h.reset()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if h.token.Load() != nil { // if this fails, the service closes the session once the polls stop
		_, _ = call[teamapi.Empty](ctx, h.service, http.MethodDelete, h.service.session(h.session, ""), nil)
	}
}
