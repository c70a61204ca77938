package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
)

// A change replaces text[at:end] of one file.
type change struct {
	name       string
	file, text string
	at, end    int
	new        string
	suites     []suite // that should notice it, fastest first
}

// within returns text[from:to] with the change made.
func (c change) within(from, to int) string { return c.text[from:c.at] + c.new + c.text[c.end:to] }

// selector joins each changed package. Its timer ends a process that a test
// started, and left spinning when it timed out.
const selector = `package %s

import ("os"; "time")

var chosenChange = os.Getenv("` + chooser + `")

func init() { time.AfterFunc(5*time.Minute, func() { os.Exit(3) }) }
`

const chooser = "GRANTWIRE_CHANGE"

// An overlay gives files' new texts.
type overlay map[string]string

func (o overlay) set(file, text string) {
	o[file] = text
	o[path.Join(path.Dir(file), "chosen_change.go")] = fmt.Sprintf(selector, path.Base(path.Dir(file)))
}

// weave puts many changes in one build, since building costs far more than
// testing. Each function starts with a changed copy of its body for each of its
// changes, which runs in its place if the environment has that change's number.
// It returns the numbers of those that it wove: the rest are outside functions.
func weave(changes []change, skip map[int]string) (overlay, []int, error) {
	byFile := map[string][]int{}
	for n, c := range changes {
		if skip[n] == "" {
			byFile[c.file] = append(byFile[c.file], n)
		}
	}
	woven := overlay{}
	var inside []int
	for file, numbers := range byFile {
		text, files := changes[numbers[0]].text, token.NewFileSet()
		parsed, err := parser.ParseFile(files, file, text, parser.SkipObjectResolution)
		if err != nil {
			return nil, nil, err
		}
		offset := func(pos token.Pos) int { return files.Position(pos).Offset }
		out := text
		for _, decl := range slices.Backward(parsed.Decls) {
			f, ok := decl.(*ast.FuncDecl)
			if !ok {
				continue
			}
			from, to := offset(f.Body.Pos()), offset(f.Body.End())
			call := "func() %s%s(); return"
			if f.Type.Results != nil {
				call = "return func() %s%s()"
			}
			var copies strings.Builder
			for _, n := range numbers {
				if c := changes[n]; from < c.at && c.end < to {
					// The line directive lets a compiler's error name the change.
					fmt.Fprintf(&copies, `/*line change-%d:1*/ if chosenChange == "%[1]d" { %s };`,
						n, fmt.Sprintf(call, text[offset(f.Type.Params.End()):from], c.within(from, to)))
					inside = append(inside, n)
				}
			}
			fmt.Fprintf(&copies, "/*line %s:%d*/", path.Base(file), files.Position(f.Body.Pos()).Line)
			out = out[:from+1] + copies.String() + out[from+1:]
		}
		woven.set(file, out)
	}
	return woven, inside, nil
}
