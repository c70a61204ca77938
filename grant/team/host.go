package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
)

const (
	pollEvery    = 5 * time.Second
	closeTimeout = 2 * time.Second
)

// HostConfig is what a [Host] needs.
type HostConfig struct {
	Owner   *Client                // opens the session; required
	Session controlproto.SessionID // required
	Book    *grant.Book            // required

	// Team may be empty if the owner is in only one. The session then keeps
	// to that one, whichever teams the owner joins or leaves.
	Team Name

	// Transport sends the requests that bear the session's token. Nil means
	// [http.DefaultTransport].
	Transport http.RoundTripper

	// Logger hears of each team grant, and when the service fails and recovers.
	// Nil means [slog.Default].
	Logger *slog.Logger
}

// A Host keeps one session's team grants in step with the service. It can mint
// nothing but team grants, which only observe, and revokes only those.
type Host struct {
	// LiveCheck goes in the session's mcpguard.Config.
	*LiveCheck

	config HostConfig
	token  atomic.Pointer[controlproto.Bearer] // nil until the session is open

	mu   sync.Mutex // one Sync at a time
	held map[RequestID]*heldGrant
}

// A heldGrant is kept until the service knows that it is dead, so that its
// request never gets a second one.
type heldGrant struct {
	*grant.Grant
	unreported *controlproto.Bearer
}

// NewHost checks config. It sends nothing.
func NewHost(config HostConfig) (*Host, error) {
	if config.Owner == nil || config.Book == nil {
		return nil, errors.New("team: HostConfig needs an Owner and a Book")
	}
	if err := cmp.Or(config.Team, "any").Check(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	h := &Host{config: config, held: map[RequestID]*heldGrant{}}
	var err error
	if h.LiveCheck, err = NewLiveCheck(LiveCheckConfig{config.Owner.service.base.String(), config.Session, h.Token, config.Transport}); err != nil {
		return nil, err
	}
	return h, nil
}

// Token returns what lets a relay run the live check. It cannot set consent.
// It is zero until the session is open, and changes if that is opened again.
func (h *Host) Token() controlproto.Bearer { return *cmp.Or(h.token.Load(), new(controlproto.Bearer)) }

// Run calls [Host.Sync] at once and then every five seconds. When ctx ends, it
// revokes the team's grants and closes the session.
func (h *Host) Run(ctx context.Context) {
	defer h.close(ctx)
	for failing := false; ctx.Err() == nil; {
		err := h.Sync(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			h.config.Logger.Warn("team access is out of step, and will keep trying", "cause", err)
		} else if err == nil && failing {
			h.config.Logger.Info("team access is in step again")
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(pollEvery):
		}
	}
}

// Sync opens the session if need be, mints and revokes as the service lists,
// and tells it of grants that have died here. After an error, the next call goes
// on from where this one stopped.
func (h *Host) Sync(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.token.Load() != nil {
		if err := h.poll(ctx); !errors.Is(err, ErrUnauthorized) {
			return err
		}
		h.config.Logger.Warn("the account service has closed this session, so team access is off")
		h.forget(ctx)
	}
	to := h.service.session(h.session, "")
	opened, err := call[teamapi.Opened](ctx, h.config.Owner.service, http.MethodPut, to, &teamapi.Open{Team: string(h.config.Team)})
	if err != nil {
		return fmt.Errorf("opening the session: %w", err)
	}
	token, err := controlproto.ParseBearer(opened.Token)
	if err != nil || Name(opened.Team).Check() != nil {
		return errBadReply
	}
	h.config.Team = cmp.Or(h.config.Team, Name(opened.Team))
	h.token.Store(&token)
	return nil
}

func (h *Host) poll(ctx context.Context) error {
	tasks, err := call[teamapi.Polled](ctx, h.service, http.MethodGet, h.service.session(h.session, teamapi.Requests), noBody)
	if err != nil {
		return err
	}
	// Revocations come first, and wait on no further call.
	for _, task := range tasks.Revocations {
		if id := RequestID(task.Request); id.Check() == nil {
			h.held[id] = cmp.Or(h.held[id], new(heldGrant))
			h.revoke(ctx, h.held[id])
		}
	}
	var minting error
	for _, task := range tasks.Issues {
		minting = cmp.Or(h.mint(ctx, task), minting)
	}
	for id, held := range h.held {
		if err := h.settle(ctx, id, held); err != nil {
			return err
		}
	}
	return minting
}

func (h *Host) mint(ctx context.Context, task teamapi.Task) error {
	id := RequestID(task.Request)
	if id.Check() != nil || task.Action != teamapi.Issue {
		return errBadReply
	}
	if h.held[id] != nil {
		return nil
	}
	g, bearer, err := h.config.Book.MintTeam(ctx, task.Requester, controlproto.TTL{})
	if err != nil {
		return fmt.Errorf("minting a team grant: %w", err)
	}
	h.held[id] = &heldGrant{g, &bearer}
	h.config.Logger.Info("minted a team grant", "grant", g.String(), "requester", task.Requester.String())
	return nil
}

// settle reports a live grant once, and a dead one's death.
func (h *Host) settle(ctx context.Context, id RequestID, held *heldGrant) error {
	route := teamapi.Requests + "/" + string(id)
	if held.live() && held.unreported != nil {
		report := &teamapi.Report{Grant: held.ID(), ExpiresAt: teamapi.At(held.ExpiresAt()), Bearer: held.unreported.Reveal()}
		_, err := call[teamapi.Empty](ctx, h.service, http.MethodPost, h.service.session(h.session, route+teamapi.Grant), report)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		if held.unreported = nil; err != nil {
			h.config.Logger.Warn("the account service refused a team grant", "grant", held.String(), "cause", err)
			h.revoke(ctx, held)
		}
	}
	if held.live() {
		return nil
	}
	_, err := call[teamapi.Empty](ctx, h.service, http.MethodPost, h.service.session(h.session, route+teamapi.RevokeAck), noBody)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	delete(h.held, id)
	return nil
}

func (g *heldGrant) live() bool { return g.Grant != nil && g.Err() == nil }

func (h *Host) revoke(ctx context.Context, held *heldGrant) {
	if held.live() {
		_ = h.config.Book.Revoke(ctx, held.ID()) // fails only for a grant that is dead
		h.config.Logger.Info("revoked a team grant", "grant", held.String())
	}
}

func (h *Host) forget(ctx context.Context) {
	for _, held := range h.held {
		h.revoke(ctx, held)
	}
	clear(h.held)
	h.token.Store(nil)
}

func (h *Host) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.forget(ctx)
	if h.token.Load() != nil { // if this fails, the service closes the session once it misses the polls
		_, _ = call[teamapi.Empty](ctx, h.service, http.MethodDelete, h.service.session(h.session, ""), noBody)
	}
}
