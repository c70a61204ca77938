package composed

import (
	"crypto/sha256"
	"fmt"
	"io"

	. "github.com/grantwire/grantwire/dev/recall"
)

// hashed writes each field to a hash, as an object's property or an array's item.
func hashed(write func(w io.Writer, key, value string)) func([]string) []byte {
	return func(fields []string) []byte {
		h := sha256.New()
		for i, key := range []string{"owner", "target"} {
			write(h, key, fields[i])
		}
		return h.Sum(nil)
	}
}

func init() {
	quoted := hashed(func(w io.Writer, key, value string) { fmt.Fprintf(w, "%q%q", key, value) })
	Collision{Name: "type-tag-and-key", Sample: []string{"ann", "prod"}, Fixed: quoted,
		Faulty: hashed(func(w io.Writer, key, value string) {
			_, _ = io.WriteString(w, key)
			_, _ = io.WriteString(w, "[String]")
			_, _ = io.WriteString(w, value)
		}),
		Witness: [2][]string{{"atarget[String]b", "c"}, {"a", "btarget[String]c"}}}.Register()
	Collision{Name: "type-tag-key-separator", Sample: []string{"ann", "prod"}, Fixed: quoted,
		Faulty: hashed(func(w io.Writer, key, value string) {
			_, _ = io.WriteString(w, "string:"+key+"~"+value+",")
		}),
		Witness: [2][]string{{"a,string:target~b", "c"}, {"a", "b,string:target~c"}}}.Register()
}
