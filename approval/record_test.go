package approval_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
)

// hosted returns a record of a call that needs two approvers, as its host signs it.
// Each letter of votes is a decision: y and Y are their yeses, and n is a no.
func hosted(state lifecycle.State, votes string) approval.Record {
	ctx, terms := context.Background(), allTerms
	terms.Quorum = 2
	op := approval.Operation{Name: "refund", Arguments: []byte(`{"amount":250}`)}
	r := must.Get(approval.Ask(op, terms, "agent", approval.RecordedBy(outsider.PublicKey())))
	record := approval.Record{Request: r, State: state, ChangedAt: time.Now()}
	for _, vote := range votes {
		record.Decisions = append(record.Decisions, map[rune]approval.Decision{
			'y': must.Get(first.Approve(ctx, r)), 'Y': must.Get(second.Approve(ctx, r)), 'n': must.Get(first.DenyBecause(ctx, r, "no")),
		}[vote])
	}
	must.Get(0, record.Sign(keyOf("3")))
	return record
}

func verifyText(text []byte) ([]approval.Vote, error) {
	var record approval.Record
	if err := record.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	return record.Verify(first.PublicKey(), second.PublicKey())
}

func TestARecordsStateFollowsFromItsDecisions(t *testing.T) {
	const all = "pending approved running done denied withdrawn expired void other"
	for votes, possible := range map[string]string{
		"": "pending expired void", "y": "pending expired void", "yy": "pending expired void",
		"yY": "approved running done expired void", "n": "denied", "ynY": "denied", "yYn": "withdrawn",
	} {
		for state := range strings.FieldsSeq(all) {
			got, err := verifyText(must.Get(json.Marshal(hosted(lifecycle.State(state), votes))))
			if want := strings.Contains(possible, state); (err == nil) != want || want && len(got) != len(votes) {
				t.Errorf("%s after %q: got %v and %v", state, votes, got, err)
			}
		}
	}
}

func TestAChangedRecordFails(t *testing.T) {
	text := bytes.TrimSpace(must.Get(os.ReadFile("testdata/record-v1.json")))
	if votes := must.Get(verifyText(text)); len(votes) != 3 || votes[1].By != second.PublicKey() || votes[2].Reason != "no" {
		t.Errorf("got %v", votes)
	}
	for i := range text {
		changed := bytes.Clone(text)
		changed[i] ^= 1
		must.Be(t, must.Err(verifyText(changed)), approval.ErrBadRecord)
	}

	record := hosted(lifecycle.Withdrawn, "yYn")
	must.Be(t, must.Err(record.Verify(first.PublicKey())), approval.ErrUnknownApprover)
	record.State, record.Decisions = lifecycle.Done, record.Decisions[:2]
	must.Be(t, must.Err(record.Verify(first.PublicKey(), second.PublicKey())), approval.ErrBadRecord)
	must.Get(0, record.Sign(keyOf("4")))
	must.Be(t, must.Err(record.Verify(first.PublicKey(), second.PublicKey())), approval.ErrBadRecord)
}

// Nothing but the record that was signed verifies, however it is spelled.
func FuzzRecord(f *testing.F) {
	text := must.Get(os.ReadFile("testdata/record-v1.json"))
	var signed approval.Record
	must.Get(0, signed.UnmarshalJSON(text))
	f.Add(text)
	f.Fuzz(func(t *testing.T, data []byte) {
		var record approval.Record
		if record.UnmarshalJSON(data) != nil || must.Err(record.Verify(first.PublicKey(), second.PublicKey())) != nil {
			return
		}
		if got := must.Get(record.MarshalJSON()); !bytes.Equal(got, must.Get(signed.MarshalJSON())) {
			t.Errorf("another record verifies: %s", got)
		}
	})
}
