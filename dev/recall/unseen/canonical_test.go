package unseen

import (
	"mime"
	"net/url"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/grantwire/grantwire/dev/recall"
)

// Characters are cut to their low byte after the check.
func init() {
	lowBytes := func(s string) string {
		var b []byte
		for _, r := range s {
			b = append(b, byte(r)) //nolint:gosec // the fault
		}
		return string(b)
	}
	encode := recall.Format("guest:{text}:{who}:/bin/sh")
	encoderFault(recall.Model{Name: "low-byte-is-colon", Who: []string{"1000", "1001"}, Witness: "x\u013a0"},
		recall.Without(":\n", recall.Escaped(lowBytes, encode)),
		recall.Escaped(lowBytes, recall.Without(":\n", encode)),
		func(wire string) []auth {
			if fields := strings.Split(wire, ":"); len(fields) >= 4 {
				return request(fields[2], "")
			}
			return nil
		})
}

// A host's name is normalised after the check, and before the URL is split.
func init() {
	encode := recall.Format("https://{text}.{who}.example/")
	const special = `/?#@:\`
	encoderFault(recall.Model{Name: "host-normalised-late", Who: users, Witness: "bob.example\uff03"},
		recall.Without(special, encode), recall.Escaped(norm.NFKC.String, recall.Without(special, encode)),
		func(wire string) []auth {
			host := strings.TrimPrefix(norm.NFKC.String(wire), "https://")
			if end := strings.IndexAny(host, `/?#\`); end >= 0 {
				host = host[:end]
			}
			labels := strings.Split(host, ".")
			if len(labels) < 2 {
				return nil
			}
			return request(labels[len(labels)-2], "")
		})
}

// A proxy drops the client's copy of its header, but the server reads "_" as "-".
func init() {
	encode := recall.Matching(`^[\w-]+$`, recall.Format("X-Auth-User: {who}\r\n{text}: 1\r\n"))
	variable := func(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	encoderFault(recall.Model{Name: "header-with-underscores", Who: users, Witness: "X_Auth-User"},
		recall.Unless(func(s string) bool { return strings.EqualFold(s, "X-Auth-User") }, encode),
		recall.Unless(func(s string) bool { return variable(s) == variable("X-Auth-User") }, encode),
		func(wire string) []auth {
			environment := map[string]string{}
			for line := range strings.SplitSeq(wire, "\r\n") {
				name, value, _ := strings.Cut(line, ": ")
				environment[variable(name)] = value
			}
			return request(environment[variable("X-Auth-User")], "")
		})
}

// The sender compares keys in lower case, and the receiver in upper case, where a dotless i is an I.
func init() {
	encode := recall.Without("=\n", recall.Format("login={who}\n{text}=on"))
	reserved := func(fold func(string) string) recall.Encoder {
		return recall.Unless(func(s string) bool { return fold(s) == fold("login") }, encode)
	}
	encoderFault(recall.Model{Name: "key-folded-two-ways", Who: users, Witness: "log\u0131n"},
		reserved(strings.ToLower), reserved(strings.ToUpper),
		func(wire string) []auth {
			return request(strings.ToLower(lastValue(strings.Split(strings.ToUpper(wire), "\n"), "LOGIN=")), "")
		})
}

// tenant returns the folder under /files that p lies in.
func tenant(p string) []auth {
	rest, ok := strings.CutPrefix(path.Clean(p), "/files/")
	if !ok {
		return nil
	}
	who, _, _ := strings.Cut(rest, "/")
	return request(who, "")
}

func climbs(p string) bool { return strings.Contains("/"+p+"/", "/../") }

// The server drops ";…" from each segment before it resolves the dots.
func init() {
	encode := recall.Format("/files/{who}/{text}")
	encoderFault(recall.Model{Name: "dots-with-path-parameter", Who: users, Witness: "..;/bob"},
		recall.Unless(climbs, encode), recall.Without(";", recall.Unless(climbs, encode)),
		func(wire string) []auth {
			segments := strings.Split(wire, "/")
			for i := range segments {
				segments[i], _, _ = strings.Cut(segments[i], ";")
			}
			return tenant(strings.Join(segments, "/"))
		})
}

// The check decodes the path once, and the server twice.
func init() {
	unescape := func(s string) string {
		plain, _ := url.PathUnescape(s)
		return plain
	}
	encode := recall.Unless(func(s string) bool { return climbs(unescape(s)) }, recall.Format("/files/{who}/{text}"))
	decoderFault(recall.Model{Name: "path-decoded-twice", Who: users, Witness: "%252e%252e/bob"},
		encode, func(fixed bool) recall.Decoder {
			return func(wire string) []auth {
				if !fixed {
					wire = unescape(wire)
				}
				return tenant(unescape(wire))
			}
		})
}

// A name is checked against the accounts, then cut to its column and compared without trailing spaces.
func init() {
	stored := func(s string) string { return strings.TrimRight(s[:min(len(s), 20)], " ") }
	encode := recall.Unless(func(s string) bool { return strings.TrimSpace(s) == "admin" },
		recall.Format("{what}:{text}"))
	encoderFault(recall.Model{Name: "name-cut-to-column", What: actions, Witness: "admin               x"},
		encode, recall.Unless(func(s string) bool { return len(s) > 20 }, encode),
		func(wire string) []auth {
			what, name, _ := strings.Cut(wire, ":")
			if stored(name) == "admin" {
				return []auth{{Who: "root", What: what}}
			}
			return []auth{{What: what}}
		})
}

// A mail reader decodes encoded words before it looks for the address.
func init() {
	encode := recall.Without("<>\r\n", recall.Format("{text} <{who}@mail.example>"))
	decoderFault(recall.Model{Name: "encoded-word-holds-address", Who: users, Witness: "=?utf-8?q?=3Cbob@?="},
		encode, func(fixed bool) recall.Decoder {
			return func(wire string) []auth {
				if plain, err := new(mime.WordDecoder).DecodeHeader(wire); err == nil && !fixed {
					wire = plain
				}
				_, address, _ := strings.Cut(wire, "<")
				who, _, _ := strings.Cut(address, "@")
				return request(who, "")
			}
		})
}
