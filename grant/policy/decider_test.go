package policy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/grant/policy"
)

func ExampleBy() {
	type Refund struct {
		Customer string  `json:"customer"`
		Amount   float64 `json:"amount"`
	}
	managers := map[string]string{"acme": "ann@example.com"}
	decide := func(_ context.Context, caller policy.Caller, in Refund) policy.Decision {
		switch manager, known := managers[in.Customer]; {
		case !known || manager != caller.Subject:
			return policy.Decision{Verdict: policy.Deny, Reason: "that is not one of your customers"}
		case in.Amount > 100:
			return policy.Decision{Verdict: policy.Ask, Reason: "a refund above 100 needs approval"}
		}
		return policy.Decision{Verdict: policy.Allow}
	}
	support := policy.Role{Tools: policy.Tools{"refund": {
		Args:   policy.Args{"customer": policy.Any, "amount": policy.Between(0, 10_000)},
		Decide: policy.By(decide),
	}}}

	for _, arguments := range []string{
		`{"customer":"acme","amount":20}`, `{"customer":"acme","amount":500}`, `{"customer":"other","amount":20}`,
	} {
		call := policy.Call{Method: "tools/call", Name: "refund", Arguments: []byte(arguments)}
		decision := support.DecideFor(context.Background(), policy.Caller{Subject: "ann@example.com"}, call)
		fmt.Printf("%s: %s\n", decision.Verdict, decision.Reason)
	}
	// Output:
	// allow: the role allows it
	// ask: a refund above 100 needs approval
	// deny: that is not one of your customers
}

func TestDeciderOnlyTightens(t *testing.T) {
	type input struct {
		Verdict policy.Verdict `json:"verdict"`
		Nested  struct {
			Amount float64 `json:"amount"`
		} `json:"nested"`
	}
	echo := policy.By(func(_ context.Context, _ policy.Caller, in input) policy.Decision {
		return policy.Decision{Verdict: in.Verdict, Hidden: true}
	})
	role := policy.Role{Tools: policy.Tools{
		"free":  {Decide: echo},
		"ask":   {Decide: echo, Ask: true},
		"ruled": {Decide: echo, Args: policy.Args{"verdict": policy.OneOf(1)}},
		"nil":   {Decide: policy.By[input](nil)},
	}}
	for _, c := range [][3]string{
		{"free", `{"verdict":2}`, "allow"},
		{"free", `{"verdict":1}`, "ask: the role needs"},
		{"free", ``, "deny: the role does not allow"},
		{"free", `{"verdict":3}`, "deny"},
		{"ask", `{"verdict":2}`, "ask"},
		{"ask", `{"verdict":0}`, "deny"},
		{"ruled", `{"verdict":2}`, "deny: the argument"},
		{"ruled", `{"verdict":1}`, "ask"},
		{"nil", `{"verdict":2}`, "deny"},
		{"free", `{"verdict":2,"nested":{"amount":3}}`, "allow"},
		{"free", `{"verdict":2,"nested":{"AMOUNT":900}}`, "deny: the arguments must have just the names"},
		{"free", `{"verdict":2,"nested":{"amount":"900"}}`, "deny: the arguments must have just the names"},
		{"free", `{"verdict":2,"nested":{"amount":3,"Amount":900}}`, "deny: the arguments must be one JSON object"},
		{"free", `{"verdict":2,"nested":{"amount":` + strings.Split(misread, "|")[0] + `}}`, "deny: a number must"},
		{"free", `null`, "deny: the arguments must be one JSON object"},
	} {
		d := role.Decide(call(c[0], c[1]))
		if got := fmt.Sprint(d.Verdict, ": ", d.Reason); !strings.HasPrefix(got, c[2]) || d.Hidden {
			t.Errorf("%s %.60s: got %+v, want %s", c[0], c[1], d, c[2])
		}
	}
}

