package peers

import (
	"bytes"
	"crypto/ecdh"
	"crypto/rand"
	"testing"

	"github.com/cloudflare/circl/hpke"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/seal"
)

var (
	binding = seal.Team{
		Session: "_1DoaKJ9vnqPQntFPUPGXCGyFyR4cie-", Requester: "1:0001.ABCD.1234", Request: "VT-WQXscYuj6_yrOR0Wvjw",
	}
	secret = bytes.Repeat([]byte{'b'}, 43)

	circlSuite = hpke.NewSuite(hpke.KEM_XWING, hpke.KDF_HKDF_SHA256, hpke.AEAD_AES256GCM)
	circlInfo  = []byte(binding.Session + binding.Requester + binding.Request)
)

func BenchmarkSeal(b *testing.B) { runEach(b, sealers) }
func BenchmarkOpen(b *testing.B) { runEach(b, openers) }

// Ours go all the way to and from the delivery's JSON. The others do not.
var sealers = []contender{
	{"floor", func() func() bool {
		to := must.Get(ecdh.P256().GenerateKey(rand.Reader)).PublicKey()
		return func() bool { return len(must.Get(must.Get(ecdh.P256().GenerateKey(rand.Reader)).ECDH(to))) == 32 }
	}},
	{"v2", sealer(seal.V2)},
	{"v3", sealer(seal.V3)},
	{"circl", func() func() bool {
		to, _, err := hpke.KEM_XWING.Scheme().GenerateKeyPair()
		return func() bool {
			_, sealer, setUpErr := must.Get(circlSuite.NewSender(to, circlInfo)).Setup(rand.Reader)
			return err == nil && setUpErr == nil && len(must.Get(sealer.Seal(secret, nil))) > len(secret)
		}
	}},
}

var openers = []contender{
	{"floor", func() func() bool {
		key := must.Get(ecdh.P256().GenerateKey(rand.Reader))
		k := must.Get(ecdh.P256().GenerateKey(rand.Reader)).PublicKey().Bytes()
		return func() bool { return len(must.Get(key.ECDH(must.Get(ecdh.P256().NewPublicKey(k))))) == 32 }
	}},
	{"v2", opener(seal.V2)},
	{"v3", opener(seal.V3)},
	{"circl", func() func() bool {
		to, key, err := hpke.KEM_XWING.Scheme().GenerateKeyPair()
		enc, sealer, err := must.Get(circlSuite.NewSender(must.Get(to, err), circlInfo)).Setup(rand.Reader)
		sealed := must.Get(must.Get(sealer, err).Seal(secret, nil))
		return func() bool {
			receiver := must.Get(circlSuite.NewReceiver(key, circlInfo))
			return bytes.Equal(must.Get(must.Get(receiver.Setup(enc)).Open(sealed, nil)), secret)
		}
	}},
}

func sealer(version seal.Version) func() func() bool {
	return func() func() bool {
		to := must.Get(seal.NewRequestKey(version)).PublicKey()
		return func() bool { return must.Get(seal.Seal(to, binding, secret)).String() != "" }
	}
}

func opener(version seal.Version) func() func() bool {
	return func() func() bool {
		key := must.Get(seal.NewRequestKey(version))
		data := must.Get(must.Get(seal.Seal(key.PublicKey(), binding, secret)).MarshalText())
		return func() bool {
			return bytes.Equal(must.Get(key.Open(binding, must.Get(seal.ParseDelivery(data)))).Reveal(), secret)
		}
	}
}
