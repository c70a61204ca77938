package fuzz

import (
	"crypto/sha256"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/fuzz/freetext"
)

// decimals reads numbers that have only one spelling, as the fields of a signed line do.
func decimals(fields []string) (numbers []uint32, err error) {
	for _, field := range fields {
		n, _ := strconv.ParseUint(field, 10, 32)
		if strconv.FormatUint(n, 10) != field {
			return nil, errors.New("not a number")
		}
		numbers = append(numbers, uint32(n))
	}
	return numbers, nil
}

func TestEnvelopesAreDistinct(t *testing.T) {
	freetext.Distinct(t, freetext.Joiner{
		Fields: []string{"17", "1700000000", "body", "relay.example"},
		Join: func(f []string) ([]byte, error) {
			n, err := decimals(f[:2])
			if err != nil {
				return nil, err
			}
			// The audience is not checked: the line must be unambiguous even so.
			e := envelope.Envelope{
				Address: envelope.NewAddress(1, n[0]), Time: envelope.UnixTime(n[1]),
				BodyHash: sha256.Sum256([]byte(f[2])), Audience: envelope.Audience(f[3]),
			}
			return []byte(e.String()), nil
		},
	})
}

func TestVerdictsAreDistinct(t *testing.T) {
	freetext.Distinct(t, freetext.Joiner{
		Fields: []string{"1", "0", "1", "1690000000", "23", "1700000000", "17"},
		Join: func(f []string) ([]byte, error) {
			n, err := decimals(f)
			if err != nil || slices.Max(n[:3]) > 1 {
				return nil, errors.New("no verdict has these")
			}
			v := envelope.Verdict{
				Address: envelope.NewAddress(1, n[6]), Valid: n[0] == 1, VerifiedAt: envelope.UnixTime(n[5]),
			}
			v.Online, v.Member, v.LastSeen, v.KeyGeneration = n[1] == 1, n[2] == 1, envelope.UnixTime(n[3]), int64(n[4])
			return []byte(v.String()), nil
		},
	})
}

// No two texts may look the same to the person who reads them.
func TestDisplayedTextIsDistinct(t *testing.T) {
	freetext.Distinct(t, freetext.Joiner{
		Fields: []string{"deploy to staging"},
		Join:   func(f []string) ([]byte, error) { return []byte(controlproto.Text(f[0]).String()), nil },
	})
}
