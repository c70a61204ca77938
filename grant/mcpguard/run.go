package mcpguard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/grant/approvals"
)

// A run is an approved call at the server. It has a session of its own, so no client's
// leaving ends it, and nothing that a client has told the server reaches its tool.
//
// From 2026-07-28 on, a tool asks for input by returning a question, and is called again
// with the answer. Before that, it sends a request and waits. The guard turns that
// request into such a question, and parks the run until the answer has been approved.
type run struct {
	session   *session
	call      *call
	approved  approvals.Call
	answers   bool                   // its client can be asked for input
	waiter    atomic.Pointer[waiter] // that started its last step
	questions chan question

	// While it is parked.
	question jsonrpc.ID
	expiry   *time.Timer
}

// A question is a request of a tool to the client.
type question struct {
	*jsonrpc.Request
	waiting context.Context // ends when the tool stops waiting for the answer
}

const (
	parkedPrefix = "mcpguard-" // of the requestState that names a parked run
	answerKey    = "answer"    // of its one question
)

var runID = stringID("approved") // in place of the client's, which is free text

// Run runs one step of an approved call: to its result, or to its next question.
func (w *waiter) Run(ctx context.Context, approved approvals.Call) approvals.Result {
	h, release := w.request.holder.guard.pin(approved.Grant)
	defer release()

	run, err := h.takeParked(approved)
	switch {
	case err != nil:
	case run == nil:
		run, err = w.start(h, approved)
	default:
		run.waiter.Store(w)
		answer := member(member(approved.Input, "inputResponses"), answerKey)
		run.session.put(&jsonrpc.Response{ID: run.question, Result: []byte(answer)})
	}
	if err != nil {
		return failure(err.Error())
	}

	select {
	case question := <-run.questions:
		return h.park(run, question)
	case response := <-run.call.response:
		run.session.end()
		return resultOf(filter(h.role, methodCallTool, response))
	case <-ctx.Done():
	case <-run.session.ctx.Done():
	}
	run.session.end()
	return failure("The call was stopped after it had started, so it may have had an effect.")
}

// start gives the server the approved call, with its arguments and input byte for byte.
func (w *waiter) start(h *holder, approved approvals.Call) (*run, error) {
	run := &run{approved: approved, answers: w.settings.answers, questions: make(chan question)}
	run.waiter.Store(w)
	run.session = &session{id: w.settings.sessionID, run: run}
	if refused := h.connect(run.session, w.settings.state()); refused != nil {
		return nil, refused
	}
	run.call = &call{id: runID, values: w.call.values, extra: w.call.extra}
	run.call.ctx, run.call.cancel = context.WithCancelCause(h.ctx)

	params := fmt.Appendf(nil, `{"name":%s,"_meta":%s,"arguments":%s`,
		[]byte(marshal(approved.Tool)), []byte(w.settings.meta()), approved.Arguments)
	for key, value := range members(approved.Input) {
		params = fmt.Appendf(params, `,%s:%s`, []byte(marshal(key)), []byte(value))
	}
	if refused := run.session.deliver(run.call, methodCallTool, append(params, '}')); refused != nil {
		run.session.end()
		return nil, refused
	}
	return run, nil
}

// pass takes a request or notification of the tool, and reports whether it goes on.
func (run *run) pass(ctx context.Context, message *jsonrpc.Request) bool {
	if message.IsCall() {
		return run.answers && offer(ctx, run.questions, question{message, ctx}, run.session.ctx.Done())
	}
	w := run.waiter.Load()
	ownID := message.Method == methodCancelled // which names an id of this session
	return w.streams && !ownID && offer(ctx, w.outgoing, message, w.left)
}

// offer reports whether value was taken before ctx ended or its receiver left.
func offer[T any](ctx context.Context, to chan<- T, value T, left <-chan struct{}) bool {
	select {
	case to <- value:
		return true
	case <-left:
	case <-ctx.Done():
	}
	return false
}

