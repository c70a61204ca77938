package coreops_test

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/coreops"
	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
)

const ping = `{"op":"control.decode","in":{"wire":"ping\n"}}`

// The pipes have no buffer, so each answer must come before the next line does.
func TestServeAnswersEachLineAtOnce(t *testing.T) {
	in, requests := io.Pipe()
	answers, out := io.Pipe()
	defer requests.Close()
	go func() { out.CloseWithError(coreops.Table().Serve(in, out)) }()
	const pong, bad = `{"out":{"verb":"ping"}}`, `"bad_request":true`
	encode := func(label string) string {
		return `{"op":"grant.encode","in":{` + label + `,"scopes":"observe","ttl":"1"}}`
	}
	lines := bufio.NewReader(answers)
	for _, c := range [][2]string{
		{ping, pong},
		{ping + "\r", pong},
		{`{"op":"later","in":{}}`, `{"unsupported":true}`},
		{"", bad},
		{"null", bad},
		{encode(`"label":"\ud800"`), bad},
		{encode("\"label\":\"\xff\""), bad},
		{encode(`"label":"a","label":"b"`), bad},
		{encode(`"label":"a","label_hex":"61"`), bad},
		{encode(`"label_hex":"6"`), bad},
		{encode(`"label":null`), bad},
		{encode(`"lable":"a"`), bad},
		{encode(`"label":"a","lable":"a"`), bad},
		{`{"op":"seal.open","in":{"private_key":"","session":"s","requester":"u","reqest":"r","delivery":""}}`,
			`no input reqest`},
		{`{"op":"verdict.keyring","in":{"keys":[{"kid":"a","public_key":"","kdi":""}],"kid":"a","verdict":"","signature":"","envelope":""}}`, `no input kdi`},
		{encode(`"label_hex":"ff"`), `"reject":"bad-label"`},
		{encode(`"label":"\ufffd"`), `{"out":`},
		{ping + strings.Repeat(" ", adapter.MaxLine-len(ping)-1), pong},
		{ping + strings.Repeat(" ", adapter.MaxLine-len(ping)), `"reject":"too-large"`},
		{strings.Repeat(" ", adapter.MaxLine+10000) + ping, `"reject":"too-large"`},
		{ping, pong},
	} {
		fmt.Fprintln(requests, c[0])
		if got, err := lines.ReadString('\n'); !strings.Contains(got, c[1]) {
			t.Errorf("%.80q: got %s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func FuzzServe(f *testing.F) {
	cases, err := corpus.Builtin()
	if err != nil {
		f.Fatal(err)
	}
	seeded := map[corpus.Op]bool{}
	for _, c := range cases {
		if line, _ := json.Marshal(adapter.Request{Op: c.Op, In: c.In}); !seeded[c.Op] {
			seeded[c.Op] = true
			f.Add(string(line))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		var out strings.Builder
		err := coreops.Table().Serve(strings.NewReader(text+"\n"), &out)
		if err != nil || strings.Count(out.String(), "\n") != strings.Count(text, "\n")+1 ||
			strings.Contains(out.String(), `"reject":"unclassed"`) {
			t.Errorf("want one classed answer a line, got %q, %v", out.String(), err)
		}
	})
}
