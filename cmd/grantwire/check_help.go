package main

import (
	"strings"

	"github.com/grantwire/grantwire/fuzz/readers"
)

const checkHelp = `Search your own code for free text that does not stay text.

  inert     you own a writer, and a shell, database or browser reads its output
  text      you own an encoder and a decoder, and the message carries authority
  distinct  you join fields into the input of a MAC, or into a key
  agree     two programs read the same message

Each takes a JavaScript or Python file of plain functions, or an adapter in any
language. See the help of each, and docs/kit.md for a guide.`

func readerNames() (names []string) {
	for _, r := range readers.All() {
		names = append(names, r.Name)
	}
	return names
}

var inertHelp = `The module exports write(text), which returns the whole output with the text in
its place. That output is only parsed, never run. A finding is a text that
changes its structure, changes another part of it, or makes it unreadable.

  export const write = (text) => "git commit -m " + quote(text) + " --quiet";

The readers are:
  ` + strings.Join(readerNames()[:8], ", ") + `,
  ` + strings.Join(readerNames()[8:], ", ") + `

An adapter answers:
  check.write     in: text               out: wire`

const textHelp = `The module exports:
  authorities              a list of what a sender may ask for, as JSON values
  encode(authority, text)  returns the wire
  decode(wire)             returns a list: the authority of every request that the
                           receiver would act on, even if rubbish follows
  texts                    optional: how many texts encode takes, if more than one

With two files, the second decodes. An adapter answers:
  check.describe                         out: authorities, texts
  check.encode    in: authority, texts   out: wire
  check.decode    in: wire               out: authorities`

const distinctHelp = `The module exports:
  fields        an ordinary list of strings
  join(fields)  returns the bytes that are signed, hashed or used as a key

An adapter answers:
  check.describe                         out: fields
  check.join      in: fields             out: wire`

const agreeHelp = `Each module exports decode(wire), which returns a list: the authority of every
request that it would act on. The first also exports samples, a list of ordinary
wires. If those are bytes, both readers get bytes.

An adapter answers:
  check.describe                         out: samples or samples_hex
  check.decode    in: wire or wire_hex   out: authorities`

const programHelp = `A module is a .js, .mjs or .cjs file, run with node, or a .py file, run with
python3. Its functions may be async, may print, and may return bytes. An exception
is a refusal, which is safe. It may also export, as check.describe may give:
  ordinary  examples of text that it should accept, if a plain word will not do
  words     anything that the code treats specially and its source does not show

An adapter, for --against, reads lines of {"op":…,"in":{…}} and answers each, in
order, with a line of {"out":{…}}, {"reject":"why"} or {"unsupported":true}.
Requests come many at a time. grantwire's examples/check has one to copy.

The status is "ok", with exit code 0; "fail" for a finding, which a crash or a hang
is too; or "broken" for a program that misbehaves or a pass that proves too little.
--json prints status, tried, carried, refused, undecodable, complete, message, known
and findings, the worst first. A finding has id, message, move, replay, and those of
texts, fields, wire, wire_hex, authority, got and second that apply. The first one's
also stand beside the status.`
