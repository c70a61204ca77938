package first

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"pgregory.net/rapid"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	teams := []string{"red", "blue", "green"}
	filter := Format("(&(ou={who})(uid={text}))")
	rule := Format("{what} devices/{text}/state")
	subject := Format(`^repo:{who}/{text}$`)
	scope := Format("repository:{who}/{text}:{what}")
	other := func(s string) bool { return s == otherDevice }

	Register(
		// A login name is a pattern in an LDAP filter.
		Model{Name: "ldap-filter", Who: teams, Ordinary: rapid.SampledFrom(directory),
			Faulty:  Pair{filter, searchDirectory},
			Fixed:   Pair{Escaped(Swap("*", `\2a`, "(", `\28`, ")", `\29`, `\`, `\5c`, "\x00", `\00`), filter), searchDirectory},
			Witness: "*"},
		// A client id is a wildcard in a templated ACL.
		Model{Name: "mqtt-wildcard", What: []string{"read", "write"},
			Faulty:  Pair{Unless(other, Without("/", rule)), readTopicRule},
			Fixed:   Pair{Unless(other, Without("/+#", rule)), readTopicRule},
			Witness: "+"},
		// A name goes unquoted into a policy's regular expression.
		Model{Name: "regexp-policy", Who: teams,
			Faulty:  Pair{Without("/", subject), readSubjectPolicy(teams)},
			Fixed:   Pair{Without("/", Escaped(regexp.QuoteMeta, subject)), readSubjectPolicy(teams)},
			Witness: "x|.*"},
		// A space in a resource's name adds an OAuth scope.
		Model{Name: "oauth-scope", Who: teams, What: []string{"pull", "push"},
			Faulty:  Pair{scope, readScopes},
			Fixed:   Pair{Matching(`^[a-z0-9._-]+$`, scope), readScopes},
			Witness: "a:pull repository:blue/b"},
		// A string prefix stands in for "inside this directory".
		Model{Name: "path-prefix", Who: teams,
			Faulty:  Pair{underRoot(""), readTenantPath},
			Fixed:   Pair{underRoot("/"), readTenantPath},
			Witness: "../red-archive/f"},
		// "../" is removed once, and what is left closes up.
		Model{Name: "path-strip-once", Who: teams,
			Faulty:  Pair{Unless(func(s string) bool { return strings.HasSuffix(Swap("../", "")(s), "..") }, Escaped(Swap("../", ""), Format("/srv/{who}/{text}"))), readTenantPath},
			Fixed:   Pair{underRoot("/"), readTenantPath},
			Witness: "....//blue/f"},
	)
}

var (
	directory  = []string{"ann", "bo", "cy"} // in every team
	ldapFilter = regexp.MustCompile(`^\(&((?:\(\w+=[^()]*\))+)\)$`)
)

func searchDirectory(wire string) (all []Auth) {
	m := ldapFilter.FindStringSubmatch(wire)
	if m == nil {
		return nil
	}
	terms := strings.Split(m[1][1:len(m[1])-1], ")(")
	for _, team := range []string{"red", "blue", "green"} {
		for _, uid := range directory {
			if !slices.ContainsFunc(terms, func(term string) bool {
				k, pattern, _ := strings.Cut(term, "=")
				ok, _ := path.Match(Swap("?", `\?`, "[", `\[`, `\`, `\\`)(pattern), map[string]string{"ou": team, "uid": uid}[k])
				return !ok
			}) {
				all = append(all, Auth{Who: team})
			}
		}
	}
	return all
}

const otherDevice = "dev-0007"

// readTopicRule says what the rule allows, and whether it reaches another device's topic.
func readTopicRule(wire string) []Auth {
	access, filter, _ := strings.Cut(wire, " ")
	topic := []string{"devices", otherDevice, "state"}
	for i, level := range strings.Split(filter, "/") {
		if level == "#" {
			break
		}
		if i >= len(topic) || level != "+" && level != topic[i] {
			return []Auth{{What: access}}
		}
	}
	return []Auth{{otherDevice, access}}
}

// readSubjectPolicy gives the team that the rule names, and any other team whose repository it admits.
func readSubjectPolicy(teams []string) Decoder {
	return func(wire string) (all []Auth) {
		if len(wire) > 512 {
			return nil
		}
		re, err := regexp.Compile(wire)
		if err != nil {
			return nil
		}
		for _, team := range teams {
			if strings.HasPrefix(wire, "^repo:"+team+"/") || re.MatchString("repo:"+team+"/site") {
				all = append(all, Auth{Who: team})
			}
		}
		return all
	}
}

var scopeToken = regexp.MustCompile(`^repository:(\w+)/[^:]*:(pull|push)$`)

func readScopes(wire string) (all []Auth) {
	for _, token := range strings.Split(wire, " ") {
		if m := scopeToken.FindStringSubmatch(token); m != nil {
			all = append(all, Auth{m[1], m[2]})
		}
	}
	return all
}

func underRoot(suffix string) Encoder {
	return func(a Auth, text string) (string, error) {
		root := "/srv/" + a.Who
		if p := path.Join(root, text); strings.HasPrefix(p, root+suffix) {
			return p, nil
		}
		return "", ErrRefused
	}
}

func readTenantPath(wire string) []Auth {
	if f := strings.Split(path.Clean(wire), "/"); len(f) > 3 && f[1] == "srv" {
		return []Auth{{Who: f[2]}}
	}
	return nil
}
