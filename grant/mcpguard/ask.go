package mcpguard

import (
	"crypto/rand"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

//nolint:staticcheck // sentences for the model
var errNoAnswer = errors.New("The tool has started, and waits for input that the client has not given. " +
	"Repeat exactly the same call, in a session, to be asked again.")

// askClient puts the questions of a result to the client, and returns the input for the
// tool's next step.
func (w *waiter) askClient(result jsontext.Value) ([]byte, error) {
	input, answers := object{}, object{}
	for key, question := range members(member(result, "inputRequests")) {
		method, params := unquote(member(question, "method")), []byte(member(question, "params"))
		answer, err := w.ask(&jsonrpc.Request{ID: stringID(rand.Text()), Method: method, Params: params})
		if err != nil {
			return nil, err
		}
		answers[key] = answer
	}
	if len(answers) > 0 {
		input["inputResponses"] = marshal(answers)
	}
	if state := member(result, "requestState"); state != nil {
		input["requestState"] = state
	}
	return marshal(input), nil
}

func (w *waiter) ask(question *jsonrpc.Request) (jsontext.Value, error) {
	r := w.request
	if r.session == nil || !r.streams {
		return nil, errNoAnswer
	}
	answered, forget := r.session.expectAnswer(question.ID)
	defer forget()
	if refused := r.push(question); refused != nil {
		return nil, refused
	}
	for {
		select {
		case response := <-answered:
			if response.Error != nil { // its text is unseen, so the tool cannot have it
				return nil, errNoAnswer
			}
			return jsontext.Value(response.Result), nil
		case <-r.clock.keepAlive:
			r.client.push(nil)
		case <-w.call.ctx.Done():
			return nil, errNoAnswer
		case <-r.draining.Done():
			return nil, errNoAnswer
		case <-r.ctx.Done():
			return nil, r.aborted()
		}
	}
}
