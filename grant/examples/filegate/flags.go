//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/keyfile"
	"github.com/grantwire/grantwire/weburl"
)

type options struct {
	root, db, socket, listen string
	publicURL, publicHost    string
	approvers, command       []string
	hold                     time.Duration
	asJSON                   bool
}

func parseFlags() (o options, err error) {
	flag.StringVar(&o.root, "root", "", "the `directory` that grants can reach (required)")
	flag.StringVar(&o.db, "db", "", "a SQLite `path` or postgres:// URL for grants and approvals (default: memory)")
	flag.StringVar(&o.socket, "socket", "",
		"the control socket's `path`, in a directory of mode 0700 (default: under /tmp, by session id)")
	flag.StringVar(&o.listen, "listen", "127.0.0.1:0", "the `address` to serve plain HTTP on")
	flag.StringVar(&o.publicURL, "url", "", "the load balancer's `URL`, such as https://files.example.com")
	flag.DurationVar(&o.hold, "hold", 45*time.Second, "how long a call waits before the agent is told to repeat it")
	flag.BoolVar(&o.asJSON, "json", false, "print session, socket, mcp_url and approvals_url as one line of JSON")
	flag.Func("approver", "an approver's public key `file`; repeatable (default: your own key)",
		func(path string) error { o.approvers = append(o.approvers, path); return nil })
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "Usage: filegate [FLAGS] --root DIR -- CMD...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if o.command = flag.Args(); o.root == "" || len(o.command) == 0 || o.hold <= 0 {
		return o, errors.New("--root and a command are required, and --hold must be positive")
	}
	if o.publicURL != "" {
		public, err := weburl.Parse(o.publicURL)
		if err != nil {
			return o, fmt.Errorf("--url: %w", err)
		}
		if strings.Trim(public.Path, "/") != "" {
			return o, errors.New("--url takes no path")
		}
		o.publicURL, o.publicHost = public.Scheme+"://"+public.Host, strings.ToLower(public.Hostname())
	}
	host, _, err := net.SplitHostPort(o.listen)
	if err != nil {
		return o, fmt.Errorf("--listen: %w", err)
	}
	if !weburl.IsLoopback(host) && !strings.HasPrefix(o.publicURL, "https:") {
		return o, errors.New("bearers need TLS: to listen beyond loopback, give the https --url of a proxy in front")
	}
	o.root, err = filepath.Abs(o.root)
	return o, err
}

func (o options) approverKeys() ([]envelope.PublicKey, error) {
	if len(o.approvers) == 0 {
		own, err := keyfile.DefaultApprover()
		if err != nil {
			return nil, err
		}
		key, err := own.VerifyKey()
		return []envelope.PublicKey{key}, err
	}
	return keyfile.LoadVerifyKeys(o.approvers...)
}

// isBelow reports whether path names a file below dir, once links are followed.
func isBelow(dir, path string) bool {
	path, _ = filepath.Abs(path)
	path, pathErr := filepath.EvalSymlinks(path)
	dir, dirErr := filepath.EvalSymlinks(dir)
	relative, err := filepath.Rel(dir, path)
	return errors.Join(pathErr, dirErr, err) == nil && filepath.IsLocal(relative)
}
