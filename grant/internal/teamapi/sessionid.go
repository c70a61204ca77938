package teamapi

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
)

// A session id that is bound to its owner's key is the marker, ten random
// characters (60 bits), and the first 17 characters (102 bits) of a hash of those
// and the key. Whoever has the id can check a claim to own the session.
const (
	marker     = "team-"
	saltedSize = len(marker) + 10
	idSize     = 32
)

// NewSessionID returns a random id that is bound to key.
func NewSessionID(key envelope.PublicKey) controlproto.SessionID {
	var salt [8]byte
	rand.Read(salt[:])
	salted := (marker + base64.RawURLEncoding.EncodeToString(salt[:]))[:saltedSize]
	id, _ := controlproto.ParseSessionID(bind(salted, key))
	return id
}

func bind(salted string, key envelope.PublicKey) string {
	hash := sha256.Sum256([]byte("grantwire team session v1 " + salted + key.String())) // salted has a fixed size
	return (salted + base64.RawURLEncoding.EncodeToString(hash[:]))[:idSize]
}

// IsBound reports whether the id has the form of one from [NewSessionID].
func IsBound(session controlproto.SessionID) bool { return strings.HasPrefix(session.String(), marker) }

// Owns reports whether the id is bound to key.
func Owns(key envelope.PublicKey, session controlproto.SessionID) bool {
	return IsBound(session) && bind(session.String()[:saltedSize], key) == session.String()
}
