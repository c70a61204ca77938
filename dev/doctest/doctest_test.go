//go:build unix

package doctest

import "testing"

func TestAnyFailedCommandFailsThePage(t *testing.T) {
	sh := func(script string) string { return "```sh\n" + script + "\ntrue\n```\n" }
	console := func(lines string) string { return "```console\n" + lines + "\n$ true\n```\n" }
	for page, wantOK := range map[string]bool{
		sh("true && true"):                           true,
		sh("false && true"):                          false,
		sh("true &&\n  false &&\n  true"):            false,
		sh("! true"):                                 false,
		sh("false || true # it's fine"):              true,
		sh("test a = \\\n  a"):                       true,
		sh("grep -cx . <<E | grep 2\na\nb\nE"):       true,
		sh("x='a\nb'\ntest ${#x} = 3"):               true,
		sh("if false; then\n  false\nfi"):            true,
		console("$ echo a; echo; false\na\n"):        true,
		console("$ echo '$a'\n$a"):                   true,
		console("$ echo a\nb"):                       false,
		console("$ false"):                           false,
		console("$ echo a && false && echo b >c\na"): false,
	} {
		if err := (Page{}).run(t, page); (err == nil) != wantOK {
			t.Errorf("%s: got %v", page, err)
		}
	}
	for _, p := range []Page{{Before: "false && true\n"}, {After: "false && true\ntrue"}} {
		if p.run(t, sh("")) == nil {
			t.Errorf("%+v passed", p)
		}
	}
}
