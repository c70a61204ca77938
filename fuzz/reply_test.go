package fuzz

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

func convert[To, From ~string](from []From) (to []To) {
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

func plainReply(r controlproto.Reply) model.Reply {
	plain := model.Reply{
		OK: r.OK, ID: r.Session.String(), PID: int64(r.PID), Error: string(r.Error),
		Bearer: r.Bearer.Reveal(), ShareURL: string(r.ShareURL), Password: r.Password.Reveal(),
	}
	for _, g := range r.Grants {
		plain.Grants = append(plain.Grants, model.Listed{
			ID: g.ID.String(), Label: string(g.Label), Scopes: convert[string](g.Scopes),
			Created: g.CreatedAt, Expires: g.ExpiresAt, Revoked: g.Revoked, Live: g.Live,
		})
	}
	return plain
}

func checkReplyDecode(t rapid.TB, verb controlproto.Verb, wire string) {
	want, ok := model.DecodeReply(string(verb), wire)
	got, err := controlproto.DecodeReply(verb, []byte(wire))
	if agree(t, wire, err, ok, controlClasses) {
		same(t, "the reply", plainReply(got), want)
		checkReplyEncode(t, verb, got, want)
	}
}

// checkReplyEncode takes a reply, and the part of it that belongs to the verb.
func checkReplyEncode(t rapid.TB, verb controlproto.Verb, reply controlproto.Reply, want model.Reply) {
	want.Error = strings.ToValidUTF8(want.Error[:min(len(want.Error), 512)], "?")
	ok := !slices.ContainsFunc(want.Grants, func(g model.Listed) bool {
		created, expires := g.Created.UTC().Year(), g.Expires.UTC().Year()
		return min(created, expires) < 0 || max(created, expires) > 9999
	})
	want, fits := want.Fit(string(verb))
	wire, err := reply.Encode(verb)
	if agree(t, string(verb), err, ok && fits, controlClasses) {
		same(t, "the reply's line", string(wire), want.Encode())
		same(t, "what the client sees", plainReply(must.Get(controlproto.DecodeReply(verb, wire))), want)
	}
}

func FuzzReply(f *testing.F) {
	for _, in := range inputs(f, "reply.decode") {
		f.Add(in.Text("verb"), in.Text("wire"))
	}
	f.Fuzz(func(t *testing.T, verb, wire string) { checkReplyDecode(t, controlproto.Verb(verb), wire) })
}

func listedJSON(t *rapid.T) string {
	return jsonObject(t, member{"grant_id", `"` + grantID + `"`}, member{"label", jsonString(t, text(t, "label", 256))},
		member{"scopes", "[" + jsonString(t, preset(t)) + "]"}, member{"revoked", "false"}, member{"live", "true"},
		member{"created_at", jsonString(t, "2026-01-02T03:04:05.5+01:00")}, member{
			"expires_at", `"` + maybeSpoil(t, "2026-01-02T04:04:05Z") + `"`,
		})
}

func replyJSON(t *rapid.T, verb controlproto.Verb) string {
	members := []member{{"ok", fmt.Sprint(!rarely(t, "refusal"))}, {"id", `"` + maybeSpoil(t, sessionID) + `"`}}
	if rarely(t, "pid") {
		members = append(members, member{"pid", numeral(t, "pid")})
	}
	members = append(members,
		member{pick(t, "key", "error", "share_url", "password", "later"), jsonString(t, text(t, "text", 1024))})
	if verb == controlproto.VerbGrant || rarely(t, "stray bearer") {
		bearer := pad("!~", "x", pick(t, "length", 2, 8192, 8193))
		members = append(members, member{"bearer", model.Quote(maybeSpoil(t, bearer))})
	}
	if verb == controlproto.VerbList || rarely(t, "stray list") {
		members = append(members, member{
			"grants", "[" + strings.Join(rapid.SliceOfN(rapid.Custom(listedJSON), 0, 2).Draw(t, "grants"), ",") + "]",
		})
	}
	return jsonObject(t, members...)
}

func TestReplyDecode(t *testing.T) {
	property(t, 15, func(t *rapid.T) {
		verb := pick(t, "verb", verbs...)
		line := replyJSON(t, verb)
		if rarely(t, "space up to the limit") {
			line = pad(line, " ", model.MaxReply(string(verb))-pick(t, "under", 1, 0))
		}
		checkReplyDecode(t, verb, line+"\n")
	})
}

// The reply around the entry is clean, so that no other fault hides the entry's.
func TestListEntryDecode(t *testing.T) {
	property(t, 15, func(t *rapid.T) {
		entry := strings.ReplaceAll(listedJSON(t), "\n", " ")
		checkReplyDecode(t, controlproto.VerbList, `{"ok":true,"grants":[`+entry+"]}\n")
	})
}

// Every field is set, whatever the verb, so that one which leaks shows.
func TestReplyEncode(t *testing.T) {
	property(t, 5, func(t *rapid.T) {
		verb := pick(t, "verb", verbs...)
		reply := controlproto.Reply{
			OK: !rarely(t, "refusal"), Error: controlproto.Text(text(t, "error", 512)),
			Session: must.Get(controlproto.ParseSessionID(sessionID)), PID: pick(t, "pid", 0, 1, 1<<31-1),
			Bearer:   must.Get(controlproto.ParseBearer(pad("", `"`, pick(t, "bearer", 1, 8000, 8192)))),
			ShareURL: controlproto.Text(validText(t, "share URL", 1900)),
			Password: must.Get(controlproto.ParsePassword(validText(t, "password", 1024))),
			Grants:   []controlproto.GrantInfo{drawListed(t)},
		}
		all := plainReply(reply)
		want := model.Reply{OK: all.OK, ID: all.ID, PID: all.PID}
		switch {
		case !all.OK:
			want.Error = all.Error
		case verb == controlproto.VerbGrant:
			want.Bearer = all.Bearer
		case verb == controlproto.VerbRotate:
			want.ShareURL, want.Password = all.ShareURL, all.Password
		case verb == controlproto.VerbList:
			want.Grants = all.Grants
		}
		checkReplyEncode(t, verb, reply, want)
	})
}

func drawListed(t *rapid.T) controlproto.GrantInfo {
	created := time.Unix(rapid.Int64Range(0, 3).Draw(t, "created"), 0).In(time.FixedZone("", 3600))
	return controlproto.GrantInfo{
		ID:        must.Get(controlproto.ParseGrantID(model.URL(bytesOf(t, "id", 16)))),
		Label:     controlproto.Text(strings.ToValidUTF8(text(t, "label", 256), "")),
		Scopes:    must.Get(controlproto.ParseScopes(preset(t))).List(),
		CreatedAt: created, ExpiresAt: created.Add(time.Hour),
		Revoked: rapid.Bool().Draw(t, "revoked"), Live: rapid.Bool().Draw(t, "live"),
	}
}

// One label is stretched until the list, or what is left of it without its
// last few dead grants, is within a byte of the limit.
func TestListTrimming(t *testing.T) {
	property(t, 1, func(t *rapid.T) {
		reply := controlproto.Reply{OK: true, Grants: rapid.SliceOfN(rapid.Custom(drawListed), 1, 8).Draw(t, "grants")}
		long := &reply.Grants[rapid.IntRange(0, len(reply.Grants)-1).Draw(t, "stretched")]
		room := model.MaxReply("list") - len(plainReply(reply).Encode())
		long.Label += controlproto.Text(pad("", "<", room+pick(t, "over", 1, 0, 400, 2000)))
		checkReplyEncode(t, controlproto.VerbList, reply, plainReply(reply))
		if fitted, ok := plainReply(reply).Fit("list"); ok {
			room = model.MaxReply("list") - len(fitted.Encode())
			long.Label += controlproto.Text(pad("", "<", room+pick(t, "over again", 0, 1)))
			checkReplyEncode(t, controlproto.VerbList, reply, plainReply(reply))
		}
	})
}
