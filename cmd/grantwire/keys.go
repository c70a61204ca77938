package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/keyfile"
)

const publicKeyHelp = "--json prints type, public_key, and for a seal key its fingerprint."

func newKeygenCommand() *cobra.Command {
	var typ, path string
	cmd := &cobra.Command{
		Use:   "keygen --type ed25519|p256|xwing -o FILE",
		Short: "Write a new private key, and print its public key",
		Long: `Write a new private key, and print its public key.

The file gets mode 0600, and must not exist. An ed25519 key signs requests;
p256 and xwing (post-quantum) keys receive seals.

` + publicKeyHelp,
		Example: "  grantwire keygen --type ed25519 -o node.pem > node.pub",
		Args:    cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := keyfile.Generate(keyfile.Type(typ))
			if err != nil {
				return cli.Usagef("--type: want ed25519, p256 or xwing")
			}
			if path == "" || path == "-" {
				return cli.Usagef("-o must name a file: a private key is never printed")
			}
			if err := key.WriteFile(path); err != nil {
				return err
			}
			return printPublicKey(cmd, key)
		},
	}
	requiredFlag(cmd, &typ, "type", "the `algorithm`: ed25519, p256 or xwing")
	cmd.Flags().StringVarP(&path, "output", "o", "", "the `file` to create")
	types := []string{string(keyfile.Ed25519), string(keyfile.P256), string(keyfile.XWing)}
	complete := cobra.FixedCompletions(types, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("type", complete))
	return withJSON(cmd)
}

func newPubkeyCommand() *cobra.Command {
	return withJSON(&cobra.Command{
		Use:     "pubkey FILE",
		Short:   "Print the public key of a private or public key file, in its wire form",
		Long:    "Print the public key of a private or public key file, in its wire form.\n\n" + publicKeyHelp,
		Example: "  grantwire pubkey ~/.ssh/id_ed25519.pub",
		Args:    cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := keyfile.Load(args[0])
			if err != nil {
				return err
			}
			if key.IsAmbiguous() {
				return fmt.Errorf("%s: it holds 32 bare bytes, which could be a private seed, "+
					"so they are not printed; a public key in this form needs no conversion, "+
					"and a private key belongs in PEM or JWK", args[0])
			}
			return printPublicKey(cmd, key)
		},
	})
}

func printPublicKey(cmd *cobra.Command, key keyfile.Key) error {
	result := map[string]string{"type": string(key.Type()), "public_key": key.String()}
	if sealKey, err := key.SealKey(); err == nil {
		result["fingerprint"] = sealKey.Fingerprint()
	}
	return printResult(cmd, result, key.String())
}
