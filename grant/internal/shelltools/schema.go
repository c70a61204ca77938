package shelltools

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/grantwire/grantwire/grant/internal/terminal"
)

// schemaFor returns the schema of a flat struct, in the form that the strictest
// clients take: it has properties, and each has a single type.
func schemaFor[T any]() *jsonschema.Schema {
	key := &jsonschema.Schema{Type: "string"}
	for _, name := range terminal.Keys() {
		key.Enum = append(key.Enum, string(name))
	}
	schema, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{reflect.TypeFor[terminal.Key](): key}})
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
