package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/ratelog"
)

const bodyTimeout = 10 * time.Second

// Config is what [NewHandler] needs.
type Config struct {
	Issuer *envelope.Issuer // required

	// PerMinute is one client's rate limit, and its burst. Requests that get a
	// signed no count against a second limit of that size, so forged envelopes
	// cannot use up a relay's. Zero means 600,000. An IPv6 client is its whole /64.
	PerMinute int

	// ClientAddr says whose rate limit applies. Nil means the peer of the
	// connection, so that all clients behind one proxy share theirs.
	ClientAddr func(*http.Request) netip.Addr

	// StaleThreshold is how long the issuer's Standing lets a node be silent and
	// still be online. It is only reported. Zero means unknown.
	StaleThreshold envelope.Seconds

	// Logger gets the causes of refusals and failures, at a limited rate.
	// Nil means [slog.Default].
	Logger *slog.Logger
}

// NewHandler serves POST /api/v1/verify and GET /api/v1/verify/keys.
//
// A verdict comes with status 200, and a no is the same whatever its cause.
// There is none for a request that is unreadable (400), over 8 KiB (413) or
// past the client's rate limit (429), or if the issuer cannot decide (503).
func NewHandler(config Config) (http.Handler, error) {
	if config.Issuer == nil || !hasKeys(config.Issuer.Keyring()) || config.PerMinute < 0 {
		return nil, errors.New("registry: Config needs an Issuer, and a PerMinute that is not negative")
	}
	keys, err := json.Marshal(newKeyList(config.Issuer.Keyring()))
	if err != nil {
		return nil, fmt.Errorf("registry: listing the issuer's key: %w", err)
	}
	if config.ClientAddr == nil {
		config.ClientAddr = peerAddr
	}
	config.Logger = ratelog.Logger(config.Logger)
	h := &handler{config, &limiter{perMinute: cmp.Or(config.PerMinute, 600_000)}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+verifyPath, h.verify)
	mux.HandleFunc("GET "+keysPath, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, keys) })
	return mux, nil
}

// peerAddr is zero for a Unix socket, whose peers then count as one.
func peerAddr(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}

type handler struct {
	config  Config
	limiter *limiter
}

func (h *handler) verify(w http.ResponseWriter, r *http.Request) {
	// It stays after a refusal, for which net/http still drains the body.
	control := http.NewResponseController(w)
	// If a wrapper hides this, the server's ReadTimeout is left.
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout))
	limits := h.limiter.bucketsOf(h.config.ClientAddr(r))
	if limits.requests.Tokens() < 1 {
		h.tooMany(w, r)
		return
	}
	asked, err := readMessage[envelope.Signed](w, r.Body)
	if err == nil && (asked.Envelope == "" || asked.Signature == "") {
		err = errors.New("want an envelope and a signature")
	}
	if err != nil {
		limits.requests.Allow()
		status := http.StatusBadRequest
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			status = http.StatusRequestEntityTooLarge
		}
		// The error can quote the request, so it is cut short.
		h.log(r, slog.LevelWarn, fmt.Errorf("%w: %.200s", envelope.ErrMalformed, err.Error()))
		writeJSON(w, status, []byte(`{"valid":false}`))
		return
	}
	_ = control.SetReadDeadline(time.Time{})
	answer, err := h.judge(r, asked, limits)
	switch {
	case errors.Is(err, errRateLimit):
		h.tooMany(w, r)
	case err != nil:
		level := slog.LevelError
		if r.Context().Err() != nil && errors.Is(err, context.Canceled) {
			level = slog.LevelWarn // a client that disconnects is not the operator's fault
		}
		h.log(r, level, err)
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	default:
		writeJSON(w, http.StatusOK, answer)
	}
}

var errRateLimit = errors.New("the client is over its rate limit")

func (h *handler) tooMany(w http.ResponseWriter, r *http.Request) {
	h.log(r, slog.LevelWarn, errRateLimit)
	w.Header().Set("Retry-After", strconv.Itoa(59/h.limiter.perMinute+1)) // the time for one token, rounded up
	http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
}

func (h *handler) judge(r *http.Request, asked envelope.Signed, limits *buckets) ([]byte, error) {
	judgement, err := h.config.Issuer.JudgeIf(r.Context(), asked, func(cause error) error {
		bucket := limits.requests
		if cause != nil {
			bucket = limits.denials
		}
		if !bucket.Allow() {
			return errRateLimit
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if judgement.Cause != nil {
		claimed, _ := envelope.Parse(asked.Envelope)
		h.log(r, slog.LevelWarn, judgement.Cause, slog.String("claimed_address", claimed.Address.String()))
	}
	answer, err := newReply(asked, judgement.Signed, h.config.StaleThreshold)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

func (h *handler) log(r *http.Request, level slog.Level, cause error, more ...slog.Attr) {
	h.config.Logger.LogAttrs(r.Context(), level, "envelope not vouched for",
		append(more, slog.Any("cause", cause), slog.String("client", h.config.ClientAddr(r).String()))...)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) //nolint:gosec // it is JSON, and says so
}
