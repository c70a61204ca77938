package strict_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/stricttools"
	"github.com/grantwire/grantwire/strict"
)

// What the modules read from a wire is compared with Go in package fuzz. Here each
// language checks its own values, and exchanges a signed message with Go.
func TestValuesAndSignaturesInOtherLanguages(t *testing.T) {
	type sample struct {
		Small, Large int64
		On           bool
		Data         []byte
		At           time.Time
		Tags         []string
		Labels       map[string]string
	}
	fields := []strict.Field[sample]{
		strict.Required("small", func(s *sample) *int64 { return &s.Small }, strict.Int[int64](0, 1<<53)),
		strict.Optional("large", func(s *sample) *int64 { return &s.Large }, strict.Int[int64](1, math.MaxInt64)),
		strict.Optional("on", func(s *sample) *bool { return &s.On }, strict.Bool()),
		strict.Optional("data", func(s *sample) *[]byte { return &s.Data }, strict.Bytes(1, 4)),
		strict.Optional("at", func(s *sample) *time.Time { return &s.At }, strict.Time()),
		strict.Optional("tags", func(s *sample) *[]string { return &s.Tags }, strict.List(1, 2, strict.Text(0, 4))),
		strict.Added("labels", func(s *sample) *map[string]string { return &s.Labels },
			strict.Map(0, 4, strict.Text(1, 16), strict.Lines(0, 4))),
	}
	m := strict.Define("sample-v2", fields...)
	value := sample{
		1 << 53, 1<<53 + 1, true, []byte{0xff}, time.UnixMilli(1001).UTC(), []string{"é"},
		map[string]string{"__proto__": "a\n", "10": "", "9": ""},
	}
	var weak [][2]string
	for _, key := range smallOrderKeys(t) {
		weak = append(weak, [2]string{base64.StdEncoding.EncodeToString(key), string(forgedFor(key))})
	}
	input := must.Get(json.Marshal(map[string]any{
		"description": string(m.Describe()), "older": string(strict.Define("sample-v1", fields[0]).Describe()),
		"empty": string(strict.Empty.Describe()), "weak": weak,
		"signed": string(must.Get(m.Sign(bob, value))), "keys": [][]byte{alicePublic, bobPublic}, "seed": alice.Seed(),
	}))

	for script, command := range map[string]func(testing.TB) string{
		"values.mjs": stricttools.Node, "values.py": stricttools.Python,
	} {
		t.Run(script, func(t *testing.T) {
			t.Setenv("PYTHONPATH", "python")
			must.Get(os.ReadFile("testdata/" + script)) // so that a change to it ends a cached pass

			cmd := exec.CommandContext(t.Context(), command(t), "testdata/"+script) //nolint:gosec // our own scripts
			cmd.Stdin, cmd.Stderr = bytes.NewReader(input), t.Output()
			signed, err := cmd.Output()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := m.Verify(signed, alicePublic); !reflect.DeepEqual(got.Value, value) {
				t.Errorf("%s: got %v, %v", signed, got, err)
			}
		})
	}
}
