package main

// A promise is a row of docs/threat-model.md. Its fault takes out the code that
// keeps it, and the test of that row must then fail.
type promise struct {
	fault
	test suite
}

func promises() ([]change, error) {
	var changes []change
	for _, p := range promised {
		c, err := p.plant(suite{p.test.pkg, "^" + p.test.tests + "$"})
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

var promised = []promise{
	{fault{"A label cannot add a field to a grant", "controlproto/grant.go",
		"wire.AppendQuote([]byte(`{\"label\":`), g.Label.text)", "[]byte(`{\"label\":\"` + g.Label.text + `\"`)"}, suite{"fuzz", "TestGrantEncode"}},
	{fault{"A repeated key is refused", "internal/wire/json.go",
		`if f.End != 0 {`, `if false {`}, suite{"fuzz", "TestGrantBlob"}},
	{fault{"A line with anything after it is not acted on", "controlproto/decode.go",
		`case end+1 < len(data):`, `case false:`}, suite{"fuzz", "TestLegacyClient"}},
	{fault{"A line that is cut short is not acted on", "controlproto/conn.go",
		`return nil, io.ErrUnexpectedEOF`, `return append(buf[:n], '\n'), nil`}, suite{"fuzz", "TestEveryCutAndSplit"}},
	{fault{"The legacy verb is off unless turned on", "controlproto/decode.go",
		`if !d.LegacyGrant {`, `if false {`}, suite{"controlproto", "TestLegacyGrantIsOffAndNeverHandedOn"}},
	{fault{"The socket's directory is private", "controlproto/socket.go",
		`CheckOwned(info, 0o077)`, `CheckOwned(info, 0)`}, suite{"controlproto", "TestListenRefusesAnOpenDirectory"}},
	{fault{"A host hears nothing from another user", "controlproto/socket.go",
		`if int64(uid) != int64(os.Geteuid()) {`, `if false {`}, suite{"controlproto", "TestHostHearsNothingFromAnotherUser"}},
	{fault{"A client sends nothing to another user", "controlproto/client.go",
		`err := checkPeer(conn); err != nil`, `err := checkPeer(conn); false`}, suite{"controlproto", "TestClientSendsNothingToAnotherUser"}},
	{fault{"A bearer that is lost is revoked", "controlproto/server.go",
		`return s.Grants.Revoke(ctx, minted)`, `return nil`}, suite{"controlproto", "TestBearerLeftUnreadIsRevoked"}},
	{fault{"A peer's text cannot drive a terminal", "controlproto/text.go",
		`(isVisible(r) || joins(prev, r, next))`, `(true || joins(prev, r, next))`}, suite{"fuzz", "TestText"}},
	{fault{"A bearer does not print", "controlproto/secret.go",
		`func (Bearer) String() string { return "[bearer]" }`, `func (b Bearer) String() string { return b.Reveal() }`}, suite{"controlproto", "TestSecretsNeverPrint"}},

	{fault{"Only a key of the address signs for it", "envelope/key.go",
		`if key.verify(line, sig, with) {`, `if key.verify(line, sig, with) || true {`}, suite{"fuzz", "TestEnvelopeVerify"}},
	{fault{"No key is one that anyone can sign for", "envelope/key.go",
		`p.MultByCofactor(p).Equal(`, `p.Equal(`}, suite{"envelope", "TestWeakPublicKeys"}},
	{fault{"An envelope holds for one audience", "envelope/verifier.go",
		`if e.Audience != c.Audience {`, `if false {`}, suite{"fuzz", "TestEnvelopeVerify"}},
	{fault{"An envelope holds for one body", "envelope/verifier.go",
		`hash != e.BodyHash`, `hash == (Hash{})`}, suite{"fuzz", "TestEnvelopeVerify"}},
	{fault{"A stale envelope is refused, however slow its body", "envelope/verifier.go",
		`checkFresh(e.Time, now, c.PastSkew, c.FutureSkew)`, `checkFresh(now, now, 0, 0)`}, suite{"envelope", "TestTimeSpentOnTheBodyCounts"}},
	{fault{"An envelope is accepted once, across restarts", "envelope/dirstore.go",
		`return d.log.append(claim)`, `return nil`}, suite{"envelope", "TestDirStoreRemembersAcrossRestartsAndRewrites"}},
	{fault{"A memory store refuses what it cannot rule out", "envelope/store.go",
		`if !m.warm && `, `if false && `}, suite{"envelope", "TestMemoryStoreWarmsUp"}},
	{fault{"One sender cannot fill a store", "envelope/ledger.go",
		`int(s.held[sender]) >= s.capacity-len(s.records)`, `len(s.records) >= s.capacity`}, suite{"envelope/noncetest", "TestSoundStoresPass"}},
	{fault{"A SQL store accepts an envelope once", "envelope/sqlnonce/sqlnonce.go",
		`case inserted == 1:`, `case inserted >= 0:`}, suite{"internal/peers/fleet", "TestConformance"}},
	{fault{"A signed no is not a yes", "envelope/verdict.go",
		`case !v.Valid:`, `case false:`}, suite{"envelope", "TestVerdictNoIsAnErrorAndTellsNothing"}},
	{fault{"A verdict holds for one envelope", "envelope/verdict.go",
		`v.EnvelopeHash != sha256.Sum256([]byte(e.String()))`, `v.EnvelopeHash == sha256.Sum256(nil)`}, suite{"envelope/registry", "TestOnlyTheSignedVerdictCounts"}},
	{fault{"Only valid signatures earn a fast table", "envelope/fastverify/fastverify.go",
		`if !ed25519.Verify(key[:], message, signature[:]) {`, `if !ed25519.Verify(key[:], message, signature[:]) { c.earn(key)`}, suite{"envelope/fastverify", "TestOnlyValidSignaturesEarnATable"}},
	{fault{"A v2 seal opens under one binding", "seal/v2.go",
		` + parts[2].text`, ``}, suite{"seal", "TestEveryFailureToOpenIsTheSame"}},
	{fault{"Two v3 bindings never spell the same bytes", "seal/v3.go",
		`b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(p.text)) })`, `b.AddBytes([]byte(p.text))`}, suite{"fuzz", "TestSealBothWays"}},

	{fault{"A signature holds for one method and target", "envelope/signedhttp/signedhttp.go",
		`[]string{method, path, u.RawQuery,`, `[]string{method, path[:0], u.RawQuery,`}, suite{"envelope/signedhttp", "TestEachCoveredPartChanged"}},
	{fault{"A body-only signature is no signature of a route", "envelope/signedhttp/signedhttp.go",
		`a += reservedSuffix + suffixVersion;`, `a += "";`}, suite{"envelope/signedhttp", "TestFormsRefuseEachOther"}},
	{fault{"A handler sees nothing unsigned in the body's trailers", "envelope/signedhttp/handler.go",
		`r.TransferEncoding, r.Trailer, r.GetBody = nil, nil, nil`, `r.TransferEncoding, r.GetBody = nil, nil`}, suite{"envelope/signedhttp", "TestTrailersAreDropped"}},
	{fault{"Another site gets no signature", "envelope/signedhttp/transport.go",
		`req != nil && origin(req.URL) == t.URL`, `req != nil`}, suite{"envelope/signedhttp", "TestRedirects"}},
	{fault{"A bearer or token crosses a network in TLS only", "internal/weburl/weburl.go",
		`case u.Scheme == "http" && !IsLoopback(u.Hostname()):`, `case false:`}, suite{"grant/team", "TestPlainHTTPIsForLoopback"}},

	{fault{"No grant outlasts the policy", "grant/policy.go",
		`min(ttl.Seconds(), int64(longest/time.Second))`, `max(ttl.Seconds(), int64(longest)*0)`}, suite{"grant/mcpguard", "TestAgainstModel"}},
	{fault{"A session without input gives none", "grant/book.go",
		`g.scopes = min(g.scopes, b.maxScopes)`, ``}, suite{"grant/mcpguard", "TestAgainstModel"}},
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

	{fault{"Only the owner sets consent", "grant/team/sqlstore/sessions.go",
		`t.require(locked.owner == owner.Member, team.ErrNotOwner)`, ``}, suite{"grant/team/sqlstore", "TestConformance"}},
	{fault{"A delayed on cannot undo an off", "grant/team/sqlstore/sessions.go",
		`t.require(c.Version == seen, team.ErrOldVersion)`, ``}, suite{"grant/team/sqlstore", "TestConformance"}},
	{fault{"Consent given again revives nothing", "grant/team/sqlstore/sessions.go",
		"t.revoke(owner.Now, `session = $2`, owner.Session.String())", ``}, suite{"grant/team/sqlstore", "TestConformance"}},
	{fault{"A request cannot hide more than observing", "grant/team/accounts/http.go",
		`json.RejectUnknownMembers(true)`, `json.RejectUnknownMembers(false)`}, suite{"grant/team", "FuzzRequestBodies"}},
	{fault{"A delivery goes to its requester", "grant/team/sqlstore/requests.go",
		`t.require(q.Requester == requester.Member, team.ErrNotFound)`, ``}, suite{"grant/team/sqlstore", "TestConformance"}},
	{fault{"A delivery is given once", "grant/team/sqlstore/requests.go",
		`SET bearer = NULL WHERE session = $1 AND id = $2`, `SET bearer = bearer WHERE session = $1 AND id = $2`}, suite{"grant/team/sqlstore", "TestConformance"}},
	{fault{"A moved delivery does not open", "grant/internal/teamapi/teamapi.go",
		`Request: request}`, `Request: "any"}`}, suite{"grant/team", "TestAMovedDeliveryDoesNotOpen"}},
	{fault{"A stored yes is not enough to act on", "grant/team/sqlstore/requests.go",
		`s.closed_at IS NULL AND s.consent`, `s.closed_at IS NULL`}, suite{"grant/team/sqlstore", "TestLiveCheckReadsEveryRow"}},
	{fault{"The relay takes only a clear yes", "grant/team/livecheck.go",
		`case status/100 != 2:`, `case false:`}, suite{"grant/team", "TestLiveCheckTable"}},
	{fault{"A request gets one grant", "grant/team/host.go",
		`if h.held[id] != nil {`, `if false {`}, suite{"grant/team", "TestHostRecovers"}},
	{fault{"A teammate's flood does not queue ahead of the owner", "grant/team/sqlstore/turns.go",
		`make(chan struct{}, 1)`, `make(chan struct{}, 1000)`}, suite{"grant/team/sqlstore", "TestAFloodTakesOneTurn"}},
}
