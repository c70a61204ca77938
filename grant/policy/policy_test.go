package policy_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/grant/policy"
)

func call(tool, arguments string) policy.Call {
	return policy.Call{Method: "tools/call", Name: tool, Arguments: jsontext.Value(arguments)}
}

func passesJSON(rule policy.Rule, value string) bool {
	role := policy.Role{Tools: policy.Tools{"t": {Args: policy.Args{"a": rule}}}}
	return role.Decide(call("t", `{"a":`+value+`}`)).Verdict == policy.Allow
}

func passes(rule policy.Rule, text string) bool {
	quoted, err := jsontext.AppendQuote(nil, text)
	return err == nil && passesJSON(rule, string(quoted))
}

func Example() {
	role := policy.Role{Tools: policy.Tools{
		"scale": {Ask: true, Args: policy.Args{"env": policy.OneOf("staging"), "replicas": policy.Between(1, 5)}},
	}}
	for _, arguments := range []string{`{"env":"staging","replicas":3}`, `{"env":"staging","replicas":30}`} {
		decision := role.Decide(policy.Call{Method: "tools/call", Name: "scale", Arguments: []byte(arguments)})
		fmt.Printf("%s: %s\n", decision.Verdict, decision.Reason)
	}
	// Output:
	// ask: the role needs a person's approval for this tool
	// deny: the argument "replicas" must be a number from 1 to 5
}

// ParseFloat reads these as about 3, and other languages as 3,000,000 and as infinity.
var misread = "300000000000000023283064365386962890625" + strings.Repeat("0", 806-39) + "e-799|" +
	"0." + strings.Repeat("0", 9999) + "3e100000"

func TestRules(t *testing.T) {
	for _, c := range []struct {
		rule       policy.Rule
		pass, fail string // values, between bars
	}{
		{policy.Any, `null|{}|"a"`, `|{|"\ud800"`},
		{policy.Rule{}, ``, `null|1`},
		{policy.OneOf("a", "1", `é"/`), `"a"|"\u0061"|"1"|"\u00e9\"\/"`, `"A"|"a "|1|["a"]|null|""`},
		{policy.OneOf(1, -2, 1<<31-1), `1|-2|2147483647`, `"1"|1.0|1e0|true|2|[1]`},
		{policy.OneOf[int64](1<<53 - 1), `9007199254740991`, `9007199254740992`},
		{policy.OneOf(false), `false`, `true|0|"false"|null`},
		{policy.Between(0, 10), `0|-0|10|5.5|1e1|10.0|1e-05|1e-400|9.99999999999999999999|0.` + strings.Repeat("0", 398),
			`-1|11|10.0000000000000000001|-1e-400|1e400|"5"|true|null|[5]|1e-1000|1e-999999999|0.` + strings.Repeat("0", 399)},
		{policy.Between(-1, 1), `0|1e-999`, `"0"|false|null|[]|{}|-1e400|1e-999999999`},
		{policy.Between(1, 5), `3e0|0.003e+003|300E-2`, misread},
		{policy.Each(policy.Between(1, 5)), `[3]`, "[" + strings.ReplaceAll(misread, "|", "]|[") + "]"},
		{policy.Func("any", func(jsontext.Value) bool { return true }), `{"1e9999":["1e9999",1]}`, misread + `|{"a":[0,1e9999]}`},
		{policy.Between(0.1, 0.3), `0.1|0.3|0.2`, `0.09999999999999999999|0.30000000000000000001`},
		{policy.Between(1-1<<53, 1<<53-1), `9007199254740991|-9007199254740991`, `9007199254740992|9007199254740991.1`},
		{policy.Between(3, 3), `3`, `2|4`},
		{policy.Matches(`a|b+`), `"a"|"bb"|"\u0061"`, `"ab"|"xa"|"a\n"|"\na"|["a"]|""`},
		{policy.Matches(`(?m)^a$`), `"a"`, `"a\nb"`},
		{policy.Matches(`.*`), `""`, `1|null`},
		{policy.Each(policy.OneOf(1, 2)), `[1]|[ 1 , 2,1 ]`, `[]|[1,3]|[3,1]|1|null|[[1]]|{}|"1"`},
		{policy.Each(policy.Each(policy.Any)), `[[1],[null]]`, `[[1],[]]`},
		{policy.Func("short", func(v jsontext.Value) bool { return len(v) < 3 }), `12|  {}`, `123`},
		{policy.Func("whatever", func(jsontext.Value) bool { return true }), `{"k":1}`, `{"k":1,"K":2}|[{"k":1,"K":2}]`},
		{policy.Hosts("Example.com", "example.org:8443", "[::1]", "192.0.2.1"),
			`"https://example.com"|"https://example.com/a@b?c#d"|"https://example.com?x"|"https://example.com#x"|"https://example.org:8443/é"|"https://[::1]/"|"https://192.0.2.1/"`,
			`"http://example.com"|"example.com"|"https://example.com:443"|"https://example.org/"|"https://u@example.com"|"https://example.com@example.net"|` +
				`"https://example.com.example.net"|"https://a.example.com"|"https://example.com."|"https://EXAMPLE.com"|"https://example.com\\@example.net"|` +
				`" https://example.com"|"https://example.com/ https://example.net"|"https://example.com/\u0000"|"https://example.com/\\a"|"https:///example.com"|"https://"`},
	} {
		for want, values := range map[bool]string{true: c.pass, false: c.fail} {
			for value := range strings.SplitSeq(values, "|") {
				if values != "" && passesJSON(c.rule, value) != want {
					t.Errorf("%v: passing %s should be %t", c.rule, value, want)
				}
			}
		}
	}
}

