//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxRead     = 8 << 20     // bytes of files in one call
	maxMessage  = 3 * maxRead // the server sends each text twice, with escapes
	maxHeadLine = 256 << 10   // bytes in one line of a head
	maxCalls    = 4           // at the server at once
)

var errTooLarge = fmt.Errorf("that is too much to read: a call returns at most %d MiB of text. "+
	"Ask for fewer files, or for fewer lines with head or tail", maxRead>>20)

var errLongLine = fmt.Errorf("head takes no line of %d KiB or more. Read the file without it", maxHeadLine>>10)

// withLimits passes on maxCalls at once, and none that checkRead refuses.
func withLimits(next mcp.ToolHandler) mcp.ToolHandler {
	running := make(chan struct{}, maxCalls)
	return func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err := checkRead(req.Params); err != nil {
			refusal := new(mcp.CallToolResult)
			refusal.SetError(err)
			return refusal, nil
		}
		return next(ctx, req)
	}
}

// checkRead refuses a read before the server, which has no limit, takes it all into memory.
func checkRead(call *mcp.CallToolParamsRaw) error {
	if call.Name != "read_text_file" && call.Name != "read_multiple_files" {
		return nil
	}
	var in struct {
		Path       string
		Paths      []string
		Head, Tail float64
	}
	if err := json.Unmarshal(call.Arguments, &in); err != nil {
		return err
	}
	var size int64
	for _, path := range append(in.Paths, in.Path) {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			continue // the server says what is wrong
		}
		if !info.Mode().IsRegular() { // a pipe or a device may never end
			return fmt.Errorf("%q is not a regular file", path)
		}
		size += min(info.Size(), maxRead+1)
		switch {
		case in.Head > 0:
			return checkHead(path, in.Head)
		case size <= maxRead:
		case in.Tail > 0:
			return checkTail(path, info.Size(), in.Tail)
		default:
			return errTooLarge
		}
	}
	return nil
}

// checkHead also limits each line, since the server's time for head is its length squared.
func checkHead(path string, lines float64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text := bufio.NewReaderSize(file, maxHeadLine)
	for size := 0; lines > 0 && err == nil; lines-- {
		var line []byte
		line, err = text.ReadSlice('\n')
		if size += len(line); size > maxRead {
			return errTooLarge
		}
	}
	if errors.Is(err, bufio.ErrBufferFull) {
		return errLongLine
	}
	return nil
}

// checkTail fails unless that many lines begin in the last maxRead bytes.
func checkTail(path string, size int64, lines float64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	end := make([]byte, maxRead)
	if _, err := file.ReadAt(end, size-maxRead); err != nil {
		return err
	}
	if float64(bytes.Count(end, []byte("\n"))) < lines {
		return errTooLarge
	}
	return nil
}

// The id of a response is at its start or at its end, depending on the server's SDK.
var responseID = regexp.MustCompile(`^\{(?:"jsonrpc":"2\.0",)?"id":(\d+),|"id":(\d+)\}\s*$`)

// copyMessages copies lines of JSON-RPC, and puts a tool error in place of a response
// that is too long. A file can grow after checkRead, and escapes can make it six times as long.
func copyMessages(to io.Writer, from io.Reader) error {
	const edge = 64 // bytes, enough for an id
	lines := bufio.NewReaderSize(from, maxMessage)
	for {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			start, end := bytes.Clone(line[:edge]), bytes.Clone(line[len(line)-edge:])
			for errors.Is(err, bufio.ErrBufferFull) {
				line, err = lines.ReadSlice('\n')
				end = append(end[len(end)-edge:], line[max(0, len(line)-edge):]...)
			}
			id := responseID.FindSubmatch(append(start, end...))
			if id == nil {
				continue
			}
			line = fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s%s,"result":{"isError":true,`+
				`"content":[{"type":"text","text":%q}]}}`+"\n", id[1], id[2], errTooLarge)
		}
		if err != nil {
			return err
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
}
