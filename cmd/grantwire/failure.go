package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/grantwire/grantwire/cmd/grantwire/internal/fuzzrun"
	"github.com/grantwire/grantwire/cmd/grantwire/internal/replay"
	"github.com/grantwire/grantwire/internal/corpus"
)

const failureHeader = "go test fuzz v1"

// targetOps lists the fuzz targets whose arguments are an operation's inputs, with
// each argument's name and type.
var targetOps = map[string]struct {
	op   corpus.Op
	args string
}{
	"FuzzControlDecode": {"control.decode", "wire []byte"},
	"FuzzGrantEncode":   {"grant.encode", "label string, scopes string, ttl string"},
	"FuzzEnvelopeVerify": {"envelope.verify",
		"public_key string, envelope string, signature string, audience string, body []byte, now int64"},
	"FuzzVerdictVerify": {"verdict.verify", "public_key string, verdict string, signature string, envelope string"},
	"FuzzSealOpen": {"seal.open", "private_key []byte, xwing bool, " +
		"session string, requester string, request string, vault bool, delivery []byte"},
}

// A failureFile is an input that go test -fuzz saved, at
// PACKAGE/testdata/fuzz/TARGET/NAME.
type failureFile struct {
	path, target string
	op           corpus.Op // empty if the target's arguments are not an operation's
	in           corpus.Values
}

var fuzzValue = regexp.MustCompile(`^([\w\[\].]+)\((.*)\)$`)

func parseFailureFile(path string, text []byte) (failureFile, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return failureFile{}, err
	}
	f := failureFile{path: abs, target: filepath.Base(filepath.Dir(abs)), in: corpus.Values{}}
	if !strings.HasPrefix(f.target, "Fuzz") {
		return failureFile{}, fmt.Errorf(
			"%s: a failure file must be in a folder with its target's name, such as FuzzControlDecode", path)
	}
	var types, values []string
	for line := range strings.Lines(strings.TrimPrefix(string(text), failureHeader)) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		match := fuzzValue.FindStringSubmatch(line)
		if match != nil && (match[1] == "string" || match[1] == "[]byte") {
			match[2], err = strconv.Unquote(match[2])
		}
		if match == nil || err != nil {
			return failureFile{}, fmt.Errorf("%s: value %d is not as go test writes it", path, len(values)+1)
		}
		types, values = append(types, match[1]), append(values, match[2])
	}

	// Another module's target may have one of our names, and other arguments.
	known := targetOps[f.target]
	args := strings.Split(known.args, ", ")
	fits, named := len(args) == len(values), map[string]string{}
	for i := range min(len(args), len(values)) {
		name, typ, _ := strings.Cut(args[i], " ")
		fits, named[name] = fits && typ == types[i], values[i]
	}
	if !fits {
		for i, value := range values {
			f.in.SetText(fmt.Sprintf("argument %d", i+1), value)
		}
		return f, nil
	}
	if named["xwing"] == "true" {
		named["key_type"] = "xwing"
	}
	if named["vault"] == "true" {
		delete(named, "request")
	}
	delete(named, "xwing")
	delete(named, "vault")
	f.op = known.op
	for name, value := range named {
		f.in.SetText(name, value)
	}
	return f, nil
}

// asCase returns a case with no expected answer, since the file has none.
func (f failureFile) asCase() corpus.Case {
	return corpus.Case{
		ID: f.target + "/" + filepath.Base(f.path), Op: f.op, In: f.in,
		Why: "The fuzz target's checks must hold for this input.",
	}
}

// replay has the file's own target judge it, where that can be run, and
// compares another implementation with ours.
func (f failureFile) replay(ctx context.Context, config replay.Config) (replay.Report, error) {
	c := f.asCase()
	if config.Against != "" && f.op == "" {
		return nil, fmt.Errorf("%s: the target's arguments match no adapter operation, "+
			"so --against cannot run it", c.ID)
	}
	result, err := f.runTarget(ctx)
	if err != nil {
		return nil, err
	}
	if f.op != "" {
		if ours, err := replay.Answer(config.Table, c); err != nil {
			result.Status, result.Detail = replay.Broken, err.Error()
		} else {
			result.Got = &ours
		}
	}
	// Our answer is no reference if the target fails on this input.
	if config.Against == "" || result.Got == nil || result.Status == replay.TargetFails {
		return replay.Report{config.Adjust(result)}, nil
	}
	c.Why = "A fuzzer's input. What is wanted is only the answer of our codecs."
	c.Want, c.Reject = result.Got.Out, result.Got.Reject
	return replay.Run(ctx, config, []corpus.Case{c})
}

func (f failureFile) runTarget(ctx context.Context) (replay.Result, error) {
	r, name := replay.Result{Case: f.asCase(), Status: replay.Unjudged}, filepath.Base(f.path)
	dir, inPackage := strings.CutSuffix(f.path, filepath.Join("testdata", "fuzz", f.target, name))
	if !inPackage {
		r.Detail = "only its fuzz target can judge this file: put it in testdata/fuzz/" + f.target +
			" of the target's package"
		return r, nil
	}
	status, report, err := fuzzrun.Rerun(ctx, filepath.Clean(dir), f.target, name)
	switch status {
	case fuzzrun.Passed:
		r.Status = replay.Passed
	case fuzzrun.Failed:
		r.Status, r.Detail = replay.TargetFails, report
	default:
		r.Detail = "only its fuzz target can judge this file, and that did not run:\n" + report
	}
	return r, err
}
