package keyfile

import (
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/grantwire/grantwire/internal/wire"
)

// The markers of RFC 4716, in which PuTTYgen and ssh-keygen -e save a public key.
const (
	ssh2Start = "---- BEGIN SSH2 PUBLIC KEY ----"
	ssh2End   = "---- END SSH2 PUBLIC KEY ----"
)

// ssh2Header has a colon, which base64 lacks, and goes on after a final backslash.
var ssh2Header = regexp.MustCompile(`(?m)^.*:(.*\\\n)*.*$`)

func parseSSH2(text string) (Key, error) {
	before, text, _ := strings.Cut(text, ssh2Start)
	body, after, whole := strings.Cut(text, ssh2End)
	_, _, _, _, err := ssh.ParseAuthorizedKey([]byte(before + after))
	if err == nil || strings.Contains(after, ssh2Start) {
		return Key{}, errSeveral
	}
	blob, _ := wire.Std.Decode(strings.ReplaceAll(ssh2Header.ReplaceAllString(body, ""), "\n", ""))
	public, err := ssh.ParsePublicKey(blob)
	if err != nil || !whole {
		return Key{}, errMalformed("its SSH2 PUBLIC KEY block is damaged or cut short")
	}
	return newKey(public)
}

var errPuTTY = errMalformed("it is a private key in PuTTY's own format; in PuTTYgen, choose " +
	`"Save public key" or "Export OpenSSH key", or run puttygen FILE -O private-openssh -o NEW`)
