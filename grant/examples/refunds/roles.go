package main

import (
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/grantwire/grantwire/grant/policy"
)

var roles = policy.Roles{"support": {Tools: policy.Tools{"refund": {
	Args: policy.Args{"customer": policy.Any, "amount": policy.Between(1, 10_000)},
	Decide: policy.By(func(_ context.Context, _ policy.Caller, in refund) policy.Decision {
		if in.Amount > 100 {
			return policy.Decision{Verdict: policy.Ask}
		}
		return policy.Decision{Verdict: policy.Allow}
	}),
}}}}

func roleOf(token *auth.TokenInfo) string {
	if groups, _ := token.Extra["groups"].([]any); slices.Contains(groups, "support") {
		return "support"
	}
	return ""
}
