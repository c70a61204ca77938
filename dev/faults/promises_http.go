package main

var httpPromises = []promise{
	{fault{"A signature is valid for one method and target", "envelope/signedhttp/form.go",
		`[]string{method, path, u.RawQuery,`, `[]string{method, path[:0], u.RawQuery,`}, suite{"envelope/signedhttp", "TestEachCoveredPartChanged"}},
	{fault{"A body-only signature is no signature of a route", "envelope/signedhttp/form.go",
		`a += reservedSuffix + "1"`, ``}, suite{"envelope/signedhttp", "TestFormsRefuseEachOther"}},
	{fault{"A header that the form names cannot be changed", "envelope/signedhttp/form.go",
		`part += ":" + values[i]`, `part += ":" + values[i][:0]`}, suite{"envelope/signedhttp", "TestEachFurtherHeaderChanged"}},
	{fault{"A handler sees nothing unsigned in the body's trailers", "envelope/signedhttp/handler.go",
		`r.TransferEncoding, r.Trailer, r.GetBody = nil, nil, nil`, `r.TransferEncoding, r.GetBody = nil, nil`}, suite{"envelope/signedhttp", "TestTrailersAreDropped"}},
	{fault{"Another site gets no signature", "envelope/signedhttp/transport.go",
		`req != nil && origin(req.URL) == t.URL`, `req != nil`}, suite{"envelope/signedhttp", "TestRedirects"}},
	{fault{"A forged redirect gets no signature", "envelope/signedhttp/transport.go",
		` || req.URL.Scheme != "https" {`, ` {`}, suite{"envelope/signedhttp", "TestForgedRedirectGetsNoSignature"}},
	{fault{"Unverified bodies take bounded memory", "envelope/signedhttp/budget.go",
		`b.senders[sender]+n > b.free-n`, `false`}, suite{"envelope/signedhttp", "TestSlowBodiesHoldBoundedMemory"}},
	{fault{"A flood of refusals cannot fill the log", "ratelog/ratelog.go",
		`w.lines <= linesPerMinute`, `true`}, suite{"envelope/signedhttp", "TestUnsignedFloodWritesLittleLog"}},
	{fault{"A forger cannot use up a relay's rate limit", "envelope/registry/handler.go",
		`bucket = limits.denials`, `bucket = limits.requests`}, suite{"envelope/registry", "TestRateLimit"}},
	{fault{"A bearer or token crosses a network in TLS only", "weburl/weburl.go",
		`case u.Scheme == "http" && !IsLoopback(u.Hostname()):`, `case false:`}, suite{"grant/team", "TestPlainHTTPIsForLoopback"}},
}
