package main

var grantPromises = []promise{
	{fault{"No grant outlasts the policy", "grant/lifetime.go",
		`min(ttl.Seconds(), int64(longest/time.Second))`, `max(ttl.Seconds(), int64(longest)*0)`}, suite{"grant/mcpguard", "TestAgainstModel"}},
	{fault{"A session without input gives none", "grant/book.go",
		`g.scopes &= b.maxScopes`, ``}, suite{"grant/mcpguard", "TestAgainstModel"}},
	{fault{"A clock set back lengthens no grant", "grant/clock.go",
		`min(end.wall.Sub(i.wall), end.running-i.running)`, `end.wall.Sub(i.wall)`}, suite{"grant", "TestExpiryAcrossClockSteps"}},
	{fault{"A tool runs only under its scope", "grant/mcpguard/methods.go",
		`case !x.grant.Scopes().Has(scope):`, `case false:`}, suite{"grant/mcpguard", "TestAgainstModel"}},
	{fault{"What is not declared is denied", "grant/mcpguard/methods.go",
		`return undeclared`, `_ = undeclared; return nil`}, suite{"grant/mcpguard", "TestUndeclaredIsDenied"}},
	{fault{"No result leaves without a last check", "grant/mcpguard/http.go",
		"\treturn g.check(x)\n", "\treturn nil\n"}, suite{"grant/mcpguard", "TestLiveCheck"}},
	{fault{"A rebound host name is refused", "grant/mcpguard/authenticate.go",
		`if !g.knowsHost(r) {`, `if false {`}, suite{"grant/mcpguard", "TestRequests"}},
	{fault{"A foreign page is refused", "grant/mcpguard/authenticate.go",
		`return badOrigin`, `break`}, suite{"grant/mcpguard", "TestRequests"}},
}
