package approvalhttp

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/internal/hostrpc"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/weburl"
)

// Config is what [NewHandler] needs.
type Config struct {
	Host      approval.Host        // required
	Approvers []envelope.PublicKey // required

	// PublicHosts are the names under which approvers reach the service, such as
	// "tools.example.com". A port is ignored, and loopback is always allowed.
	PublicHosts []string

	// Replicas share an ID, which no other service has, and a store of Nonces. The ID
	// ends the handler's path, and has up to 64 of A-Z, a-z, 0-9, _ and -.
	//
	// A single process can leave both out. It gets a random path, which no request to
	// an earlier process fits, and keeps nonces in memory.
	ID     string
	Nonces envelope.NonceStore

	// Logger gets the causes of refusals, at a limited rate. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Handler serves approvers. It answers 401 to anyone else and to a replay, and 503
// while the host or the nonce store cannot answer.
type Handler struct {
	host   approval.Host
	passes passChecker
	signed http.Handler
}

var validID = regexp.MustCompile(`^[\w-]{1,64}$`)

// NewHandler checks config.
func NewHandler(config Config) (*Handler, error) {
	if config.ID == "" && config.Nonces == nil {
		// The path is new, so there is no earlier process whose requests must expire first.
		config.ID, config.Nonces = rand.Text(), envelope.NewMemoryStore(envelope.MemoryConfig{Start: time.Unix(0, 0)})
	}
	switch {
	case config.Host == nil:
		return nil, errors.New("approvalhttp: Config.Host is required")
	case len(config.Approvers) == 0 || slices.Contains(config.Approvers, envelope.PublicKey{}):
		return nil, fmt.Errorf("%w: Config.Approvers must hold the approvers' keys", envelope.ErrBadKey)
	case config.Nonces == nil || !validID.MatchString(config.ID):
		return nil, errors.New("approvalhttp: set both Nonces and an ID of up to 64 of A-Za-z0-9_-, or neither")
	}
	h := &Handler{host: config.Host, passes: passChecker{path: "/approvals/" + config.ID}}
	for _, key := range config.Approvers {
		h.passes.approvers = append(h.passes.approvers, key.Ed25519())
	}
	for _, name := range config.PublicHosts {
		u, err := weburl.Parse("https://" + name)
		if err != nil || u.Path != "" {
			return nil, errors.New("approvalhttp: each of PublicHosts is a name like tools.example.com, and no URL")
		}
		h.passes.hosts = append(h.passes.hosts, strings.ToLower(u.Hostname()))
	}
	var err error
	h.signed, err = signedhttp.NewHandler(signedhttp.Config{
		Verifier: envelope.Config{Audience: audience, Keys: h.passes, Nonces: config.Nonces},
		MaxBody:  int64(hostrpc.Message.MaxSize()),
		Logger:   config.Logger,
	}, http.HandlerFunc(h.serveSigned))
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Path returns where to mount the handler. A proxy must pass it on unchanged.
func (h *Handler) Path() string { return h.passes.path }

type passKey struct{}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.signed.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), passKey{}, r.Header.Get(passHeader))))
}

func (h *Handler) serveSigned(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	request, err := hostrpc.Message.Decode(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, available, err := hostrpc.Serve(r.Context(), h.host, request)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if !available {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = w.Write(reply)
}

// A passChecker gives signedhttp the temporary key that a request's pass names.
type passChecker struct {
	approvers []ed25519.PublicKey
	hosts     []string
	path      string
}

func (c passChecker) Lookup(ctx context.Context, _ envelope.Address) ([]envelope.PublicKey, error) {
	header, _ := ctx.Value(passKey{}).(string)
	signed, err := passMessage.Verify([]byte(header), c.approvers...)
	if err == nil {
		err = c.check(signed.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the approver's pass: %w", envelope.ErrUnknownSender, err)
	}
	return []envelope.PublicKey{signed.Value.key}, nil
}

func (c passChecker) check(p pass) error {
	if left := time.Until(p.expires); left <= 0 || left > maxPassLifetime {
		return errors.New("it has expired, or would last over 12 hours; check the clocks")
	}
	u, err := weburl.Parse(p.url)
	switch {
	case err != nil:
		return err
	case u.Path != c.path:
		return fmt.Errorf("it is for the path %q", u.Path)
	case !c.isOurs(u):
		// Or another site could pass on what an approver sent it, and read the reply.
		return fmt.Errorf("it is for %q, which is not among PublicHosts", u.Hostname())
	}
	return nil
}

func (c passChecker) isOurs(u *url.URL) bool {
	return weburl.IsLoopback(u.Hostname()) || slices.Contains(c.hosts, strings.ToLower(u.Hostname()))
}
