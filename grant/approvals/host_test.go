package approvals_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
)

func TestOnlyItsApproversDecideARequest(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		first := r.newest()
		must.Be(t, r.decide(outsider.Approve, first), approval.ErrUnknownApprover)

		r.call.Rule.Approvers, r.call.Rule.Quorum = []envelope.PublicKey{outsider.PublicKey(), colleague.PublicKey()}, 2
		r.ask(`2`)
		request := r.newest()
		must.Be(t, r.Decide(r.Context(), request.Digest(), must.Get(colleague.Approve(r.Context(), first))), approval.ErrWrongRequest)
		must.Be(t, r.decide(owner.Approve, request), approval.ErrUnknownApprover)
		must.Be(t, r.decide(owner.Deny, request), approval.ErrUnknownApprover)
		for range 2 { // as after a lost reply
			must.Be(t, r.decide(colleague.Approve, request), nil)
		}
		time.Sleep(time.Second)
		must.Be(t, r.decide(colleague.Approve, request), approvals.ErrDecided)
		r.wantPending(r.ask(`2`))
		must.Be(t, r.decide(outsider.Approve, request), nil)
		r.wantResult(r.ask(`2`), `2`)

		r.call.Rule.Quorum = 3
		if err := r.ask(`3`).err; err == nil || !strings.Contains(err.Error(), "3 approvers must agree") {
			r.Errorf("got %v", err)
		}
	})
}

func TestAWithdrawnYesIsNotAcknowledgedAgain(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		r.approve()
		must.Be(t, r.decide(owner.Deny, r.newest()), nil)
		must.Be(t, r.decide(owner.Approve, r.newest()), approvals.ErrDecided)
	})
}

func TestADigestNeeds128Bits(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.ask(`1`)
		request := r.newest()
		digest := request.Digest()
		for prefix, found := range map[string]bool{
			digest.String(): true, strings.ToUpper(digest.String()[:33]): true, digest.String()[:32]: true,
			digest.String()[:31]: false, digest.String()[:30]: false, digest.String()[:32] + "x": false, "": false,
		} {
			if _, err := r.Record(r.Context(), prefix); (err == nil) != found {
				r.Errorf("%q: %v", prefix, err)
			}
		}
		if _, err := r.Record(r.Context(), strings.Repeat("0", 32)); errors.Is(err, grant.ErrUnavailable) {
			r.Errorf("an unknown request is taken for an outage: %v", err)
		}
		digest[31] ^= 1
		must.Be(t, r.Decide(r.Context(), digest, must.Get(owner.Approve(r.Context(), request))), approval.ErrNotFound)
	})
}

func TestRecordsComeInPages(t *testing.T) {
	inBubble(t, func(r *rig) {
		large := `"` + strings.Repeat("a", 1<<20) + `"`
		for i := range 130 {
			r.askApproved(fmt.Sprint(i % 65))
		}
		r.call.Grant = r.mint()
		r.ask(large)
		r.ask(`64`)
		call := must.Get(approval.Fingerprint("refund", []byte(`64`)))
		for query, want := range map[approval.Query]int{
			{}: 132, {NewestFirst: true, Limit: 7}: 132, {Open: true}: 2, {Grant: r.call.Grant.ID().String()}: 2, {Call: call, Limit: 1}: 3,
		} {
			if got := len(r.records(query)); got != want {
				r.Errorf("%+v: %d records, want %d", query, got, want)
			}
		}
		for query, want := range map[approval.Query]int{{Limit: 1000}: 128, {Limit: 7}: 7, {Open: true}: 1} {
			if got := len(must.Get(r.Records(r.Context(), query)).Records); got != want {
				r.Errorf("%+v: a page of %d, want %d", query, got, want)
			}
		}
		if _, err := r.Records(r.Context(), approval.Query{Grant: "no id"}); err == nil {
			r.Error("a misspelt grant lists all records")
		}
		time.Sleep(5 * time.Minute)
		if open := r.records(approval.Query{Open: true}); len(open) > 0 {
			r.Errorf("%d expired requests are listed as open", len(open))
		}
	})
}

func TestTheHookAndTheLogTellOfEachRequest(t *testing.T) {
	inBubble(t, func(r *rig) {
		var log strings.Builder
		told := make(chan approval.Request) // a hook that is slow holds nothing up
		r.Queue = r.newQueue(approvals.Config{
			OnRequest: func(request approval.Request) { told <- request }, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		})
		r.ask(`"secret"`)
		r.askApproved(`"secret"`)
		synctest.Wait()
		digest := (<-told).Digest()
		if digest != r.newest().Digest() || strings.Count(log.String(), digest.String()) != 5 || strings.Contains(log.String(), "secret") {
			r.Errorf("the log has:\n%s", &log)
		}
		must.Be(t, r.decide(outsider.Deny, r.newest()), approval.ErrUnknownApprover)
		if err := r.Drain(r.Context()); err != nil || !strings.Contains(log.String(), "decision refused") {
			r.Errorf("got %v, and the log has:\n%s", err, &log)
		}
	})
}

func TestARecordSaysWhenItsStateChanged(t *testing.T) {
	inBubble(t, func(r *rig) {
		wantChanged := func(want time.Time) {
			r.Helper()
			if got := r.records(approval.Query{})[0]; !got.ChangedAt.Equal(want) {
				r.Errorf("it is %s since %v, want %v", got.State, got.ChangedAt, want)
			}
		}
		r.ask(`1`)
		wantChanged(r.newest().AskedAt())
		r.approve()
		approved := time.Now()
		time.Sleep(time.Minute)
		wantChanged(approved)
		time.Sleep(8 * time.Minute) // nobody looks when it expires
		wantChanged(approved.Add(5*time.Minute + time.Second))
	})
}

func TestTheApproversAreCopied(t *testing.T) {
	inBubble(t, func(r *rig) {
		keys := []envelope.PublicKey{owner.PublicKey()}
		r.Queue = r.newQueue(approvals.Config{Approvers: keys})
		keys[0] = outsider.PublicKey()
		r.ask(`1`)
		must.Be(t, r.decide(outsider.Approve, r.newest()), approval.ErrUnknownApprover)
	})
}

func TestBadConfigs(t *testing.T) {
	for name, config := range map[string]approvals.Config{
		"no approver":  {},
		"a zero key":   {Approvers: []envelope.PublicKey{{}}},
		"no book":      {Approvers: trusted, Store: approvals.NewMemoryStore()},
		"a bare count": {Approvers: trusted, Lifetime: 300},
		"a negative":   {Approvers: trusted, KeepRecords: -time.Hour},
		"two lines":    {Approvers: trusted, Service: "a\nb"},
	} {
		if _, err := approvals.NewQueue(config); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
