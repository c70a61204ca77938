//go:build linux || darwin

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/creack/pty"

	"github.com/grantwire/grantwire/controlproto"
	"github.com/grantwire/grantwire/dev/must"
)

// A review is "grantwire mcp review" on a terminal of 80 by 24.
type review struct {
	desk
	cmd    *exec.Cmd
	tty    *os.File
	screen *bufio.Reader
}

func (d desk) startReview(args ...string) review {
	cmd := d.command(append([]string{"review"}, args...)...)
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	must.Succeed(d, err)
	timeout := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	d.Cleanup(func() { timeout.Stop(); tty.Close() })
	return review{d, cmd, tty, bufio.NewReader(tty)}
}

// typeUntil returns what is shown up to the first of these texts.
func (r review) typeUntil(keys string, wanted ...string) string {
	r.Helper()
	fmt.Fprint(r.tty, keys)
	for seen := new(strings.Builder); ; {
		c, err := r.screen.ReadByte()
		if seen.WriteByte(c); err != nil {
			r.Fatalf("no %q in %.2000q", wanted, seen)
		}
		for _, want := range wanted {
			if strings.HasSuffix(seen.String(), want) {
				return seen.String()
			}
		}
	}
}

func (r review) quit(keys string) {
	r.Helper()
	fmt.Fprint(r.tty, keys+"\x03")
	_, _ = io.Copy(io.Discard, r.screen)
	must.Succeed(r, r.cmd.Wait())
}

// send makes a call that waits for approval, and returns a wait for its result.
func (d desk) send(h *hostRig, bearer, text string) (await func(want string)) {
	done := make(chan rigResult, 1)
	go func() { done <- h.call(bearer, "shell_send", rigLine(text)) }()
	return func(want string) {
		d.Helper()
		if got := <-done; !strings.Contains(got.Body, want) {
			d.Errorf("want %q in %.500s", want, got.Body)
		}
	}
}

const (
	fullQuestion = "[y]es, [n]o, [s]kip: "
	pageQuestion = "[p]age, [n]o, [s]kip: "
	pagePrompt   = "q to stop --"
)

func testReview(d desk) {
	h := startAskingRig(d)
	bearer := h.mint(controlproto.Control)
	d.run("!needs a terminal", "review", h.Socket)
	r := d.startReview(h.Socket)

	r.typeUntil("", "Waiting for requests")
	fmt.Fprint(r.tty, "y\r")
	await := d.send(h, bearer, "start "+strings.Repeat("word ", 1500)+"end")
	if seen := r.typeUntil("", pagePrompt); !strings.Contains(seen, "shell_send") || strings.Count(seen, "\n") > 24 {
		d.Errorf("the first page is not the top of the call:\n%s", seen)
	}
	if seen := r.typeUntil("\x1b[B q", pageQuestion); strings.Count(seen, pagePrompt) != 1 {
		d.Errorf("the keys did not turn one page: %q", seen)
	}
	if seen := r.typeUntil("y\r", pageQuestion, "Approved."); strings.Contains(seen, "Approved") {
		d.Fatal("a call was approved before its end was shown")
	}
	pages, last := "", r.typeUntil("p\r", pagePrompt)
	for ; strings.HasSuffix(last, pagePrompt); last = r.typeUntil(" ", pagePrompt, fullQuestion) {
		pages += last
	}
	if strings.Count(pages, "word") != 1500 || !strings.Contains(pages, "end") {
		d.Errorf("%d words were shown", strings.Count(pages, "word"))
	}
	for _, want := range []string{`"shell_send"`, `"start word`, `"operation_id"`, "more rows"} {
		if !strings.Contains(last, want) || strings.Count(last, "\n") >= 24 {
			d.Errorf("the screen at the question lacks %s:\n%s", want, last)
		}
	}
	r.typeUntil("\r", fullQuestion)
	r.typeUntil("p\r", pagePrompt)
	r.typeUntil("qy\r", fullQuestion) // typed before the question
	r.typeUntil("n\r", "Denied.")
	await("denied")

	await = d.send(h, bearer, "reviewed")
	r.typeUntil("", fullQuestion)
	r.typeUntil("n\x7fy\r", "Approved.")
	await("delivered")
	r.quit("")
}