func TestHostsNeitherChangesNorKeepsItsArgument(t *testing.T) {
	hosts := []string{"A.example"}
	rule := policy.Hosts(hosts...)
	if hosts[0] != "A.example" {
		t.Errorf("the list is now %q", hosts)
	}
	if hosts[0] = "b.example"; passes(rule, "https://b.example") {
		t.Error("the rule changed with the list")
	}
}

func TestArguments(t *testing.T) {
	base := policy.Role{Tools: policy.Tools{"free": {}, "none": {Args: policy.Args{}}, "t": {}}}
	role := base.With(policy.Tools{
		"t":       {Args: policy.Args{"a": policy.OneOf(1), "b": policy.OneOf(2), "c": policy.OneOf(3).Optional(), "d": policy.Any, "e": policy.Each(policy.Any).Optional()}},
		"last":    {Args: policy.Args{"a": policy.Any, "b": policy.OneOf(2)}},
		"ask-any": {Ask: true},
		"ask":     {Ask: true, Args: policy.Args{"a": policy.OneOf(1)}},
	})
	if len(base.Tools) != 3 || base.Tools["t"].Args != nil {
		t.Error("With changed its receiver")
	}
	for _, c := range [][3]string{
		{"free", `{"x":1}`, "allow"},
		{"none", ``, "allow"},
		{"none", `{"SECRET":1}`, "deny: only these arguments are allowed: []"},
		{"t", `{"b":2,"\u0061":1}`, "allow"},
		{"t", `{"a":1,"b":2,"c":3,"d":[]}`, "allow"},
		{"t", `{"a":1,"c":3,"d":4}`, `deny: the argument "b" is missing, and must be one of 2`},
		{"t", ``, `deny: the argument "a" is missing`},
		{"last", `{}`, `deny: the argument "b" is missing`},
		{"t", `{"c":"SECRET","a":1,"b":2}`, `deny: the argument "c" must be one of 3`},
		{"t", `{"a":1,"b":2,"SECRET":1}`, `deny: only these arguments are allowed: ["a" "b" "c" "d" "e"]`},
		{"t", `{"a":1,"a":1}`, "deny: the arguments must be one JSON object"},
		{"t", `{"a":1,"b":2}{}`, "deny: the arguments must be one JSON object"},
		{"t", `[1,2]`, "deny: the arguments must be one JSON object"},
		{"t", `{"a":1,"b":2,"d":{"k":1,"K":2}}`, "allow"},
		{"t", `{"a":1,"b":2,"d":{"k":1,"k":2}}`, "deny: the arguments must be one JSON object"},
		{"t", `{"a":1,"b":2,"e":[{"k":1,"K":2}]}`, "deny: the arguments must be one JSON object"},
		{"t", `{"a":1,"b":2,"e":[{"k":1}]}`, "allow"},
		{"ask-any", ``, "ask"},
		{"ask-any", `{"d":{"k":1,"K":2}}`, "deny: the arguments must be one JSON object"},
		{"ask", `{"a":1}`, "ask"},
		{"ask", `{"a":2}`, "deny: the argument"},
		{"Free", `{}`, "deny: the role does not name it"},
	} {
		d := role.Decide(call(c[0], c[1]))
		if got := fmt.Sprint(d.Verdict, ": ", d.Reason); !strings.HasPrefix(got, c[2]) || strings.Contains(got, "SECRET") || d.Hidden != (c[0] == "Free") {
			t.Errorf("%s %s: got %+v, want %s", c[0], c[1], d, c[2])
		}
	}
}

