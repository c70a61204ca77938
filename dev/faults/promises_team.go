package main

var (
	hostileService = suite{"grant/team", "TestHostileService"}
	storeRules     = suite{"grant/team/sqlstore", "TestConformance/SQLite"}
)

var teamPromises = []promise{
	{fault{"Only the owner's key gives consent", "grant/team/messages.go",
		`verify(ctx, is(key), message, value, signature)`, `verify(ctx, func(envelope.PublicKey) bool { return true }, message, value, signature)`}, hostileService},
	{fault{"Consent holds for one session", "grant/team/issuer.go",
		` || cmd.session != i.consent.Session`, ``}, hostileService},
	{fault{"A delayed on cannot undo an off", "grant/team/issuer.go",
		` && cmd.version == i.consent.Version`, ``}, hostileService},
	{fault{"Off revokes every team grant", "grant/team/issuer.go",
		`if !slices.Contains(members, teammate) {`, `if on && !slices.Contains(members, teammate) {`}, hostileService},
	{fault{"Only the host can confirm an off", "grant/team/owner.go",
		` || got.challenge != cmd.challenge`, ``}, hostileService},
	{fault{"A changed key is refused", "grant/team/known.go",
		`case ok && was.Key != m.Key:`, `case false:`}, hostileService},
	{fault{"A new member goes to the owner first", "grant/team/owner.go",
		`err = c.confirm(unknown)`, `_ = c.confirm(unknown)`}, hostileService},
	{fault{"A bearer is sealed only to a key that a covered teammate signed", "grant/team/issuer.go",
		`verify(ctx, is(teammate.Key), requestMessage, r, signature)`, `envelope.UnixTime(1), error(nil)`}, hostileService},
	{fault{"A request gets one grant", "grant/team/issuer.go",
		`if !i.served[r.requester].add(r.id, signedAt) {`, `if !i.served[r.requester].add(r.id, signedAt) && false {`}, hostileService},
	{fault{"A teammate takes a delivery only from the owner's host", "grant/team/teammate.go",
		`return teamapi.MayOwn(key, r.signed.session)`, `return true`}, hostileService},
	{fault{"No other member can open a session's id", "grant/team/accounts/people.go",
		`if !teamapi.MayOwn(key, owner.Session) {`, `if !teamapi.MayOwn(key, owner.Session) && false {`}, suite{"grant/team", "TestOnlyItsOwnerOpensABoundSession"}},
	{fault{"A removed member leaves the host's consent", "grant/team/issuer.go",
		`Text()) == id {`, `Text()) == id && false {`}, suite{"grant/team", "TestConsentCoversTheMembersOfThatMoment"}},
	{fault{"A delivery goes to its requester", "grant/team/sqlstore/requests.go",
		`t.require(q.Requester == requester.Member, team.ErrNotFound)`, ``}, storeRules},
	{fault{"A delivery is given once", "grant/team/sqlstore/requests.go",
		`SET bearer = NULL WHERE session = $1 AND id = $2`, `SET bearer = bearer WHERE session = $1 AND id = $2`}, storeRules},
	{fault{"A stored yes is not enough to act on", "grant/team/sqlstore/requests.go",
		`s.closed_at IS NULL AND s.consent`, `s.closed_at IS NULL`}, suite{"grant/team/sqlstore", "TestLiveCheckReadsEveryRow"}},
	{fault{"The live check takes only a clear yes", "grant/team/livecheck.go",
		`case status/100 != 2:`, `case false:`}, suite{"grant/team", "TestLiveCheckTable"}},
	{fault{"No other user can read or replace the SQLite files", "grant/team/sqlstore/private.go",
		`"", "-wal", "-shm", "-journal"`, `""`}, suite{"grant/team/sqlstore", "TestOtherUsersFilesAreRefused"}},
	{fault{"A teammate's flood does not queue ahead of the owner", "grant/team/sqlstore/memberlock.go",
		`make(chan struct{}, 1)`, `make(chan struct{}, 1000)`}, suite{"grant/team/sqlstore", "TestAFloodHoldsOneLock"}},
}
