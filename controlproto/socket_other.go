//go:build !linux && !darwin

package controlproto

import "errors"

// Zero turns Listen and NewClient off: a peer cannot be identified here.
const maxSocketPath = 0

func peerUID(int) (uint32, error) { return 0, errors.ErrUnsupported }
