package approval

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/envelope"
	"github.com/grantwire/grantwire/strict"
)

// A Record is a request, its decisions, and what became of it. It holds the call's
// arguments, and so is as secret as they are.
type Record struct {
	Request   Request
	Decisions []Decision // in the order in which the host took them
	State     lifecycle.State
	ChangedAt time.Time // when it came to that state, by the host's clock

	signature string
}

// ExpiresAt returns the last second in which the request can wait. A late yes moves it
// past [Request.ExpiresAt].
func (r Record) ExpiresAt() time.Time {
	life := r.Request.Life()
	if r.State == lifecycle.Approved {
		life.Deadline = max(life.Deadline, r.ChangedAt.Unix()+life.Grace)
	}
	return time.Unix(life.Deadline, 0).UTC()
}

type outcome struct {
	digest    []byte
	decisions [][]byte
	state     lifecycle.State
	changed   int64
}

var outcomeMessage = strict.Define("approval-outcome-v1",
	strict.Required("digest", func(o *outcome) *[]byte { return &o.digest }, hashType),
	strict.Required("decisions", func(o *outcome) *[][]byte { return &o.decisions },
		strict.List(0, maxApprovers+1, hashType)),
	strict.Required("state", func(o *outcome) *string { return (*string)(&o.state) }, strict.Text(1, 16)),
	strict.Required("changed", func(o *outcome) *int64 { return &o.changed }, timeType),
)

func (r Record) outcome() outcome {
	o := outcome{digest: r.Request.digest[:], state: r.State, changed: r.ChangedAt.Unix()}
	for _, d := range r.Decisions {
		hash := sha256.Sum256([]byte(d.Message))
		o.decisions = append(o.decisions, hash[:])
	}
	return o
}

// Sign is for a [Host], whose key the request names with [RecordedBy].
func (r *Record) Sign(recorder ed25519.PrivateKey) error {
	signed, err := outcomeMessage.Sign(recorder, r.outcome())
	r.signature = string(signed)
	return err
}

// Verify checks the whole record without the host, however old it is, and returns
// what each decision says. The approvers vouch for the call. They also vouch for the
// host's key, which vouches for the state, its time, and that no decision is left out.
// Anyone can make a record that has no decision, so such a record proves nothing.
func (r Record) Verify(approvers ...envelope.PublicKey) ([]Vote, error) {
	votes, err := r.votes(approvers)
	if err == nil {
		err = cmp.Or(r.checkOutcome(), r.checkState(votes))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadRecord, err)
	}
	return votes, nil
}

// Votes is for a display. It takes each decision under the key that it names, whoever's that is.
func (r Record) Votes() ([]Vote, error) {
	var named []envelope.PublicKey
	for _, d := range r.Decisions {
		named = append(named, d.By)
	}
	return r.votes(named)
}

func (r Record) votes(approvers []envelope.PublicKey) (votes []Vote, _ error) {
	for i, d := range r.Decisions {
		vote, err := r.Request.Verify(d, approvers...)
		if err != nil {
			return nil, fmt.Errorf("decision %d: %w", i+1, err)
		}
		votes = append(votes, vote)
	}
	return votes, nil
}

func (r Record) checkOutcome() error {
	signed, err := outcomeMessage.Verify([]byte(r.signature), r.Request.recorder.Ed25519())
	if err != nil {
		return fmt.Errorf("the host's signature: %w", err)
	}
	got, want := r.outcome(), signed.Value
	if !bytes.Equal(got.digest, want.digest) || !slices.EqualFunc(got.decisions, want.decisions, bytes.Equal) ||
		got.state != want.state || got.changed != want.changed {
		return errors.New("the host signed another request, state, time or list of decisions")
	}
	return nil
}

// checkState holds the host to the life cycle: it cannot say that a call ran which
// its own list of decisions does not allow.
func (r Record) checkState(votes []Vote) error {
	life := r.Request.Life()
	for _, vote := range votes {
		life, _ = life.Next(vote.Event(r.Request, r.Request.AskedAt()))
	}
	switch {
	case r.State == life.State:
	case r.State.Started() && life.State == lifecycle.Approved:
	case (r.State == lifecycle.Expired || r.State == lifecycle.Void) && life.State.Waiting():
	default:
		return fmt.Errorf("its decisions leave the request %s, and cannot lead to %.16q", life.State, r.State)
	}
	return nil
}

type recordJSON struct {
	Digest    string          `json:"digest"`
	Tool      string          `json:"tool"`
	Arguments string          `json:"arguments"`
	State     lifecycle.State `json:"state"`
	ChangedAt string          `json:"changed_at"`
	Request   jsontext.Value  `json:"request"`
	Decisions []Decision      `json:"decisions"`
	Outcome   string          `json:"outcome"`
}

// MarshalJSON returns the record as one line.
func (r Record) MarshalJSON() ([]byte, error) {
	request, err := r.Request.MarshalText()
	if err != nil {
		return nil, err
	}
	op := r.Request.operation
	return json.Marshal(recordJSON{
		Digest: r.Request.digest.String(), Tool: op.Name, Arguments: string(op.Arguments),
		State: r.State, ChangedAt: r.ChangedAt.UTC().Format(time.RFC3339),
		Request: request, Decisions: r.Decisions, Outcome: r.signature,
	})
}

// UnmarshalJSON refuses whatever could show a reader of the text something other than
// what [Record.Verify] checks.
func (r *Record) UnmarshalJSON(data []byte) error {
	*r = Record{}
	var stored recordJSON
	if err := json.Unmarshal(data, &stored, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRecord, err)
	}
	var request Request
	if err := request.UnmarshalText(stored.Request); err != nil {
		return fmt.Errorf("%w: %w", ErrBadRecord, err)
	}
	op := request.operation
	if stored.Digest != request.digest.String() || stored.Tool != op.Name || stored.Arguments != string(op.Arguments) {
		return fmt.Errorf("%w: its digest, tool or arguments are not those of its request", ErrBadRecord)
	}
	changed, err := time.Parse(time.RFC3339, stored.ChangedAt)
	if err != nil || changed.UTC().Format(time.RFC3339) != stored.ChangedAt {
		return fmt.Errorf("%w: changed_at is not a time in UTC, in whole seconds", ErrBadRecord)
	}
	*r = Record{request, stored.Decisions, stored.State, changed, stored.Outcome}
	return nil
}