// An sshAgent is a real one. It holds the key "held" of its folder, and not "other".
type sshAgent struct {
	desk
	dir, socket string
}

func (d *desk) newSSHAgent() sshAgent {
	d.needs("ssh-agent", ".")
	socket := rigSocket(d)
	d.env = []string{"SSH_AUTH_SOCK=" + socket}
	a := sshAgent{*d, d.TempDir(), socket}
	a.shell("for k in held other; do ssh-keygen -q -t ed25519 -N '' -f $k; done")
	return a
}

func (a sshAgent) shell(script string) {
	cmd := exec.Command("sh", "-ec", script) //nolint:gosec // our own script
	cmd.Dir, cmd.Env = a.dir, append(os.Environ(), a.env...)
	must.Succeed(a, cmd.Run())
}

// start has the agent confirm each signature with the script "askpass".
func (a sshAgent) start() (stop func()) {
	agent := exec.CommandContext(a.Context(), "ssh-agent", "-D", "-a", a.socket) //nolint:gosec // our own socket
	agent.Env = append(os.Environ(), "SSH_ASKPASS="+filepath.Join(a.dir, "askpass"), "SSH_ASKPASS_REQUIRE=force")
	out, err := agent.StdoutPipe()
	must.Succeed(a, err)
	must.Succeed(a, agent.Start())
	stop = func() { _ = agent.Process.Kill(); _ = agent.Wait(); os.Remove(a.socket) }
	a.Cleanup(stop)
	_, err = out.Read(make([]byte, 1))
	must.Succeed(a, err)
	a.shell("ssh-add -q -c held")
	return stop
}

func (a sshAgent) confirmWith(script string) {
	script = "#!/bin/sh\ncd '" + a.dir + "'\n" + script + "\n"
	must.Succeed(a, os.WriteFile(a.dir+"/askpass", []byte(script), 0o700)) //nolint:gosec // a program
}

func testSSHAgent(d desk) {
	agent := d.newSSHAgent()
	agent.start()
	h := startAskingRig(d, "--approver", agent.dir+"/held.pub")
	await := d.send(h, h.mint(controlproto.Control), "signed")
	digest := d.awaitPending(h).Digest
	d.run("!not signed by an approver's key", "approve", h.Socket, digest)
	d.run("!not signed by an approver's key", "deny", "--key", agent.dir+"/other", h.Socket, digest)
	d.run("!ssh-agent does not hold", "approve", "--key", agent.dir+"/other.pub", h.Socket, digest)
	d.run("!install ssh-askpass", "approve", "--key", agent.dir+"/held.pub", h.Socket, digest)
	agent.confirmWith("true")
	d.run("", "approve", "--key", agent.dir+"/held.pub", h.Socket, digest)
	await("delivered")
}

func testConfirmations(d desk) {
	agent := d.newSSHAgent()
	stop := agent.start()
	h := startAskingRig(d, "--approver", agent.dir+"/held.pub")
	bearer := h.mint(controlproto.Control)
	r := d.startReview("--key", agent.dir+"/held.pub", h.Socket)

	await := d.send(h, bearer, "first")
	agent.confirmWith("false")
	r.typeUntil("", fullQuestion)
	r.typeUntil("y\r", "dismissed")
	r.typeUntil("", fullQuestion)
	stop()
	r.typeUntil("y\r", "reaching ssh-agent")
	r.typeUntil("", fullQuestion)
	agent.start()
	agent.confirmWith("true")
	r.typeUntil("y\r", "Approved.")
	await("delivered")

	// The confirmation lasts until the test's folder goes.
	await = d.send(h, bearer, "second")
	agent.confirmWith("touch asking; while [ -e asking ]; do sleep 0.1; done; false")
	r.typeUntil("", fullQuestion)
	fmt.Fprint(r.tty, "y\r")
	agent.shell("for i in $(seq 600); do [ -e asking ] && exit; sleep 0.1; done; false")
	r.quit("impatient")
	d.run("", "deny", "--key", agent.dir+"/held", h.Socket, d.awaitPending(h).Digest)
	await("denied")
}
