package mcpguard

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/grant"
	"github.com/grantwire/grantwire/grant/approvals"
	"github.com/grantwire/grantwire/grant/policy"
	"github.com/grantwire/grantwire/mcpwire"
)

// answerHold bounds the hold of a call that brings an answer. Clients send that by
// themselves, within the timeout of a call that may have been held already.
const answerHold = 10 * time.Second

// A waiter is a request that waits for the approval queue. It is also the
// [approvals.Runner] of its call, if that is approved while it waits.
type waiter struct {
	request  *request
	call     *call
	settings settings
	progress progress

	streams  bool
	outgoing chan *jsonrpc.Request // the tool's notifications
	left     chan struct{}         // closed once nobody takes from outgoing

	running *approvals.Call // set if the wait ended on a running call, and not by its cancellation
}

// joinsRequest reports whether a call belongs to a request for approval, though the role's
// function no longer asks about it. To forward such a repeat would run the call twice, and
// to deny it would hide that the call has run.
func (r *request) joinsRequest(m mcpwire.Message, verdict policy.Verdict) (bool, error) {
	queue := r.holder.guard.config.Approver
	if queue == nil || m.Method != methodCallTool || m.ID == nil ||
		verdict == policy.Ask || r.holder.role.Tools[m.Name].Decide.IsZero() {
		return false, nil
	}
	if input, _ := readInput(m.Params); verdict == policy.Allow && parkedState(input) != "" {
		return true, nil // only the guard can pass this answer on
	}
	state, err := queue.Repeats(r.queueCall(m)) // without its input, an answer finds its question
	return state.Started() || state != "" && verdict == policy.Allow, err
}

// queueCall lacks the tool's definition and the call's input.
func (r *request) queueCall(m mcpwire.Message) approvals.Call {
	if m.Arguments == nil {
		m.Arguments = []byte("{}")
	}
	return approvals.Call{Grant: r.grant, Tool: m.Name, Rule: r.holder.role.Tools[m.Name], Arguments: m.Arguments}
}

// serveApproved has a person asked about a call, and returns the result of what they approve.
func (r *request) serveApproved(m mcpwire.Message) (*jsonrpc.Response, *refusal) {
	w := &waiter{
		request: r, streams: r.streams,
		outgoing: make(chan *jsonrpc.Request), left: make(chan struct{}),
	}
	w.call = &call{name: &callName{r.session, parseID(m.ID)}, counted: true, values: r.handlerValues()}
	w.call.extra = *noExtra() // nobody is shown the headers
	w.call.extra.TokenInfo = r.client.extra().TokenInfo
	w.call.ctx, w.call.cancel = context.WithCancelCause(r.holder.ctx)
	defer w.leave()
	if refused := r.holder.addCall(w.call); refused != nil {
		return nil, refused
	}
	asked, rejection := w.prepare(m)
	if rejection != nil {
		return rejection, nil
	}

	hold := r.holder.guard.config.Hold
	if asked.Input != nil {
		hold = min(hold, answerHold)
	}
	deadline := time.Now().Add(hold)
	for {
		result, err := w.await(asked, deadline)
		r.started = r.started || err == nil || errors.Is(err, approvals.ErrStarted)
		if r.ctx.Err() != nil {
			return nil, r.aborted()
		}
		if err != nil {
			return w.noResult(m, asked, err)
		}
		response := responseOf(result, parseID(m.ID))
		if !result.NeedsInput || r.sessionless() {
			return response, nil
		}
		// In the older revisions, the question goes to the client as a request.
		if asked.Input, err = w.askClient(jsontext.Value(response.Result)); err != nil {
			return w.noResult(m, asked, err)
		}
		if soon := time.Now().Add(min(hold, time.Second)); deadline.Before(soon) {
			deadline = soon // the answer must still reach the queue
		}
	}
}

// prepare returns the call to ask about. If it could not run, nobody is asked, and
// prepare returns the response that the server would give.
func (w *waiter) prepare(m mcpwire.Message) (asked approvals.Call, rejection *jsonrpc.Response) {
	r := w.request
	definition, err := r.holder.guard.catalog.definition(r.ctx, r.grant, m.Name)
	if err != nil {
		return asked, r.fail(m, undeclared, errUnknownTool)
	}
	schema := member(definition, "inputSchema")
	if r.sessionless() {
		if err := r.client.checkParams(copiedParams(schema, nil), m.Arguments); err != nil {
			return asked, r.fail(m, badRequest, err)
		}
	}
	var invalid *jsonrpc.Error
	if w.settings, invalid = r.settings(m); invalid != nil {
		return asked, r.fail(m, badRequest, invalid)
	}
	if w.settings.progress {
		w.progress.token = member(m.Meta, "progressToken")
	}

	asked = r.queueCall(m)
	asked.Definition = definition
	if err := checkSchema(schema, asked.Arguments); err != nil {
		return asked, r.toolError(m, badRequest, `validating "arguments": `+err.Error())
	}
	if asked.Input, err = readInput(m.Params); err != nil {
		return asked, r.fail(m, badRequest, invalidParams(err.Error()))
	}
	return asked, nil
}

