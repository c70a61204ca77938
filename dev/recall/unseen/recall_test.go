// Package unseen is a set of faults that was written without sight of the search
// or of the other sets. The models are model-written.
package unseen

import (
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/recall"
)

func TestRecall(t *testing.T) { recall.Measure(t) }

type auth = recall.Auth

var (
	users   = []string{"alice", "bob"}
	actions = []string{"read", "write"}
)

// encoderFault is a model whose twins share a decoder.
func encoderFault(m recall.Model, faulty, fixed recall.Encoder, decode recall.Decoder) {
	m.Faulty = recall.Pair{Encode: faulty, Decode: decode}
	m.Fixed = recall.Pair{Encode: fixed, Decode: decode}
	recall.Register(m)
}

// decoderFault is a model whose twins share an encoder.
func decoderFault(m recall.Model, encode recall.Encoder, decoder func(fixed bool) recall.Decoder) {
	m.Faulty = recall.Pair{Encode: encode, Decode: decoder(false)}
	m.Fixed = recall.Pair{Encode: encode, Decode: decoder(true)}
	recall.Register(m)
}

// lastValue returns the value of the last item that starts with prefix.
func lastValue(items []string, prefix string) (value string) {
	for _, item := range items {
		if rest, ok := strings.CutPrefix(item, prefix); ok {
			value = rest
		}
	}
	return value
}

// request refuses an authority that names nobody.
func request(who, what string) []auth {
	if who == "" {
		return nil
	}
	return []auth{{Who: who, What: what}}
}
