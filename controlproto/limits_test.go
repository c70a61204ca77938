package controlproto_test

import (
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	cp "github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

func TestBrokenLineIsRefusedForTheRightCause(t *testing.T) {
	for _, c := range []struct {
		data  string
		class error
		cause string
	}{
		{strings.Repeat("x", 2047), cp.ErrMalformed, "lacks its LF"},
		{strings.Repeat("x", 2048), cp.ErrTooLarge, "over 2048 bytes"},
		{"\n", cp.ErrMalformed, "empty field"},
		{"\n" + strings.Repeat("x", 2048), cp.ErrMalformed, "nothing may follow"},
	} {
		_, err := cp.Decoder{}.Decode([]byte(c.data))
		if must.Be(t, err, c.class); err != nil && !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.8q, of %d bytes: got %q, want %q", c.data, len(c.data), err, c.cause)
		}
	}
}

func TestReadStopsAtTheLimit(t *testing.T) {
	full := strings.Repeat("x", 2048)
	must.Be(t, must.Err(cp.Decoder{}.Read(&faultyConn{Reader: iotest.DataErrReader(strings.NewReader(full))})),
		cp.ErrTooLarge)
	later := strings.NewReader("x")
	must.Be(t, must.Err(cp.Decoder{}.Read(&faultyConn{Reader: io.MultiReader(strings.NewReader(full), later)})),
		cp.ErrTooLarge)
	if later.Len() == 0 {
		t.Error("it waited for more")
	}
}

func TestPIDFitsIn32Bits(t *testing.T) {
	pid := math.MaxInt32
	must.Be(t, must.Err(cp.Reply{PID: pid + 1}.Encode(cp.VerbStop)), cp.ErrMalformed)
	wantText(t, must.Err(cp.DecodeReply(cp.VerbStop, []byte(`{"ok":true,"pid":4294967297}`+"\n"))), "invalid pid")
}

// A long value is cut before it is parsed. What is left must not pass for it.
func TestValueCutAtItsLimitIsRefused(t *testing.T) {
	longest := "observe" + strings.Repeat(",input", 20)
	must.Get(cp.ParseScopes(longest))
	must.Be(t, must.Err(cp.ParseScopes(longest+",interrupt")), cp.ErrBadScopes)

	var ttl cp.TTL
	digits := strings.Repeat("0", 2045) + "900"
	if err := ttl.UnmarshalText([]byte(digits)); err != nil || ttl.Seconds() != 900 {
		t.Errorf("2048 digits gave %v, %v", ttl, err)
	}
	must.Be(t, ttl.UnmarshalText([]byte("0"+digits)), cp.ErrBadTTL)
}

func TestEmojiBlocksEndWhereTheyShould(t *testing.T) {
	for _, block := range [][2]rune{{0x2190, 0x27bf}, {0x2b00, 0x2bff}, {0x1f000, 0x1faff}} {
		for r, isEmoji := range map[rune]bool{
			block[0] - 1: false, block[0]: true, block[1]: true, block[1] + 1: false,
		} {
			text := string(r) + "\ufe0f"
			if shown := cp.Text(text).String(); (shown == text) != isEmoji {
				t.Errorf("%+q shows as %+q", text, shown)
			}
		}
	}
}
