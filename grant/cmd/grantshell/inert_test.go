//go:build linux || darwin

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/fuzz/readers"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/host"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/grant/internal/teamtest"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/grant/team/accounts"
	"github.com/grantwire/grantwire/seal"
)

// bidiTerminal also takes a change of direction for a control. A label or a member's id
// can hold no other, so for those the plain reader would pass without any escaping.
var bidiTerminal = readers.Reader{
	Name: "terminal", Words: slices.Concat(readers.Terminal.Words, []string{"\u202e", "\u2067"}),
	Read: func(output string) ([]readers.Token, error) {
		return readers.Terminal.Read(strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Bidi_Control, r) {
				return '\a'
			}
			return r
		}, output))
	},
}

// checkInert searches what print writes, with a tenth of the usual tries unless
// -rapid.checks is given. A Budget would cover less on a busy machine.
func checkInert(t *testing.T, name string, print func(w io.Writer, text string) error) {
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		must.Succeed(t, checks.Value.Set("10"))
		defer func() { must.Succeed(t, checks.Value.Set(checks.DefValue)) }()
	}
	t.Run(name, func(t *testing.T) {
		freetext.Inert(t, bidiTerminal, func(text string) (string, error) {
			var out strings.Builder
			err := print(&out, text)
			return out.String(), err
		})
	})
}

func printingTo(w io.Writer) *cobra.Command {
	cmd := new(cobra.Command)
	cmd.SetOut(w)
	cmd.SetErr(w)
	return cmd
}

// A cannedService stands in for the account service, and fails where it has no reply.
type cannedService struct {
	replies map[string]any // by method
	failure error
}

func (s cannedService) RoundTrip(r *http.Request) (*http.Response, error) {
	reply, ok := s.replies[r.Method]
	if !ok {
		return nil, s.failure
	}
	w := httptest.NewRecorder()
	err := json.NewEncoder(w).Encode(reply)
	return w.Result(), err
}

// cannedClient returns a client of whatever service is at the time of a call.
func cannedClient(t *testing.T, service *cannedService) *team.Client {
	signer := teamtest.Signer(t)
	return must.Get(team.NewClient(team.ClientConfig{
		URL: "http://localhost", Member: must.Get(grant.ParseRequester("owner")), Signer: signer, Identity: service,
	}))
}

// onWrite calls then after each write.
type onWrite struct {
	io.Writer
	then func()
}

func (w onWrite) Write(p []byte) (int, error) {
	defer w.then()
	return w.Writer.Write(p)
}

func TestTextIsInertInTheHostsLog(t *testing.T) {
	service, key := new(cannedService), must.Get(seal.NewRequestKey(seal.V2)).PublicKey()
	owner, book := cannedClient(t, service), grant.NewBook(grant.Config{})
	defer book.Close()
	newHost := func(logger *slog.Logger) *team.Host {
		return must.Get(team.NewHost(team.HostConfig{
			Owner: owner, Session: owner.NewSessionID(), Book: book, Transport: service, Logger: logger,
		}))
	}
	serviceError := func(newLogger func(io.Writer) *slog.Logger) func(io.Writer, string) error {
		return func(w io.Writer, text string) error {
			*service = cannedService{failure: errors.New(text)}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			newHost(newLogger(onWrite{w, cancel})).Run(ctx)
			return nil
		}
	}
	teammate := func(newLogger func(io.Writer) *slog.Logger) func(io.Writer, string) error {
		return func(w io.Writer, text string) error {
			*service = cannedService{replies: map[string]any{
				http.MethodPut: teamapi.Opened{Token: "t", Team: "red"},
				http.MethodGet: map[string]any{"requests": []any{
					map[string]any{"requestId": "r", "requesterUid": text, "recipientPublicKey": key},
				}},
				http.MethodPost: teamapi.Empty{},
			}}
			h := newHost(newLogger(w))
			return cmp.Or(h.Sync(t.Context()), h.Sync(t.Context())) // the first opens the session
		}
	}
	stderr := func(w io.Writer) *slog.Logger {
		var f hostFlags
		must.Succeed(t, f.openLog(printingTo(w)))
		return f.config.Logger
	}

	checkInert(t, "a service's error on standard error", serviceError(stderr))
	checkInert(t, "a teammate on standard error", teammate(stderr))
	checkInert(t, "a service's error in the file", serviceError(newJSONLogger))
	checkInert(t, "a teammate in the file", teammate(newJSONLogger))
	checkInert(t, "a label and a tool in the file", logMintAndCall)
}

