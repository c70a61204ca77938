package freetext_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

func joiner(join func(fields []string) string) freetext.Joiner {
	return freetext.Joiner{Fields: []string{"ann", "admin"}, Tries: 20_000, Join: func(f []string) ([]byte, error) { return []byte(join(f)), nil }}
}

func quoted(fields []string) string { return fmt.Sprintf("%q", fields) }

func FuzzDistinct(f *testing.F) { freetext.Distinct(f, joiner(quoted)) }

func TestDistinctReports(t *testing.T) {
	calls := 0
	only := func(accept string) freetext.Joiner {
		j := joiner(nil)
		j.Join = func(f []string) ([]byte, error) {
			if strings.Join(f, " ") != accept || f[0] != "ann" {
				return nil, errors.New("not today")
			}
			return []byte(accept), nil
		}
		return j
	}
	for want, j := range map[string]freetext.Joiner{
		"gave the same bytes\nfields: \"x\", \"\"\nfields: \"\", \"x\"\nwire:  \"x\"": joiner(func(f []string) string { return f[0] + f[1] }),
		"caused a panic\nfields: \"\", \"\"\n":                                        joiner(func(f []string) string { return f[0][:1] + quoted(f) }),
		"different bytes twice":                                                       joiner(func(f []string) string { calls++; return fmt.Sprint(calls, f) }),
		`not joined: "not today"`:                                                     only(""),
		"is not UTF-8":                                                                joiner(func(f []string) string { b, _ := json.Marshal(f); return string(b) }),
		"every list but":                                                              only("ann admin"),
		"needs Fields and Join":                                                       {},
	} {
		if report := failure(t, func(tb testing.TB) { freetext.Distinct(tb, j) }); !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}

func TestDistinctEquality(t *testing.T) {
	j := joiner(func(f []string) string { return quoted([]string{strings.ToLower(f[0]), f[1]}) })
	failure(t, func(tb testing.TB) { freetext.Distinct(tb, j) })
	j.Equal = func(a, b []string) bool { return strings.ToLower(a[0]) == strings.ToLower(b[0]) && a[1] == b[1] } //nolint:staticcheck // EqualFold folds more
	freetext.Distinct(t, j)
}

// A gateway that matches keys exactly, and a server that folds their case.

const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"/tmp/a"}}}`

func gatewayTool(wire []byte) []string {
	var body map[string]any
	_ = json.Unmarshal(wire, &body)
	params, _ := body["params"].(map[string]any)
	if name, ok := params["name"].(string); ok {
		return []string{name}
	}
	return nil
}

func serverTool(wire []byte) []string {
	var body struct{ Params struct{ Name string } }
	if json.Unmarshal(wire, &body) != nil || body.Params.Name == "" {
		return nil
	}
	return []string{body.Params.Name}
}

func FuzzAgree(f *testing.F) {
	freetext.Agree(f, freetext.Readers[string]{Samples: []string{call}, First: serverTool, Second: serverTool, Tries: 5000})
}

func TestAgreeReports(t *testing.T) {
	constant := func([]byte) []string { return []string{"read_file"} }
	crash := func(wire []byte) []string { _ = wire[len(call)-1]; return serverTool(wire) }
	for want, r := range map[string][2]func([]byte) []string{
		"found different authority": {gatewayTool, serverTool},
		"a panic\nwire:  \"\"\n":    {serverTool, crash},
		"no sample that both":       {serverTool, func([]byte) []string { return nil }},
		"has the same authority":    {constant, constant},
		"need Samples":              {},
	} {
		readers := freetext.Readers[string]{Samples: []string{call}, First: r[0], Second: r[1], Tries: 30_000}
		if report := failure(t, func(tb testing.TB) { freetext.Agree(tb, readers) }); !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
}
