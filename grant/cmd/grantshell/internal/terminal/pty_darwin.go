package terminal

import (
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxLine     = 1000 // bytes; the kernel's queue holds a little under 1,024
	getTermios  = unix.TIOCGETA
	setTermios  = unix.TIOCSETA
	countUnread = 0x4004667f // FIONREAD
)

func discardInput(tty *os.File) error {
	return control(tty, func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCFLUSH, unix.TCIFLUSH) })
}
