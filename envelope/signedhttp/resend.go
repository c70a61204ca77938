package signedhttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// maxAttempts is more than the stale connections that a pool usually holds.
const maxAttempts = 8

var errResend = errors.New("signedhttp: the connection keeps failing")

// sendOnce returns errResend where http.Transport would resend req by itself,
// with an envelope that may have been spent.
func sendOnce(base http.RoundTripper, req *http.Request, body []byte) (*http.Response, error) {
	req.Body, req.ContentLength, req.GetBody = http.NoBody, int64(len(body)), nil
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
		req.GetBody = func() (io.ReadCloser, error) { return nil, errResend } // called before a resend
	}
	if len(body) > 0 || !isIdempotent(req) {
		return base.RoundTrip(req)
	}

	// With no body, a resend shows only as a second connection.
	ctx, cancel := context.WithCancelCause(req.Context())
	var sent, returned atomic.Bool
	defer returned.Store(true)
	stopResend := func() {
		if sent.Load() && !returned.Load() {
			cancel(errResend)
		}
	}
	resp, err := base.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { sent.Store(true) },
		GetConn:      func(string) { stopResend() },
		GotConn:      func(httptrace.GotConnInfo) { stopResend() },
	})))
	switch {
	case errors.Is(context.Cause(ctx), errResend):
		if err == nil {
			resp.Body.Close()
		}
		return nil, errResend
	case err != nil || resp.StatusCode == http.StatusSwitchingProtocols:
		cancel(nil) // an upgraded connection's body must stay writable, and needs no context
	case resp.Body != nil:
		resp.Body = cancelOnClose{resp.Body, cancel}
	}
	return resp, err
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel(nil)
	return c.ReadCloser.Close()
}

// isIdempotent is http.Transport's own rule. It resends any other request only
// if the server cannot have seen it, or on HTTP/2 after a PROTOCOL_ERROR, as
// before Go 1.27. Then the same envelope is right, since it keeps the request
// from running twice.
func isIdempotent(req *http.Request) bool {
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	_, key := req.Header["Idempotency-Key"]
	_, oldKey := req.Header["X-Idempotency-Key"]
	return key || oldKey
}
