// Package fuzz holds the fuzz targets and properties of strict, controlproto,
// envelope, seal and keyfile, in its test files. Most checks run both ways: a Fuzz
// target mutates the corpus's inputs, and a property builds inputs aimed at trouble.
// Neither reads the corpus's expected values. See docs/fuzzing.md.
//
// To test a codec of your own, use package freetext.
package fuzz
