package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/internal/cli"
)

const detachKey = 0x1d // Ctrl-]

func runAttach(cmd *cobra.Command, client controlproto.Client, _ []string) error {
	ctx, detach := untilSignal(cmd)
	defer detach()
	conn, err := client.Attach(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { conn.Close() })

	if term.IsTerminal(stdinFD()) {
		state, err := term.MakeRaw(stdinFD())
		if err != nil {
			return err
		}
		defer cmd.PrintErrln("\nDetached.")
		defer term.Restore(stdinFD(), state) //nolint:errcheck // nothing more can be done
		cmd.PrintErr("Attached. Ctrl-] detaches.\r\n")
		go followSize(ctx, client)
		go func() {
			copyUntilDetach(conn, os.Stdin)
			detach()
		}()
	} else {
		go func() {
			// A failed write shows as the end of the output.
			_, _ = io.Copy(conn, os.Stdin)
			if c, ok := conn.(interface{ CloseWrite() error }); ok {
				_ = c.CloseWrite()
			}
		}()
	}
	var last lastBytes
	_, err = io.Copy(io.MultiWriter(cmd.OutOrStdout(), &last), conn)
	switch {
	case string(last) == cli.DroppedNotice:
		return errors.New("the host dropped this client, because its output was not read in time; " +
			"some output is missing")
	case ctx.Err() != nil, errors.Is(err, syscall.ECONNRESET): // as from a host that ends with our input unread
		return nil
	}
	return err
}

// lastBytes keeps as much of what is written as [cli.DroppedNotice] has.
type lastBytes []byte

func (l *lastBytes) Write(p []byte) (int, error) {
	*l = append(*l, p...)
	*l = slices.Delete(*l, 0, max(0, len(*l)-len(cli.DroppedNotice)))
	return len(p), nil
}

func copyUntilDetach(w io.Writer, r io.Reader) {
	buf := make([]byte, 4096)
	for {
		n, err := r.Read(buf)
		keys, _, detached := bytes.Cut(buf[:n], []byte{detachKey})
		// After a failed write, the host's last output is still to be shown.
		if _, _ = w.Write(keys); detached || err != nil {
			return
		}
	}
}

// followSize tells the host each new size of this terminal. It polls, since
// not every system has a signal for that.
func followSize(ctx context.Context, client controlproto.Client) {
	var last controlproto.Size
	for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
		cols, rows, err := term.GetSize(stdinFD())
		size := controlproto.Size{Cols: uint16(cols), Rows: uint16(rows)} //nolint:gosec // the kernel's are 16 bits too
		if err == nil && size != last {
			last = size
			_ = client.Resize(ctx, size) // a host may keep its own size
		}
	}
}
