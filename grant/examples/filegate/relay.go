//go:build unix

package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// newRelay returns a server that offers the tools of the one at the end of transport.
func newRelay(ctx context.Context, transport mcp.Transport, dir string) (*mcp.Server, *mcp.ClientSession, error) {
	self := &mcp.Implementation{Name: "filegate", Version: "1"}
	noRoots := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}} // the command names its own
	upstream, err := mcp.NewClient(self, noRoots).Connect(ctx, transport, nil)
	if err != nil {
		return nil, nil, err
	}
	forward := func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return upstream.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
	}
	handler := withLimits(forward)
	server := mcp.NewServer(self, &mcp.ServerOptions{Instructions: "Give absolute paths under " + dir + "."})
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return nil, nil, err
		}
		server.AddTool(tool, handler)
	}
	return server, upstream, nil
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
