package main

var (
	hostileService = suite{"grant/team", "TestHostileService"}
	needsAYes      = suite{"grant/team", "TestAfterTheFirstListANewMemberNeedsAYes"}
	storeRules     = suite{"grant/team/sqlstore", "TestConformance/SQLite"}
)

var teamPromises = []promise{
	{fault{"Only the owner's key gives consent", "grant/team/signing.go",
		`got, err := commandMessage.Verify([]byte(signed), owner.Ed25519())`,
		`if f := strings.Fields(signed); len(f) > 1 { owner, _ = envelope.ParsePublicKey(f[1]) }
		got, err := commandMessage.Verify([]byte(signed), owner.Ed25519())`}, hostileService},
	{fault{"Consent holds for one session", "grant/team/issuer.go",
		` || cmd.session != i.consent.Session`, ``}, hostileService},
	{fault{"A delayed on cannot undo an off", "grant/team/issuer.go",
		` && cmd.version == i.consent.Version`, ``}, hostileService},
	{fault{"Off revokes every team grant", "grant/team/issuer.go",
		`if !slices.Contains(members, teammate) {`, `if on && !slices.Contains(members, teammate) {`}, hostileService},
	{fault{"Only the host can confirm an off", "grant/team/owner.go",
		` || got.Value.challenge != cmd.challenge`, ``}, hostileService},
	{fault{"A changed key is refused", "grant/team/known.go",
		`case hasKey && key != m.Key:`, `case hasKey && false:`}, hostileService},
	{fault{"A new member goes to the owner first", "grant/team/owner.go",
		`err = c.confirm(unknown)`, `_ = c.confirm(unknown)`}, hostileService},
	{fault{"After a team's first list, a new member needs a yes", "grant/team/client.go",
		`if !members[0].FirstList {`, `if false {`}, needsAYes},
	{fault{"A team's new name is no first list", "grant/team/known.go",
		`|| ownerNamed && len(`, `|| len(`}, needsAYes},
	{fault{"A member who was removed is new again", "grant/team/known.go",
		` || was.removals != m.removals`, ``}, needsAYes},
	{fault{"A session's id is bound to its owner", "grant/internal/teamapi/sessionid.go",
		`return IsBound(session) &&`, `return !IsBound(session) ||`}, suite{"grant/team", "TestASessionIDMustBeBoundToItsOwner"}},
	{fault{"A bearer is sealed only to a key that a covered teammate signed", "grant/team/issuer.go",
		`verifyRequest(teammate.Key, r, signature)`, `envelope.UnixTime(1), error(nil)`}, hostileService},
	{fault{"A request gets one grant", "grant/team/issuer.go",
		`if !i.served[r.requester].add(r.id, signedAt) {`, `if !i.served[r.requester].add(r.id, signedAt) && false {`}, hostileService},
	{fault{"A teammate takes a delivery only from the owner's host", "grant/team/signing.go",
		`!teamapi.Owns(key, d.session)`, `!teamapi.IsBound(d.session)`}, hostileService},
	{fault{"No other member can open a session's id", "grant/team/accounts/people.go",
		`if !teamapi.Owns(key, owner.Session) {`, `if !teamapi.Owns(key, owner.Session) && false {`}, suite{"grant/team", "TestOnlyItsOwnerOpensABoundSession"}},
	{fault{"A removed member leaves the host's consent", "grant/team/issuer.go",
		`return t.Member == member }`, `return false }`}, suite{"grant/team", "TestConsentCoversTheMembersOfThatMoment"}},
	{fault{"A delivery goes to its requester", "grant/team/sqlstore/requests.go",
		`t.Require(q.Requester == requester.Member, team.ErrNotFound)`, ``}, storeRules},
	{fault{"A delivery is given once", "grant/team/sqlstore/requests.go",
		`SET bearer = NULL WHERE session = $1 AND id = $2`, `SET bearer = bearer WHERE session = $1 AND id = $2`}, storeRules},
	{fault{"A stored yes is not enough to act on", "grant/team/sqlstore/requests.go",
		`s.closed_at IS NULL AND s.consent`, `s.closed_at IS NULL`}, suite{"grant/team/sqlstore", "TestLiveCheckReadsEveryRow"}},
	{fault{"The live check takes only a clear yes", "grant/team/livecheck.go",
		`case status/100 != 2:`, `case false:`}, suite{"grant/team", "TestLiveCheckTable"}},
	{fault{"No other user can read or replace the SQLite files", "grant/internal/sqldb/private.go",
		`"", "-wal", "-shm", "-journal"`, `""`}, suite{"grant/team/sqlstore", "TestOtherUsersFilesAreRefused"}},
	{fault{"A teammate's flood does not queue ahead of the owner", "grant/team/sqlstore/memberlock.go",
		`make(chan struct{}, 1)`, `make(chan struct{}, 1000)`}, suite{"grant/team/sqlstore", "TestAFloodHoldsOneLock"}},
}
