package fuzz

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/internal/model"
)

var verbs = []controlproto.Verb{
	controlproto.VerbGrant, controlproto.VerbRotate, controlproto.VerbRevoke,
	controlproto.VerbResize, controlproto.VerbList,
	controlproto.VerbRevokeAll, controlproto.VerbAttach, controlproto.VerbStop, controlproto.VerbPing,
}

const (
	sessionID = "0123456789abcdefghijklmnopqrstuv"
	grantID   = "0123456789abcdefghijkl"

	// answer is what the host gives for any verb that has a result.
	answer = `a"n\swer`
)

// A host records what its handlers are asked to do.
type host struct{ calls []model.Request }

func (h *host) saw(r controlproto.Request) error {
	h.calls = append(h.calls, plainRequest(r))
	return nil
}

func (h *host) sawVerb(verb controlproto.Verb) error {
	return h.saw(must.Get(controlproto.NewRequest(verb)))
}

func (h *host) Mint(_ context.Context, g controlproto.Grant) (controlproto.GrantID, controlproto.Bearer, error) {
	return must.Get(controlproto.ParseGrantID(grantID)),
		must.Get(controlproto.ParseBearer(answer)), h.saw(must.Get(controlproto.NewGrant(g)))
}

func (h *host) List(context.Context) ([]controlproto.GrantInfo, error) {
	return []controlproto.GrantInfo{{ID: must.Get(controlproto.ParseGrantID(grantID)), Label: answer}},
		h.sawVerb(controlproto.VerbList)
}

func (h *host) Revoke(_ context.Context, id controlproto.GrantID) error {
	return h.saw(must.Get(controlproto.NewRevoke(id)))
}

func (h *host) RevokeAll(context.Context) error { return h.sawVerb(controlproto.VerbRevokeAll) }

// serve runs the real server on one connection, and returns what it wrote.
func (h *host) serve(reads []string) string {
	server := controlproto.Server{
		Session: must.Get(controlproto.ParseSessionID(sessionID)),
		Decoder: controlproto.Decoder{LegacyGrant: true},
		Grants:  h,
		Stop:    func(context.Context) error { return h.sawVerb(controlproto.VerbStop) },
		Resize:  func(_ context.Context, size controlproto.Size) error { return h.saw(controlproto.NewResize(size)) },
		Rotate: func(_ context.Context, p controlproto.Password) (controlproto.Text, error) {
			return answer, h.saw(must.Get(controlproto.NewRotate(p)))
		},
		Attach: func(_ context.Context, accept func() (net.Conn, error)) error {
			must.Get(io.WriteString(must.Get(accept()), answer))
			return h.sawVerb(controlproto.VerbAttach)
		},
	}
	conn := &scriptedConn{reads: reads}
	if err := server.Serve(context.Background(), listenOnce(conn)); !errors.Is(err, net.ErrClosed) {
		panic(err)
	}
	return strings.Join(conn.writes, "")
}

// An exchange is one call by the real client, and what happens to its bytes.
type exchange struct {
	Verb               controlproto.Verb
	Text, Scopes, TTL  string // Text is the label, the password or the id
	Cols, Rows         uint16
	LostOut, LostReply uint16 // how many bytes go missing at the end
	Pieces             []byte
}

// asked returns what the exchange means, if its values are valid.
func (x exchange) asked() (model.Request, bool) {
	r := model.Request{Verb: string(x.Verb)}
	switch x.Verb {
	case controlproto.VerbGrant:
		return model.Grant(x.Text, x.Scopes, x.TTL)
	case controlproto.VerbRotate:
		r.Password = x.Text
		return r, model.IsText(x.Text, 1, 1024)
	case controlproto.VerbRevoke:
		r.GrantID = x.Text
		return r, model.GrantID.MatchString(x.Text)
	case controlproto.VerbResize:
		r.Cols, r.Rows = int64(x.Cols), int64(x.Rows)
	}
	return r, true
}

