package mcpguard

import (
	"math"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const progressInterval = 5 * time.Second

// progress merges the guard's reports on a call that needs approval with its tool's.
// MCP requires each to be above the last.
type progress struct {
	token    jsontext.Value // the client's; nil if it wants no reports
	last     float64
	fromTool bool // the tool reports, so the guard no longer does
}

// next returns value if that is a rise, and otherwise a rise too small to be seen.
func (p *progress) next(value float64) jsontext.Value {
	if value <= p.last {
		value = math.Nextafter(p.last+1e-6, math.MaxFloat64)
	}
	p.last = value
	return marshal(value)
}

// waiting returns the guard's own report, or nil if none is due.
func (p *progress) waiting() *jsonrpc.Request {
	if p.token == nil || p.fromTool {
		return nil
	}
	message := marshal("waiting for a person's approval, and then for the result")
	params := object{"progressToken": p.token, "progress": p.next(0), "message": message}
	return &jsonrpc.Request{Method: methodProgress, Params: []byte(marshal(params))}
}

// translate returns a notification of the tool as its client gets it, or nil.
func (p *progress) translate(message *jsonrpc.Request) *jsonrpc.Request {
	if message.Method != methodProgress {
		return message
	}
	if p.token == nil {
		return nil
	}
	p.fromTool = true
	params := asObject(jsontext.Value(message.Params))
	value, _ := strconv.ParseFloat(string(params["progress"]), 64)
	params["progressToken"], params["progress"] = p.token, p.next(value)
	return &jsonrpc.Request{Method: methodProgress, Params: []byte(marshal(params))}
}
