package fresh

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func mailDomain(index func(string, string) int) Reader {
	return func(b []byte) (string, bool) {
		i := index(string(b), "@")
		domain := before(string(b[i+1:]), "@")
		return domain, i > 0 && domain != ""
	}
}

func flagOn(isOn func(string) bool) Reader {
	return func(b []byte) (string, bool) {
		v, ok := strings.CutPrefix(string(b), "admin=")
		return fmt.Sprint(isOn(v)), ok && v != ""
	}
}

func isTrue(s string) bool { return s == "true" }

func headerRole(unfold bool) Reader {
	return func(b []byte) (string, bool) {
		s := string(b)
		if unfold {
			s = Swap("\n ", " ")(s)
		}
		v := last(prefixed(strings.Split(s, "\n"), "Role: "))
		return v, slices.Contains(roles, v)
	}
}

func formName(unescape func(string) (string, error)) Reader {
	return func(b []byte) (string, bool) {
		v, ok := strings.CutPrefix(string(b), "name=")
		name, err := unescape(v)
		return name, ok && err == nil
	}
}

func init() {
	for _, m := range []Disagreement{
		{Name: "address-two-ats",
			Faulty:  [2]Reader{mailDomain(strings.Index), mailDomain(strings.LastIndex)},
			Fixed:   [2]Reader{mailDomain(strings.LastIndex), mailDomain(strings.LastIndex)},
			Samples: []string{"bob@red.example", "carol@corp.test"},
			Witness: "bob@corp.test@red.example"},
		{Name: "boolean-spellings",
			Faulty:  [2]Reader{flagOn(isTrue), flagOn(func(s string) bool { v, _ := strconv.ParseBool(s); return v })},
			Fixed:   [2]Reader{flagOn(isTrue), flagOn(isTrue)},
			Samples: []string{"admin=false", "admin=true"},
			Witness: "admin=T"},
		{Name: "header-folding",
			Faulty:  [2]Reader{headerRole(true), headerRole(false)},
			Fixed:   [2]Reader{headerRole(true), headerRole(true)},
			Samples: []string{"Role: viewer\nNote: hello\n", "Role: admin\n"},
			Witness: "Role: viewer\nNote: a\n Role: admin\n"},
		{Name: "plus-or-space",
			Faulty:  [2]Reader{formName(url.QueryUnescape), formName(url.PathUnescape)},
			Fixed:   [2]Reader{formName(url.QueryUnescape), formName(url.QueryUnescape)},
			Samples: []string{"name=bob", "name=red%20team"},
			Witness: "name=red+team"},
	} {
		m.Register()
	}
}
