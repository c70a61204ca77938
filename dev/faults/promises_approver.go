package main

var approverPromises = []promise{
	{fault{"The display has the whole call", "approval/display.go",
		`if text.Extra != "" {`, `if false {`},
		suite{"approval", "TestDisplayIsWhole"}},
	{fault{"No text hides, or imitates the display's frame", "approval/reveal.go",
		`if isASCII(json) {`, `if true {`},
		suite{"approval", "TestLookAlikesAreEscapedOrNamed"}},
	{fault{"No word passes for ASCII", "approval/reveal.go",
		`return r > '~' && !alike`, `return r > '~' || alike`},
		suite{"approval", "TestWordsThatUnicodeConfusesWithASCIIAreEscaped"}},
	{fault{"A right-to-left word reorders nothing", "approval/reveal.go",
		`unicode.In(r, unicode.Arabic, unicode.Hebrew)`, `false`},
		suite{"approval", "TestRightToLeftWordsReorderNothing"}},
	{fault{"A misleading number gets a note", "approval/display.go",
		`d.number(number)`, ``},
		suite{"approval", "TestMisleadingNumbersGetANote"}},
	{fault{"The approver is told of a yes that is not spent", "approval/display_record.go",
		`if len(own) > 0 {`, `if false {`},
		suite{"approval", "TestDisplayHasTheSurroundings"}},
	{fault{"Keys typed before the question do not count", "cmd/grantwire/review_screen.go",
		"s.discardKeys(ctx, settleTime)\n", "\n"},
		suite{"grant/cmd/grantshell", "TestApprovals"}},
	{fault{"review takes a yes only after the call's last page", "cmd/grantwire/review.go",
		`yes: whole && (`, `yes: (`},
		suite{"grant/cmd/grantshell", "TestApprovals"}},
	{fault{"Only an approver reads a call over HTTP", "approval/approvalhttp/handler.go",
		`passMessage.Verify([]byte(header), c.approvers...)`,
		`passMessage.Verify([]byte(header), func() ed25519.PublicKey {
			key, _ := envelope.ParsePublicKey(strings.Fields(header + " - -")[1])
			return key.Ed25519()
		}())`},
		suite{"approval/approvalhttp", "TestNobodyElseReadsACall"}},
	{fault{"An approver's request holds at one service", "approval/approvalhttp/handler.go",
		`case u.Path != c.path:`, `case false:`},
		suite{"approval/approvalhttp", "TestRequestsHoldAtOneService"}},
}
