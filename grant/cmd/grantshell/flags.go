package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/envelope/signedhttp"
	"github.com/grantwire/grantwire/grant/team"
	"github.com/grantwire/grantwire/internal/cli"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/weburl"
)

// A setting is a flag that can also come from a GRANTWIRE_ variable. The variable
// is not the flag's default, which --help would print.
type setting struct {
	cmd  *cobra.Command
	name string
}

func newSetting(cmd *cobra.Command, name, usage string) setting {
	s := setting{cmd, name}
	cmd.Flags().String(name, "", fmt.Sprintf("%s (or $%s)", usage, s.variable()))
	return s
}

func (s setting) variable() string { return "GRANTWIRE_" + strings.ToUpper(s.name) }

func (s setting) value() string {
	if flag := s.cmd.Flag(s.name); flag.Changed {
		return flag.Value.String()
	}
	return os.Getenv(s.variable())
}

func require(settings ...setting) error {
	for _, s := range settings {
		if s.value() == "" {
			return cli.Usagef("want --%s, or %s in the environment", s.name, s.variable())
		}
	}
	return nil
}

// accountFlags say how a person reaches the account service.
type accountFlags struct {
	url, key, address, audience setting
	signsFor                    envelope.Audience
	confirm                     func([]team.NewMember) error
}

func (f *accountFlags) register(cmd *cobra.Command) {
	f.url = newSetting(cmd, "accounts", "the account service's `URL`")
	f.key = newSetting(cmd, "key", "your Ed25519 private key `file`")
	f.address = newSetting(cmd, "address", "your `address`, like 1:0001.ABCD.1234")
	f.audience = newSetting(cmd, "audience", "the service's `name`, if not the URL's host name")
}

func (f *accountFlags) client() (*team.Client, error) {
	if err := require(f.url, f.key, f.address); err != nil {
		return nil, err
	}
	u, err := weburl.Parse(f.url.value())
	if err != nil {
		return nil, cli.Usagef("--accounts: %w", err)
	}
	address, err := envelope.ParseAddress(f.address.value())
	if err != nil {
		return nil, cli.Usagef("--address: %w", err)
	}
	f.signsFor = cmp.Or(envelope.Audience(f.audience.value()), audienceOf(u.Hostname()))
	if err := f.signsFor.Check(); err != nil {
		return nil, cli.Usagef("--audience: %w", err)
	}
	key, err := keyfile.Load(f.key.value())
	if err != nil {
		return nil, err
	}
	signer, err := key.Signer(address)
	if err != nil {
		return nil, err
	}
	identity, err := signedhttp.NewTransport(signedhttp.TransportConfig{
		Signer: signer, Audience: f.signsFor, URL: u.String(),
	})
	if err != nil {
		return nil, cli.Usagef("--audience: %w", err)
	}
	return team.NewClient(team.ClientConfig{
		URL: u.String(), Member: team.MemberAt(address), Identity: identity, Confirm: f.confirm,
	})
}

// audienceOf is the default for a host's name. An audience cannot spell ::1.
func audienceOf(host string) envelope.Audience {
	if host == "::1" {
		return "localhost"
	}
	return envelope.Audience(strings.ToLower(host))
}

// explain lists the causes of a 401, which the service does not tell apart.
func (f *accountFlags) explain(err error) error {
	if errors.Is(err, team.ErrUnauthorized) {
		return fmt.Errorf("%w: check that the address is a member with this key, that the service's audience is %s, "+
			"and this machine's clock; the service's log has the cause", err, f.signsFor)
	}
	return err
}

// listenFlags say where a server listens.
type listenFlags struct {
	address, tlsCert, tlsKey string
	loopback                 bool // set by check
}

func (f *listenFlags) register(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.address, "listen", "127.0.0.1:0", usage)
	cmd.Flags().StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `file`")
	cmd.Flags().StringVar(&f.tlsKey, "tls-key", "", "the certificate's private key, a PEM `file`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

func (f *listenFlags) check() (address string, _ *tls.Certificate, _ error) {
	addr, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return "", nil, cli.Usagef("--listen: want HOST:PORT: %w", err)
	}
	if f.loopback = addr.IP.IsLoopback(); f.tlsCert == "" {
		return addr.String(), nil, nil // a name could resolve differently next time
	}
	chain, chainErr := readPEM("--tls-cert", f.tlsCert)
	key, keyErr := readPEM("--tls-key", f.tlsKey)
	if err := cmp.Or(chainErr, keyErr); err != nil {
		return "", nil, err
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return "", nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return f.address, &certificate, nil
}

// readPEM leaves the path out of its error, as it may be the key itself.
func readPEM(flag, path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: want the path of a PEM file: %w", flag, errors.Unwrap(err))
	}
	defer file.Close()
	text, err := corpus.ReadText(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return text, nil
}