func TestTheLogFileKeepsTextExact(t *testing.T) {
	const text = "é\"\\\n\u009b\u202e\U000e0041"
	var line strings.Builder
	newJSONLogger(&line).Warn(text, "cause", errors.New(text), "count", 1)
	var got struct {
		Msg, Cause string
		Count      int
	}
	must.Succeed(t, json.Unmarshal([]byte(line.String()), &got))
	if got.Msg != text || got.Cause != text || got.Count != 1 {
		t.Errorf("got %s", &line)
	}
}

// logMintAndCall mints a grant with text as its label, and calls a tool of that name.
func logMintAndCall(w io.Writer, text string) error {
	label, err := controlproto.ParseLabel(text)
	if err != nil {
		return err
	}
	logger := newJSONLogger(w)
	book := grant.NewBook(grant.Config{Logger: logger})
	defer book.Close()
	_, bearer, err := book.Mint(context.Background(), controlproto.Grant{Label: label, Scopes: controlproto.Observe})
	if err != nil {
		return err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	guard := must.Get(mcpguard.New(server, mcpguard.Config{Book: book, Logger: logger}))
	name := string(must.Get(json.Marshal("tool " + text)))
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":` + name + `}}`
	r := httptest.NewRequest(http.MethodPost, "http://localhost/", strings.NewReader(body))
	r.Header = http.Header{"Authorization": {"Bearer " + bearer.Reveal()}, "Content-Type": {"application/json"}}
	guard.ServeHTTP(httptest.NewRecorder(), r)
	return nil
}

func TestAServicesErrorIsInertOnTheTerminal(t *testing.T) {
	checkInert(t, "host", func(w io.Writer, text string) error {
		var f hostFlags
		return f.announce(printingTo(w), host.Addresses{NotJoined: errors.New(text)})
	})

	service := new(cannedService)
	client := cannedClient(t, service)
	session := client.NewSessionID()
	checkInert(t, "team", func(w io.Writer, text string) error {
		*service = cannedService{map[string]any{http.MethodPost: teamapi.Asked{}}, errors.New(text)}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		cmd := printingTo(onWrite{w, cancel})
		cmd.SetContext(ctx)
		if _, err := askForGrant(cmd, client, session, seal.V2); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
}

func TestMembersAreInertOnTheTerminal(t *testing.T) {
	key := teamtest.Signer(t).PublicKey()
	for format, asJSON := range map[string]bool{"": false, " --json": true} {
		checkInert(t, "permissions"+format, func(w io.Writer, text string) error {
			member, err := grant.ParseRequester(text)
			if err != nil {
				return err
			}
			f := permissionsFlags{json: asJSON, confirmed: []team.Member{member}}
			return f.print(printingTo(w), team.Consent{On: true, Members: []team.Teammate{{Member: member, Key: key}}})
		})
		checkInert(t, "member list"+format, func(w io.Writer, text string) error {
			member, err := grant.ParseRequester(text)
			if err != nil {
				return err
			}
			return printMembers(w, []accounts.Membership{{Team: team.Name(text), Member: member, Key: key}}, asJSON)
		})
	}

	// A new member is shown only if they are an address. Any other goes into the error.
	checkInert(t, "a new member", func(w io.Writer, text string) error {
		member, err := grant.ParseRequester(text)
		if err != nil {
			return err
		}
		listed := team.NewMember{Teammate: team.Teammate{Member: member, Key: key}}
		_, err = io.WriteString(w, new(permissionsFlags).confirm(printingTo(w), []team.NewMember{listed}).Error())
		return err
	})
}