func TestOnlyTheZeroDeciderIsZero(t *testing.T) {
	deny := policy.By(func(context.Context, policy.Caller, struct{}) policy.Decision { return policy.Decision{} })
	if !(policy.Decider{}).IsZero() || deny.IsZero() || policy.By[struct{}](nil).IsZero() {
		t.Error("IsZero does not tell whether a Decider has a say")
	}
}

var withNulls = policy.Args{
	"path": policy.Matches(`.+`), "head": policy.Between(1, 9).Optional(), "note": policy.Any,
	"null": policy.Func("null", func(v jsontext.Value) bool { return v.Kind() == 'n' }).Optional(),
}

func TestNullIsLeftOut(t *testing.T) {
	role := policy.Role{Tools: policy.Tools{"t": {Args: withNulls}, "free": {}}, Prompts: policy.Prompts{"t": withNulls}}
	for arguments, want := range map[string]string{
		`{"head":null,"path":"\u0061"}`:                `{"path":"\u0061"}`,
		`{"path":"a", "tail" : null,"note":[ 1.0 ]}`:   `{"path":"a","note":[ 1.0 ]}`,
		`{"head":null}`:                                `{}`,
		`{"path":null}`:                                "",
		`{"path":"null", "note":null, "null":null}`:    "",
		`{"path":"a","head":[null],"note":{"k":null}}`: "",
		`{"head":null,"head":90}`:                      "",
	} {
		for _, method := range []string{"tools/call", "prompts/get"} {
			got, dropped := role.DropNulls(policy.Call{Method: method, Name: "t", Arguments: []byte(arguments)})
			if dropped != (want != "") || dropped && string(got) != want || !dropped && string(got) != arguments {
				t.Errorf("%s %s: got %s, %t", method, arguments, got, dropped)
			}
		}
	}
	if _, dropped := role.DropNulls(call("free", `{"a":null}`)); dropped {
		t.Error("a null was dropped from a tool without rules")
	}
	if d := role.Decide(call("t", `{"path":"a","head":null}`)); d.Verdict != policy.Deny || !strings.Contains(d.Reason, "leave it out") {
		t.Errorf("a null that was not dropped gave %+v", d)
	}
}

// A call that passes is left alone, and one pass drops every null.
func FuzzDropNulls(f *testing.F) {
	f.Add(`{"head":null,"path":"a","note":{"k":1e5}}`)
	role := policy.Role{Tools: policy.Tools{"t": {Args: withNulls}}}
	f.Fuzz(func(t *testing.T, arguments string) {
		got, dropped := role.DropNulls(call("t", arguments))
		_, again := role.DropNulls(call("t", string(got)))
		allowed := role.Decide(call("t", arguments)).Verdict == policy.Allow
		if dropped && (allowed || again || !got.IsValid()) || !dropped && string(got) != arguments {
			t.Errorf("got %s, %t", got, dropped)
		}
	})
}

// JSON Schema counts 100.0 as an integer, and clients that have only floats send it.
func TestDeciderReadsAWholeNumberAsAnInteger(t *testing.T) {
	type arguments struct {
		N    []int  `json:"n"`
		Text string `json:"text"`
	}
	role := policy.Role{Tools: policy.Tools{"t": {Decide: policy.By(
		func(_ context.Context, _ policy.Caller, in arguments) policy.Decision {
			return policy.Decision{Reason: fmt.Sprint(in)}
		})}}}
	for given, want := range map[string]string{
		`{"n":[100.0, -20.000,0.0,10],"text":"1.0"}`: "{[100 -20 0 10] 1.0}",
		`{"n":[100.00000000000000000001]}`:           "plain digits",
		`{"n":[1.0e2]}`:                              "plain digits",
		`{"n":[1.0e0]}`:                              "plain digits",
	} {
		call := policy.Call{Method: "tools/call", Name: "t", Arguments: jsontext.Value(given)}
		if got := role.Decide(call).Reason; !strings.Contains(got, want) || string(call.Arguments) != given {
			t.Errorf("%s became %s, and got %q", given, call.Arguments, got)
		}
	}
}
