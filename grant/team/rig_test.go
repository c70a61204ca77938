package team_test

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
)

var (
	quiet      = slog.New(slog.DiscardHandler)
	background = context.Background()
)

// A rig is a service on loopback that believes a header on who calls.
type rig struct {
	*httptest.Server
	store     accounts.Store
	ahead     atomic.Int64 // how far its clock is ahead of start
	start     time.Time
	signers   sync.Map // by member
	confirmed []team.NewMember
	known     string
}

func (r *rig) now() time.Time { return r.start.Add(time.Duration(r.ahead.Load())) }

func newRig(t testing.TB, source string, limits accounts.Limits) *rig {
	r := &rig{store: teamtest.Open(t, source), start: time.Now().Truncate(time.Millisecond), known: t.TempDir()}
	r.Server = httptest.NewServer(must.Get(accounts.New(accounts.Config{
		Store: r.store, Limits: limits, Now: r.now, Logger: quiet,
		Authenticate: func(next accounts.MemberHandler) (http.Handler, error) {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				id, _ := url.QueryUnescape(r.Header.Get("Member"))
				caller, _ := grant.ParseRequester(id)
				next(w, r, caller)
			}), nil
		},
	})))
	r.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = 16
	t.Cleanup(r.Close)
	return r
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func asMember(m team.Member) http.Header {
	return http.Header{"Member": {url.QueryEscape(string(m.Text()))}}
}

func newSigner() *envelope.Signer { return teamtest.Signer(log.Default()) }

func (r *rig) signer(m team.Member) *envelope.Signer {
	signer, _ := r.signers.LoadOrStore(m, newSigner())
	return signer.(*envelope.Signer)
}

func (r *rig) add(name team.Name, m team.Member) error {
	return r.store.AddMember(background, accounts.Membership{Team: name, Member: m, Key: r.signer(m).PublicKey()})
}

func (r *rig) confirm(members []team.NewMember) error {
	r.confirmed = members
	return nil
}

func (r *rig) client(m team.Member, base http.RoundTripper) *team.Client {
	return must.Get(team.NewClient(team.ClientConfig{URL: r.URL, Member: m, Signer: r.signer(m), Confirm: r.confirm,
		KnownMembers: filepath.Join(r.known, url.QueryEscape(string(m.Text()))),
		Identity: roundTripper(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Member", asMember(m).Get("Member"))
			return base.RoundTrip(req)
		})}))
}

func (r *rig) do(header http.Header, method, path, body string) (status int, reply string) {
	req := must.Get(http.NewRequest(method, r.URL+path, strings.NewReader(body)))
	req.Header = header
	resp := must.Get(r.Client().Do(req))
	defer resp.Body.Close()
	if resp.Header.Get("Cache-Control") != "no-store" {
		return 0, "the reply may be cached"
	}
	return resp.StatusCode, string(must.Get(io.ReadAll(resp.Body)))
}

// newTeam has an owner and two teammates, whose ids would be other things in a
// line, a query or a label. The fourth person is in no team.
func (r *rig) newTeam(t interface{ Fatal(...any) }) (name team.Name, people [4]team.Member) {
	name = team.Name(rand.Text())
	for i, id := range []string{"owner", "x control 86400", "x&requester=owner#\u202e\"", "outsider"} {
		if people[i] = must.Get(grant.ParseRequester(id + string(name))); i < 3 {
			if err := r.add(name, people[i]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return name, people
}