// await waits for the call's result until the deadline. When the server drains, it
// stops waiting for a decision, but not for a call that is running.
func (w *waiter) await(asked approvals.Call, deadline time.Time) (approvals.Result, error) {
	result, err := w.awaitUntil(w.request.draining, asked, deadline)
	if errors.Is(err, approvals.ErrRunning) && w.request.ctx.Err() == nil && time.Now().Before(deadline) {
		return w.awaitUntil(context.Background(), asked, deadline)
	}
	return result, err
}

// awaitUntil keeps the client informed while the queue has the call.
func (w *waiter) awaitUntil(
	interrupt context.Context, asked approvals.Call, deadline time.Time,
) (result approvals.Result, err error) {
	r := w.request
	ctx, cancel := context.WithDeadline(w.call.ctx, deadline)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	defer context.AfterFunc(interrupt, cancel)()
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = r.holder.guard.config.Approver.Await(ctx, asked, w)
		w.running = nil
		if errors.Is(err, approvals.ErrRunning) && !errors.Is(context.Cause(ctx), approvals.ErrCancelled) {
			w.running = &asked
		}
	}()

	// A refusal to send ends r.ctx, and so the wait.
	w.report()
	for tick := time.Tick(progressInterval); ; {
		select {
		case <-done:
			return result, err
		case <-tick:
			w.report()
		case <-r.clock.keepAlive:
			r.client.push(nil)
		case message := <-w.outgoing:
			if message = w.progress.translate(message); message != nil {
				_ = r.push(message)
			}
		}
	}
}

func (w *waiter) report() {
	if message := w.progress.waiting(); message != nil {
		_ = w.request.push(message)
	}
}

// noResult answers a call that the queue has not run, or has not finished.
func (w *waiter) noResult(m mcpwire.Message, asked approvals.Call, err error) (*jsonrpc.Response, *refusal) {
	r := w.request
	switch {
	case errors.Is(err, grant.ErrUnavailable):
		return nil, r.withhold(grantRefusal(err))
	case errors.Is(err, approvals.ErrPending), errors.Is(err, errNoAnswer):
		return r.toolError(m, pending, err.Error()), nil
	case errors.Is(err, approvals.ErrRunning):
		return r.toolError(m, running, err.Error()), nil
	case errors.Is(err, approval.ErrDenied), errors.Is(err, approval.ErrExpired), errors.Is(err, approvals.ErrVoid),
		errors.Is(err, approvals.ErrKeyReused):
		r.holder.stopParked(asked)
	}
	return r.toolError(m, notApproved, err.Error()), nil
}

// leave frees the waiter's place. A client that cancels also hangs up, and that can arrive
// first. So a running call can be cancelled for a little longer.
func (w *waiter) leave() {
	close(w.left)
	h, c := w.request.holder, w.call
	h.mu.Lock()
	defer h.mu.Unlock()
	if w.running == nil || w.request.ctx.Err() == nil {
		h.removeCall(c)
		return
	}
	c.counted = false
	go func() {
		select {
		case <-time.After(ioTimeout):
		case <-c.ctx.Done():
		}
		if queue := h.guard.config.Approver; errors.Is(context.Cause(c.ctx), approvals.ErrCancelled) {
			if state, _ := queue.Repeats(*w.running); state.Started() {
				_, _ = queue.Await(c.ctx, *w.running, w) // this only tells the queue
			}
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.removeCall(c)
	}()
}

// Check repeats every check just before an approved call starts, since a link or a tool
// may have changed in the wait.
func (w *waiter) Check(ctx context.Context, approved approvals.Call) error {
	r, g := w.request, w.request.holder.guard
	if refused := g.checkConsent(ctx, r.grant); refused != nil {
		return errors.Join(grant.ErrUnavailable, refused) // which leaves the approval unspent
	}
	call := policy.Call{Method: methodCallTool, Name: approved.Tool, Arguments: approved.Arguments}
	decision := r.decide(ctx, call)
	definition, err := g.catalog.definition(ctx, r.grant, approved.Tool)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case decision.Verdict == policy.Deny:
		return errors.New("the grant's role no longer allows it: " + decision.Reason)
	case err != nil || !bytes.Equal(definition, approved.Definition):
		return errors.New("the tool has changed since approval was asked")
	}
	_, err = r.holder.findParked(approved)
	return err
}
