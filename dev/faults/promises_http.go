package main

var httpPromises = []promise{
	{fault{"A signature holds for one method and target", "envelope/signedhttp/signedhttp.go",
		`[]string{method, path, u.RawQuery,`, `[]string{method, path[:0], u.RawQuery,`}, suite{"envelope/signedhttp", "TestEachCoveredPartChanged"}},
	{fault{"A body-only signature is no signature of a route", "envelope/signedhttp/signedhttp.go",
		`a += reservedSuffix + suffixVersion;`, `a += "";`}, suite{"envelope/signedhttp", "TestFormsRefuseEachOther"}},
	{fault{"A handler sees nothing unsigned in the body's trailers", "envelope/signedhttp/handler.go",
		`r.TransferEncoding, r.Trailer, r.GetBody = nil, nil, nil`, `r.TransferEncoding, r.GetBody = nil, nil`}, suite{"envelope/signedhttp", "TestTrailersAreDropped"}},
	{fault{"Another site gets no signature", "envelope/signedhttp/transport.go",
		`req != nil && origin(req.URL) == t.URL`, `req != nil`}, suite{"envelope/signedhttp", "TestRedirects"}},
	{fault{"A bearer or token crosses a network in TLS only", "weburl/weburl.go",
		`case u.Scheme == "http" && !IsLoopback(u.Hostname()):`, `case false:`}, suite{"grant/team", "TestPlainHTTPIsForLoopback"}},
}
