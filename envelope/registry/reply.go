package registry

import (
	"time"

	"github.com/grantwire/grantwire/envelope"
)

// A reply repeats its verdict in fields that no signature covers. They are for
// Pilot's clients: ours does not read them.
type reply struct {
	Valid          bool              `json:"valid"`
	Online         bool              `json:"online"`
	Member         bool              `json:"network_member"`
	Address        string            `json:"address,omitzero"`
	LastSeen       time.Time         `json:"last_seen,omitzero"`
	LastSeenUnix   envelope.UnixTime `json:"last_seen_unix"`
	KeyGeneration  int64             `json:"key_generation"`
	StaleThreshold envelope.Seconds  `json:"stale_threshold_secs"`
	Nonce          string            `json:"nonce,omitzero"`
	envelope.SignedVerdict
}

// lastRFC3339 ends the year 9999.
const lastRFC3339 = 253402300799

func newReply(asked envelope.Signed, signed envelope.SignedVerdict, threshold envelope.Seconds) (reply, error) {
	r := reply{StaleThreshold: threshold, SignedVerdict: signed}
	v, err := envelope.ParseVerdict(signed.Verdict)
	if err != nil || !v.Valid {
		return r, err
	}
	e, err := envelope.Parse(asked.Envelope)
	r.Valid, r.Address, r.Nonce = true, v.Address.String(), e.Nonce.String()
	r.Online, r.Member, r.LastSeenUnix, r.KeyGeneration = v.Online, v.Member, v.LastSeen, v.KeyGeneration
	if 0 < v.LastSeen && v.LastSeen <= lastRFC3339 {
		r.LastSeen = time.Unix(int64(v.LastSeen), 0).UTC()
	}
	return r, err
}

type keyList struct {
	Keys []listedKey `json:"keys"`
}

type listedKey struct {
	ID        envelope.KeyID     `json:"kid"`
	Algorithm string             `json:"algo"`
	Key       envelope.PublicKey `json:"public_key"`
}

func newKeyList(ring envelope.Keyring) (list keyList) {
	for id, key := range ring {
		list.Keys = append(list.Keys, listedKey{id, "ed25519", key})
	}
	return list
}