func TestMethods(t *testing.T) {
	named := policy.Role{
		Tools: policy.Tools{"t": {}}, Prompts: policy.Prompts{"p": nil, "ruled": {"a": policy.OneOf("x")}},
		Resources: policy.Matches(`(?s)file:///site/.*`), Methods: []string{policy.Roots},
	}
	// The last word says which of the zero role, named and Everything allow it.
	for _, line := range []string{
		"ping zne", "initialize zne", "tools/list zne", "logging/setLevel zne", "subscriptions/listen zne", "future/peek -",
		"notifications/roots/list_changed ne", "tools/call t ne", "tools/call p e",
		"prompts/list ne", "prompts/get p ne", "prompts/get t e", "prompts/get ruled e",
		"resources/list ne", "resources/templates/list ne", "resources/read e",
		"resources/read file:///site/a.b ne", "resources/subscribe file:///site/a%20b ne", "resources/unsubscribe file:///site/a ne",
		"resources/read file:///etc/a e", "resources/subscribe file:///etc/a e", "resources/read file:///site/a file:///etc/a e",
		"resources/read file:///site/../a e", "resources/read file:///site/%2e%2E/a e", `resources/read file:///site/..\a e`,
		"resources/read file:///site/..?a e", "resources/read file:///site/.%09./a e", "resources/read file:///site/100% ne",
		"resources/read file:///site/%252e%252e/a e", "resources/read file:///site/．．/a e", "completion/complete ruled e",
		"resources/read file:///site/a\xff e",
		"subscriptions/listen file:///site/a ne", "subscriptions/listen file:///site/a file:///etc/a e",
		"completion/complete p ne", "completion/complete file:///site/{a} ne", "completion/complete q e", "completion/complete e",
		"completion/complete p file:///etc/a e", "completion/complete q file:///site/a e",
	} {
		words := strings.Fields(line)
		c := policy.Call{Method: words[0]}
		for _, word := range words[1 : len(words)-1] {
			if strings.Contains(word, ":") {
				c.URIs = append(c.URIs, word)
			} else {
				c.Name = word
			}
		}
		for key, role := range map[string]policy.Role{"z": {}, "n": named, "e": policy.Everything()} {
			if got := role.Decide(c); (got.Verdict == policy.Allow) != strings.Contains(words[len(words)-1], key) {
				t.Errorf("%s: %s gives %+v", line, key, got)
			}
		}
	}
	for method, entry := range map[string]string{"tools/list": "t", "prompts/list": "ruled", "resources/list": "file:///site/a", "resources/templates/list": "file:///site/{a}"} {
		if !named.Lists(method, entry) || named.Lists(method, "other") || !policy.Everything().Lists(method, "other") || named.Lists("ping", entry) {
			t.Errorf("%s is filtered wrongly", method)
		}
	}
	if !named.Requests("elicitation/create") || !named.Requests("ping") || !named.Requests(policy.Roots) || named.Requests(policy.Sampling) {
		t.Error("the server's requests are decided wrongly")
	}
	if policy.Everything().With(policy.Tools{"t": {Ask: true}}).Decide(call("t", "")).Verdict != policy.Ask {
		t.Error("a tool lost its rule in a role that allows everything")
	}
}

func TestBadDeclarations(t *testing.T) {
	for i, rule := range []policy.Rule{
		{}, policy.Func("nil", nil), policy.OneOf[string](), policy.OneOf[int64](-1 << 53), policy.OneOf("\xff"),
		policy.Between(2, 1), policy.Between(0, 1<<53), policy.Between(-1<<53, 0), policy.Between(math.NaN(), 1),
		policy.Matches(`(`), policy.Matches(`a)|(b`), policy.Each(policy.Rule{}), policy.Each(policy.Matches(`(`)),
		policy.Under("testdata", os.DirFS(".")), policy.Under(t.TempDir(), nil),
		policy.Hosts(), policy.Hosts(""), policy.Hosts("https://a.example"), policy.Hosts("*.example"), policy.Hosts("é.example"),
		policy.Hosts("0x7f.1"), policy.Hosts("a.example:"), policy.Hosts("a.example:080"), policy.Hosts("::1"), policy.Hosts("[fe80::1%a]"),
	} {
		for _, role := range []policy.Role{{Tools: policy.Tools{"t": {Args: policy.Args{"a": rule}}}}, {Prompts: policy.Prompts{"t": {"a": rule}}}} {
			err := policy.Roles{"r": role}.Check()
			if !errors.Is(err, policy.ErrBadRole) || !strings.Contains(err.Error(), `"t": argument "a"`) || passesJSON(rule, `"a"`) {
				t.Errorf("rule %d: %v", i, err)
			}
		}
	}
	unclosed := policy.Roles{"r": {Prompts: policy.Prompts{"p": {"a": policy.Matches(`(`)}}}}
	if err := unclosed.Check(); !strings.Contains(fmt.Sprint(err), "missing closing )") {
		t.Errorf("the cause is lost: %v", err)
	}
	for i, roles := range []policy.Roles{{"": {}}, {"a\n": {}}, {"r": {TTL: 900}}, {"r": {TTL: -time.Hour}}, {"r": {Resources: policy.Matches("(")}}} {
		if roles.Check() == nil {
			t.Errorf("roles %d were accepted", i)
		}
	}
	if err := (policy.Roles{"a.B-1_": {TTL: time.Second}, "all": policy.Everything()}).Check(); err != nil {
		t.Error(err)
	}
}
