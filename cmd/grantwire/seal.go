package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/seal"
)

type bindingFlags struct {
	team  seal.Team
	vault bool
}

func (f *bindingFlags) register(cmd *cobra.Command) {
	requiredFlag(cmd, &f.team.Session, "session", "the session's `id`")
	requiredFlag(cmd, &f.team.Requester, "requester", "the `id` of the requester or, with --vault, of the account")
	cmd.Flags().StringVar(&f.team.Request, "request", "", "the request's `id`")
	cmd.Flags().BoolVar(&f.vault, "vault", false, "use the vault binding, which has no request")
}

func (f *bindingFlags) binding(cmd *cobra.Command) (seal.Binding, error) {
	if f.vault == cmd.Flags().Changed("request") {
		return nil, cli.Usagef("want one of --request and --vault")
	}
	var binding seal.Binding = f.team
	if f.vault {
		binding = seal.Vault{Session: f.team.Session, Account: f.team.Requester}
	}
	return binding, cli.Usage(binding.Check())
}

func newSealCommand() *cobra.Command {
	var flags bindingFlags
	var to string
	cmd := &cobra.Command{
		Use:   "seal --to KEY --session S --requester U (--request R | --vault)",
		Short: "Seal standard input to a key and a binding, and print the delivery",
		Long: `Seal standard input to a key and a binding, and print the delivery.

The secret is 1 to 8192 bytes, taken as they are: a final newline is part of it.
A P-256 key gets a v2 delivery, and an X-Wing key a v3 one.`,
		Example: `  printf %s "$BEARER" | grantwire seal --to bob.pub --session s1 --requester bob --request r1`,
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			binding, err := flags.binding(cmd)
			if err != nil {
				return err
			}
			key, err := recipient(to)
			if err != nil {
				return err
			}
			secret, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), seal.MaxSecret+1))
			if err != nil {
				return fmt.Errorf("reading the secret: %w", err)
			}
			delivery, err := seal.Seal(key, binding, secret)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), delivery)
			return err
		},
	}
	requiredFlag(cmd, &to, "to", "the recipient's `key`: a file, or the wire form")
	flags.register(cmd)
	return cmd
}

var likeWireKey = regexp.MustCompile(`^(xwing\.[\w-]{64,}|B[\w-]{64,}|[\w+/]{43}=)$`)

// recipient tries the wire form first, so that no file can stand in for a key.
func recipient(to string) (seal.PublicKey, error) {
	public, wireErr := seal.ParsePublicKey(strings.TrimSpace(to))
	if wireErr == nil {
		return public, nil
	}
	if _, err := os.Stat(to); err != nil && likeWireKey.MatchString(to) {
		return seal.PublicKey{}, fmt.Errorf("--to is no file, nor the wire form of a p256 or xwing key: %w", wireErr)
	}
	key, err := keyfile.Load(to)
	if err != nil {
		return seal.PublicKey{}, err
	}
	return key.SealKey()
}

func newOpenCommand() *cobra.Command {
	var flags bindingFlags
	var path string
	cmd := &cobra.Command{
		Use:     "open --key FILE --session S --requester U (--request R | --vault)",
		Short:   "Open the delivery on standard input, and print the secret byte for byte",
		Example: "  grantwire open --key bob.pem --session s1 --requester bob --request r1 < delivery.json",
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			binding, err := flags.binding(cmd)
			if err != nil {
				return err
			}
			file, err := keyfile.Load(path)
			if err != nil {
				return err
			}
			key, err := file.OpenKey()
			if err != nil {
				return err
			}
			text, err := readStdinText(cmd)
			if err != nil {
				return err
			}
			delivery, err := seal.ParseDelivery(text)
			if err != nil {
				return err
			}
			secret, err := key.Open(binding, delivery)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(secret.Reveal())
			return err
		},
	}
	requiredFlag(cmd, &path, "key", "the recipient's private key `file`")
	flags.register(cmd)
	return cmd
}
