package team

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/internal/teamapi"
	"github.com/grantwire/grantwire/seal"
)

// maxTasks is the most requests and revocations that a poll may list.
const maxTasks = 64

// A heldGrant is kept until the service knows that it has ended.
type heldGrant struct {
	*grant.Grant
	report   teamapi.Report
	reported bool
}

// poll fetches the service's work and does it. Nothing in the reply is trusted:
// the issuer checks whatever could give access.
func (h *Host) poll(ctx context.Context, wait bool) error {
	work, err := h.fetchWork(ctx, wait)
	if err != nil {
		return err
	}
	if work != nil {
		if err := h.do(ctx, work); err != nil {
			return err
		}
	}
	for id, held := range h.held {
		if err := h.reportState(ctx, id, held); err != nil {
			return err
		}
	}
	return nil
}

var errWoken = errors.New("the host has something to report")

// fetchWork returns nil if [Host.wakePoll] ended the wait.
func (h *Host) fetchWork(ctx context.Context, wait bool) (*teamapi.Polled, error) {
	to := h.service.session(h.session, teamapi.Poll)
	if wait {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		done := make(chan struct{})
		defer func() { cancel(nil); <-done }() // or it could take a signal that is for the next poll
		go func() {
			defer close(done)
			select {
			case <-h.wake:
				cancel(errWoken)
			case <-ctx.Done():
			}
		}()
		to = waiting(to, strconv.FormatBool(h.issuer.current().On))
	}
	work, err := call[teamapi.Polled](ctx, h.service, http.MethodGet, to, nil)
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errWoken):
		return nil, nil
	case err != nil:
		return nil, err
	case len(work.Requests)+len(work.Revocations) > maxTasks:
		return nil, errBadReply
	}
	return &work, nil
}

func (h *Host) do(ctx context.Context, work *teamapi.Polled) error {
	// Revoking comes first, so that no failed call can delay it.
	for _, id := range work.Revocations {
		if held := h.held[RequestID(id)]; held != nil {
			h.issuer.revoke(held.Grant)
		}
	}
	// Access is on only while both ends say so. A command may be about to change that.
	var err error
	switch on := h.issuer.current().On; {
	case work.Command != nil:
		err = h.answer(ctx, work.Command)
	case on && !work.On:
		h.logger.Warn("the account service has team access off, so it is off here too")
		h.issuer.withdraw()
	case !on && work.On:
		to := h.service.session(h.session, teamapi.Consent)
		_, err = call[teamapi.Empty](ctx, h.service, http.MethodDelete, to, nil)
	}
	if err != nil {
		return err
	}
	for _, id := range work.Revocations {
		if err := h.acknowledge(ctx, RequestID(id), ""); err != nil {
			return err
		}
	}
	for _, task := range work.Requests {
		if err := h.serve(ctx, task); err != nil {
			return err
		}
	}
	return nil
}

func (h *Host) answer(ctx context.Context, cmd *teamapi.Command) (err error) {
	if RequestID(cmd.ID).Check() != nil {
		return errBadReply
	}
	var answer teamapi.Answer
	if cmd.Action == teamapi.Remove {
		member, _ := grant.ParseRequester(cmd.Body) // nobody is the zero Member
		consent := h.issuer.remove(member)
		answer.On = consent.On
		// The next "on" then asks the owner, even if a restored database lists the member.
		if err := h.owner.known.recordRemoval(consent.Team, h.issuer.ownerNamed, member); err != nil {
			h.logger.Warn("a member's removal was not remembered", "cause", err)
		}
	} else {
		state, refusal := h.issuer.apply(cmd.Body)
		if answer.On = state.On; refusal != nil {
			h.logger.Warn("refused a command from the account service", "cause", refusal)
		} else if answer.Signed, err = sign(ctx, h.owner.signer, statusMessage, state); err != nil {
			return err
		}
	}
	to := h.service.session(h.session, teamapi.Commands+"/"+cmd.ID)
	_, err = send[teamapi.Empty](ctx, h.service, http.MethodPost, to, teamapi.AnswerBody, answer)
	return ignoreNotFound(err)
}

// serve mints and seals a grant for a request, or tells the service why not.
func (h *Host) serve(ctx context.Context, task teamapi.Task) error {
	r := request{h.session, task.Requester, RequestID(task.Request), task.Key}
	if held := h.held[r.id]; held != nil {
		held.reported = false // the report was lost, or the service's database restored
		return nil
	}
	g, bearer, err := h.issuer.mint(ctx, r, task.Signature)
	if err != nil {
		h.logger.Warn("refused a team request", "requester", r.requester.String(), "cause", err)
		refusal, _ := errors.AsType[Refusal](err)
		if errors.Is(err, grant.ErrFull) {
			refusal = ErrFull
		}
		return h.acknowledge(ctx, r.id, refusal)
	}
	held := &heldGrant{Grant: g, report: teamapi.Report{Grant: g.ID(), ExpiresAt: teamapi.At(g.ExpiresAt())}}
	h.held[r.id] = held
	context.AfterFunc(g.Context(), h.wakePoll)
	report := &held.report
	if report.Delivery, err = seal.Seal(r.key, r.binding(), []byte(bearer.Reveal())); err == nil {
		d := delivery{r.session, r.id, report.Grant, report.ExpiresAt, report.Delivery}
		report.Signature, err = signDetached(ctx, h.owner.signer, deliveryMessage, d)
	}
	if err != nil { // not returned: one teammate's bad key must not delay the others
		h.logger.Warn("sealing a team grant failed", "requester", r.requester.String(), "cause", err)
		h.issuer.revoke(g)
	}
	return nil
}

// reportState reports a live grant once, and then its end.
func (h *Host) reportState(ctx context.Context, id RequestID, held *heldGrant) error {
	if held.Check(ctx) == nil && !held.reported {
		to := h.service.session(h.session, teamapi.Requests+"/"+string(id)+teamapi.Delivery)
		_, err := send[teamapi.Empty](ctx, h.service, http.MethodPost, to, teamapi.ReportBody, held.report)
		if errors.Is(err, ErrUnavailable) {
			return err
		}
		if held.reported = true; err != nil {
			h.logger.Warn("the account service refused a team grant", "grant", held.String(), "cause", err)
			h.issuer.revoke(held.Grant)
		}
	}
	if held.Check(ctx) == nil {
		return nil
	}
	return h.acknowledge(ctx, id, "")
}

// acknowledge tells the service that a request has no live grant, and will get none.
func (h *Host) acknowledge(ctx context.Context, id RequestID, why Refusal) error {
	if id.Check() != nil {
		return errBadReply
	}
	to := h.service.session(h.session, teamapi.Requests+"/"+string(id)+teamapi.RevokeAck)
	_, err := send[teamapi.Empty](ctx, h.service, http.MethodPost, to, teamapi.AckBody,
		teamapi.Ack{Refusal: string(why)})
	if err = ignoreNotFound(err); err == nil {
		delete(h.held, id)
	}
	return err
}

func ignoreNotFound(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
