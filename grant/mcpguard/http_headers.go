package mcpguard

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const paramHeader = "Mcp-Param-"

func errMismatch(header string) *jsonrpc.Error {
	message := fmt.Sprintf("header mismatch: %s must be given once and match the body", header)
	return &jsonrpc.Error{Code: mcp.CodeHeaderMismatch, Message: message}
}

// checkHeaders holds a request or notification to its headers. From 2026-07-28 on, those
// repeat parts of the body for proxies to act on.
func (x *exchange) checkHeaders() *jsonrpc.Error {
	m, header, sessionless := x.message, x.r.Header, x.request.sessionless()
	methods := header["Mcp-Method"]
	switch {
	case sessionless && (m.ID != nil || methods != nil) && !slices.Equal(methods, []string{m.Method}):
		return errMismatch("Mcp-Method")
	case m.ID == nil: // a notification needs no header
		return x.checkRevision()
	}
	name := m.Name
	if len(m.URIs) == 1 {
		name = m.URIs[0]
	}
	named := m.Method == methodCallTool || m.Method == "prompts/get" || m.Method == "resources/read"
	switch revision := unquote(member(m.Meta, mcp.MetaKeyProtocolVersion)); {
	case revision == "" && sessionless:
		return errMissingMeta(mcp.MetaKeyProtocolVersion)
	case revision != "" && revision != x.request.revision, len(header[versionHeader]) > 1:
		return errMismatch(versionHeader)
	case named && sessionless:
		if got, ok := headerText(header, "Mcp-Name"); !ok || got != name {
			return errMismatch("Mcp-Name")
		}
	}
	return x.checkRevision()
}

func (x *exchange) checkRevision() *jsonrpc.Error {
	claimed, supported := x.request.revision, x.transport.guard.catalog.revisions
	if claimed == "" || slices.Contains(supported, claimed) {
		return nil
	}
	return &jsonrpc.Error{
		Code:    mcp.CodeUnsupportedProtocolVersion,
		Message: "unsupported protocol version; this server has " + strings.Join(supported, ", "),
		Data:    []byte(marshal(mcp.UnsupportedProtocolVersionData{Supported: supported, Requested: claimed})),
	}
}

func (x *exchange) checkParams(copied []copiedParam, arguments jsontext.Value) *jsonrpc.Error {
	for _, param := range copied {
		value := arguments
		for _, key := range param.path {
			value = member(value, key)
		}
		if name := paramHeader + param.name; !saysValue(x.r.Header, name, value) {
			return errMismatch(name)
		}
	}
	return nil
}

func (x *exchange) copies() (n int) {
	for name := range x.r.Header {
		if strings.HasPrefix(name, paramHeader) {
			n++
		}
	}
	return n
}

func saysValue(header http.Header, name string, value jsontext.Value) bool {
	text, ok := headerText(header, name)
	switch value.Kind() {
	case 0, 'n':
		return header.Values(name) == nil
	case '"':
		return ok && text == unquote(value)
	case '0':
		want, _ := strconv.ParseFloat(string(value), 64)
		got, err := strconv.ParseFloat(text, 64)
		return ok && err == nil && got == want && want == math.Trunc(want) && math.Abs(want) < 1<<53
	case 't', 'f':
		return ok && text == string(value)
	}
	return false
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

// extra leaves out each header that has the bearer, which a client or proxy may repeat.
func (x *exchange) extra() mcp.RequestExtra {
	extra := noExtra()
	extra.TokenInfo = cmp.Or(x.token, auth.TokenInfoFromContext(x.r.Context()))
	for name, values := range x.r.Header {
		if !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, x.bearer) }) {
			extra.Header[name] = slices.Clone(values) // which share an array with those left out
		}
	}
	if x.request.session == nil {
		delete(extra.Header, sessionHeader) // it may be another grant's
	}
	return *extra
}

// noExtra tells a handler nothing about a request.
func noExtra() *mcp.RequestExtra {
	// No event is kept, so a stream that was closed could not be resumed.
	return &mcp.RequestExtra{Header: http.Header{}, CloseSSEStream: func(mcp.CloseSSEStreamArgs) {}}
}

func mediaType(value string) string {
	value, _, _ = strings.Cut(value, ";")
	return strings.ToLower(strings.TrimSpace(value))
}

func accepts(header []string) (plain, stream bool) {
	for _, line := range header {
		for item := range strings.SplitSeq(line, ",") {
			item = mediaType(item)
			plain = plain || item == jsonType || item == "application/*" || item == "*/*"
			stream = stream || item == streamType || item == "text/*" || item == "*/*"
		}
	}
	return plain || header == nil, stream
}

func namesStream(accept []string) bool {
	return strings.Contains(strings.ToLower(strings.Join(accept, ",")), streamType)
}
