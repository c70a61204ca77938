package strict

import "testing"

// The general way would hide a fault here as a loss of speed.
func TestUnescapedKeysAreMatchedInPlace(t *testing.T) {
	var fields []Field[[5]bool]
	for i, key := range []string{"a", "ab", "abc", "b", "tenant"} {
		fields = append(fields, Required(key, func(v *[5]bool) *bool { return &v[i] }, Bool()))
	}
	m := Define("m", fields...)
	for want, f := range fields {
		input := `{ "` + f.key + `":`
		if n, next := m.matchKey(input, 1); n != want || next != len(input) {
			t.Errorf("%s: got field %d, and byte %d next", input, n, next)
		}
	}
}
