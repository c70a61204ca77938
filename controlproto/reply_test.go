package controlproto_test

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

func listed(label string, live bool, second int) cp.GrantInfo {
	created := time.Date(2026, 1, 1, 0, 0, second, 999999999, time.UTC)
	return cp.GrantInfo{
		ID: cp.NewGrantID(), Label: cp.Text(label), Scopes: cp.ControlInterrupt.List(),
		CreatedAt: created, ExpiresAt: created.Add(time.Hour), Live: live, Revoked: false,
	}
}

func fullReply() cp.Reply { return cp.Reply{OK: true, Session: cp.NewSessionID(), PID: math.MaxInt32} }

func TestLongestListKeepsEveryLiveGrant(t *testing.T) {
	for _, label := range []string{
		strings.Repeat("<", 256), strings.Repeat(`"`, 256),
		strings.Repeat(`\`, 256), strings.Repeat("\u2028", 85) + `"`,
	} {
		reply := fullReply()
		for i := range 24 { // the 8 ended ones come first, newest first
			reply.Grants = append(reply.Grants, listed(label, i >= 8, 59-i))
		}
		line := must.Get(reply.Encode(cp.VerbList))
		got := must.Get(cp.DecodeReply(cp.VerbList, line)).Grants
		ended := len(got) - 16
		if len(line) > 16<<10 || ended < 0 || !reflect.DeepEqual(got[ended:], reply.Grants[8:]) {
			t.Fatalf("label of %.1q: %d bytes, %d grants", label, len(line), len(got))
		}
		if !reflect.DeepEqual(got[:ended], reply.Grants[:ended]) ||
			ended < 8 && len(line)+len(line)/len(got) <= 16<<10 {
			t.Errorf("label of %.1q: kept the wrong %d ended grants", label, ended)
		}
	}
}

func TestListLimitIsExact(t *testing.T) {
	for _, live := range []bool{false, true} {
		reply := cp.Reply{OK: true, Grants: []cp.GrantInfo{listed("", live, 0)}}
		room := 16<<10 - len(must.Get(reply.Encode(cp.VerbList)))
		reply.Grants[0].Label = cp.Text(strings.Repeat("x", room))
		if line := must.Get(reply.Encode(cp.VerbList)); len(must.Get(cp.DecodeReply(cp.VerbList, line)).Grants) != 1 {
			t.Error("a grant that just fits was left out")
		}
		reply.Grants[0].Label += "x"
		line, err := reply.Encode(cp.VerbList)
		if live && !errors.Is(err, cp.ErrTooLarge) || !live && string(line) != `{"ok":true}`+"\n" {
			t.Errorf("live %t, one byte over: got %.20q, %v", live, line, err)
		}
	}
}

func TestLongestRotateReplyFits(t *testing.T) {
	for _, password := range []string{
		strings.Repeat("<", 1024), strings.Repeat(`"`, 1024), strings.Repeat("\u2029", 341) + `\`,
	} {
		reply := fullReply()
		reply.Password, reply.ShareURL = must.Get(cp.ParsePassword(password)), cp.Text(strings.Repeat("&", 1900))
		line := must.Get(reply.Encode(cp.VerbRotate))
		got := must.Get(cp.DecodeReply(cp.VerbRotate, line))
		if len(line) > 4<<10 || got.Password.Reveal() != password || got.ShareURL != reply.ShareURL {
			t.Errorf("password of %.1q: %d bytes, %+v", password, len(line), got)
		}
	}
}

func TestAnyErrorTextFits(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("\x00", 1<<20):  strings.Repeat("\x00", 512),
		"x" + strings.Repeat("é", 256): "x" + strings.Repeat("é", 255) + "?",
	} {
		line := must.Get(cp.Refusal(errors.New(text)).Encode(cp.VerbPing))
		if got := must.Get(cp.DecodeReply(cp.VerbPing, line)); got.OK || string(got.Error) != want {
			t.Errorf("got %.40q", line)
		}
	}
}

func TestSecretsStayWithTheirVerb(t *testing.T) {
	reply := cp.Reply{OK: true, Bearer: must.Get(cp.ParseBearer("b")), Password: must.Get(cp.ParsePassword("p"))}
	for verb, want := range map[cp.Verb]string{
		cp.VerbGrant:  `{"ok":true,"bearer":"b"}`,
		cp.VerbRotate: `{"ok":true,"password":"p"}`, cp.VerbList: `{"ok":true}`,
	} {
		if got := must.Get(reply.Encode(verb)); string(got) != want+"\n" {
			t.Errorf("%s: got %s", verb, got)
		}
	}
	reply.OK = false
	if got := must.Get(reply.Encode(cp.VerbGrant)); string(got) != `{"ok":false}`+"\n" {
		t.Errorf("a refusal is %s", got)
	}
}

func TestEncodeRefusals(t *testing.T) {
	must.Be(t, must.Err(cp.Reply{OK: true}.Encode(cp.VerbPing)), cp.ErrMalformed)
	must.Be(t, must.Err(cp.Reply{OK: true}.Encode(cp.VerbGrant)), cp.ErrMalformed)
	must.Be(t, must.Err(cp.Reply{PID: -1}.Encode(cp.VerbStop)), cp.ErrMalformed)
	must.Be(t, must.Err(cp.Reply{OK: true, ShareURL: "\xff"}.Encode(cp.VerbRotate)), cp.ErrMalformed)
	id, far := cp.NewGrantID(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, g := range []cp.GrantInfo{
		{}, {ID: id, Label: "\xff"}, {ID: id, Scopes: []cp.Scope{"\xff"}},
		{ID: id, CreatedAt: far}, {ID: id, ExpiresAt: far},
	} {
		must.Be(t, must.Err(cp.Reply{OK: true, Grants: []cp.GrantInfo{g}}.Encode(cp.VerbList)), cp.ErrMalformed)
	}
	must.Get(cp.ParseBearer("!" + strings.Repeat("~", 8191)))
	for _, bad := range []string{"", "a b", "\x7f", strings.Repeat("x", 8193)} {
		must.Be(t, must.Err(cp.ParseBearer(bad)), cp.ErrMalformed)
	}
}

func TestDecodeReplyOfAPeer(t *testing.T) {
	got := must.Get(cp.DecodeReply(cp.VerbList,
		[]byte(`{"OK":false, "new":{"ok":[1e999]},"ok":true,"id":"","error":null,"grants":[{"grant_id":"`+
			someID+`","label":"\u003c\u001b","scopes":["input"],"created_at":"2026-01-01T00:00:00Z","expires_at":"2026-01-01T01:00:00\u002b01:00","revoked":true}]}`+"\r\n")))
	g := got.Grants[0]
	if !got.OK || g.ID.String() != someID || g.Label != "<\x1b" ||
		g.Scopes[0] != cp.ScopeInput || !g.Revoked || g.Live ||
		!g.ExpiresAt.Equal(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)) {
		t.Errorf("got %+v", got)
	}
}

func TestDecodeReplyRefusals(t *testing.T) {
	for _, line := range []string{
		``, `[]`, `{}`, `{"OK":true}`, `{"ok":null}`, `{"ok":1}`, `{"ok":false,"ok":true}`, `{"ok":true}{}`,
		`{"ok":true,"id":"short"}`, `{"ok":true,"pid":-1}`, `{"ok":true,"pid":1.5}`, `{"ok":false,"error":"\ud800"}`,
		`{"\ud800":1,"ok":true}`, `{"ok":true,"\ud800,":":x"}`, // the rest of this key could pass for the next member
		"{\"ok\":true,\"x\":\"\xff\"}", `{"ok":true,"grants":[null]}`, `{"ok":true,"grants":[{}]}`,
		`{"ok":true,"grants":[{"grant_id":"` + someID + `","created_at":"2026-01-01T00:00:00Z"}]}`,
		`{"ok":true,"grants":[{"grant_id":"` + someID + `","expires_at":"2026-01-01T00:00:00Z"}]}`,
	} {
		if _, err := cp.DecodeReply(cp.VerbList, []byte(line+"\n")); !errors.Is(err, cp.ErrMalformed) {
			t.Errorf("%q: got %v", line, err)
		}
	}
	must.Be(t, must.Err(cp.DecodeReply(cp.VerbGrant, []byte(`{"ok":true}`+"\n"))), cp.ErrMalformed)
	padded := func(size int) []byte { return []byte(`{"ok":true}` + strings.Repeat(" ", size-12) + "\n") }
	for verb, limit := range map[cp.Verb]int{cp.VerbStop: 4 << 10, cp.VerbRevoke: 16 << 10} {
		must.Get(cp.DecodeReply(verb, padded(limit)))
		must.Be(t, must.Err(cp.DecodeReply(verb, padded(limit+1))), cp.ErrTooLarge)
	}
}
