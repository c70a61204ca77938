package team

import (
	"errors"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/longtest"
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
			return commandMessage.SignedBytes(command{session, f[0], teamapi.Allow, 1, members(f[1:]), 1})
		}},
		"status": {Fields: []string{"challenge", "red", "ann", "bo"}, Join: func(f []string) ([]byte, error) {
			return statusMessage.SignedBytes(status{
				Consent{Session: session, Team: Name(f[1]), Members: members(f[2:])}, f[0], false,
			})
		}},
		"request": {Fields: []string{"ann", "r1"}, Join: func(f []string) ([]byte, error) {
			return requestMessage.SignedBytes(datedRequest{
				request{session, members(f)[0].Member, RequestID(f[1]), key}, 1,
			})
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
	longtest.Skip(t)
	key := must.Get(seal.NewRequestKey(seal.V3)).PublicKey()
	sealed := must.Get(seal.Seal(key, seal.Vault{Session: "s", Account: "a"}, []byte("x")))
	stricttest.Check(t, teamapi.SendBody, teamapi.Send{Action: teamapi.Allow, Signed: "x"})
	stricttest.Check(t, teamapi.AnswerBody, teamapi.Answer{On: true, Signed: "x"})
	stricttest.Check(t, teamapi.AskBody, teamapi.Ask{Request: "r", Key: key, Signature: "x"})
	stricttest.Check(t, teamapi.ReportBody, teamapi.Report{
		Grant: controlproto.NewGrantID(), ExpiresAt: 1, Delivery: sealed, Signature: "x",
	})
}

// Nothing but the owner's own signature passes for a command.
func FuzzSignedCommand(f *testing.F) {
	me, signer := person(owner)
	_, other := person(mallory)
	want := command{
		must.Get(controlproto.ParseSessionID(strings.Repeat("s", 32))), "c", teamapi.Allow, 1, []Teammate{me}, 0,
	}
	good := must.Get(signCommand(f.Context(), signer, want))
	for _, seed := range []string{
		"", good + " {}", strings.Replace(good, `"version":1`, `"version":2`, 1),
		must.Get(signCommand(f.Context(), other, want)), good,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, signed string) {
		got, err := verifyCommand(me.Key, signed)
		got.signedAt = 0
		if err == nil && string(must.Get(commandMessage.Encode(got))) != string(must.Get(commandMessage.Encode(want))) {
			t.Errorf("took %+v", got)
		}
	})
}
