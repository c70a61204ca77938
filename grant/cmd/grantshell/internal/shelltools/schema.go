package shelltools

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/grant/cmd/grantshell/internal/terminal"
)

// dropNulls takes an argument of null for an absent one, as some clients send
// it, although the schemas do not offer that type.
func dropNulls(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		var args map[string]json.RawMessage
		call, ok := request.(*mcp.CallToolRequest)
		mayHaveNull := ok && bytes.Contains(call.Params.Arguments, []byte("null"))
		if mayHaveNull && json.Unmarshal(call.Params.Arguments, &args) == nil && args != nil {
			maps.DeleteFunc(args, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			call.Params.Arguments, _ = json.Marshal(args) // it was just read
		}
		return next(ctx, method, request)
	}
}

// schemaFor returns the schema of a flat struct, in the form that the strictest
// clients take: it has properties, and each has a single type.
func schemaFor[T any]() *jsonschema.Schema {
	key := &jsonschema.Schema{Type: "string"}
	for _, name := range terminal.Keys() {
		key.Enum = append(key.Enum, string(name))
	}
	known := map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[terminal.Key](): key}
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: known})
	if err != nil {
		panic(err) // the types are fixed
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, property := range schema.Properties {
		if types := property.Types; len(types) > 0 { // "null" comes first
			property.Type, property.Types = types[len(types)-1], nil
		}
	}
	return schema
}
