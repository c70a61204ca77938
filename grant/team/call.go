package team

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/strict"
	"github.com/grantwire/grantwire/weburl"
)

const (
	callTimeout = 15 * time.Second
	maxReply    = 2 * teamapi.MaxBody
)

// A service is the account service, as one kind of caller reaches it.
type service struct {
	base  *url.URL
	http  *http.Client
	token func() controlproto.Bearer // nil for a person

	timedOut *atomic.Bool // makes the next call close its connection
}

func newService(base string, transport http.RoundTripper) (service, error) {
	u, err := weburl.Parse(base)
	if err != nil {
		return service{}, fmt.Errorf("the account service: %w", err)
	}
	return service{base: u, http: weburl.Client(transport), timedOut: new(atomic.Bool)}, nil
}

func (s service) session(id controlproto.SessionID, route string) *url.URL {
	return s.base.JoinPath(teamapi.Sessions + id.String() + route)
}

// waiting makes a call a long poll.
func waiting(to *url.URL, value string) *url.URL {
	to.RawQuery = teamapi.Wait + "=" + value
	return to
}

// exchange returns a whole reply of at most limit bytes, or [ErrUnavailable].
func (s service) exchange(
	ctx context.Context, method string, to *url.URL, body []byte, limit int64,
) (status int, reply []byte, _ error) {
	req, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if s.token != nil {
		req.Header.Set("Authorization", "Bearer "+s.token().Reveal())
	}
	// HTTP/2 would keep using a connection that has gone silent, until TCP gives up.
	req.Close = s.timedOut.Swap(false)
	defer func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			s.timedOut.Store(true)
		}
	}()
	resp, err := s.http.Do(req)
	if err != nil {
		return 0, nil, fmt.Errorf("%w: %s: %w", ErrUnavailable, s.base.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if reply, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit)); err != nil {
		return 0, nil, fmt.Errorf("%w: reading a reply of at most %d bytes: %w", ErrUnavailable, limit, err)
	}
	return resp.StatusCode, reply, nil
}

// send is [call] with a declared body.
func send[Reply, Body any](
	ctx context.Context, s service, method string, to *url.URL, message *strict.Message[Body], body Body,
) (none Reply, _ error) {
	data, err := message.Encode(body)
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return call[Reply](ctx, s, method, to, data)
}

// call returns the decoded reply. No error repeats the reply, which may hold a
// secret or be written to mislead.
func call[Reply any](ctx context.Context, s service, method string, to *url.URL, body []byte) (reply Reply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, data, err := s.exchange(ctx, method, to, body, maxReply)
	switch {
	case err != nil:
		return reply, err
	case status/100 == 2:
		if json.Unmarshal(data, &reply) != nil {
			return reply, errBadReply
		}
		return reply, nil
	case status == http.StatusUnauthorized: // the body is the Authenticator's own
		return reply, ErrUnauthorized
	}
	var failure teamapi.Failure
	if status >= 400 && json.Unmarshal(data, &failure) == nil && refusals[Refusal(failure.Code)] != "" {
		return reply, Refusal(failure.Code)
	}
	return reply, errStatus(status)
}

var errBadReply = fmt.Errorf("%w: its reply is malformed", ErrUnavailable)

func errStatus(status int) error {
	return fmt.Errorf("%w: it answered %d %s", ErrUnavailable, status, http.StatusText(status))
}
