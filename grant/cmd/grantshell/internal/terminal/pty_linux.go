package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxLine     = 4095 // bytes, without the newline
	getTermios  = unix.TCGETS
	setTermios  = unix.TCSETS
	countUnread = unix.TIOCINQ
)

func discardInput(tty *os.File) error {
	return control(tty, func(fd int) error { return unix.IoctlSetInt(fd, unix.TCFLSH, unix.TCIFLUSH) })
}
