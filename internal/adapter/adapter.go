// Package adapter has both ends of the adapter protocol of docs/corpus.md. A
// [Table] serves operations, and a [Process] asks another program for them.
package adapter

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"github.com/grantwire/grantwire/internal/corpus"
)

// MaxLine bounds a request or an answer, with its LF.
const MaxLine = 16 << 20

// A Request is one line to an adapter.
type Request struct {
	Op corpus.Op     `json:"op"`
	In corpus.Values `json:"in"`
}

// An Answer is one line from an adapter. It has one of Out, Reject and
// Unsupported.
type Answer struct {
	Out         corpus.Values `json:"out,omitzero"`
	Reject      corpus.Class  `json:"reject,omitempty"`
	Message     string        `json:"message,omitempty"`
	Unsupported bool          `json:"unsupported,omitzero"`

	// BadRequest marks a refusal of the line, which no codec saw.
	BadRequest bool `json:"bad_request,omitzero"`
}

// An Operation is one use of a codec.
type Operation struct {
	// Run fills out, or refuses. It may return [errors.ErrUnsupported].
	Run func(in *Inputs, out corpus.Values) error

	// Judge is set where outputs that differ from the case's can still be right.
	// It returns the two sides to compare.
	Judge func(c corpus.Case, out corpus.Values, external bool) Comparison
}

// A Comparison is what a case wants beside what an output decodes to.
type Comparison struct {
	Want, Got corpus.Values

	// Accepted marks an output that reports the acceptance of something that
	// must be refused.
	Accepted bool
}

// A Refusal gives the class of the errors that match Err.
type Refusal struct {
	Err   error
	Class corpus.Class
}

// A Table is an implementation.
type Table struct {
	Operations map[corpus.Op]Operation
	Refusals   []Refusal // the first match counts
}

// Answer runs one request.
func (t Table) Answer(req Request) Answer {
	op, ok := t.Operations[req.Op]
	if !ok {
		return Answer{Unsupported: true}
	}
	var badInput error
	in, out := newInputs(req.In, &badInput), corpus.Values{}
	err := op.Run(in, out)
	if !errors.Is(err, errors.ErrUnsupported) {
		in.failUnread()
	}
	switch {
	case badInput != nil:
		return badRequest("malformed", badInput.Error())
	case errors.Is(err, errors.ErrUnsupported):
		return Answer{Unsupported: true}
	case err != nil:
		return Answer{Reject: ClassOf(err, t.Refusals), Message: err.Error()}
	}
	return Answer{Out: out}
}

// ClassOf returns the class of the first refusal that matches err.
func ClassOf(err error, refusals []Refusal) corpus.Class {
	for _, r := range refusals {
		if errors.Is(err, r.Err) {
			return r.Class
		}
	}
	return "unclassed" // no case expects this
}

func badRequest(class corpus.Class, message string) Answer {
	return Answer{Reject: class, Message: message, BadRequest: true}
}

// Serve answers each line of r with one write to w, until r ends.
func (t Table) Serve(r io.Reader, w io.Writer) error {
	lines := bufio.NewReader(r)
	for {
		line, err := ReadLine(lines)
		var req Request
		var answer Answer
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, ErrLongLine):
			answer = badRequest("too-large", err.Error())
			for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
				_, err = lines.ReadSlice('\n')
			}
		case err != nil:
			return err
		case json.Unmarshal(line, &req) != nil || req.Op == "":
			answer = badRequest("malformed", `want {"op":…,"in":{…}} in UTF-8, with no key twice and no lone surrogate; give such bytes as NAME_hex`)
		default:
			answer = t.Answer(req)
		}
		if line, err = json.Marshal(answer); err != nil {
			return err
		}
		if _, err := w.Write(append(line, '\n')); err != nil {
			return err
		}
	}
}

// ErrLongLine is a line over [MaxLine].
var ErrLongLine = fmt.Errorf("the line is over %d MiB", MaxLine>>20)

// ReadLine returns the next line; the last may lack its LF. After [ErrLongLine]
// the end of that line is still unread.
func ReadLine(r *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		part, err := r.ReadSlice('\n')
		if line = append(line, part...); len(line) > MaxLine {
			if err == nil {
				_ = r.UnreadByte() // cannot fail after a read
			}
			return nil, ErrLongLine
		}
		if errors.Is(err, io.EOF) && len(line) > 0 {
			return line, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
