package grantops

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

var errForbidden = errors.New("the service does not say yes")

// A cannedReply answers every request itself.
type cannedReply struct {
	status int
	body   string
}

func (c cannedReply) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader(c.body))}, nil
}

func liveAnswer(in *adapter.Inputs, out corpus.Values) error {
	check, err := team.NewLiveCheck(team.LiveCheckConfig{
		URL: "http://127.0.0.1", Session: controlproto.NewSessionID(),
		Token:     func() (none controlproto.Bearer) { return none },
		Transport: cannedReply{int(in.Int("status")), in.Text("body")},
	})
	if err != nil {
		return err
	}
	yes, err := check.Authorized(context.Background(), team.Member{}, controlproto.GrantID{})
	if err == nil && !yes {
		return errForbidden
	}
	out.SetText("relay", "serves")
	return err
}
