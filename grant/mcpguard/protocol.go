package mcpguard

import (
	"bytes"
	"iter"
	"maps"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodDiscover    = "server/discover"
	methodPing        = "ping"
	methodCancelled   = "notifications/cancelled"
	methodProgress    = "notifications/progress"
	methodSetLevel    = "logging/setLevel"
	methodListTools   = "tools/list"
	methodCallTool    = "tools/call"
	methodListPrompts = "prompts/list"
	methodElicit      = "elicitation/create"
	methodListen      = "subscriptions/listen"

	batchRevision       = "2025-03-26" // the only one with batches, and that of a request which names none
	sessionlessRevision = "2026-07-28" // the first without sessions
)

var errInternal = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error"}

// parseID returns the zero ID for what is no id.
func parseID(raw jsontext.Value) jsonrpc.ID {
	var value any
	if raw.Kind() == '"' {
		value = unquote(raw)
	} else if n, err := strconv.ParseFloat(string(raw), 64); err == nil {
		value = n
	}
	id, _ := jsonrpc.MakeID(value)
	return id
}

func stringID(text string) jsonrpc.ID {
	id, _ := jsonrpc.MakeID(text) // every string is one
	return id
}

func encode(message jsonrpc.Message) []byte {
	data, err := jsonrpc.EncodeMessage(message)
	if response, ok := message.(*jsonrpc.Response); ok && err != nil { // a handler's error has data that is not JSON
		return encode(&jsonrpc.Response{ID: response.ID, Error: errInternal})
	}
	return data
}

// The functions below are for JSON that is known to be well formed: the guard's own,
// the SDK's, and what mcpwire has read.

// An object is a JSON object that the guard builds.
type object map[string]jsontext.Value

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func marshal(value any) jsontext.Value {
	data, _ := json.Marshal(value, lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	return data
}

// unquote returns "" for what is no string.
func unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// members yields an object's keys and values in order. What is no object has none.
func members(value jsontext.Value) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		if value.Kind() != '{' {
			return
		}
		d := jsontext.NewDecoder(bytes.NewBuffer(value), lenient)
		for _, _ = d.ReadToken(); d.PeekKind() == '"'; {
			key, _ := d.ReadValue() // an error shows again below
			if member, err := d.ReadValue(); err != nil || !yield(unquote(key), member) {
				return
			}
		}
	}
}

// member returns nil if the object lacks the key.
func member(value jsontext.Value, key string) jsontext.Value {
	for name, found := range members(value) {
		if name == key {
			return found
		}
	}
	return nil
}

// elements returns nil for what is no array.
func elements(value jsontext.Value) (list []jsontext.Value) {
	_ = json.Unmarshal(value, &list, lenient)
	return list
}

// rewrite returns an object with each value replaced by what change returns for it, or
// left out if that is nil. It keeps the order of the keys.
func rewrite(value jsontext.Value, change func(key string, value jsontext.Value) jsontext.Value) jsontext.Value {
	out := jsontext.Value("{")
	for key, old := range members(value) {
		changed := change(key, old)
		if changed == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, key)
		out = append(append(out, ':'), changed...)
	}
	return append(out, '}')
}

// replace returns an object with another value for a key that it has.
func replace(value jsontext.Value, key string, with jsontext.Value) jsontext.Value {
	return rewrite(value, func(name string, old jsontext.Value) jsontext.Value {
		if name == key {
			return with
		}
		return old
	})
}

func asObject(value jsontext.Value) object {
	all := object{}
	maps.Insert(all, members(value))
	return all
}
