//nolint:staticcheck // logging, roots and sampling are deprecated, but clients use them
package mcpguard

import (
	"cmp"
	stdjson "encoding/json"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/grantwire/grantwire/mcpwire"
)

// settings are all that an approved tool learns of its client. The protocol needs them,
// and none holds a client's free text, which no approver would have seen.
type settings struct {
	revision     string // one that the server has
	sessionID    string // made by the guard
	capabilities capabilities
	logLevel     mcp.LoggingLevel
	progress     bool // the client wants reports
	answers      bool // the client can be asked for input
}

type present *struct{}

type capabilities struct {
	Elicitation *struct {
		Form present `json:"form,omitzero"`
		URL  present `json:"url,omitzero"`
	} `json:"elicitation,omitzero"`
	Sampling *struct {
		Context present `json:"context,omitzero"`
		Tools   present `json:"tools,omitzero"`
	} `json:"sampling,omitzero"`
	Roots present `json:"roots,omitzero"`
}

// readCapabilities takes what it cannot read as not claimed.
func readCapabilities(claimed jsontext.Value) (known capabilities) {
	_ = json.Unmarshal(claimed, &known)
	return known
}

var logLevels = []mcp.LoggingLevel{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func logLevel(claimed jsontext.Value) mcp.LoggingLevel {
	if level := mcp.LoggingLevel(unquote(claimed)); slices.Contains(logLevels, level) {
		return level
	}
	return ""
}

func (r *request) settings(m mcpwire.Message) (settings, *jsonrpc.Error) {
	meta := asObject(m.Meta)
	token := meta["progressToken"].Kind()
	s := settings{revision: cmp.Or(r.negotiated(), batchRevision)}
	s.progress = r.streams && (token == '"' || token == '0')
	switch {
	case r.sessionless():
		claimed := meta[mcp.MetaKeyClientCapabilities]
		if claimed.Kind() != '{' {
			return s, errMissingMeta(mcp.MetaKeyClientCapabilities)
		}
		s.capabilities, s.logLevel = readCapabilities(claimed), logLevel(meta[mcp.MetaKeyLogLevel])
	case r.session != nil:
		r.holder.mu.Lock()
		defer r.holder.mu.Unlock()
		s.sessionID, s.capabilities, s.logLevel = r.session.id, r.session.capabilities, r.session.logLevel
		s.answers = r.streams
	default:
		s.logLevel = "info"
	}
	return s, nil
}

// state begins the session of an approved call, in the revisions that have sessions.
func (s settings) state() *mcp.ServerSessionState {
	if s.revision >= sessionlessRevision {
		return nil
	}
	known := new(mcp.ClientCapabilities)
	_ = stdjson.Unmarshal(marshal(s.capabilities), known) // it is a subset of those
	if s.capabilities.Roots != nil {
		known.RootsV2 = new(mcp.RootCapabilities)
	}
	return &mcp.ServerSessionState{
		NegotiatedProtocolVersion: s.revision, LogLevel: s.logLevel, InitializedParams: new(mcp.InitializedParams),
		InitializeParams: &mcp.InitializeParams{
			ProtocolVersion: s.revision, Capabilities: known, ClientInfo: new(mcp.Implementation),
		},
	}
}

// meta is the _meta of an approved call.
func (s settings) meta() jsontext.Value {
	meta := object{}
	if s.progress {
		meta["progressToken"] = marshal(1) // see [progress.translate]
	}
	if s.revision >= sessionlessRevision {
		meta[mcp.MetaKeyProtocolVersion] = marshal(s.revision)
		meta[mcp.MetaKeyClientCapabilities] = marshal(s.capabilities)
		if s.logLevel != "" {
			meta[mcp.MetaKeyLogLevel] = marshal(s.logLevel)
		}
	}
	return marshal(meta)
}
