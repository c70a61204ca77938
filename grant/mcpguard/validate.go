package mcpguard

import (
	stdjson "encoding/json"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/policy"
)

var knownDrafts = []string{
	"", "https://json-schema.org/draft/2020-12/schema",
	"http://json-schema.org/draft-07/schema#", "https://json-schema.org/draft-07/schema#",
}

// checkSchema validates arguments as the SDK does. A schema that this cannot use, such as
// one of another draft, is left to its tool.
func checkSchema(schema, arguments jsontext.Value) error {
	var parsed jsonschema.Schema
	if stdjson.Unmarshal(schema, &parsed) != nil || !slices.Contains(knownDrafts, parsed.Schema) {
		return nil //nolint:nilerr // see above
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	var instance map[string]any
	if err := stdjson.Unmarshal(arguments, &instance); err != nil {
		return err
	}
	if err := resolved.ApplyDefaults(&instance); err != nil {
		return err
	}
	return resolved.Validate(instance)
}

// readInput returns a call's answer to an earlier question of its tool, or nil.
func readInput(params jsontext.Value) ([]byte, error) {
	input := rewrite(params, func(key string, value jsontext.Value) jsontext.Value {
		if key != "inputResponses" && key != "requestState" || value.Kind() == 'n' {
			return nil
		}
		return value
	})
	if string(input) == "{}" {
		return nil, nil
	}
	if stdjson.Unmarshal(input, new(mcp.CallToolParamsRaw)) != nil {
		return nil, errors.New("inputResponses must be results of the tool's requests, and requestState a string")
	}
	return input, nil
}

// Answers wants the question's own state back, and a response of the right kind to each
// of its requests. The SDK decodes them, since its reading is the one that the tool gets.
func (*waiter) Answers(response, input []byte) (question []byte, ok bool) {
	var given mcp.CallToolParamsRaw
	if stdjson.Unmarshal(input, &given) != nil {
		return nil, false
	}
	result := member(response, "result")
	requests := member(result, "inputRequests")
	for key, request := range members(requests) {
		if !respondsTo(given.InputResponses[key], unquote(member(request, "method"))) {
			return nil, false
		}
	}
	return requests, given.RequestState == unquote(member(result, "requestState"))
}

//nolint:staticcheck // sampling and roots are deprecated, but tools still ask for them
func respondsTo(response mcp.InputResponse, method string) bool {
	switch response.(type) {
	case *mcp.ElicitResult:
		return method == methodElicit
	case *mcp.CreateMessageResult, *mcp.CreateMessageWithToolsResult:
		return method == policy.Sampling
	case *mcp.ListRootsResult:
		return method == policy.Roots
	}
	return false
}
