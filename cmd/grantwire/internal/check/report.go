package check

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/grantwire/grantwire/internal/search"
)

// A Status is how a check ended.
type Status string

// The statuses. Broken is also a check that can prove nothing.
const (
	OK     Status = "ok"
	Fail   Status = "fail"
	Broken Status = "broken"
)

// A Report is the result of a check, in the form that --json prints.
type Report struct {
	Status      Status `json:"status"`
	Tried       int    `json:"tried"`
	Carried     int    `json:"carried"`
	Refused     int    `json:"refused"`
	Undecodable int    `json:"undecodable"`

	// Complete is false if the time ran out before the usual number of tries.
	Complete bool `json:"complete"`

	// Finding repeats the first of Findings, the worst. Its Message is the whole report.
	Finding  `json:",inline"`
	Findings []Finding `json:"findings"`
	Known    []string  `json:"known,omitzero"` // the known findings that were met
}

// A Finding is an input that fails.
type Finding struct {
	ID        string           `json:"id,omitzero"`
	Texts     []string         `json:"texts,omitzero"`
	Fields    [][]string       `json:"fields,omitzero"`
	Wire      *string          `json:"wire,omitzero"`
	WireHex   string           `json:"wire_hex,omitzero"`
	Authority jsontext.Value   `json:"authority,omitzero"`
	Got       []jsontext.Value `json:"got,omitzero"`
	Second    []jsontext.Value `json:"second,omitzero"`
	Move      string           `json:"move,omitzero"`
	Replay    string           `json:"replay,omitzero"` // a shell command

	Message string `json:"message"` // in words; it may hold an adapter's raw bytes
}

func (f *Finding) setWire(wire string) {
	if utf8.ValidString(wire) {
		f.Wire = &wire
	} else {
		f.WireHex = hex.EncodeToString([]byte(wire))
	}
}

func (s *session) report(p plan, result search.Result, err error) Report {
	r := Report{
		Status: Broken, Known: result.Known, Findings: []Finding{},
		Tried: result.Tried, Carried: result.Carried, Refused: result.Refused, Undecodable: result.Undecodable,
	}
	if err != nil && result.Findings == nil {
		r.Message = err.Error()
		return r
	}
	for _, found := range result.Findings {
		f := Finding{ID: found.ID, Move: found.Move, Message: p.property.Describe(&found)}
		f.Replay = s.Command + " --replay " + token(found.Input)
		p.evidence(&f, &found)
		r.Findings = append(r.Findings, f)
	}
	message, ok := result.Report(p.property)
	switch {
	case result.Findings != nil:
		if r.Status, r.Finding = Fail, r.Findings[0]; err != nil {
			message += "\nThe search ended early: " + err.Error()
		}
	case ok && s.Options.Replay != nil && result.Known == nil:
		r.Status, message = OK, "the input no longer fails"
	case ok:
		if r.Status = OK; result.CutShort {
			message += "\nThe time ran out before a full search. Raise --budget for more."
		}
	}
	r.Message, r.Complete = message, !result.CutShort && err == nil
	return r
}

// ErrReplay is a token that no check of this adapter printed.
var ErrReplay = errors.New("--replay: want the value that a report of this check gave")

// A tokenForm is an input, with parts that need not be UTF-8.
type tokenForm struct {
	Index int      `json:"i,omitzero"`
	Parts [][]byte `json:"p"`
}

// token writes an input as one word that any shell passes unchanged. It is
// compressed, since a finding may be 64 KiB of padding.
func token(in search.Input) string {
	form := tokenForm{Index: in.Index}
	for _, part := range in.Parts {
		form.Parts = append(form.Parts, []byte(part))
	}
	var b bytes.Buffer
	w, _ := flate.NewWriter(&b, flate.BestCompression) // none of this can fail in memory
	_ = json.MarshalWrite(w, form)
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(b.Bytes())
}

// ParseToken returns the input that ends [Finding.Replay].
func ParseToken(token string) (*search.Input, error) {
	var form tokenForm
	r := flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(token)))
	if json.UnmarshalRead(io.LimitReader(r, 16<<20), &form) != nil {
		return nil, ErrReplay
	}
	in := &search.Input{Index: form.Index}
	for _, part := range form.Parts {
		in.Parts = append(in.Parts, string(part))
	}
	return in, nil
}
