package unseen

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/grantwire/grantwire/dev/recall"
)

func quoted(fields []string) []byte { return fmt.Appendf(nil, "%q", fields) }

func hashed(join func([]string) []byte) func([]string) []byte {
	return func(fields []string) []byte {
		sum := sha256.Sum256(join(fields))
		return sum[:]
	}
}

func init() {
	// A query is signed as its keys and values with nothing between them.
	recall.Collision{
		Name: "query-signed-without-separators", Sample: []string{"alice", "10"},
		Faulty:  hashed(func(f []string) []byte { return []byte("Account" + f[0] + "Limit" + f[1]) }),
		Fixed:   hashed(quoted),
		Witness: [2][]string{{"aLimit1", "2"}, {"a", "1Limit2"}},
	}.Register()

	// The separator is escaped, and the escape character is not.
	joinEscaped := func(escape func(string) string) func([]string) []byte {
		return func(f []string) []byte { return []byte(escape(f[0]) + "|" + escape(f[1]) + "|" + escape(f[2])) }
	}
	recall.Collision{
		Name: "tilde-escape-not-escaped", Sample: []string{"acme", "docs", "plan"},
		Faulty:  joinEscaped(recall.Swap("|", "~1")),
		Fixed:   joinEscaped(recall.Swap("|", "~1", "~", "~0")),
		Witness: [2][]string{{"|", "b", "c"}, {"~1", "b", "c"}},
	}.Register()

	// A decimal length has nothing to end it.
	recall.Collision{
		Name: "length-runs-into-digits", Sample: []string{"alice", "report"},
		Faulty:  func(f []string) []byte { return fmt.Appendf(nil, "%d%s%d%s", len(f[0]), f[0], len(f[1]), f[1]) },
		Fixed:   func(f []string) []byte { return fmt.Appendf(nil, "%d:%s%d:%s", len(f[0]), f[0], len(f[1]), f[1]) },
		Witness: [2][]string{{"1", "aaaaaaaaa0"}, {"10aaaaaaaaa", ""}},
	}.Register()

	// A password hash reads only 72 bytes.
	recall.Collision{
		Name: "hash-reads-72-bytes", Sample: []string{"u1001", "alice", "secret"},
		Faulty:  hashed(func(f []string) []byte { b := quoted(f); return b[:min(len(b), 72)] }),
		Fixed:   hashed(quoted),
		Witness: [2][]string{{"u", strings.Repeat("x", 72), "a"}, {"u", strings.Repeat("x", 72), "b"}},
	}.Register()

	// JSON writes every byte that is not UTF-8 as one replacement character.
	recall.Collision{
		Name: "json-replaces-bad-bytes", Sample: []string{"alice", "notes"},
		Faulty:  hashed(func(f []string) []byte { b, _ := json.Marshal(f); return b }),
		Fixed:   hashed(quoted),
		Witness: [2][]string{{"a", "\xfe"}, {"a", "\xff"}},
	}.Register()

	// A cache key escapes slashes, but is then cleaned as a path.
	key := func(escape func(string) string) func([]string) []byte {
		return func(f []string) []byte { return []byte(path.Join("cache", escape(f[0]), escape(f[1]), "body")) }
	}
	recall.Collision{
		Name: "key-cleaned-as-path", Sample: []string{"acme", "logo"},
		Faulty:  hashed(key(recall.Swap("%", "%25", "/", "%2F"))),
		Fixed:   hashed(key(func(s string) string { return fmt.Sprintf("k%x", s) })),
		Witness: [2][]string{{"a", ".."}, {"b", ".."}},
	}.Register()
}
