//go:build !linux && !darwin

package host

import (
	"context"
	"errors"
)

// Run refuses on this system.
func Run(context.Context, Config) (status int, err error) {
	return 0, errors.New("the host needs a Unix terminal and socket, " +
		"so it runs on Linux and macOS only; on Windows, use WSL")
}
