package approval_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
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

// Each change leaves a record that the life cycle allows, so only the host's signature can show it.
func TestARecordHoldsOnlyAsItsHostSignedIt(t *testing.T) {
	other := hosted(lifecycle.Void, "").Request
	for name, c := range map[string]struct {
		votes  string
		change func(*approval.Record)
	}{
		"request":      {"", func(r *approval.Record) { r.Request = other }},
		"one left out": {"yY", func(r *approval.Record) { r.Decisions = r.Decisions[:1] }},
		"one added":    {"y", func(r *approval.Record) { r.Decisions = append(r.Decisions, r.Decisions[0]) }},
		"order":        {"yY", func(r *approval.Record) { slices.Reverse(r.Decisions) }},
		"state":        {"yY", func(r *approval.Record) { r.State = lifecycle.Done }},
		"time":         {"yY", func(r *approval.Record) { r.ChangedAt = r.ChangedAt.Add(time.Second) }},
	} {
		t.Run(name, func(t *testing.T) {
			record := hosted(lifecycle.Void, c.votes)
			c.change(&record)
			must.Be(t, must.Err(record.Verify(first.PublicKey(), second.PublicKey())), approval.ErrBadRecord)
			must.Succeed(t, record.Sign(keyOf("3")))
			must.Be(t, must.Err(record.Verify(first.PublicKey(), second.PublicKey())), nil)
		})
	}
}

func TestARecordThatFailsSaysWhoseSignatureIsWrong(t *testing.T) {
	record := hosted(lifecycle.Done, "yY")
	failsWith(t, must.Err(record.Verify(first.PublicKey())), approval.ErrBadRecord, "decision 2:")
	must.Succeed(t, record.Sign(keyOf("4")))
	_, err := record.Verify(first.PublicKey(), second.PublicKey())
	failsWith(t, err, approval.ErrBadRecord, "the host's signature")
}

func TestARecordHasRoomForTheLargestQuorumAndANo(t *testing.T) {
	terms := allTerms
	terms.Quorum = 64
	r := must.Get(approval.Ask(run, terms, "", approval.RecordedBy(outsider.PublicKey())))
	record := approval.Record{Request: r, State: lifecycle.Withdrawn, ChangedAt: time.Now()}
	var keys []envelope.PublicKey
	for i := range terms.Quorum {
		approver := must.Get(approval.NewApprover(keyOf(strconv.Itoa(i))))
		keys = append(keys, approver.PublicKey())
		record.Decisions = append(record.Decisions, must.Get(approver.Approve(t.Context(), r)))
	}
	record.Decisions = append(record.Decisions, must.Get(first.Deny(t.Context(), r)))
	must.Succeed(t, record.Sign(keyOf("3")))
	must.Be(t, must.Err(record.Verify(keys...)), nil)
}

// A script that compares times as text must find what was signed.
func TestARecordsTimeHasOneSpelling(t *testing.T) {
	const utc = "2026-09-21T14:13:20Z"
	record := hosted(lifecycle.Pending, "")
	record.ChangedAt = must.Get(time.Parse(time.RFC3339, "2026-09-21T16:13:20.5+02:00"))
	must.Succeed(t, record.Sign(keyOf("3")))
	text := string(must.Get(record.MarshalJSON()))
	must.Be(t, must.Err(verifyText([]byte(text))), nil)
	for _, spelling := range []string{
		"2026-09-21T14:13:20.5Z", "2026-09-21T14:13:20+00:00", "2026-09-21T16:13:20+02:00", "1790000000", "",
	} {
		_, err := verifyText([]byte(strings.Replace(text, utc, spelling, 1)))
		failsWith(t, err, approval.ErrBadRecord, "changed_at")
	}
}

func TestARecordNeedsARequest(t *testing.T) {
	if text, err := (approval.Record{}).MarshalJSON(); err == nil {
		t.Errorf("the zero record is written as %s", text)
	}
	record := hosted(lifecycle.Done, "yY")
	err := record.UnmarshalJSON([]byte(`{"request":{}}`))
	must.Be(t, err, approval.ErrBadRecord)
	must.Be(t, err, approval.ErrMalformed)
	if record.State != "" || record.Request.Digest() != (approval.Digest{}) {
		t.Error("the record from before is still there")
	}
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
