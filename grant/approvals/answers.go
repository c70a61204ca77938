package approvals

import (
	"errors"
	"fmt"
	"time"

	"github.com/grantwire/grantwire/approval"
	"github.com/grantwire/grantwire/approval/lifecycle"
	"github.com/grantwire/grantwire/grant"
)

// The classes of error of [Queue.Await], beside those of package approval.
var (
	ErrPending   = errors.New("the call waits for approval")
	ErrRunning   = errors.New("the call is running")
	ErrStarted   = errors.New("the call may have run")
	ErrVoid      = errors.New("the request is void")
	ErrFull      = fmt.Errorf("the grant already has %d requests that wait for approval", maxPending)
	ErrKeyReused = errors.New("another call has used this idempotency key")

	// ErrCancelled is the cause to give a caller's context when the agent cancels the call.
	ErrCancelled = errors.New("the call was cancelled")
)

// An answer is an error whose text the model reads.
type answer struct {
	text    string
	classes []error
}

func (a answer) Error() string   { return a.text }
func (a answer) Unwrap() []error { return a.classes }

var errRunning = &answer{
	"This call was approved and is running. Repeat exactly the same call to get its result; it runs only once.",
	[]error{ErrRunning, ErrStarted},
}

var errNotAnswer = &answer{
	"This input was dropped, since it does not answer the question that the tool asked after it started. " +
		"Answer that question, or repeat the call with no answer.",
	[]error{ErrStarted},
}

var errKeySpent = &answer{
	"This call was started earlier and gave no result. " +
		"Check what it has done before you make it again with a new idempotency key.",
	[]error{ErrKeyReused, ErrStarted},
}

const checkFirst = " Check what the tool has done before you make the call again."

func tooLateToAnswer(cause string) error {
	return &answer{"This answer was dropped: " + cause + "." + checkFirst, []error{ErrVoid, ErrStarted}}
}

// otherInput is for a repeat of e that brings another answer. It must not take e's outcome for its own.
func (e *entry) otherInput() error {
	const dropped = "This answer was dropped, since the same call "
	switch {
	case e.State.Waiting():
		return e.answer(dropped+"is waiting without it. Repeat the call with no answer to keep waiting.", ErrPending)
	case e.State.Started():
		return e.answer(dropped+"has started without it. Repeat the call with no answer to get its result.", ErrStarted)
	}
	return e.answer(dropped+"was denied without it. Repeat the call with no answer to learn why.", approval.ErrDenied)
}

// notAsked is for a call that opened no request.
func notAsked(call Call, err error) error {
	if _, explained := errors.AsType[*answer](err); explained {
		return err
	}
	if errors.Is(err, grant.ErrUnavailable) {
		return unknownFate(err) // it may repeat a call that ran
	}
	classes := []error{err}
	if call.Input != nil { // a tool has run to ask for it
		classes = append(classes, ErrStarted)
	}
	return &answer{"This call was not put to an approver: " + err.Error(), classes}
}

// unknownFate is for a request that cannot be read.
func unknownFate(err error) error {
	if !errors.Is(err, grant.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", grant.ErrUnavailable, err)
	}
	return fmt.Errorf("%w, so %w", err, ErrStarted)
}

// explain says what is true of a request that has no result to give.
func (e *entry) explain() error {
	notRun, askAgain := "This call has not run: ", " Repeat the call to ask again."
	if e.isStep() {
		notRun = "The tool had started and may have had an effect. It asked for input, and your answer was not passed to it: "
		askAgain = checkFirst
	} else if e.RanBefore != 0 {
		notRun = e.ranBefore() + " It was not started again: "
	}
	var text string
	var class error
	switch e.State {
	case lifecycle.Pending, lifecycle.Approved:
		text, class = e.waiting(), ErrPending
	case lifecycle.Denied, lifecycle.Withdrawn:
		text, class = notRun+approval.ErrDenied.Error()+"."+e.reason(), approval.ErrDenied
	case lifecycle.Expired:
		text, class = notRun+"the request expired."+askAgain, approval.ErrExpired
	case lifecycle.Void:
		text, class = notRun+e.VoidCause+"."+askAgain, ErrVoid
	default:
		text, class = "This call ran earlier, and its result is no longer kept.", approval.ErrSpent
		if e.Lost {
			text = "This call was started, and its server stopped before it ended. It may have run: check before you ask again."
		}
	}
	return e.answer(text, class)
}

func (e *entry) answer(text string, class error) error {
	if e.mayHaveRun() {
		return &answer{text, []error{class, ErrStarted}}
	}
	return &answer{text, []error{class}}
}

func (e *entry) waiting() string {
	const repeat = " Repeat exactly the same call to keep waiting."
	switch {
	case e.State == lifecycle.Approved:
		return "This call is approved, and starts when you repeat exactly the same call."
	case e.isStep():
		return "The tool asked for input, and your answer is waiting for a person's approval." + repeat
	case e.RanBefore != 0:
		return e.ranBefore() + " Running it again is waiting for a person's approval." + repeat
	}
	return "This call is waiting for a person's approval, and has not run." + repeat
}

// ranBefore is for an agent that may be retrying a call whose result it lost.
func (e *entry) ranBefore() string {
	at := time.Unix(e.RanBefore, 0).UTC().Format(time.RFC3339)
	return "An identical call was started earlier, no later than " + at + "."
}

// reason returns the words of the approver who said no, if they gave any.
func (e *entry) reason() string {
	for _, d := range e.Decisions {
		if vote, err := e.request.Verify(d, d.By); err == nil && vote.Reason != "" {
			return " Their reason: " + vote.Reason
		}
	}
	return ""
}
