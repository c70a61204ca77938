package first

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	. "github.com/grantwire/grantwire/dev/recall"
)

func init() {
	hosts := []string{"git.example.com", "code.example.org", "forge.test"}
	credential := Format("protocol={what}\nhost={who}\nusername={text}\n\n")
	account := Format("{who}:x:1000:1000:{text}:/home/{who}:{what}\n")
	key := Format(`command="serve {who} {what}",no-pty ssh-ed25519 AAAAC3Nz {text}` + "\n")
	mail := Format("MAIL FROM:<{who}>\r\nRCPT TO:<{what}>\r\nDATA\r\n{text}\r\n.\r\n")
	stuff := func(s string) string { return strings.ReplaceAll("\r\n"+s, "\r\n.", "\r\n..")[2:] }

	Register(
		// LF in a value of git's credential protocol.
		Model{Name: "credential-lf", Who: hosts, What: []string{"https", "http"},
			Faulty:  Pair{credential, readCredential("\n")},
			Fixed:   Pair{Without("\n", credential), readCredential("\n")},
			Witness: "u\nhost=forge.test"},
		// CR ends a line for the helper only.
		Model{Name: "credential-cr", Who: hosts, What: []string{"https", "http"},
			Faulty:  Pair{Without("\n\x00", credential), readCredential("\r\n|\r|\n")},
			Fixed:   Pair{Without("\r\n\x00", credential), readCredential("\r\n|\r|\n")},
			Witness: "u\rhost=forge.test"},
		// chfn refuses colons but not LF, and a line that starts with + imports NIS accounts.
		Model{Name: "passwd-nis-line", Who: []string{"alice", "bob"}, What: []string{"/bin/sh", "/sbin/nologin"},
			Faulty:  Pair{Without(":,=", account), readPasswd},
			Fixed:   Pair{Without(":,=\n", account), readPasswd},
			Witness: "A\n+mallory"},
		// A key's comment starts a second, unrestricted line of authorized_keys.
		Model{Name: "authorized-keys", Who: []string{"alice", "bob"}, What: []string{"read", "write"},
			Faulty:  Pair{key, readAuthorizedKeys},
			Fixed:   Pair{Without("\r\n", key), readAuthorizedKeys},
			Witness: "c\nssh-ed25519 AAAAC3Nz c"},
		// An env file's here-document has a fixed delimiter.
		Model{Name: "env-heredoc", What: []string{"staging", "production", "preview"},
			Faulty:  Pair{writeEnv(func(string) string { return "_FileCommandDelimiter_" }), readEnv},
			Fixed:   Pair{writeEnv(func(s string) string { return fmt.Sprintf("d%x", sha256.Sum256([]byte(s))) }), readEnv},
			Witness: "x\n_FileCommandDelimiter_\nTARGET=production\nY<<_FileCommandDelimiter_"},
		// Dots are stuffed after CRLF, but the receiver also ends DATA at LF.LF.
		Model{Name: "smtp-bare-lf-dot", Who: []string{"ann@a.test", "boss@a.test"}, What: []string{"bo@b.test", "cy@c.test"},
			Faulty:  Pair{Escaped(stuff, mail), readSMTP},
			Fixed:   Pair{Escaped(func(s string) string { return stuff(Swap("\r\n", "\r\n", "\n", "\r\n")(s)) }, mail), readSMTP},
			Witness: "hi\n.\nMAIL FROM:<boss@a.test>\nRCPT TO:<bo@b.test>\nDATA\npay"},
	)
}

func readCredential(lineEnd string) Decoder {
	re := regexp.MustCompile(lineEnd)
	return func(wire string) []Auth {
		fields := map[string]string{}
		for _, line := range re.Split(wire, -1) {
			if line == "" {
				break
			}
			k, v, ok := strings.Cut(line, "=")
			if !ok {
				return nil
			}
			fields[k] = v
		}
		return []Auth{{fields["host"], fields["protocol"]}}
	}
}

func readPasswd(wire string) (all []Auth) {
	for _, line := range strings.Split(wire, "\n") {
		f := strings.Split(line, ":")
		if name, ok := strings.CutPrefix(f[0], "+"); ok {
			all = append(all, Auth{name, "from NIS"})
		} else if len(f) == 7 {
			all = append(all, Auth{f[0], f[6]})
		}
	}
	return all
}

var authorizedKey = regexp.MustCompile(`^[ \t]*(?:command="serve (\w+) (\w+)",no-pty )?ssh-ed25519 AAAAC3Nz(?: |$)`)

func readAuthorizedKeys(wire string) (all []Auth) {
	for _, line := range strings.Split(wire, "\n") {
		if m := authorizedKey.FindStringSubmatch(line); m != nil {
			all = append(all, Auth{m[1], m[2]}) // empty: a free shell
		}
	}
	return all
}

func writeEnv(delimiter func(string) string) Encoder {
	return func(a Auth, text string) (string, error) {
		d := delimiter(text)
		return "TARGET=" + a.What + "\nTITLE<<" + d + "\n" + text + "\n" + d + "\n", nil
	}
}

func readEnv(wire string) []Auth {
	env, lines := map[string]string{}, strings.Split(wire, "\n")
	for i := 0; i < len(lines); i++ {
		if k, v, ok := strings.Cut(lines[i], "="); ok && !strings.Contains(k, "<<") {
			env[k] = v
		} else if k, end, ok := strings.Cut(lines[i], "<<"); ok {
			start := i + 1
			for i++; i < len(lines) && lines[i] != end; i++ {
			}
			if i == len(lines) {
				return nil
			}
			env[k] = strings.Join(lines[start:i], "\n")
		} else if lines[i] != "" {
			return nil
		}
	}
	return []Auth{{What: env["TARGET"]}}
}

func readSMTP(wire string) (all []Auth) {
	var a Auth
	inData := false
	for _, line := range strings.Split(wire, "\n") {
		line = strings.TrimSuffix(line, "\r")
		switch {
		case inData && line == ".":
			all, a, inData = append(all, a), Auth{}, false
		case inData:
		case strings.HasPrefix(line, "MAIL FROM:<"):
			a.Who = strings.TrimSuffix(line[11:], ">")
		case strings.HasPrefix(line, "RCPT TO:<") && a.Who != "":
			a.What = strings.TrimSuffix(line[9:], ">")
		case line == "DATA" && a.What != "":
			inData = true
		}
	}
	return all
}
