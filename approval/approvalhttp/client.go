package approvalhttp

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/internal/hostrpc"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/weburl"
)

const callTimeout = time.Minute

// NewClient returns the host behind a handler's URL. The approver's key signs at the
// first call, and again every eight hours. A nil base means a copy of
// [http.DefaultTransport]. An error that a later call may not get matches
// [envelope.ErrUnavailable].
func NewClient(url string, approver crypto.Signer, base http.RoundTripper) (approval.Host, error) {
	u, err := weburl.Parse(strings.TrimSuffix(url, "/"))
	if err != nil {
		return nil, err
	}
	if _, err := approval.NewApprover(approver); err != nil {
		return nil, err
	}
	_, temporary, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	// The address only keeps one client's nonces from taking the room of another's.
	address := envelope.NewAddress(1, crc32.ChecksumIEEE(temporary[ed25519.SeedSize:]))
	signer, err := envelope.NewSigner(address, temporary)
	if err != nil {
		return nil, err
	}
	transport, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: audience, URL: u.String(), Base: base,
	})
	if err != nil {
		return nil, err
	}
	c := &client{web: weburl.Client(transport), approver: approver, url: u.String(), key: signer.PublicKey()}
	return hostrpc.Client(c.send), nil
}

type client struct {
	web      *http.Client
	approver crypto.Signer
	url      string
	key      envelope.PublicKey // the temporary one

	mu      sync.Mutex
	pass    string
	renewAt time.Time
}

func (c *client) currentPass() (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Truncate drops the monotonic clock, which stands still while a laptop sleeps.
	if now := time.Now().Truncate(time.Second); now.After(c.renewAt) {
		expires := now.Add(passLifetime + 2*time.Duration(envelope.MaxSkew)*time.Second)
		signed, err := passMessage.Sign(c.approver, pass{c.key, c.url, expires})
		if err != nil {
			return "", err
		}
		c.pass, c.renewAt = string(signed), now.Add(passLifetime)
	}
	return c.pass, nil
}

func (c *client) send(ctx context.Context, request hostrpc.Request) ([]byte, error) {
	body, err := hostrpc.Message.Encode(request)
	if err != nil {
		return nil, err
	}
	pass, err := c.currentPass()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set(passHeader, pass)
	response, err := c.web.Do(post)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", envelope.ErrUnavailable, err)
	}
	defer response.Body.Close()
	if err := refusalOf(response); err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, hostrpc.MaxReply))
	if err != nil {
		return nil, fmt.Errorf("%w: reading the host's reply: %w", envelope.ErrUnavailable, err)
	}
	return reply, nil
}

func refusalOf(response *http.Response) error {
	switch status := response.StatusCode; {
	case status == http.StatusOK:
		return nil
	case status == http.StatusUnauthorized && response.Header.Get("WWW-Authenticate") == signedhttp.EnvelopeHeader:
		return errors.New("the host refused the key: it is no approver's, the host does not go by this URL, " +
			"or a clock is wrong; the host's log says which")
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: the host answered %d", envelope.ErrUnavailable, status)
	default:
		return fmt.Errorf("the host answered %d; is this the URL of its approvals, and still the same?", status)
	}
}
