package policy_test

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant/policy"
)

func TestPresetNamesAreReserved(t *testing.T) {
	for name, reserved := range map[string]bool{
		"observe": true, "control": true, "controlInterrupt": true, "Observe": true, "observer": false, "my-control": false,
	} {
		if err := (policy.Roles{name: {}}).Check(); errors.Is(err, policy.ErrBadRole) != reserved {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestBadTools(t *testing.T) {
	newKey := func() envelope.PublicKey {
		public, _, _ := ed25519.GenerateKey(nil)
		return must.Get(envelope.NewPublicKey(public))
	}
	ann, bob := newKey(), newKey()
	both := []envelope.PublicKey{ann, bob}
	for i, c := range []struct {
		tool policy.Tool
		want string
	}{
		{policy.Tool{Ask: true, Approvers: both, Quorum: 2, IdempotencyKey: "id", Args: policy.Args{"id": policy.Any}}, "<nil>"},
		{policy.Tool{Ask: true, Quorum: 3, IdempotencyKey: "id"}, "<nil>"},
		{policy.Tool{Approvers: both}, "without approval"},
		{policy.Tool{Quorum: 1}, "without approval"},
		{policy.Tool{Ask: true, Approvers: both, Quorum: 3}, "more than its Approvers"},
		{policy.Tool{Ask: true, Quorum: -1}, "negative"},
		{policy.Tool{Ask: true, Approvers: []envelope.PublicKey{ann, ann}, Quorum: 2}, "twice"},
		{policy.Tool{Ask: true, Approvers: []envelope.PublicKey{{}}}, "zero key"},
		{policy.Tool{IdempotencyKey: "id"}, "needs Ask"},
		{policy.Tool{Ask: true, IdempotencyKey: "id", Args: policy.NoArgs}, "not among its Args"},
		{policy.Tool{Quorum: 2, Decide: policy.By[int](nil)}, "By needs a function"},
	} {
		if err := (policy.Roles{"r": {Tools: policy.Tools{"t": c.tool}}}).Check(); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("tool %d: got %v, want %s", i, err, c.want)
		}
	}
}

func TestAWrongNameFailsClosed(t *testing.T) {
	server := policy.Server{
		Tools:   map[string]jsontext.Value{"delete_user": []byte(`{"properties":{"id":{}}}`), "list_user": []byte(`{}`)},
		Prompts: map[string][]string{"greet": {"name"}},
	}
	withPrompts := func(role policy.Role, prompts policy.Prompts) policy.Role {
		role.Prompts = prompts
		return role
	}
	for i, c := range []struct {
		role policy.Role
		want string
	}{
		{policy.Everything().With(policy.Tools{"delete_user": {Ask: true}}), "[] <nil>"},
		{policy.Everything().With(policy.Tools{"remove_user": {Ask: true}}), `[] the server has no tool "remove_user", and`},
		{policy.Role{Tools: policy.Tools{"list_users": {}}}, `[the server has no tool "list_users"] <nil>`},
		{policy.Role{Tools: policy.Tools{"delete_user": {Args: policy.Args{"ID": policy.Any}}}},
			`[] tool "delete_user": the role names the argument "ID", but the server lists only ["id"]`},
		{policy.Role{Tools: policy.Tools{"delete_user": {Ask: true, IdempotencyKey: "key"}}}, `[] tool "delete_user"`},
		{withPrompts(policy.Everything(), policy.Prompts{"great": policy.NoArgs}), `[] the server has no prompt "great", and`},
		{policy.Role{Prompts: policy.Prompts{"great": policy.AnyArgs}}, `[the server has no prompt "great"] <nil>`},
		{policy.Role{Prompts: policy.Prompts{"greet": {"name": policy.Any}}}, "[] <nil>"},
		{policy.Role{Prompts: policy.Prompts{"greet": {"nme": policy.Any}}}, `[] prompt "greet"`},
	} {
		warnings, err := c.role.CheckServer(server)
		if got := fmt.Sprintf("%s %v", warnings, err); !strings.HasPrefix(got, c.want) {
			t.Errorf("role %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestAPromptThatListsNoArgumentsMayHaveAny(t *testing.T) {
	role := policy.Role{Prompts: policy.Prompts{"p": {"a": policy.Any}}}
	must.Be(t, must.Err(role.CheckServer(policy.Server{Prompts: map[string][]string{"p": nil}})), nil)
}

func TestAToolThatNamesNoArgumentNeedsNoSchema(t *testing.T) {
	role := policy.Role{Tools: policy.Tools{"t": {Ask: true}}}
	must.Be(t, must.Err(role.CheckServer(policy.Server{Tools: map[string]jsontext.Value{"t": nil}})), nil)
}

func TestASchemaMayHaveTheArgument(t *testing.T) {
	role := policy.Role{Tools: policy.Tools{"t": {Args: policy.Args{"a": policy.Any}}}}
	for schema, may := range map[string]bool{
		`{"properties":{"a":{}},"additionalProperties":false}`: true,
		`{"type":"object"}`: true, `{"properties":{}}`: true,
		`{"properties":{"b":{}},"additionalProperties":{}}`: true,
		`{"properties":{"b":{}},"allOf":[{"$ref":"#/a"}]}`:  true,

		`{"properties":{"b":{"properties":{"a":{}}}}}`:         false,
		`{"properties":{"b":{}},"additionalProperties":false}`: false,
		`{"additionalProperties":false}`:                       false, `{"properties":[]}`: false, `[`: false,

		`{"properties":{"a":{}},`: false,
	} {
		server := policy.Server{Tools: map[string]jsontext.Value{"t": []byte(schema)}}
		if _, err := role.CheckServer(server); (err == nil) != may {
			t.Errorf("%s: %v", schema, err)
		}
	}
}
