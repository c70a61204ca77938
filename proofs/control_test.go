package proofs_test

import (
	"encoding/base64"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/fuzz/freetext"
)

func b64(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) }

func drawScopes(t *rapid.T) string {
	name := rapid.SampledFrom([]string{"observe", "input", "interrupt", "control", ""})
	names := rapid.SliceOfN(name, 1, 4).Draw(t, "scopes")
	long := strings.Repeat("observe,", 13) + oneOf(t, "input,input,input,input",
		"observe,input,interrupt", "input,interrupt,interrupt", "input,input,input,observe")
	return oneOf(t, "observe", "control", "controlInterrupt",
		"observe,"+strings.Join(names, ","), mostly(t, long, "Observe", names[0]))
}

func drawNumber(t *rapid.T, usual ...string) string {
	return mostly(t, oneOf(t, usual...), freetext.Number().Draw(t, "number"),
		"0"+usual[0], "", "65536", "9223372036854775808")
}

func drawTTL(t *rapid.T) string { return drawNumber(t, "900", "0", "9223372036854775807") }

func drawID(t *rapid.T, length int) string {
	return maybeEdit(t, strings.Repeat(oneOf(t, "aZ", "09", "_-", "zA"), length/2))
}

func drawLine(t *rapid.T) string {
	label, scopes, ttl := drawText(t, 0, 256), drawScopes(t), drawTTL(t)
	var line string
	switch oneOf(t, "v2", "legacy", "v2", "resize", "rotate", "revoke", "bare") {
	case "v2":
		line = "mcp grant-v2 " + b64(spellObject(t, 1536/4*3,
			[2]string{"label", spellString(t, label)},
			[2]string{"scopes", spellString(t, scopes)}, [2]string{"ttl", ttl}))
	case "legacy":
		line = "mcp grant " + mostly(t, label, "a"+freetext.Space().Draw(t, "space")+"b") +
			" " + scopes + oneOf(t, " "+ttl, "")
	case "resize":
		line = " " + drawNumber(t, "80", "0", "65535") + " " + drawNumber(t, "24", "0", "65535")
		line = "resize " + strings.Repeat("0", max(0, oneOf(t, 0, 2046, 2047, 2048)-len("resize"+line))) + line[1:]
	case "rotate":
		line = "rotate " + b64(drawText(t, 1, 1024))
	case "revoke":
		line = "mcp revoke " + drawID(t, 22)
	default:
		line = oneOf(t, "ping", "stop", "attach", "mcp list", "mcp revoke-all", "mcp", "list", "mcp ping")
	}
	return maybeEdit(t, line+mostly(t, oneOf(t, "\n", "\r\n"), "", "\r\r\n", " \n", "\n\n", "\nping\n"))
}

func TestRequests(t *testing.T) {
	ours := startGo(t)
	generated(t, 30, func(t *rapid.T, c comparison) {
		check := func(op string, in object) { c.same(t, op, in, ours(op, in)) }
		check(oneOf(t, "control.decode", "control.decode-no-legacy"), object{"wire": drawLine(t)})
		check("grant.encode", object{"label": drawText(t, 0, 256), "scopes": drawScopes(t), "ttl": drawTTL(t)})
		check("control.encode", oneOf(t,
			object{"verb": "rotate", "password": drawText(t, 1, 1024)},
			object{"verb": "revoke", "grant_id": drawID(t, 22)},
			object{"verb": "resize", "cols": drawNumber(t, "80", "65535"), "rows": drawNumber(t, "0", "65535")},
			object{"verb": oneOf(t, "ping", "stop", "attach", "list", "revoke-all", "grant", "Ping")}))
	})
}

func drawListed(t *rapid.T) object {
	first := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	last := time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC).Unix()
	return object{
		"grant_id": drawID(t, 22), "label": drawText(t, 0, oneOf(t, 8, 4000)),
		"scopes":     []string{"observe", "é\n"}[:oneOf(t, 1, 0, 2)],
		"created_at": oneOf[int64](t, 0, 1, 951782400), "revoked": oneIn(t, 2), "live": oneIn(t, 2),
		"expires_at": mostly(t, rapid.Int64Range(first, last).Draw(t, "time"),
			first, last, first-1, last+1, math.MaxInt64),
	}
}

func TestReplies(t *testing.T) {
	ours := startGo(t)
	generated(t, 10, func(t *rapid.T, c comparison) {
		verb := oneOf(t, "list", "list", "ping", "grant", "rotate", "stop", "revoke")
		in := object{
			"verb": verb, "ok": !oneIn(t, 5),
			"pid": mostly(t, oneOf[int64](t, 0, 7, math.MaxInt32), -1, math.MaxInt32+1),
		}
		maps.Copy(in, map[string]object{
			"ping":   {"id": drawID(t, 32)},
			"grant":  {"bearer": maybeEdit(t, strings.Repeat("!~", oneOf(t, 4, 4096)))},
			"rotate": {"password": drawText(t, 1, 1024), "share_url": drawText(t, 0, 1900)},
			"list":   {"grants": rapid.SliceOfN(rapid.Custom(drawListed), 0, 6).Draw(t, "grants")},
		}[verb])
		in["error"] = maybeEdit(t, oneOf(t, "", "x")+drawText(t, 0, 512))
		out := ours("reply.encode", in)
		if c.same(t, "reply.encode", in, out); out != nil {
			for _, wire := range []string{out.text("wire"), edit(t, out.text("wire"))} {
				in = object{"verb": mostly(t, verb, "ping", "grant", "stop"), "wire": wire}
				c.same(t, "reply.decode", in, ours("reply.decode", in))
			}
		}
	})
}

func TestTimes(t *testing.T) {
	ours := startGo(t)
	generated(t, 10, func(t *rapid.T, c comparison) {
		when := oneOf(t, "2024", "2023", "0000", "1900", "2000", "9999") +
			"-" + mostly(t, oneOf(t, "02", "01", "04", "12"), "00", "13") +
			"-" + oneOf(t, "01", "28", "29", "30", "31") +
			mostly(t, oneOf(t, "T00:00:00", "T23:59:59"), "T0:00:00", "T24:00:00", "T00:60:00", "T00:00:60", "t00:00:00") +
			mostly(t, oneOf(t, "", ".5", ".9999999999"), ",5", ".") + mostly(t,
			oneOf(t, "Z", "+23:59", "-01:30"), "z", "", "+24:00", "-00:60")
		in := object{"verb": "list", "wire": `{"ok":true,"grants":[{"grant_id":"` + strings.Repeat("a", 22) +
			`","created_at":"1970-01-01T00:00:00Z","expires_at":"` + maybeEdit(t, when) + "\"}]}\n"}
		c.same(t, "reply.decode", in, ours("reply.decode", in))
	})
}
