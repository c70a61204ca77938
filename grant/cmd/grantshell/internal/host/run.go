//go:build linux || darwin

package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/webserver"
)

// grace is how long each step of a shutdown may take.
const grace = 3 * time.Second

// Run serves a session until its program exits, and returns the status to exit
// with: the program's, or 0 after the stop verb.
func Run(ctx context.Context, config Config) (status int, err error) {
	cmd := exec.Command(config.Command[0], config.Command[1:]...) //nolint:gosec // the user's own command
	if _, err := exec.LookPath(config.Command[0]); err != nil {
		return 0, err
	}
	cmd.Env = childEnv(config.Interactive)
	signals := catchSignals()
	defer signal.Stop(signals)

	where := Addresses{Session: controlproto.NewSessionID()}
	if config.Owner != nil {
		where.Session = config.Owner.NewSessionID()
	}
	if where.Socket, err = filepath.Abs(cmp.Or(config.Socket, where.Session.SocketPath())); err != nil {
		return 0, err
	}
	socket, err := controlproto.Listen(cmp.Or(config.Socket, where.Socket))
	if err != nil {
		return 0, err
	}
	defer socket.Close()
	port, url, err := webserver.Listen(config.Listen, config.Certificate)
	if err != nil {
		return 0, err
	}
	defer port.Close()
	where.MCPURL = url + mcpPath

	t := terminal.New()
	allowed := grant.Config{MaxScopes: controlproto.Observe, OnMint: t.AddGrant, Logger: config.Logger}
	if config.Input {
		allowed.MaxScopes = controlproto.ControlInterrupt
	}
	book := grant.NewBook(allowed)
	control := &controlproto.Server{
		Session: where.Session,
		Decoder: controlproto.Decoder{LegacyGrant: config.LegacyGrant},
		Logger:  config.Logger,
		Grants:  book,
		Rotate:  book.Rotate,
	}
	live, leave, err := joinTeam(ctx, config, &where, book, control)
	if err != nil {
		return 0, err
	}
	defer leave()
	defer book.Close()
	if err := config.Ready(where); err != nil {
		return 0, err
	}

	var parent terminal.Parent
	if config.Interactive {
		saved, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return 0, err
		}
		defer term.Restore(syscall.Stdin, saved) //nolint:errcheck // fails only if the terminal is gone
		parent = terminal.Parent{Mirror: os.Stdout, Size: ownSize(), Settings: saved}
	}
	if err := t.Start(cmd, parent); err != nil {
		return 0, fmt.Errorf("starting the command: %w", err)
	}
	defer t.Signal(syscall.SIGKILL)
	if config.Interactive {
		go t.TypeFrom(ctx, os.Stdin)
	}

	stopped, stop := context.WithCancel(ctx)
	defer stop()
	control.Resize = t.Resize
	control.Stop = func(context.Context) error { book.Close(); stop(); return nil }
	control.Attach = func(ctx context.Context, accept func() (net.Conn, error)) error { return attach(ctx, t, accept) }
	web, err := newWebServer(config, t, book, live, control)
	if err != nil {
		return 0, err
	}
	// Without the socket nobody could revoke, so a server's failure ends the session.
	failed := make(chan error, 2)
	defer inBackground(ctx, func(ctx context.Context) { failed <- control.Serve(ctx, socket) })()
	go func() { failed <- web.Serve(port) }()
	defer webserver.ShutDown(web, time.Second) // the calls that saw the program exit can say so

	finished := t.Done()
	if !config.Interactive {
		finished = afterLastRead(stopped, t)
	}
	for {
		select {
		case <-finished:
			if status, _ = t.Exited(); stopped.Err() != nil {
				return 0, nil
			}
			return status, nil
		case <-stopped.Done():
			end(book, t, syscall.SIGHUP)
			return 0, nil
		case err := <-failed:
			end(book, t, syscall.SIGHUP)
			return 0, err
		case sig := <-signals:
			switch sig {
			case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP:
				return end(book, t, sig), nil
			case syscall.SIGWINCH:
				if config.Interactive {
					_ = t.Resize(ctx, ownSize()) // the next signal tries again
				}
			case syscall.SIGPIPE: // a closed log must not end the host
			default:
				t.Signal(sig)
			}
		}
	}
}

// end revokes every grant at once, and then stops the program, as gently as it allows.
func end(book *grant.Book, t *terminal.Terminal, first os.Signal) (status int) {
	book.Close()
	for _, sig := range slices.Compact([]os.Signal{first, syscall.SIGHUP, syscall.SIGKILL}) {
		t.Signal(sig)
		select {
		case <-t.Done():
		case <-time.After(grace):
		}
	}
	if status, exited := t.Exited(); exited {
		return status
	}
	return 128 + int(syscall.SIGKILL)
}

// inBackground starts work, and returns what cancels it and waits for it.
func inBackground(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(grace):
		}
	}
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGPIPE,
	} {
		if sig != syscall.SIGHUP || !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// childEnv leaves out our own settings, which name the owner's key.
func childEnv(interactive bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GRANTWIRE_") })
	if !interactive {
		env = append(env, "TERM=xterm-256color") // the emulator is its only terminal
	}
	return env
}

func ownSize() controlproto.Size {
	cols, rows, _ := term.GetSize(syscall.Stdout)                    // zeros keep the size
	return controlproto.Size{Cols: uint16(cols), Rows: uint16(rows)} //nolint:gosec // the kernel's are 16 bits too
}
