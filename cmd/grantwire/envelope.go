package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/wire"
	"github.com/grantwire/grantwire/keyfile"
)

// requestFlags are those that sign and verify share.
type requestFlags struct{ key, address, audience, bodyFile string }

func (f *requestFlags) register(cmd *cobra.Command) {
	requiredFlag(cmd, &f.key, "key", "the sender's Ed25519 key `file`")
	requiredFlag(cmd, &f.address, "address", "the sender's `address`, like 1:0001.ABCD.1234")
	requiredFlag(cmd, &f.audience, "audience", "the `name` of the service that the request is for")
	cmd.Flags().StringVar(&f.bodyFile, "body-file", "-", "the `file` with the request's body; - is standard input")
}

type request struct {
	key      keyfile.Key
	address  envelope.Address
	audience envelope.Audience
	body     io.ReadCloser
}

func (f *requestFlags) open(cmd *cobra.Command) (r request, err error) {
	if r.address, err = envelope.ParseAddress(f.address); err != nil {
		return r, cli.Usagef("--address: %w", err)
	}
	r.audience = envelope.Audience(f.audience)
	if err := r.audience.Check(); err != nil {
		return r, cli.Usagef("--audience: %w", err)
	}
	if r.key, err = keyfile.Load(f.key); err != nil {
		return r, err
	}
	if r.body = io.NopCloser(cmd.InOrStdin()); f.bodyFile != "-" {
		r.body, err = os.Open(f.bodyFile)
	}
	return r, err
}

func newSignCommand() *cobra.Command {
	var flags requestFlags
	cmd := &cobra.Command{
		Use:     "sign --key FILE --address A --audience X",
		Short:   "Sign a request, and print its envelope and signature as JSON",
		Example: "  grantwire sign --key node.pem --address 1:0001.ABCD.1234 --audience api.example.com < body.json",
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			r, err := flags.open(cmd)
			if err != nil {
				return err
			}
			defer r.body.Close()
			signer, err := r.key.Signer(r.address)
			if err != nil {
				return err
			}
			signed, err := signer.Sign(cmd.Context(), r.audience, r.body)
			if err != nil {
				return err
			}
			return cli.PrintJSON(cmd.OutOrStdout(), signed)
		},
	}
	flags.register(cmd)
	return cmd
}

func newVerifyCommand() *cobra.Command {
	var flags requestFlags
	var signed envelope.Signed
	var at string
	cmd := &cobra.Command{
		Use:   "verify --key FILE --address A --audience X --envelope E --signature S",
		Short: "Accept a signed request once, and print its sender",
		Long: `Accept a signed request once, and print its sender.

Spent nonces are kept in $XDG_STATE_HOME/grantwire/nonces (by default under
~/.local/state). With --at, a captured request is checked as of that time, and
nothing is remembered or looked up: never act on a request checked that way.`,
		Example: `  grantwire verify --key node.pub --address 1:0001.ABCD.1234 --audience api.example.com \
    --envelope "$ENVELOPE" --signature "$SIGNATURE" < body.json`,
		Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var config envelope.Config
			if cmd.Flags().Changed("at") {
				then, err := parseTime(at)
				if err != nil {
					return cli.Usagef("--at: want Unix seconds, or a time like 2026-09-21T14:13:20Z")
				}
				config.Now = func() time.Time { return then }
				config.Nonces = envelope.NewMemoryStore(envelope.MemoryConfig{Capacity: 1, UnsafeSkipWarmUp: true})
			}
			r, err := flags.open(cmd)
			if err != nil {
				return err
			}
			defer r.body.Close()
			sender, err := verify(cmd, config, r, signed)
			if errors.Is(err, envelope.ErrUnknownSender) {
				return fmt.Errorf("the envelope is from another address than %s", r.address)
			}
			if err != nil {
				return err
			}
			result := map[string]string{
				"address": sender.Address.String(), "time": fmt.Sprint(sender.Time), "nonce": sender.Nonce.String(),
			}
			return printResult(cmd, result, sender.Address.String())
		},
	}
	flags.register(cmd)
	requiredFlag(cmd, &signed.Envelope, "envelope", "the envelope's `line`")
	requiredFlag(cmd, &signed.Signature, "signature", "its signature, in `base64`")
	cmd.Flags().StringVar(&at, "at", "", "check as of this `time` (Unix seconds or RFC 3339), with no check for replay")
	return withJSON(cmd)
}

func verify(cmd *cobra.Command, config envelope.Config, r request, signed envelope.Signed) (envelope.Sender, error) {
	key, err := r.key.VerifyKey()
	if err != nil {
		return envelope.Sender{}, err
	}
	config.Audience, config.Keys = r.audience, envelope.StaticKeys{r.address: {key}}
	if config.Nonces == nil {
		if config.Nonces, err = openNonces(); err != nil {
			return envelope.Sender{}, err
		}
	}
	verifier, err := envelope.NewVerifier(config)
	if err != nil {
		return envelope.Sender{}, err
	}
	return verifier.Verify(cmd.Context(), signed, r.body)
}

func parseTime(s string) (time.Time, error) {
	if seconds, ok := wire.ParseDigits(s); ok {
		return time.Unix(seconds, 0), nil
	}
	return time.Parse(time.RFC3339, s)
}

func openNonces() (*envelope.DirStore, error) {
	// A relative path would give each working directory a history of its own.
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) && runtime.GOOS == "windows" {
		state = os.Getenv("LocalAppData")
	}
	if !filepath.IsAbs(state) {
		home, _ := os.UserHomeDir()
		if state = filepath.Join(home, ".local", "state"); !filepath.IsAbs(state) {
			return nil, errors.New("nowhere to keep nonces: set XDG_STATE_HOME or HOME to an absolute path")
		}
	}
	return envelope.OpenDirStore(envelope.DirConfig{Path: filepath.Join(state, "grantwire", "nonces")})
}
