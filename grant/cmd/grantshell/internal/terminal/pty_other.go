//go:build !linux && !darwin

package terminal

import (
	"errors"
	"io"
	"os"
	"os/exec"

	"golang.org/x/term"

	"github.com/grantwire/grantwire/controlproto"
)

// Start fails here, so nothing reaches the rest.

func startOnPTY(*exec.Cmd, controlproto.Size, *term.State) (ours, theirs *os.File, err error) {
	return nil, nil, errors.ErrUnsupported
}

func setSize(*os.File, controlproto.Size) error { return errors.ErrUnsupported }
func exitStatus(state *os.ProcessState) int     { return state.ExitCode() }
func signalGroup(*os.Process, os.Signal)        {}

type buffered struct{ pty *os.File }

func (buffered) Read([]byte) (int, error) { return 0, io.EOF }

const maxLine = 255

func queryInput(*os.File) (ttyState, error) { return ttyState{}, errors.ErrUnsupported }
func foregroundGroup(*os.File) (int, error) { return 0, errors.ErrUnsupported }
func discardInput(*os.File) error           { return errors.ErrUnsupported }
