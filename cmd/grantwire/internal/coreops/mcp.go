package coreops

import (
	"maps"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/adapter"
	"github.com/grantwire/grantwire/internal/corpus"
	"github.com/grantwire/grantwire/mcpwire"
)

func readMCP(in *adapter.Inputs, out corpus.Values) error {
	message, err := mcpwire.Read([]byte(in.Text("body")))
	if err != nil {
		return err
	}
	out.SetText("method", message.Method)
	if message.Method == "tools/call" {
		out.SetText("tool", message.Name)
		if out.SetText("arguments", "{}"); message.Arguments != nil {
			out.SetText("arguments", string(message.Arguments))
		}
	}
	return nil
}

// byArguments lets another gateway order and escape the arguments its own way. Its
// numbers must keep their spelling.
func byArguments(c corpus.Case, out corpus.Values, foreign bool) adapter.Comparison {
	normal := func(values corpus.Values) corpus.Values {
		arguments := jsontext.Value(values.Text("arguments"))
		if foreign && arguments.Format(jsontext.ReorderRawObjects(true)) == nil {
			values = maps.Clone(values)
			values.SetText("arguments", string(arguments))
		}
		return values
	}
	return adapter.Comparison{Want: normal(c.Want), Got: normal(out)}
}
