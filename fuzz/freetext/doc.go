// Package freetext tests that free text never alters authority: that no label,
// name or path, however hostile, changes what a request is allowed to do.
//
// Describe an encoder and its decoder as a [Codec], and hand it to [Check]:
//
//	func FuzzCodec(f *testing.F) {
//		freetext.Check(f, freetext.Codec[Role]{
//			Authority: rapid.SampledFrom([]Role{Viewer, Admin}),
//			Encode:    Encode,    // func(Role, label string) ([]byte, error)
//			Decode:    DecodeAll, // func(wire []byte) []Role
//		})
//	}
//
// Check needs no grammar and no seeds. It learns the format by encoding one
// authority, and offers pieces of the result as the text of another.
//
// [Text] and the other generators serve properties of your own.
package freetext
