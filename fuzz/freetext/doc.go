// Package freetext searches code for text that becomes syntax or authority. It
// checks four properties:
//
//   - [Inert]: text stays text in what a writer gives a shell, a database or a browser.
//   - [Check]: no label, name or path changes what a request is allowed to do.
//   - [Distinct]: no two lists of fields give the same bytes to sign, or to show.
//   - [Agree]: two readers that accept one wire find the same authority in it.
//
// The search needs no grammar and no seeds. It learns the format from what the
// code does with each try, and from the strings that the test's package and its
// direct imports compare input with. It runs "go list" to find their source, and
// writes no files. It calls your functions one at a time.
//
// The search is the same on every run. The flag -rapid.seed picks another, and
// -rapid.checks scales its length, with 100 as the default. A search that would
// outlast the test's -timeout fails, and slow code needs a [Budget].
//
// # Findings
//
// A failed check reports each fault that it can tell apart, the most harmful
// first. It shrinks each input for as long as that loses no harm, and gives it an
// id, such as forged:ampersand+equals. The id names the characters that the fault
// takes, and the harm:
//
//   - widened: the Codec's Widens says that the authority grew.
//   - forged: the decoder found a value of another authority.
//   - disagreement: the two readers found the values of different samples.
//   - collision: two lists of fields gave the same bytes.
//   - altered: the authority or the structure changed in some other way.
//   - emptied: the authority or the structure only lost something.
//   - panic, hang: your code gave out.
//   - unreadable: the output is not in the reader's language.
//
// Pass an id to [Known] to go on without that finding, or use [Only] to declare
// that such text cannot occur.
//
// # Fuzzing
//
// Given a [*testing.F], a check runs its search and then calls Fuzz. So a plain
// "go test" is as strong as with a [*testing.T], and "go test -fuzz" continues
// under the guidance of coverage. The check turns off the fuzzer's minimising,
// which would take most of a short run, unless you set -fuzzminimizetime.
//
// [Text] and the other generators serve properties of your own.
package freetext
