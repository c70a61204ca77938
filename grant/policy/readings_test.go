package policy

import "testing"

func TestNamesThatFoldTogetherMatch(t *testing.T) {
	for a, b := range map[string]string{"Straße": "STRASSE", "ſecret": "Secret", "caf\u00e9": "CAFE\u0301"} {
		if matchKey(a) != matchKey(b) {
			t.Errorf("%q and %q have the keys %q and %q", a, b, matchKey(a), matchKey(b))
		}
	}
}
