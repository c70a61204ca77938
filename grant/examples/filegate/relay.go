//go:build unix

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A relay runs a server on stdio, and offers its tools as a server of our own.
type relay struct {
	server   *mcp.Server
	upstream *mcp.ClientSession
	calls    chan struct{} // has an element for each call that the server is working on
	stop     func()
}

// startRelay gives up when ctx ends. Once it has returned, only stop ends the server.
func startRelay(ctx context.Context, dir string, command []string) (_ *relay, err error) {
	transport, stop, err := startProcess(command)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, stop)()
	defer func() {
		if err != nil {
			stop()
		}
	}()
	self := &mcp.Implementation{Name: "filegate", Version: "1"}
	r := &relay{
		server: mcp.NewServer(self, &mcp.ServerOptions{Instructions: "Give absolute paths under " + dir + "."}),
		calls:  make(chan struct{}, maxCalls),
		stop:   stop,
	}
	noRoots := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}} // the command names its own
	if r.upstream, err = mcp.NewClient(self, noRoots).Connect(ctx, transport, nil); err != nil {
		return nil, err
	}
	for tool, err := range r.upstream.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		r.server.AddTool(tool, r.call)
	}
	return r, nil
}

func (r *relay) call(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	select {
	case r.calls <- struct{}{}:
		defer func() { <-r.calls }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := checkRead(req.Params); err != nil {
		refusal := new(mcp.CallToolResult)
		refusal.SetError(err)
		return refusal, nil
	}
	return r.upstream.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
}

func (r *relay) wait() error {
	return fmt.Errorf("the filesystem server ended: %w", cmp.Or(r.upstream.Wait(), os.ErrProcessDone))
}

// startProcess does the work of mcp.CommandTransport, which ends the connection at a
// long message, and cannot be closed while a call hangs.
func startProcess(command []string) (_ mcp.Transport, stop func(), _ error) {
	cmd := exec.Command(command[0], command[1:]...) //nolint:gosec // the user's own command
	cmd.Stderr = os.Stderr
	// In a group of its own, the server outlasts Ctrl-C, and we can end what npx starts.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	messages, filtered := io.Pipe()
	ended := make(chan struct{})
	go func() {
		filtered.CloseWithError(copyMessages(filtered, stdout))
		close(ended)
	}()
	stop = sync.OnceFunc(func() {
		stdin.Close() // which asks it to exit
		select {
		case <-ended:
		case <-time.After(time.Second):
		}
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	return &mcp.IOTransport{Reader: messages, Writer: stdin, MaxLineLength: 2 * maxMessage}, stop, nil
}
