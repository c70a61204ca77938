package mcpwire_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/mcpwire"
)

func ExampleRead() {
	for _, params := range []string{
		`{"name":"read","arguments":{"n":9007199254740993}}`, `{"name":"read","Name":"delete"}`,
	} {
		m, err := mcpwire.Read([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`))
		if errors.Is(err, mcpwire.ErrAmbiguous) {
			fmt.Println("400")
			continue
		}
		fmt.Println(m.Method, m.Name, m.Arguments)
	}
	// Output:
	// tools/call read {"n":9007199254740993}
	// 400
}

// The corpus has the cases for tool calls. These are the other methods.
var messages = map[string]string{ //nolint:gosec // the word marks input that no error may repeat
	`"id":-1,"result":{}`:                     `-1 {  [] null}`,
	`"id":"a","error":{}`:                     `"a" {  [] null}`,
	`"method":"ping","params":null,"other":1`: `null {ping  [] null}`,
	`"method":"x","params":{"name":1}`:        `null {x  [] null}`,

	`"method":"prompts/get","params":{"name":"p","arguments" : {"a":"b"},"_meta":{}}`:                `null {prompts/get p [] {"a":"b"}}`,
	`"params":{"name":"t","arguments":{"env":{"a":1,"A":2}}},"method":"tools/call"`:                  `null {tools/call t [] {"env":{"a":1,"A":2}}}`,
	`"method":"tools/call","params":{"name":"t","arguments":null}`:                                   `null {tools/call t [] null}`,
	`"method":"resources/read","params":{"uri":"a:b","name":"n"}`:                                    `null {resources/read  [a:b] null}`,
	`"method":"completion/complete","params":{"ref":{"name":"p","uri":"a:b"}}`:                       `null {completion/complete p [a:b] null}`,
	`"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":["a","b"]}}`: `null {subscriptions/listen  [a b] null}`,
	`"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":null}}`:      `null {subscriptions/listen  [] null}`,

	`"result":{}`:                   "either a method",
	`"id":1`:                        "either a method",
	`"id":1,"result":{},"error":{}`: "either a method",
	`"id":1,"method":""`:            "either a method",
	`"id":1,"result":{"SECRET":1,"secret":2}`: "differ only in case",
	`"SECRET":1,"SECRET":2`:                   "a key twice",
	`"method":"ping","SECRET":tru`:            "not one JSON value",
	`"method":1`:                              `"method" must be a string`,
	`"method":"ping","id":-0`:                 `"id" must be`,
	`"method":"ping","id":9007199254740992`:   `"id" must be`,
	`"method":"ping","id":-9007199254740992`:  `"id" must be`,

	`"method":"resources/subscribe","params":{"URI":"a:b"}`:                                    `"uri" must be spelled`,
	`"method":"resources/read","params":{"uri":["a:b"]}`:                                       `"uri" must be a string`,
	`"method":"completion/complete","params":{"ref":{"Name":"p"}}`:                             `"name" must be spelled`,
	`"method":"tools/call","params":{"name":"t","inputresponses":{}}`:                          `"inputResponses" must be spelled`,
	`"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":"a"}}`: `must be an array`,
	`"method":"subscriptions/listen","params":{"notifications":{"resourceSubscriptions":[1]}}`: `must be a string`,
}

func TestRead(t *testing.T) {
	for members, want := range messages {
		m, err := mcpwire.Read([]byte(`{"jsonrpc":"2.0",` + members + `}`))
		got := fmt.Sprint(m.ID, " ", m.Call)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || strings.Contains(got, "SECRET") ||
			err != nil && !errors.Is(err, mcpwire.ErrAmbiguous) {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
	for body, want := range map[string]string{
		"": "empty", " [1]": "batch", "null": "2.0", "1": "object", strings.Repeat(`{"a":`, 20000): "JSON",
	} {
		if _, err := mcpwire.Read([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: %v", body, err)
		}
	}
}

func TestMembers(t *testing.T) {
	var got string
	err := mcpwire.Members([]byte(`{"a": [1],"b":2,"c":3}`), func(key string, value jsontext.Value) bool {
		got += key + string(value)
		return key != "b"
	})
	if err != nil || got != "a[1]b2" {
		t.Errorf("got %s, %v", got, err)
	}
	for _, bad := range []string{`["a",1]`, `{"a":{"b":1,"b":2}}`} {
		must.Be(t, mcpwire.Members([]byte(bad), func(key string, _ jsontext.Value) bool {
			t.Errorf("%s gave the member %s", bad, key)
			return true
		}), mcpwire.ErrAmbiguous)
	}
}

// encoding/json ignores case, takes the last of two keys and mends bad text.
func FuzzRead(f *testing.F) {
	for members := range messages {
		f.Add([]byte(`{"jsonrpc":"2.0",` + members + `}`))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := mcpwire.Read(body)
		if err != nil || m.Method != "tools/call" {
			return
		}
		var lax struct {
			Method string
			Params struct {
				Name      string
				Arguments json.RawMessage
			}
		}
		lax.Params.Arguments = []byte("null")
		if err := json.Unmarshal(body, &lax); err != nil || lax.Method != m.Method ||
			lax.Params.Name != m.Name || string(lax.Params.Arguments) != m.Arguments.String() {
			t.Errorf("we read %v, and encoding/json %s (%v)", m.Call, lax, err)
		}
	})
}
