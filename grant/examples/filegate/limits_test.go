//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/grantwire/grantwire/dev/must"
)

// Whatever a long response says, and wherever its end falls, the error takes its id.
func FuzzLongResponses(f *testing.F) {
	for extra := range uint8(4) {
		f.Add(`"id":9}`, 5*extra, extra%2 == 0)
	}
	f.Fuzz(func(t *testing.T, text string, extra uint8, idFirst bool) {
		quoted := string(must.Get(json.Marshal(text)))
		start, end := `{"result":{"a":`+quoted+`,"b":"`, `","c":`+quoted+`},"jsonrpc":"2.0","id":1234}`
		if idFirst {
			start, end = `{"jsonrpc":"2.0","id":1234,"result":{"b":"`, `","c":`+quoted+`,"id":9}}`
		}
		padding := strings.Repeat("x", max(0, maxMessage+int(extra)-len(start)-len(end)))
		const next = `{"jsonrpc":"2.0","id":5,"result":{}}` + "\n"
		var out bytes.Buffer
		must.Be(t, copyMessages(&out, strings.NewReader(start+padding+end+"\n"+next)), io.EOF)

		first, rest, _ := strings.Cut(out.String(), "\n")
		response := must.Get(jsonrpc.DecodeMessage([]byte(first))).(*jsonrpc.Response)
		if response.ID.Raw() != int64(1234) || !strings.Contains(first, "too much to read") || rest != next {
			t.Errorf("got %.400s", &out)
		}
	})
}
