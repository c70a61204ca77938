package main

var deployPromises = []promise{
	{fault{"A token for another audience is refused", "grant/oidcauth/oidcauth.go",
		`ClientID: v.config.Audience,`, `SkipClientIDCheck: true,`},
		suite{"grant/oidcauth", "TestTokens"}},
	{fault{"An ID token is refused", "grant/oidcauth/oidcauth.go",
		` && len(info.Scopes) > 0`, ``},
		suite{"grant/oidcauth", "TestTokens"}},
	{fault{"A key that the provider withdrew stops working", "grant/oidcauth/keys.go",
		`now.Add(keyLifetime)`, `now.Add(1000 * keyLifetime)`},
		suite{"grant/oidcauth", "TestRotation"}},
	{fault{"A provider that is down signs nobody out", "grant/oidcauth/oidcauth.go",
		`if keys.unavailable != nil {`, `if false {`},
		suite{"grant/oidcauth", "TestProviderDown"}},
	{fault{"Made-up tokens do not flood the provider", "grant/oidcauth/keys.go",
		`rate.NewLimiter(1, 2)`, `rate.NewLimiter(rate.Inf, 2)`},
		suite{"grant/oidcauth", "TestMadeUpTokensDoNotFloodTheProvider"}},
}
