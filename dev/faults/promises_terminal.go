package main

var terminalPromises = []promise{
	{fault{"A grant reads nothing that was cleared before it", "grant/cmd/grantshell/internal/terminal/view.go",
		`Changed: d.changed}.From(v.start)`, `Changed: d.changed}`}, suite{"grant/cmd/grantshell/internal/terminal", "TestViewBeginsAtTheScreen"}},
	{fault{"No output shows or matches a bearer", "grant/cmd/grantshell/internal/terminal/display.go",
		`d.redactor.redact(ready, d.fragments)`, ``}, suite{"grant/cmd/grantshell/internal/shelltools", "TestWaitCannotMatchABearer"}},
	{fault{"No screen shows a bearer", "grant/cmd/grantshell/internal/terminal/display.go",
		`redactWhole(d.emulator.text(), d.fragments)`, `d.emulator.text()`}, suite{"grant/cmd/grantshell/internal/terminal", "TestBearersAreRedacted"}},
	{fault{"A grant reads no concealed text", "grant/cmd/grantshell/internal/terminal/sequences.go",
		`s.concealed = true`, ``}, suite{"grant/cmd/grantshell/internal/terminal", "TestEmulator"}},
	{fault{"The kernel cuts no line that a grant types", "grant/cmd/grantshell/internal/terminal/input.go",
		`t.keyboard.line+stored > maxLine`, `false`}, suite{"grant/cmd/grantshell/internal/terminal", "TestLinesAreWholeOrRefused"}},
	{fault{"A grant's input never joins the owner's line", "grant/cmd/grantshell/internal/terminal/input.go",
		`case t.ownerIsTyping(tty):`, `case false:`}, suite{"grant/cmd/grantshell/internal/terminal", "TestOwnersLineIsNotJoined"}},
	{fault{"A repeated operation types nothing", "grant/cmd/grantshell/internal/shelltools/operations.go",
		`h.done[key] = operation{input, receipt}`, ``}, suite{"grant/cmd/grantshell/internal/shelltools", "TestOperationsNeverRunOut"}},
	{fault{"Only the interrupt scope interrupts", "grant/cmd/grantshell/internal/shelltools/tools.go",
		`controlproto.ScopeInterrupt, t.interrupt`, `controlproto.ScopeInput, t.interrupt`}, suite{"grant/cmd/grantshell", "TestHostInterrupts"}},
}
