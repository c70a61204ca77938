package main

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/keyfile"
)

// loadApproverKey returns the key that --key names.
func loadApproverKey(cmd *cobra.Command) (crypto.Signer, error) {
	load := keyfile.DefaultApprover
	if path, _ := cmd.Flags().GetString("key"); cmd.Flags().Changed("key") {
		load = func() (keyfile.Key, error) { return keyfile.Load(path) }
	}
	key, err := load()
	if errors.Is(err, keyfile.ErrEncrypted) {
		return nil, fmt.Errorf("%w; or add it to ssh-agent, and give its public key", err)
	} else if err != nil {
		return nil, err
	}
	signer, err := key.CryptoSigner()
	if !errors.Is(err, keyfile.ErrNotPrivate) {
		return signer, err
	}
	public, _ := wire.Std.Decode(key.String())
	held := agentKey{cmd.Context, public}
	// A missing key is told now, and not once the person has read a call.
	return held, held.withAgent(func(agent.Agent, ssh.PublicKey) error { return nil })
}

// An agentKey signs through ssh-agent. It connects for each signature, so that it
// outlives a restart of the agent.
type agentKey struct {
	ctx    func() context.Context // ends the wait for a confirmation
	public ed25519.PublicKey
}

var errNotConfirmed = errors.New("ssh-agent did not sign: its question was dismissed, or could not be shown; " +
	"for a key added with ssh-add -c, install ssh-askpass, and start ssh-agent where DISPLAY is set")

func (k agentKey) Public() crypto.PublicKey { return k.public }

func (k agentKey) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) (blob []byte, err error) {
	err = k.withAgent(func(client agent.Agent, key ssh.PublicKey) error {
		signature, err := client.Sign(key, message)
		if err != nil { // the protocol gives no reason
			return errNotConfirmed
		}
		blob = signature.Blob
		return nil
	})
	return blob, err
}

// withAgent calls use if the agent holds the key.
func (k agentKey) withAgent(use func(agent.Agent, ssh.PublicKey) error) error {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return errors.New("--key is a public key, which signs through ssh-agent, and SSH_AUTH_SOCK is not set")
	}
	conn, err := net.Dial("unix", socket) //nolint:gosec // the user's own agent
	if err != nil {
		return fmt.Errorf("reaching ssh-agent: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(k.ctx(), func() { conn.Close() })()

	client := agent.NewClient(conn)
	held, err := client.List()
	if err != nil {
		return fmt.Errorf("listing ssh-agent's keys: %w", err)
	}
	key, err := ssh.NewPublicKey(k.public)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(held, func(h *agent.Key) bool { return slices.Equal(h.Blob, key.Marshal()) }) {
		return errors.New("ssh-agent does not hold the private half of --key; add it with ssh-add")
	}
	return use(client, key)
}
