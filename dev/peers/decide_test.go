//go:build policies

// Cedar and CEL take long to download and compile, and only this benchmark needs them.

package peers

import (
	"encoding/json"
	"testing"

	"cel.dev/cel-go/cel"
	"github.com/cedar-policy/cedar-go"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/grant/policy"
)

// Each decider gets a tool's name and its JSON arguments, and has the same rules: two
// tools, and for deploy only these four arguments. The calls alternate between one
// that is allowed and one that breaks the last rule.
var deployCalls = [2][]byte{
	[]byte(`{"env":"staging","service":"svc-billing","dry_run":false,"replicas":3}`),
	[]byte(`{"env":"staging","service":"svc-billing","dry_run":false,"replicas":30}`),
}

func alternate(allows func(tool string, arguments []byte) bool) func() bool {
	n := 0
	return func() bool {
		n ^= 1
		return allows("deploy", deployCalls[n]) == (n == 0)
	}
}

var deciders = []contender{
	{"grantwire", func() func() bool {
		role := policy.Role{Tools: policy.Tools{
			"status": {},
			"deploy": {Args: policy.Args{
				"env": policy.OneOf("dev", "staging"), "service": policy.Matches(`svc-.*`),
				"dry_run": policy.OneOf(true, false), "replicas": policy.Between(1, 5),
			}},
		}}
		return alternate(func(tool string, arguments []byte) bool {
			call := policy.Call{Method: "tools/call", Name: tool, Arguments: arguments}
			return role.Decide(call).Verdict == policy.Allow
		})
	}},
	{"cedar", func() func() bool {
		// Cedar cannot count a record's keys, so it is spared the check for other arguments.
		policies := must.Get(cedar.NewPolicySetFromBytes("role", []byte(`
			permit (principal, action == Action::"status", resource);
			permit (principal, action == Action::"deploy", resource) when {
				["dev", "staging"].contains(context.env) && context.service like "svc-*" &&
				[true, false].contains(context.dry_run) && context.replicas >= 1 && context.replicas <= 5
			};`)))
		return alternate(func(tool string, arguments []byte) bool {
			request := cedar.Request{Action: cedar.NewEntityUID("Action", cedar.String(tool))}
			if request.Context.UnmarshalJSON(arguments) != nil {
				return false
			}
			decision, _ := cedar.Authorize(policies, nil, request)
			return decision == cedar.Allow
		})
	}},
	{"cel", func() func() bool {
		env := must.Get(cel.NewEnv(cel.Variable("tool", cel.StringType),
			cel.Variable("args", cel.MapType(cel.StringType, cel.DynType))))
		ast, issues := env.Compile(`tool == "status" || tool == "deploy" && size(args) == 4 &&
			args.env in ["dev", "staging"] && args.service.matches("^svc-.*$") &&
			args.dry_run in [true, false] && args.replicas >= 1.0 && args.replicas <= 5.0`)
		program := must.Get(env.Program(must.Get(ast, issues.Err()), cel.EvalOptions(cel.OptOptimize)))
		return alternate(func(tool string, arguments []byte) bool {
			var args map[string]any
			if json.Unmarshal(arguments, &args) != nil {
				return false
			}
			result, _, err := program.Eval(map[string]any{"tool": tool, "args": args})
			return err == nil && result.Value() == true
		})
	}},
}

func BenchmarkDecide(b *testing.B) { runEach(b, deciders) }

// BenchmarkDecideInterleaved is to BenchmarkDecide as BenchmarkInterleaved is to the others.
func BenchmarkDecideInterleaved(b *testing.B) { interleave(b, deciders) }
