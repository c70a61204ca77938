package mcpguard

import (
	"context"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// From 2026-07-28 on, headers repeat parts of the body for proxies to act on. They
// must say what the body says.

func errMismatch(header string) error {
	return &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: fmt.Sprintf("header mismatch: %s must be given once and match the body", header)}
}

func (x *exchange) checkHeaders() error {
	m, header := x.message, x.r.Header
	methods := header["Mcp-Method"]
	switch {
	case m.Method == "": // a response has nothing to repeat
		return nil
	case x.sessionless() && (m.ID != nil || methods != nil) && !slices.Equal(methods, []string{m.Method}):
		return errMismatch("Mcp-Method")
	case m.ID == nil: // a notification needs no header
		return nil
	}
	var version string
	if m.Meta != nil {
		_ = json.Unmarshal(pick(m.Meta, mcp.MetaKeyProtocolVersion)[mcp.MetaKeyProtocolVersion], &version) // what is no string is missing
	}
	name := m.Name
	if len(m.URIs) == 1 {
		name = m.URIs[0]
	}
	switch named := m.Method == methodCallTool || m.Method == "prompts/get" || m.Method == "resources/read"; {
	case version == "" && x.sessionless():
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("missing or invalid _meta field %q", mcp.MetaKeyProtocolVersion)}
	case version != "" && version != x.version, len(header[versionHeader]) > 1:
		return errMismatch(versionHeader)
	case named && x.sessionless():
		if got, ok := headerText(header, "Mcp-Name"); !ok || got != name {
			return errMismatch("Mcp-Name")
		}
	}
	return nil
}

// headerText reads a header that is given once, in ASCII or as =?base64?…?=.
func headerText(header http.Header, name string) (text string, ok bool) {
	values := header.Values(name)
	if len(values) != 1 || strings.ContainsFunc(values[0], func(c rune) bool { return c > '~' }) {
		return "", false
	}
	encoded, opens := strings.CutPrefix(values[0], "=?base64?")
	encoded, closes := strings.CutSuffix(encoded, "?=")
	if !opens || !closes {
		return values[0], true
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err == nil
}

// dispatch is the SDK's handler without any middleware. It serves a request on the
// server of the request's session.
var dispatch = func() (handler mcp.MethodHandler) {
	mcp.NewServer(new(mcp.Implementation), nil).AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		handler = next
		return next
	})
	return handler
}()

// checkParamHeaders checks the headers that a tool's schema asks for with x-mcp-header.
func checkParamHeaders(ctx context.Context, req *mcp.CallToolRequest) error {
	list, err := allPages(ctx, dispatch, "tools/list", &mcp.ListToolsRequest{Session: req.Session, Extra: req.Extra})
	if err != nil {
		return err
	}
	for _, tool := range list.(*mcp.ListToolsResult).Tools {
		if tool.Name == req.Params.Name {
			schema, err := stdjson.Marshal(tool.InputSchema) // as the SDK lists it
			if err != nil || !strings.Contains(string(schema), "x-mcp-header") {
				return err
			}
			return checkProperty(req.Extra.Header, schema, jsontext.Value(req.Params.Arguments))
		}
	}
	return nil
}

func checkProperty(header http.Header, schema, value jsontext.Value) error {
	var property struct {
		Header     string                    `json:"x-mcp-header"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	_ = json.Unmarshal(schema, &property) // true and false are schemas too, and ask for nothing
	if name := "Mcp-Param-" + property.Header; property.Header != "" && !saysValue(header, name, value) {
		return errMismatch(name)
	}
	var members map[string]jsontext.Value
	_ = json.Unmarshal(value, &members) // what is no object has none
	for key, schema := range property.Properties {
		if err := checkProperty(header, schema, members[key]); err != nil {
			return err
		}
	}
	return nil
}

func saysValue(header http.Header, name string, value jsontext.Value) bool {
	text, ok := headerText(header, name)
	switch value.Kind() {
	case 0, 'n':
		return header.Values(name) == nil
	case '"':
		want, _ := jsontext.AppendUnquote(nil, value)
		return ok && text == string(want)
	case '0':
		want, _ := strconv.ParseFloat(string(value), 64)
		got, err := strconv.ParseFloat(text, 64)
		return ok && err == nil && got == want && want == math.Trunc(want) && math.Abs(want) < 1<<53
	case 't', 'f':
		return ok && text == string(value)
	}
	return false
}
