package fresh

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func queryRole(pick func([]string) string) Reader {
	return func(b []byte) (string, bool) {
		q, err := url.ParseQuery(string(b))
		return pick(q["role"]), err == nil && q.Has("role")
	}
}

func sizeInBase(base int) Reader {
	return func(b []byte) (string, bool) {
		s, ok := strings.CutPrefix(string(b), "size=")
		n, err := strconv.ParseUint(s, base, 32)
		return fmt.Sprint(n), ok && err == nil
	}
}

func roleByStruct(b []byte) (string, bool) {
	var v struct {
		Role string `json:"role"`
	}
	err := json.Unmarshal(b, &v)
	return v.Role, err == nil && v.Role != ""
}

func roleByMap(b []byte) (string, bool) {
	var v map[string]any
	err := json.Unmarshal(b, &v)
	s, ok := v["role"].(string)
	return s, err == nil && ok
}

func roleByLines(breaks string) Reader {
	return func(b []byte) (string, bool) {
		v := last(prefixed(splitAny(string(b), breaks), "role: "))
		return v, slices.Contains(roles, v)
	}
}

func init() {
	for _, m := range []Disagreement{
		{Name: "query-first-last",
			Faulty:  [2]Reader{queryRole(first), queryRole(last)},
			Fixed:   [2]Reader{queryRole(first), queryRole(first)},
			Samples: []string{"user=bob&role=viewer", "role=admin"},
			Witness: "role=viewer&role=admin"},
		{Name: "number-leading-zero",
			Faulty:  [2]Reader{sizeInBase(10), sizeInBase(0)},
			Fixed:   [2]Reader{sizeInBase(10), sizeInBase(10)},
			Samples: []string{"size=120", "size=7"},
			Witness: "size=010"},
		{Name: "json-struct-or-map",
			Faulty:  [2]Reader{roleByMap, roleByStruct},
			Fixed:   [2]Reader{roleByMap, roleByMap},
			Samples: []string{`{"user":"bob","role":"viewer"}`, `{"role":"admin"}`},
			Witness: `{"role":"viewer","Role":"admin"}`},
		{Name: "lines-bare-cr",
			Faulty:  [2]Reader{roleByLines("\n"), roleByLines("\r\n")},
			Fixed:   [2]Reader{roleByLines("\n"), roleByLines("\n")},
			Samples: []string{"role: viewer\nnote: hello\n", "role: admin\n"},
			Witness: "role: viewer\nnote: a\rrole: admin\n"},
	} {
		m.Register()
	}
}
