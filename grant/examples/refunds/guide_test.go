package main

import (
	"net"
	"regexp"
	"strings"
	"testing"

	"github.com/grantwire/grantwire/dev/doctest"
	"github.com/grantwire/grantwire/dev/longtest"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/dev/pgtest"
)

const guide = "docs/deploy.md"

func TestGuideQuotesTheExample(t *testing.T) {
	var source string
	for _, file := range []string{"main.go", "roles.go", "server.go", "haproxy.cfg"} {
		text := doctest.Read(t, "grant/examples/refunds/"+file)
		source += text + strings.ReplaceAll(text, "\n\t", "\n")
	}
	quoted := regexp.MustCompile("(?ms)^```(?:go\n|text\nlisten )(.*?)^```$")
	blocks := quoted.FindAllStringSubmatch(doctest.Read(t, guide), -1)
	if len(blocks) == 0 {
		t.Fatal("the guide quotes nothing")
	}
	for _, block := range blocks {
		if !strings.Contains(source, block[1]) {
			t.Errorf("the example does not have this:\n%s", block[1])
		}
	}
}

// freePorts returns different ports, on which nothing listens.
func freePorts(n int) (ports []string) {
	for range n {
		l := must.Get(net.Listen("tcp", "127.0.0.1:0"))
		defer l.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		ports = append(ports, port)
	}
	return ports
}

// readAndApprove does what the guide leaves to Ann. It also takes a backup that has her unspent yes.
const readAndApprove = `grantwire mcp pending --key ann.pem "$APPROVALS" > display
diff <(sed -n '/^├─/,/└/p' display | sed '/└/q') <(sed -n '/^├─/,/└/p' "$CLONE/docs/deploy.md")
grantwire mcp approve --key ann.pem "$APPROVALS" "$(awk '$2 == "digest" { print $3; exit }' display)"
pg_dump --clean -d "$DIRECT" > backup.sql`

// restore shows that the yes is back, and that the guide's command ends it.
const restore = `grep -F '"amount":250' report.txt
grep -F ann.pub report.txt
psql -Xq -v ON_ERROR_STOP=1 -1 -d "$DIRECT" -f backup.sql
approved() { grantwire mcp pending --json run/b.sock | jq '.approved | length'; }
[ "$(approved)" = 1 ]
grantwire mcp revoke-all run/a.sock
[ "$(approved)" = 0 ]
sleep 1 # a token's time of issue is in whole seconds
refund sam acme 250 | grep 'waiting for a person'`

func TestGuide(t *testing.T) {
	longtest.Skip(t)
	for _, name := range []string{"direct", "pooled"} {
		t.Run(name, func(t *testing.T) {
			direct := pgtest.URL(t)
			database := direct
			if name == "pooled" {
				database = pgtest.PgBouncer(t, direct)
			}
			p := freePorts(4)
			doctest.Page{
				Path: guide, Needs: []string{"node", "haproxy", "curl", "jq", "pg_dump"},
				Before: "export DIRECT='" + direct + "' DATABASE_URL='" + database + "'\n" +
					"sed 's/:8080/:" + p[0] + "/; s/:8081/:" + p[1] + "/; s/:8082/:" + p[2] + "/' " +
					`"$CLONE/grant/examples/refunds/haproxy.cfg" > haproxy.cfg` + "\n",
				Edits: []string{
					"8080", p[0], "8081", p[1], "8082", p[2], "9000", p[3],
					"EXAMPLE=$PWD", "EXAMPLE=$CLONE",
					"npm ci", "# .ci/run has done that:",
					`cd "$(mktemp -d)"`, "",
					`"$EXAMPLE/haproxy.cfg"`, "haproxy.cfg",
					`grantwire mcp approve --key ann.pem "$APPROVALS" "$DIGEST"`, readAndApprove,
					"grantwire mcp revoke-all run/a.sock", restore,
				},
			}.Run(t)
		})
	}
}
