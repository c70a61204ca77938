package team

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/strict"
)

func sign[T any](ctx context.Context, signer *envelope.Signer, message *strict.Message[T], value T) (string, error) {
	signed, err := envelope.SignMessage(ctx, signer, message, value)
	if errors.Is(err, strict.ErrInvalid) {
		return "", fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return string(signed), err
}

// signDetached leaves out the JSON, for a message whose fields the service relays one by one.
func signDetached[T any](ctx context.Context, signer *envelope.Signer, m *strict.Message[T], value T) (string, error) {
	signed, err := sign(ctx, signer, m, value)
	signature, _, _ := strings.Cut(signed, " {")
	return signature, err
}

func verifyDetached[T any](key envelope.PublicKey, message *strict.Message[T], value T, signature string) error {
	data, err := message.Encode(value)
	if err == nil {
		_, err = message.Verify([]byte(signature+" "+string(data)), key.Ed25519())
	}
	return err
}

// signingTime reads the signer's clock.
func signingTime(signer *envelope.Signer) envelope.UnixTime {
	if signer.Now != nil {
		return envelope.UnixTime(signer.Now().Unix())
	}
	return envelope.UnixTime(time.Now().Unix())
}

func isFresh(signedAt envelope.UnixTime) bool {
	now := envelope.UnixTime(time.Now().Unix())
	return max(now.Sub(signedAt), signedAt.Sub(now)) <= envelope.MaxSkew
}

func signCommand(ctx context.Context, signer *envelope.Signer, cmd command) (string, error) {
	cmd.signedAt = signingTime(signer)
	return sign(ctx, signer, commandMessage, cmd)
}

func verifyCommand(owner envelope.PublicKey, signed string) (command, error) {
	got, err := commandMessage.Verify([]byte(signed), owner.Ed25519())
	if err != nil || !isFresh(got.Value.signedAt) {
		return command{}, ErrBadSignature
	}
	return got.Value, nil
}

// signRequest puts the time before the signature, since the service has no field for it.
func signRequest(ctx context.Context, signer *envelope.Signer, r request) (string, error) {
	signedAt := signingTime(signer)
	signature, err := signDetached(ctx, signer, requestMessage, datedRequest{r, signedAt})
	return fmt.Sprint(signedAt, " ", signature), err
}

// verifyRequest returns when the teammate signed r.
func verifyRequest(teammate envelope.PublicKey, r request, signature string) (envelope.UnixTime, error) {
	text, signature, _ := strings.Cut(signature, " ")
	seconds, _ := strconv.ParseInt(text, 10, 64) // what it makes of other text is not fresh
	signedAt := envelope.UnixTime(seconds)
	switch err := verifyDetached(teammate, requestMessage, datedRequest{r, signedAt}, signature); {
	case errors.Is(err, strict.ErrUnknownKey):
		return 0, ErrNotCovered
	case err != nil || !isFresh(signedAt):
		return 0, ErrBadSignature
	}
	return signedAt, nil
}

// verifyDelivery takes the signature's own key, if the session's id is bound to it.
func verifyDelivery(d delivery, signature string) error {
	_, rest, _ := strings.Cut(signature, " ")
	keyText, _, _ := strings.Cut(rest, " ")
	key, err := envelope.ParsePublicKey(keyText)
	if err != nil || !teamapi.Owns(key, d.session) || verifyDetached(key, deliveryMessage, d, signature) != nil {
		return ErrBadSignature
	}
	return nil
}
