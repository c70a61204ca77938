// Package grantops has the corpus operations of this module. Their cases are in
// testdata/corpus, and docs/grants.md describes them. Those of mcp.read are the root
// module's.
package grantops

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/shelltools"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

// Table returns every operation.
func Table() adapter.Table {
	return adapter.Table{
		Operations: map[corpus.Op]adapter.Operation{
			"grant.lifetime": {Run: lifetime},
			"shell.send":     {Run: send},
			"mcp.read":       {Run: readMCP},
			"live.answer":    {Run: liveAnswer},
		},
		Refusals: []adapter.Refusal{
			{Err: controlproto.ErrBadScopes, Class: "bad-scopes"},
			{Err: controlproto.ErrBadTTL, Class: "bad-ttl"},
			{Err: grant.ErrClosed, Class: "session-ended"},
			{Err: shelltools.ErrBadText, Class: "bad-text"},
			{Err: shelltools.ErrBadKey, Class: "bad-key"},
			{Err: errNotServed, Class: "malformed"},
			{Err: shelltools.ErrBadOperationID, Class: "bad-operation-id"},
			{Err: shelltools.ErrConflict, Class: "conflict"},
			{Err: errForbidden, Class: "forbidden"},
			{Err: team.ErrUnavailable, Class: "unavailable"},
		},
	}
}

func lifetime(in *adapter.Inputs, out corpus.Values) error {
	scopes, scopesErr := controlproto.ParseScopes(in.Text("scopes"))
	ttl, ttlErr := controlproto.ParseTTL(in.Text("ttl"))
	var config grant.Config
	if in.Has("session_left") {
		config.Ends = time.Now().Add(time.Duration(min(max(in.Int("session_left"), 0), 1<<31)) * time.Second)
	}
	if err := cmp.Or(scopesErr, ttlErr); err != nil {
		return err
	}
	book := newBook(config)
	defer book.Close()
	if _, _, err := book.Mint(context.Background(), controlproto.Grant{Scopes: scopes, TTL: ttl}); err != nil {
		return err
	}
	list, err := book.List(context.Background())
	if err != nil {
		return err
	}
	// Rounding up gives back the moment that the session has run.
	adapter.SetInt(out, "seconds", (list[0].ExpiresAt.Sub(list[0].CreatedAt)+time.Second-1)/time.Second)
	return nil
}

// newBook returns a book for one case, whose grants are not worth a record.
func newBook(config grant.Config) *grant.Book {
	config.Logger = slog.New(slog.DiscardHandler)
	return grant.NewBook(config)
}

// send makes the calls in order under one grant, and stops at a refusal.
func send(in *adapter.Inputs, out corpus.Values) error {
	var calls []shelltools.SendArgs
	for _, call := range in.Objects("calls") {
		args := shelltools.SendArgs{Text: call.Text("text"), OperationID: call.Text("operation_id")}
		args.Enter = call.Has("enter") && call.Bool("enter")
		if call.Has("keys") {
			for _, key := range call.Strings("keys") {
				args.Keys = append(args.Keys, terminal.Key(key))
			}
		}
		calls = append(calls, args)
	}
	ctx, book := context.Background(), newBook(grant.Config{MaxScopes: controlproto.Control})
	defer book.Close()
	g, _, err := book.MintRole(ctx, "control", controlproto.Label{}, controlproto.TTL{})
	if err != nil {
		return err
	}
	var operations shelltools.Operations
	var written []byte
	for _, call := range calls {
		input, err := call.Input(g.Scopes())
		if err != nil {
			return err
		}
		if slices.Contains(input.Keys, terminal.EndOfJobInput) { // no job runs here
			return shelltools.ErrBadKey
		}
		_, err = operations.Do(ctx, g, call.OperationID, input, func() (shelltools.Receipt, error) {
			written = append(written, input.Bytes()...)
			return shelltools.Receipt{}, nil
		})
		if err != nil {
			return err
		}
	}
	out.SetText("written", string(written))
	return nil
}
