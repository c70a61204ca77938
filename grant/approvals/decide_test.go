package approvals

import "testing"

// Digests are random, so no caller can arrange for two to start alike.
func TestAPrefixOfTwoDigestsNamesNeither(t *testing.T) {
	q := Queue{open: []*entry{{digest: "0123456789ab0"}, {digest: "0123456789ab1"}}}
	if e, err := q.find("0123456789ab"); err == nil {
		t.Errorf("found %s", e.digest)
	}
	if e, err := q.find("0123456789ab1"); e != q.open[1] {
		t.Error(err)
	}
}
