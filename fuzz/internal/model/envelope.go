package model

import (
	"crypto/sha256"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const decimal = `(0|[1-9][0-9]*)`

var (
	hexAddress   = regexp.MustCompile(`^[0-9a-f]{12}$`)
	textAddress  = regexp.MustCompile(`^` + decimal + `:([[:xdigit:]]{4})\.([[:xdigit:]]{4})\.([[:xdigit:]]{4})$`)
	envelopeLine = regexp.MustCompile(`^pilot-req-v1\|([0-9a-f]{12})\|` + decimal +
		`\|([0-9a-f]{16})\|([0-9a-f]{64})\|([a-z0-9.-]{1,64})$`)
	verdictLine = regexp.MustCompile(`^pilot-verdict-v1\|([0-9a-f]{64})\|([0-9a-f]{12})\|([01])\|([01])\|([01])\|` +
		decimal + `\|` + decimal + `\|` + decimal + `$`)

	// Audience matches a service's name.
	Audience = regexp.MustCompile(`^[a-z0-9.-]{1,64}$`)
)

// ParseAddress reads either form of an address, and gives its 12 hex digits.
func ParseAddress(s string) (string, bool) {
	if m := textAddress.FindStringSubmatch(s); m != nil {
		return strings.ToLower(m[2] + m[3] + m[4]), m[1] == fmt.Sprint(must(strconv.ParseUint(m[2], 16, 16)))
	}
	return s, hexAddress.MatchString(s)
}

// AddressText turns 12 hex digits into the form that people write.
func AddressText(hex string) string {
	network := must(strconv.ParseUint(hex[:4], 16, 16))
	return strings.ToUpper(fmt.Sprint(network, ":", hex[:4], ".", hex[4:8], ".", hex[8:]))
}

// Hash returns the SHA-256 of s in hex.
func Hash(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

// Fresh reports whether t is from past seconds before now to future after it.
func Fresh(t, now, past, future int64) bool {
	lead := new(big.Int).Sub(big.NewInt(t), big.NewInt(now))
	return lead.Cmp(big.NewInt(-past)) >= 0 && lead.Cmp(big.NewInt(future)) <= 0
}

// An Envelope holds a line's fields as they are spelled.
type Envelope struct {
	Address                   string
	Time                      int64
	Nonce, BodyHash, Audience string
}

// ParseEnvelope checks a line's form.
func ParseEnvelope(line string) (Envelope, bool) {
	m := envelopeLine.FindStringSubmatch(line)
	if m == nil {
		return Envelope{}, false
	}
	t, ok := number(m[2], 63)
	return Envelope{m[1], t, m[3], m[4], m[5]}, ok
}

func (e Envelope) String() string {
	return fmt.Sprintf("pilot-req-v1|%s|%d|%s|%s|%s", e.Address, e.Time, e.Nonce, e.BodyHash, e.Audience)
}

// A Verdict holds a line's fields as they are spelled.
type Verdict struct {
	EnvelopeHash, Address               string
	Valid, Online, Member               bool
	LastSeen, KeyGeneration, VerifiedAt int64
}

// ParseVerdict checks a line's form.
func ParseVerdict(line string) (Verdict, bool) {
	m := verdictLine.FindStringSubmatch(line)
	if m == nil {
		return Verdict{}, false
	}
	seen, seenOK := number(m[6], 63)
	generation, generationOK := number(m[7], 63)
	at, atOK := number(m[8], 63)
	verdict := Verdict{m[1], m[2], m[3] == "1", m[4] == "1", m[5] == "1", seen, generation, at}
	return verdict, seenOK && generationOK && atOK
}

func (v Verdict) String() string {
	line := fmt.Sprintf("%s|%s|%t|%t|%t|%d|%d|%d",
		v.EnvelopeHash, v.Address, v.Valid, v.Online, v.Member, v.LastSeen, v.KeyGeneration, v.VerifiedAt)
	return "pilot-verdict-v1|" + strings.NewReplacer("true", "1", "false", "0").Replace(line)
}

// About reports whether the verdict, yes or no, speaks of e.
func (v Verdict) About(e Envelope) bool {
	return v.EnvelopeHash == Hash(e.String()) && (!v.Valid || v.Address == e.Address)
}