// park keeps a run until its question's answer is approved. The client gets one
// lifetime of a request to answer, and a person another to decide.
func (h *holder) park(r *run, question question) approvals.Result {
	state := parkedPrefix + rand.Text()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.parked == nil {
		h.parked = map[string]*run{}
	}
	h.parked[state], r.question = r, question.ID
	r.expiry = time.AfterFunc(2*h.guard.config.Approver.Lifetime(), func() {
		if h.unpark(state) != nil {
			r.session.end()
		}
	})
	context.AfterFunc(question.waiting, func() {
		if h.unpark(state) != nil {
			r.finishAlone()
		}
	})

	asked := object{"method": marshal(question.Method), "params": marshal(asObject(jsontext.Value(question.Params)))}
	return resultOf(&jsonrpc.Response{ID: runID, Result: []byte(marshal(object{
		"resultType":    marshal("input_required"),
		"inputRequests": marshal(object{answerKey: marshal(asked)}),
		"requestState":  marshal(state),
	}))})
}

// finishAlone lets a tool that has stopped waiting for its answer run to its end, or to
// its next question, which nobody could answer.
func (run *run) finishAlone() {
	defer run.session.end()
	select {
	case <-run.questions:
	case <-run.call.response:
	case <-run.session.ctx.Done():
	}
}

// unpark returns nil if no run is parked under that state.
func (h *holder) unpark(state string) *run {
	h.mu.Lock()
	defer h.mu.Unlock()
	run := h.parked[state]
	if run != nil {
		run.expiry.Stop()
		delete(h.parked, state)
	}
	return run
}

var errNotParked = errors.New("the tool no longer waits for the answer, and may have gone on without it")

// parkedState returns "" unless the input names a parked run, at any replica.
func parkedState(input []byte) string {
	if state := unquote(member(input, "requestState")); strings.HasPrefix(state, parkedPrefix) {
		return state
	}
	return ""
}

// findParked returns the state of the parked run that a call's input answers, or "" if
// the call is to start afresh. An answer goes only to the call that it was shown with.
func (h *holder) findParked(call approvals.Call) (state string, _ error) {
	if state = parkedState(call.Input); state == "" {
		return "", nil
	}
	h.mu.Lock()
	run := h.parked[state]
	h.mu.Unlock()
	if run == nil || !sameCall(run.approved, call) || member(member(call.Input, "inputResponses"), answerKey) == nil {
		return "", errNotParked
	}
	return state, nil
}

// takeParked returns nil if the call is to start afresh.
func (h *holder) takeParked(call approvals.Call) (*run, error) {
	state, err := h.findParked(call)
	if state == "" {
		return nil, err
	}
	if run := h.unpark(state); run != nil {
		return run, nil
	}
	return nil, errNotParked
}

// stopParked ends the runs of a call whose next step was refused.
func (h *holder) stopParked(call approvals.Call) {
	h.mu.Lock()
	parked := maps.Clone(h.parked)
	h.mu.Unlock()
	for state, run := range parked {
		if sameCall(run.approved, call) && h.unpark(state) != nil {
			run.session.end()
		}
	}
}

// sameCall compares tools and arguments as the queue does.
func sameCall(a, b approvals.Call) bool {
	first, err1 := approval.Fingerprint(a.Tool, a.Arguments)
	second, err2 := approval.Fingerprint(b.Tool, b.Arguments)
	return err1 == nil && err2 == nil && first == second
}

// resultOf is how the queue keeps a response. One that only asks to be tried later has
// no question, and so no next step.
func resultOf(response *jsonrpc.Response) approvals.Result {
	result := asObject(jsontext.Value(response.Result))
	asks := len(asObject(result["inputRequests"])) > 0 || unquote(result["requestState"]) != ""
	return approvals.Result{Response: encode(response), NeedsInput: asks}
}

func failure(text string) approvals.Result {
	return resultOf(&jsonrpc.Response{ID: runID, Result: errorResult(text, true)})
}

// responseOf returns a kept response for the request with this id.
func responseOf(result approvals.Result, id jsonrpc.ID) *jsonrpc.Response {
	message, _ := jsonrpc.DecodeMessage(result.Response) // nil on an error
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		response = &jsonrpc.Response{Error: errInternal}
	}
	response.ID = id
	return response
}
