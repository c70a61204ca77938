// Filegate puts the official MCP filesystem server behind the guard. A reader can
// read the files under one directory, and an editor can also write them, each time
// that a person approves. See docs/approvals.md.
//
//	filegate [--json] [--socket PATH] [--hold DURATION] --root DIR -- CMD...
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/mcpguard"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/keyfile"
)

var (
	root   = flag.String("root", "", "the `directory` that grants can reach (required)")
	socket = flag.String("socket", "", "the control socket's `path`, in a directory of mode 0700 (default: under /tmp, by session id)")
	hold   = flag.Duration("hold", 45*time.Second, "how long a call waits for a decision before the agent is told to repeat it")
	asJSON = flag.Bool("json", false, "print the addresses as one line of JSON")
)

func roles(dir string) policy.Roles {
	under := policy.Under(dir, os.DirFS("/"))
	reader := policy.Role{TTL: 8 * time.Hour, Tools: policy.Tools{
		"read_text_file":      {Args: policy.Args{"path": under}},
		"read_multiple_files": {Args: policy.Args{"paths": policy.Each(under)}},
	}}
	editor := reader.With(policy.Tools{
		"write_file": {Ask: true, Args: policy.Args{"path": under, "content": policy.Any}},
	})
	return policy.Roles{"reader": reader, "editor": editor}
}

func main() {
	if flag.Parse(); *root == "" || flag.NArg() == 0 || *hold <= 0 {
		fmt.Fprintln(os.Stderr, "Usage: filegate [--json] [--socket PATH] [--hold DURATION] --root DIR -- CMD...")
		os.Exit(2)
	}
	if err := run(); err != nil {
		log.Fatal("filegate: ", err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := filepath.Abs(*root)
	if err != nil {
		return err
	}
	if _, err := os.ReadDir(dir); err != nil {
		return err
	}
	upstream, server, err := relay(ctx, dir, exec.Command(flag.Arg(0), flag.Args()[1:]...)) //nolint:gosec // the user's own command
	if err != nil {
		return fmt.Errorf("starting the filesystem server: %w", err)
	}
	defer upstream.Close()

	session, book := controlproto.NewSessionID(), grant.NewBook(grant.Config{Roles: roles(dir)})
	defer book.Close()
	key, err := keyfile.DefaultApprover()
	if err != nil {
		return err
	}
	approver, err := key.VerifyKey()
	if err != nil {
		return err
	}
	queue, err := approvals.NewQueue(approvals.Config{Session: session, Approvers: []envelope.PublicKey{approver}})
	if err != nil {
		return err
	}
	guard, err := mcpguard.New(server, mcpguard.Config{Book: book, Approver: queue, Hold: *hold})
	if err != nil {
		return err
	}

	control, err := controlproto.Listen(cmp.Or(*socket, session.SocketPath()))
	if err != nil {
		return err
	}
	defer control.Close()
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	web := &http.Server{Handler: guard, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	defer web.Close()
	if err := announce(session, control.Addr().String(), "http://"+port.Addr().String()+"/mcp"); err != nil {
		return err
	}

	serving, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() { fail(web.Serve(port)) }()
	go func() {
		fail(fmt.Errorf("the filesystem server ended: %w", cmp.Or(upstream.Wait(), os.ErrProcessDone)))
	}()
	err = (&controlproto.Server{
		Session: session, Grants: book, Verbs: append(book.Verbs(), queue.Verbs()...),
		Stop: func(context.Context) error { stop(); return nil },
	}).Serve(serving, control)
	if err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(serving)
}

// relay starts a server on stdio, and returns one that offers the same tools.
func relay(ctx context.Context, dir string, cmd *exec.Cmd) (*mcp.ClientSession, *mcp.Server, error) {
	cmd.Stderr = os.Stderr
	self := &mcp.Implementation{Name: "filegate", Version: "1"}
	client := mcp.NewClient(self, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}) // no roots: CMD names its own
	upstream, err := client.Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return nil, nil, err
	}
	server := mcp.NewServer(self, &mcp.ServerOptions{Instructions: "Give absolute paths under " + dir + "."})
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			upstream.Close()
			return nil, nil, err
		}
		server.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return upstream.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: req.Params.Arguments})
		})
	}
	return upstream, server, nil
}

func announce(session controlproto.SessionID, socket, url string) error {
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(map[string]string{"session": session.String(), "socket": socket, "mcp_url": url})
	}
	_, err := fmt.Printf(`Mint a bearer:    grantwire mcp grant --role editor %q "My Agent"
Give MCP clients: %s
Review calls:     grantwire mcp review %[1]q
`, socket, url)
	return err
}
