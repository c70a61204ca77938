package policy

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A name's last label starts with a letter, since URL parsers read one such as
// 0x7f or 1 as a part of an IPv4 address.
var hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// Hosts passes an https URL on one of these hosts, with no user, and with no port
// unless the host is listed with it, as in "example.com:8443". The URL must spell
// the host as it is listed, in lower case.
func Hosts(hosts ...string) Rule {
	hosts = slices.Clone(hosts)
	for i := range hosts {
		if hosts[i] = strings.ToLower(hosts[i]); !validHost(hosts[i]) {
			return badRule("Hosts: %q is not a name in ASCII or an IP address, with an optional port", hosts[i])
		}
	}
	if len(hosts) == 0 {
		return badRule("Hosts needs a host")
	}
	want := "an https URL with no user, space or backslash, on " + strings.Join(hosts, " or ")
	return stringRule(want, func(url string) bool {
		host, secure := strings.CutPrefix(url, "https://")
		if end := strings.IndexAny(host, "/?#"); end >= 0 {
			host = host[:end]
		}
		// Parsers strip white space and turn backslashes into slashes, and some split at them.
		unsafe := func(c rune) bool { return c == '\\' || unicode.IsSpace(c) || unicode.IsControl(c) }
		return secure && slices.Contains(hosts, host) && !strings.ContainsFunc(url, unsafe)
	})
}

func validHost(host string) bool {
	name, port := host, "1"
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		name, port = host[:colon], host[colon+1:]
	}
	if hostName.MatchString(name) {
		name = "127.0.0.1" // only the port is left to check
	}
	addr, err := netip.ParseAddrPort(name + ":" + port)
	return err == nil && addr.String() == name+":"+port && addr.Addr().Zone() == ""
}
