package freetext_test

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

// An earlier release wrote the failure files of these targets, in testdata/fuzz.
// Each must still reach the code under test as the input that its report gave.

// expectCall fails f unless the function that it returns is called with want.
func expectCall(f *testing.F, want ...any) (called func(args ...any) []byte) {
	if flag.Lookup("test.fuzz").Value.String() != "" || strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		f.Skip("this target only replays all of its files")
	}
	met := false
	f.Cleanup(func() {
		if !met {
			f.Errorf("no call had %#v", want)
		}
	})
	return func(args ...any) []byte {
		wire := fmt.Appendf(nil, "%#v", args)
		met = met || string(wire) == fmt.Sprintf("%#v", want)
		return wire
	}
}

func readLevel(wire []byte) []int {
	var level int
	_, _ = fmt.Sscanf(strings.TrimPrefix(string(wire), "[]interface {}{"), "%d", &level)
	return []int{level}
}

func FuzzReleasedCheck(f *testing.F) {
	called := expectCall(f, 130, "0000000000000000000\xca0")
	freetext.Check(f, freetext.Codec[int]{
		Authority: rapid.IntRange(0, 999), Decode: readLevel, Tries: 500,
		Encode: func(level int, text string) ([]byte, error) { return called(level, text), nil },
	})
}

func FuzzReleasedTexts(f *testing.F) {
	called := expectCall(f, 612, []string{"0000000000000000000\xbf0", "0"})
	freetext.Check(f, freetext.Codec[int]{
		Authority: rapid.IntRange(0, 999), Decode: readLevel, Tries: 500, Texts: 2,
		EncodeTexts: func(level int, texts []string) ([]byte, error) { return called(level, texts), nil },
	})
}

func FuzzReleasedDistinct(f *testing.F) {
	called := expectCall(f, []string{"000000000000000000000", "\xb0"})
	freetext.Distinct(f, freetext.Joiner{
		Fields: []string{"ann", "admin"}, Tries: 500,
		Join: func(fields []string) ([]byte, error) { return called(fields), nil },
	})
}

func FuzzReleasedAgree(f *testing.F) {
	called := expectCall(f, "00000000000000000000\x8e")
	freetext.Agree(f, freetext.Readers[int]{
		Samples: []string{"1", "2"}, Tries: 500, First: readLevel,
		Second: func(wire []byte) []int { called(string(wire)); return readLevel(wire) },
	})
}
