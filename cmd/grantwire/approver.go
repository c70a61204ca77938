package main

import (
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

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/keyfile"
)

func withKey(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("key", "", "the approver's key `file`; a public key signs through ssh-agent (default: your own key)")
	return cmd
}

func loadApprover(cmd *cobra.Command) (*approval.Approver, error) {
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
	if errors.Is(err, keyfile.ErrNotPrivate) {
		public, _ := wire.Std.Decode(key.String())
		signer, err = findInAgent(public)
	}
	if err != nil {
		return nil, err
	}
	return approval.NewApprover(signer)
}

// An agentKey signs through ssh-agent, whose connection lasts as long as the command.
type agentKey struct {
	public ed25519.PublicKey
	signer ssh.Signer
}

func findInAgent(public ed25519.PublicKey) (crypto.Signer, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, errors.New("--key is a public key, which signs through ssh-agent, and SSH_AUTH_SOCK is not set")
	}
	conn, err := net.Dial("unix", socket) //nolint:gosec // the user's own agent
	if err != nil {
		return nil, fmt.Errorf("reaching ssh-agent: %w", err)
	}
	signers, err := agent.NewClient(conn).Signers()
	if err != nil {
		return nil, fmt.Errorf("listing ssh-agent's keys: %w", err)
	}
	want, err := ssh.NewPublicKey(public)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(signers, func(s ssh.Signer) bool { return slices.Equal(s.PublicKey().Marshal(), want.Marshal()) })
	if i < 0 {
		return nil, errors.New("ssh-agent does not hold the private half of --key; add it with ssh-add")
	}
	return agentKey{public, signers[i]}, nil
}

func (k agentKey) Public() crypto.PublicKey { return k.public }

func (k agentKey) Sign(rand io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signature, err := k.signer.Sign(rand, message)
	if err != nil {
		return nil, fmt.Errorf("ssh-agent did not sign: %w", err)
	}
	return signature.Blob, nil
}
