//go:build linux || darwin

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

func TestHostHidesThePastAndBearers(t *testing.T) {
	t.Parallel()
	h := startRig(t, inputBash...)
	control := h.mint(controlproto.Control)
	h.call(control, "shell_send", rigLine(`echo PAST; printf '\033[H\033[2J'; echo present=$((40+2))`))
	h.await(control, "present=42")
	observer := h.mint(controlproto.Observe)
	h.call(control, "shell_send", rigLine("echo "+strings.Repeat(".", 50)+control+" later=$((40+2))"))
	seen := h.await(observer, "later=42") + h.call(observer, "shell_screen", "{}").Text
	if strings.Contains(seen, "PAST") || strings.Contains(seen, control[3:11]) ||
		strings.Contains(seen, control[47:]) || !strings.Contains(seen, "present=42") {
		t.Error(seen)
	}
}

func TestHostInterrupts(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--allow-input", "--", "sh", "-c",
		`trap 'echo caught' INT; echo ready; while :; do sleep 0.05; done`)
	bearer := h.mint(controlproto.ControlInterrupt)
	operation := `{"operation_id":"00000000-0000-4000-8000-000000000000"}`
	h.await(bearer, "ready")
	if got := h.call(h.mint(controlproto.Control), "shell_interrupt", operation); got.Code != 403 {
		t.Errorf("without the scope: %s", got.Body)
	}
	for range 2 {
		if got := h.call(bearer, "shell_interrupt", operation); got.Status != "delivered" {
			t.Error(got.Body)
		}
		h.await(bearer, "caught")
	}
	h.call(bearer, "shell_send", rigLine("end"))
	if got := h.await(bearer, "end"); strings.Count(got, "^C") != 1 {
		t.Error(got)
	}
}

func TestHostKeepsTheLastOutput(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--allow-input", "--", "sh", "-c", `read x; seq 20000; exit 3`)
	bearer := h.mint(controlproto.Control)
	h.call(bearer, "shell_send", rigLine("go"))
	if got := h.call(bearer, "shell_wait", `{"contains":"never","cursor":0}`); got.Outcome != "exited" {
		t.Fatal(got.Body)
	}
	var page rigResult
	for page.More = true; page.More; {
		page = h.call(bearer, "shell_output", fmt.Sprintf(`{"cursor":%d}`, page.Cursor))
	}
	if !strings.HasSuffix(page.Text, "\n20000\n") || h.exit() != 3 {
		t.Errorf("%.200s", page.Body)
	}
}

func TestHostMakesItsSocketAgain(t *testing.T) {
	t.Parallel()
	h := startRig(t, "cat")
	bearer := h.mint(controlproto.Observe)
	must.Succeed(t, os.Remove(h.Socket))
	for start := time.Now(); h.control.RevokeAll(t.Context()) != nil && time.Since(start) < time.Minute; {
		time.Sleep(50 * time.Millisecond)
	}
	if got := h.call(bearer, "shell_status", "{}"); got.Code != 401 {
		t.Error(got.Body)
	}
}

func TestHostEndsWhenItsSocketIsTaken(t *testing.T) {
	t.Parallel()
	h := startRig(t, "cat")
	h.mint(controlproto.Observe)
	other, err := controlproto.Listen(h.Socket + "2")
	must.Succeed(t, err)
	defer other.Close()
	must.Succeed(t, os.Rename(h.Socket+"2", h.Socket))
	if status := h.exit(); status != 1 {
		t.Errorf("status %d", status)
	}
}

func TestCtrlDNeedsTheInterruptScope(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--allow-input", "--", "sh", "-c", `echo "got $(wc -c)."; exec sleep 600`)
	send := `{"text":"a","keys":["enter","ctrl_d"],"operation_id":"00000000-0000-4000-8000-000000000000"}`
	if got := h.call(h.mint(controlproto.Control), "shell_send", send); !strings.Contains(got.Body, "scope interrupt") {
		t.Errorf("without the scope: %s", got.Body)
	}
	bearer := h.mint(controlproto.ControlInterrupt)
	h.call(bearer, "shell_send", send)
	h.await(bearer, "2.")
}

func TestControlGrantEndsTheInputOfAJob(t *testing.T) {
	t.Parallel()
	h := startRig(t, "--allow-input", "--", "bash", "--norc", "-i")
	bearer := h.mint(controlproto.Control)
	const id = `"operation_id":"00000000-0000-4000-8000-00000000000`
	h.call(bearer, "shell_send", `{"text":"sh -c 'echo $((6*7)); wc -c'","enter":true,`+id+`1"}`)
	h.await(bearer, "42")
	got := h.call(bearer, "shell_send", `{"text":"abcdefgh","keys":["enter","ctrl_d"],`+id+`2"}`)
	if got.Status != "delivered" {
		t.Fatal(got.Body)
	}
	h.await(bearer, "abcdefgh\n9")
}

func TestRepeatedOperationIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	d := desk{TB: t, binary: buildGrantwire(t)}
	h := startAskingRig(t, "--hold", "1s")
	bearer := h.mint(controlproto.Control)
	send := func(text string) rigResult {
		return h.call(bearer, "shell_send", `{"text":"`+text+`","operation_id":"00000000-0000-4000-8000-000000000000"}`)
	}
	send("once") // which is told to repeat the call
	d.run("shell_send", "approve", h.Socket, d.awaitPending(h).Digest)
	for repeat := range 3 {
		if got := send("once"); got.Status != "delivered" {
			t.Fatalf("repeat %d: %s", repeat, got.Body)
		}
	}
	if got := send("other"); got.Status != "" {
		t.Errorf("with other text: %s", got.Body)
	}
	d.run(`"pending":[]`, "pending", "--json", h.Socket)
	if got := h.await(bearer, "once"); got != "once" || h.call(bearer, "shell_screen", "{}").Text != "once" {
		t.Errorf("typed %q", got)
	}
}