// call reports whether the host's answer came back. It ignores the errors of
// ParsePassword and ParseGrantID, as a careless caller might.
func (x exchange) call(c controlproto.Client) (answered bool, err error) {
	ctx := context.Background()
	switch x.Verb {
	case controlproto.VerbGrant:
		grant, err := parseGrant(x.Text, x.Scopes, x.TTL)
		if err != nil {
			return false, err
		}
		bearer, err := c.Grant(ctx, grant)
		return bearer.Reveal() == answer, err
	case controlproto.VerbRotate:
		password, _ := controlproto.ParsePassword(x.Text)
		url, err := c.Rotate(ctx, password)
		return url == answer, err
	case controlproto.VerbRevoke:
		id, _ := controlproto.ParseGrantID(x.Text)
		return true, c.Revoke(ctx, id)
	case controlproto.VerbResize:
		return true, c.Resize(ctx, controlproto.Size{Cols: x.Cols, Rows: x.Rows})
	case controlproto.VerbList:
		list, err := c.List(ctx)
		return len(list) == 1 && list[0].Label == answer, err
	case controlproto.VerbRevokeAll:
		return true, c.RevokeAll(ctx)
	case controlproto.VerbStop:
		return true, c.Stop(ctx)
	case controlproto.VerbAttach:
		conn, err := c.Attach(ctx)
		return err == nil && string(must.Get(io.ReadAll(conn))) == answer, err
	}
	session, _, err := c.Ping(ctx)
	return session.String() == sessionID, err
}

func checkExchange(t rapid.TB, x exchange) {
	var h host
	conn := new(scriptedConn)
	conn.onWrite = func(line string) {
		reply := h.serve(split(line[:max(0, len(line)-int(x.LostOut))], x.Pieces))
		if x.LostReply > 0 {
			reply = reply[:max(0, strings.Index(reply, "\n")+1-int(x.LostReply))]
		}
		conn.reads = split(reply, x.Pieces)
	}
	answered, err := x.call(controlproto.Client{Dial: func(context.Context) (net.Conn, error) { return conn, nil }})

	asked, valid := x.asked()
	var writes []string
	var calls []model.Request
	if valid {
		writes = []string{asked.Encode()}
	}
	if valid && x.LostOut == 0 && x.Verb != controlproto.VerbPing {
		calls = []model.Request{asked}
	}
	same(t, "the client's writes", conn.writes, writes)
	same(t, "what the host did", h.calls, calls)
	whole := valid && x.LostOut == 0 && x.LostReply == 0
	if (err == nil) != whole || whole && !answered {
		t.Fatalf("%+v: the client got the answer: %t, and the error: %v", x, answered, err)
	}
}

func FuzzExchange(f *testing.F) {
	for _, in := range inputs(f, "grant.encode") {
		f.Add(byte(0), in.Text("label"), in.Text("scopes"), in.Text("ttl"),
			uint16(0), uint16(0), uint16(0), uint16(0), []byte{4, 1})
	}
	for verb := range byte(9) {
		f.Add(verb, grantID, "observe", "1", uint16(80), uint16(24), uint16(0), uint16(0), []byte{})
	}
	f.Fuzz(func(t *testing.T, verb byte, text, scopes, ttl string, cols, rows, lostOut, lostReply uint16, pieces []byte) {
		checkExchange(t, exchange{
			verbs[int(verb)%len(verbs)], text, scopes, ttl, cols, rows, lostOut, lostReply, pieces,
		})
	})
}

func TestExchange(t *testing.T) {
	property(t, 10, func(t *rapid.T) {
		x := exchange{
			Verb: pick(t, "verb", verbs...), Text: text(t, "text", pick(t, "limit", 256, 1024)),
			Scopes: preset(t), TTL: numeral(t, "ttl"),
			Cols: rapid.Uint16().Draw(t, "cols"), Rows: rapid.Uint16().Draw(t, "rows"),
			Pieces: rapid.SliceOf(rapid.Byte()).Draw(t, "pieces"),
		}
		if x.Verb == controlproto.VerbRevoke {
			x.Text = maybeSpoil(t, grantID)
		}
		if rarely(t, "cut the request") {
			x.LostOut = rapid.Uint16Range(1, 1500).Draw(t, "lost")
		} else if rarely(t, "cut the reply") {
			x.LostReply = rapid.Uint16Range(1, 200).Draw(t, "lost")
		}
		checkExchange(t, x)
	})
}

// Some prefixes would be requests if the LF were not required: "mcp revoke" and
// "resize 80 2" among them.
func TestEveryCutAndSplit(t *testing.T) {
	for _, verb := range verbs {
		t.Run(fmt.Sprint(verb), func(t *testing.T) {
			for n := range byte(130) {
				x := exchange{Verb: verb, Text: grantID, Scopes: "observe", TTL: "900", Cols: 80, Rows: 24}
				cutOut, cutReply, inTwo := x, x, x
				cutOut.LostOut, cutReply.LostReply, inTwo.Pieces = uint16(n), uint16(n), []byte{n}
				checkExchange(t, cutOut)
				checkExchange(t, cutReply)
				checkExchange(t, inTwo)
			}
		})
	}
}
