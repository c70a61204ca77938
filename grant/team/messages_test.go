package team

import (
	"errors"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
	"github.com/grantwire/grantwire/strict/stricttest"
)

func TestNoTwoMessagesHaveTheSameSignedBytes(t *testing.T) {
	mate, _ := person(alice)
	session, key := controlproto.NewSessionID(), must.Get(seal.NewRequestKey(seal.V2)).PublicKey()
	sealed := must.Get(seal.Seal(key, seal.Vault{Session: "s", Account: "a"}, []byte("x")))
	members := func(ids []string) (list []Teammate) {
		for _, id := range ids {
			member, _ := grant.ParseRequester(id) // the zero Member is refused below
			list = append(list, Teammate{member, mate.Key})
		}
		return list
	}
	for name, joiner := range map[string]freetext.Joiner{
		"command": {Fields: []string{"challenge", "ann", "bo"}, Join: func(f []string) ([]byte, error) {
			return commandMessage.SignedBytes(command{session, f[0], teamapi.Allow, 1, members(f[1:])})
		}},
		"status": {Fields: []string{"challenge", "red", "ann", "bo"}, Join: func(f []string) ([]byte, error) {
			return statusMessage.SignedBytes(status{Consent{Session: session, Team: Name(f[1]), Members: members(f[2:])}, f[0]})
		}},
		"request": {Fields: []string{"ann", "r1"}, Join: func(f []string) ([]byte, error) {
			return requestMessage.SignedBytes(request{session, members(f)[0].Member, RequestID(f[1]), key})
		}},
		"delivery": {Fields: []string{"r1", strings.Repeat("g", 22)}, Join: func(f []string) ([]byte, error) {
			id, idErr := controlproto.ParseGrantID(f[1])
			data, err := deliveryMessage.SignedBytes(delivery{session, RequestID(f[0]), id, 1, sealed})
			return data, errors.Join(idErr, err)
		}},
	} {
		joiner.Tries = 2000
		t.Run(name, func(t *testing.T) { freetext.Distinct(t, joiner) })
	}
}

func TestEveryFieldOfABodyIsDeclared(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	key := must.Get(seal.NewRequestKey(seal.V3)).PublicKey()
	sealed := must.Get(seal.Seal(key, seal.Vault{Session: "s", Account: "a"}, []byte("x")))
	stricttest.Check(t, teamapi.SendBody, teamapi.Send{Action: teamapi.Allow, Signed: "x"})
	stricttest.Check(t, teamapi.AnswerBody, teamapi.Answer{On: true, Signed: "x"})
	stricttest.Check(t, teamapi.AskBody, teamapi.Ask{Request: "r", Key: key, Signature: "x"})
	stricttest.Check(t, teamapi.ReportBody, teamapi.Report{Grant: controlproto.NewGrantID(), ExpiresAt: 1, Delivery: sealed, Signature: "x"})
}

// A value that cannot be encoded has no signed bytes, which is not the same as empty ones.
func TestASignatureOnNothingCoversNoMessage(t *testing.T) {
	me, signer := person(owner)
	signed := must.Get(signer.SignBytes(t.Context(), audience, nil))
	signature := me.Key.String() + " " + signed.Envelope + " " + signed.Signature
	must.Be(t, must.Err(verify(t.Context(), is(me.Key), requestMessage, request{}, signature)), ErrBadSignature)
}

// Nothing but the owner's own signature passes for a command.
func FuzzSignedCommand(f *testing.F) {
	me, signer := person(owner)
	_, other := person(mallory)
	want := command{must.Get(controlproto.ParseSessionID(strings.Repeat("s", 32))), "c", teamapi.Allow, 1, []Teammate{me}}
	good := must.Get(encodeSigned(f.Context(), signer, commandMessage, want))
	for _, seed := range []string{"", good + " {}", strings.Replace(good, `"version":1`, `"version":2`, 1), must.Get(encodeSigned(f.Context(), other, commandMessage, want)), good} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, signed string) {
		got, err := decodeSigned(t.Context(), me.Key, commandMessage, signed)
		if err == nil && string(must.Get(commandMessage.Encode(got))) != string(must.Get(commandMessage.Encode(want))) {
			t.Errorf("took %+v", got)
		}
	})
}
