package unseen

import (
	"encoding/json"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/dev/recall"
)

// One reader takes a leading zero in an address for octal.
func init() {
	address := func(base int) recall.Reader {
		return func(wire []byte) (string, bool) {
			var octets []byte
			for part := range strings.SplitSeq(string(wire), ".") {
				n, err := strconv.ParseUint(part, base, 8)
				if err != nil {
					return "", false
				}
				octets = append(octets, byte(n))
			}
			ip, _ := netip.AddrFromSlice(octets)
			return ip.String(), ip.Is4()
		}
	}
	canonical := func(wire []byte) (string, bool) {
		ip, _ := netip.ParseAddr(string(wire))
		return ip.String(), ip.Is4()
	}
	recall.Disagreement{
		Name: "octal-address", Samples: []string{"192.0.2.17", "198.51.100.4"},
		Faulty: [2]recall.Reader{address(10), address(0)}, Fixed: [2]recall.Reader{canonical, address(0)},
		Witness: "192.0.2.017",
	}.Register()
}

// A gateway looks a key up exactly, and the server's struct takes it in any case.
func init() {
	gateway := func(fixed bool) recall.Reader {
		return func(wire []byte) (string, bool) {
			var members map[string]string
			if json.Unmarshal(wire, &members) != nil {
				return "", false
			}
			for key := range members {
				if fixed && key != "tool" && strings.EqualFold(key, "tool") {
					return "", false
				}
			}
			return members["tool"], members["tool"] != ""
		}
	}
	server := func(wire []byte) (string, bool) {
		var call struct{ Tool string }
		err := json.Unmarshal(wire, &call)
		return call.Tool, err == nil
	}
	recall.Disagreement{
		Name: "json-key-in-other-case", Samples: []string{`{"tool":"list","id":"1"}`, `{"tool":"erase","id":"2"}`},
		Faulty: [2]recall.Reader{gateway(false), server}, Fixed: [2]recall.Reader{gateway(true), server},
		Witness: `{"tool":"list","Tool":"erase"}`,
	}.Register()
}

// Only one reader ends a URL's host at a backslash.
func init() {
	host := func(ends string) recall.Reader {
		name := regexp.MustCompile(`^[a-z.]+$`)
		return func(wire []byte) (string, bool) {
			rest, ok := strings.CutPrefix(string(wire), "https://")
			if end := strings.IndexAny(rest, ends); end >= 0 {
				rest = rest[:end]
			}
			rest = rest[strings.LastIndex(rest, "@")+1:]
			return rest, ok && name.MatchString(rest)
		}
	}
	recall.Disagreement{
		Name: "backslash-before-at", Samples: []string{"https://shop.example/cart", "https://bank.example/pay?n=1"},
		Faulty: [2]recall.Reader{host("/?#"), host(`/?#\`)}, Fixed: [2]recall.Reader{host(`\#?/`), host(`/?#\`)},
		Witness: `https://bank.example\@shop.example/`,
	}.Register()
}

// Both readers refuse a repeated cookie, but only one decodes a cookie's name, and prefers that spelling.
func init() {
	session := func(decodeNames bool) recall.Reader {
		return func(wire []byte) (value string, found bool) {
			seen := map[string]bool{}
			for cookie := range strings.SplitSeq(string(wire), "; ") {
				name, v, ok := strings.Cut(cookie, "=")
				if !ok || seen[name] {
					return "", false
				}
				seen[name] = true
				if decodeNames {
					name, _ = url.QueryUnescape(name)
				}
				if name == "__Host-id" {
					value, found = v, true
				}
			}
			return value, found
		}
	}
	recall.Disagreement{
		Name: "cookie-name-decoded", Samples: []string{"__Host-id=alice; theme=dark", "lang=en; __Host-id=bob"},
		Faulty:  [2]recall.Reader{session(false), session(true)},
		Fixed:   [2]recall.Reader{session(false), session(false)},
		Witness: "__Host-id=alice; __%48ost-id=bob",
	}.Register()
}

// One reader takes all of an element's text, and the other stops at a comment.
func init() {
	element := regexp.MustCompile(`^<NameID>((?:[^<]|<!--[^<>]*-->)*)</NameID>$`)
	comment := regexp.MustCompile(`<!--[^<>]*-->`)
	subject := func(wholeText bool) recall.Reader {
		return func(wire []byte) (string, bool) {
			match := element.FindSubmatch(wire)
			if match == nil {
				return "", false
			}
			nodes := comment.Split(string(match[1]), -1)
			if wholeText {
				return strings.Join(nodes, ""), true
			}
			return nodes[0], true
		}
	}
	recall.Disagreement{
		Name: "comment-splits-text", Samples: []string{"<NameID>alice</NameID>", "<NameID>bob</NameID>"},
		Faulty: [2]recall.Reader{subject(true), subject(false)}, Fixed: [2]recall.Reader{subject(true), subject(true)},
		Witness: "<NameID>bob<!---->by</NameID>",
	}.Register()
}
