// Package freetext searches a codec for text that becomes authority. It checks
// three properties:
//
//   - [Check]: no label, name or path changes what a request is allowed to do.
//   - [Distinct]: no two lists of fields give the same bytes to sign, or to show.
//   - [Agree]: two readers that accept one wire find the same authority in it.
//
// For example:
//
//	func FuzzCodec(f *testing.F) {
//		freetext.Check(f, freetext.Codec[Role]{
//			Authority: rapid.SampledFrom([]Role{Viewer, Admin}),
//			Encode:    Encode,    // func(Role, label string) ([]byte, error)
//			Decode:    DecodeAll, // func(wire []byte) []Role
//		})
//	}
//
// The search needs no grammar and no seeds. It learns the format from what the
// codec does with each try, and from the strings that the test's package and its
// direct imports compare input with. It runs "go list" to find their source, and
// writes no files.
//
// The search is the same on every run. The flag -rapid.seed picks another, and
// -rapid.checks scales its length, with 100 as the default.
//
// Given a [*testing.F], a check runs that search and then calls Fuzz. So a plain
// "go test" is as strong as with a [*testing.T], and "go test -fuzz" continues
// under the guidance of coverage.
//
// [Text] and the other generators serve properties of your own.
package freetext
