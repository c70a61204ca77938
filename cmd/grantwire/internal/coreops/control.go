package coreops

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

func decodeRequest(decoder controlproto.Decoder) runFunc {
	return func(in *adapter.Inputs, out corpus.Values) error {
		req, err := decoder.Decode([]byte(in.Text("wire")))
		if err != nil {
			return err
		}
		out.SetText("verb", string(req.Verb()))
		switch req.Verb() {
		case controlproto.VerbGrant:
			grant := req.Grant()
			out.SetText("label", string(grant.Label.Text()))
			setScopes(out, grant.Scopes.List())
			adapter.SetInt(out, "ttl", grant.TTL.Seconds())
		case controlproto.VerbRevoke:
			out.SetText("grant_id", req.GrantID().String())
		case controlproto.VerbRotate:
			out.SetText("password", req.Password().Reveal())
		case controlproto.VerbResize:
			adapter.SetInt(out, "cols", req.Size().Cols)
			adapter.SetInt(out, "rows", req.Size().Rows)
		}
		return nil
	}
}

func setScopes(out corpus.Values, scopes []controlproto.Scope) {
	var names []string
	for _, scope := range scopes {
		names = append(names, string(scope))
	}
	corpus.Set(out, "scopes", names)
}

func encodeGrant(in *adapter.Inputs, out corpus.Values) error {
	label, labelErr := controlproto.ParseLabel(in.Text("label"))
	scopes, scopesErr := controlproto.ParseScopes(in.Text("scopes"))
	ttl, ttlErr := controlproto.ParseTTL(in.Text("ttl"))
	req, err := controlproto.NewGrant(controlproto.Grant{Label: label, Scopes: scopes, TTL: ttl})
	return setWire(out, req, cmp.Or(labelErr, scopesErr, ttlErr, err))
}

func encodeRequest(in *adapter.Inputs, out corpus.Values) error {
	switch verb := controlproto.Verb(in.Text("verb")); verb {
	case controlproto.VerbRevoke:
		id, idErr := controlproto.ParseGrantID(in.Text("grant_id"))
		req, err := controlproto.NewRevoke(id)
		return setWire(out, req, cmp.Or(idErr, err))
	case controlproto.VerbRotate:
		password, passwordErr := controlproto.ParsePassword(in.Text("password"))
		req, err := controlproto.NewRotate(password)
		return setWire(out, req, cmp.Or(passwordErr, err))
	case controlproto.VerbResize:
		cols, colsErr := strconv.ParseUint(in.Text("cols"), 10, 16)
		rows, rowsErr := strconv.ParseUint(in.Text("rows"), 10, 16)
		if colsErr != nil || rowsErr != nil {
			return fmt.Errorf("%w: cols and rows are 0 to 65535", controlproto.ErrMalformed)
		}
		return setWire(out, controlproto.NewResize(controlproto.Size{Cols: uint16(cols), Rows: uint16(rows)}), nil)
	default:
		req, err := controlproto.NewRequest(verb)
		return setWire(out, req, err)
	}
}

func setWire(out corpus.Values, req controlproto.Request, err error) error {
	if err != nil {
		return err
	}
	line, err := req.Encode()
	out.SetText("wire", string(line))
	return err
}

func decodeReply(in *adapter.Inputs, out corpus.Values) error {
	reply, err := controlproto.DecodeReply(controlproto.Verb(in.Text("verb")), []byte(in.Text("wire")))
	if err != nil {
		return err
	}
	corpus.Set(out, "ok", reply.OK)
	for name, text := range map[string]string{
		"id":        reply.Session.String(),
		"error":     string(reply.Error),
		"bearer":    reply.Bearer.Reveal(),
		"share_url": string(reply.ShareURL),
		"password":  reply.Password.Reveal(),
	} {
		if text != "" {
			out.SetText(name, text)
		}
	}
	if reply.PID != 0 {
		adapter.SetInt(out, "pid", reply.PID)
	}
	var grants []corpus.Values
	for _, g := range reply.Grants {
		entry := corpus.Values{}
		entry.SetText("grant_id", g.ID.String())
		entry.SetText("label", string(g.Label))
		setScopes(entry, g.Scopes)
		adapter.SetInt(entry, "created_at", g.CreatedAt.Unix())
		adapter.SetInt(entry, "expires_at", g.ExpiresAt.Unix())
		corpus.Set(entry, "revoked", g.Revoked)
		corpus.Set(entry, "live", g.Live)
		grants = append(grants, entry)
	}
	if grants != nil {
		corpus.Set(out, "grants", grants)
	}
	return nil
}

func encodeReply(in *adapter.Inputs, out corpus.Values) error {
	var errs []error
	asText := func(s string) (controlproto.Text, error) { return controlproto.Text(s), nil }
	reply := controlproto.Reply{
		OK:       in.Bool("ok"),
		PID:      int(in.IntOr("pid", 0)),
		Session:  optional(in, "id", controlproto.ParseSessionID, &errs),
		Error:    optional(in, "error", asText, &errs),
		Bearer:   optional(in, "bearer", controlproto.ParseBearer, &errs),
		ShareURL: optional(in, "share_url", asText, &errs),
		Password: optional(in, "password", controlproto.ParsePassword, &errs),
	}
	if in.Has("grants") {
		for _, entry := range in.Objects("grants") {
			g := controlproto.GrantInfo{
				ID:        optional(entry, "grant_id", controlproto.ParseGrantID, &errs),
				Label:     controlproto.Text(entry.Text("label")),
				CreatedAt: time.Unix(entry.Int("created_at"), 0),
				ExpiresAt: time.Unix(entry.Int("expires_at"), 0),
				Revoked:   entry.Bool("revoked"),
				Live:      entry.Bool("live"),
			}
			for _, scope := range entry.Strings("scopes") {
				g.Scopes = append(g.Scopes, controlproto.Scope(scope))
			}
			reply.Grants = append(reply.Grants, g)
		}
	}
	line, err := reply.Encode(controlproto.Verb(in.Text("verb")))
	out.SetText("wire", string(line))
	return cmp.Or(errors.Join(errs...), err)
}

func optional[T any](in *adapter.Inputs, name string, parse func(string) (T, error), errs *[]error) (value T) {
	if !in.Has(name) {
		return value
	}
	value, err := parse(in.Text(name))
	*errs = append(*errs, err)
	return value
}
