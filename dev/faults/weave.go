package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A change replaces text[at:end] of one file.
type change struct {
	name       string
	file, text string
	at, end    int
	new        string
	suites     []suite // that should notice it
	short      bool    // they run with -short
}

// within returns text[from:to] with the change made.
func (c change) within(from, to int) string { return c.text[from:c.at] + c.new + c.text[c.end:to] }

// selector joins each changed package. Its timer ends a process that a test
// started, and left spinning when it timed out.
const selector = `%s

import ("os"; "strconv"; "sync/atomic"; "time")

var chosenChange, changeTrace = os.Getenv("` + chooser + `"), os.Getenv("` + tracer + `")
var changesReached [1 << 16]atomic.Bool

func reachChange(n int) {
	if changeTrace != "" && !changesReached[n].Swap(true) {
		if f, err := os.OpenFile(changeTrace, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			f.WriteString(strconv.Itoa(n) + "\n")
			f.Close()
		}
	}
}

func init() { time.AfterFunc(3*time.Minute, func() { os.Exit(3) }) }
`

const chooser, tracer = "GRANTWIRE_CHANGE", "GRANTWIRE_CHANGE_TRACE"

var packageClause = regexp.MustCompile(`(?m)^package \w+`)

// An overlay gives files' new texts.
type overlay map[string]string

func (o overlay) set(file, text string) {
	o[file] = text
	o[path.Join(path.Dir(file), "chosen_change.go")] = fmt.Sprintf(selector, packageClause.FindString(text))
}

// weave puts many changes in one build (mutant schemata), since building costs far
// more than testing. Each function starts with a changed copy of its body for each of
// its changes, which runs in its place if the environment has that change's number.
// The unchanged body records which changes a test reaches. It returns the numbers
// of those that it wove: the rest are outside functions.
func weave(changes []change, skip map[int]string) (overlay, map[int]bool, error) {
	byFile := map[string][]int{}
	for n, c := range changes {
		if skip[n] == "" {
			byFile[c.file] = append(byFile[c.file], n)
		}
	}
	woven, inside := overlay{}, map[int]bool{}
	for file, numbers := range byFile {
		text, files := changes[numbers[0]].text, token.NewFileSet()
		parsed, err := parser.ParseFile(files, file, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, nil, err
		}
		offset := func(pos token.Pos) int { return files.Position(pos).Offset }
		copies, probes := map[int]string{}, map[int]string{}
		for _, n := range numbers {
			c := changes[n]
			signature, body, stmt := enclosing(parsed, files.File(parsed.Pos()).Pos(c.at))
			if body == nil || c.end >= offset(body.End()) {
				continue
			}
			from, to := offset(body.Pos()), offset(body.End())
			call := "func() %s%s(); return"
			if signature.Results != nil {
				call = "return func() %s%s()"
			}
			changed := fmt.Sprintf(call, text[offset(signature.Params.End()):from], c.within(from, to))
			// The line directives let a compiler's error name the change.
			copies[from+1] += fmt.Sprintf(`/*line change-%d:1*/ if chosenChange == "%[1]d" { %s }; /*line %s:%d*/`,
				n, changed, path.Base(file), files.Position(body.Pos()).Line)
			probes[offset(stmt)] += fmt.Sprintf("reachChange(%d);", n)
			inside[n] = true
		}
		for at, probe := range probes {
			copies[at] += probe
		}
		var out strings.Builder
		done := 0
		for _, at := range slices.Sorted(maps.Keys(copies)) {
			out.WriteString(text[done:at] + copies[at])
			done = at
		}
		woven.set(file, out.String()+text[done:])
	}
	return woven, inside, nil
}

// enclosing returns the outermost function around pos, if any, and the start of
// the innermost statement.
func enclosing(file *ast.File, pos token.Pos) (signature *ast.FuncType, body *ast.BlockStmt, stmt token.Pos) {
	has := func(n ast.Node) bool { return n != nil && n.Pos() <= pos && pos < n.End() }
	ast.Inspect(file, func(node ast.Node) bool {
		if !has(node) {
			return false
		}
		if f, ok := node.(*ast.FuncDecl); ok && f.Body != nil && has(f.Body) {
			signature, body, stmt = f.Type, f.Body, f.Body.Pos()+1
		} else if f, ok := node.(*ast.FuncLit); ok && body == nil && has(f.Body) {
			signature, body, stmt = f.Type, f.Body, f.Body.Pos()+1
		}
		for _, s := range statementsOf(node) {
			if has(s) {
				stmt = s.Pos()
			}
		}
		return true
	})
	return signature, body, stmt
}
