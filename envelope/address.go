package envelope

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/internal/wire"
)

// An Address names a node: a 16-bit network and a 32-bit node number. It is
// comparable, and the zero value is invalid.
type Address struct {
	node    uint32
	network uint16
	valid   bool
}

// NewAddress returns the address of a node on a network.
func NewAddress(network uint16, node uint32) Address { return Address{node, network, true} }

// ParseAddress reads the form that people write, 1:0001.ABCD.1234, in either
// letter case, or the 12 lower-case hex digits of an envelope.
func ParseAddress(s string) (Address, error) {
	if len(s) <= len("65535:FFFF.FFFF.FFFF") {
		_, groups, isText := strings.Cut(s, ":")
		digits := s
		if isText {
			digits = strings.ReplaceAll(groups, ".", "")
		}
		// Printing it again settles the digits, the dots and the two networks.
		n, _ := strconv.ParseUint(digits, 16, 48)
		a := NewAddress(uint16(n>>32), uint32(n)) //nolint:gosec // cuts 48 bits in two
		if s == a.Hex() || strings.EqualFold(s, a.String()) {
			return a, nil
		}
	}
	return Address{}, fmt.Errorf("%w: want an address like 1:0001.ABCD.1234: "+
		"the network in decimal, the same network in hex, then the node", ErrMalformed)
}

// Network returns the network's number.
func (a Address) Network() uint16 { return a.network }

// Node returns the node's number.
func (a Address) Node() uint32 { return a.node }

// Hex returns the form inside an envelope, or "" for the zero Address.
func (a Address) Hex() string {
	if !a.valid {
		return ""
	}
	return fmt.Sprintf("%04x%08x", a.network, a.node)
}

// String returns the form that people write, or "" for the zero Address.
func (a Address) String() string {
	if !a.valid {
		return ""
	}
	return fmt.Sprintf("%d:%04X.%04X.%04X", a.network, a.network, a.node>>16, a.node&0xffff)
}

// MarshalText returns the form that people write.
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads either form.
func (a *Address) UnmarshalText(text []byte) error { return wire.Unmarshal(a, text, ParseAddress) }
