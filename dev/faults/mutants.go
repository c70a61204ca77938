package main

import (
	"fmt"
	"go/ast"
	gobuild "go/build"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

const corpusTests = "cmd/grantwire/internal/replay"

// mutated lists the packages that decide on authority, each with the other
// packages whose tests may catch its mutants.
var mutated = map[string][]string{
	"internal/wire":        {"strict", "controlproto", corpusTests, "fuzz"},
	"strict":               {"controlproto", corpusTests, "fuzz"},
	"controlproto":         {corpusTests, "fuzz"},
	"seal":                 {corpusTests, "fuzz"},
	"envelope":             {"envelope/noncetest", corpusTests, "fuzz"},
	"approval":             {},
	"approval/lifecycle":   {},
	"grant/approvals":      {},
	"grant":                {"grant/sqlbook", "grant/approvals", "grant/mcpguard", "grant/cmd/grantshell/internal/grantops"},
	"grant/policy":         {},
	"grant/sqlbook":        {},
	"grant/mcpguard":       {"grant/cmd/grantshell/internal/grantops"},
	"grant/team":           {"grant/team/accounts"},
	"mcpwire":              {"grant/mcpguard", "grant/cmd/grantshell/internal/grantops"},
	"internal/unambiguous": {"mcpwire", "approval"},
}

func mutants() (changes []change, _ error) {
	for _, pkg := range slices.Sorted(maps.Keys(mutated)) {
		source, err := gobuild.ImportDir(pkg, 0)
		if err != nil {
			return nil, err
		}
		suites := []suite{{pkg, "."}}
		for _, other := range mutated[pkg] {
			suites = append(suites, suite{other, "."})
		}
		for _, name := range source.GoFiles {
			text, err := os.ReadFile(path.Join(pkg, name))
			if err != nil {
				return nil, err
			}
			found, err := mutate(change{file: path.Join(pkg, name), text: string(text), suites: suites, short: true})
			if err != nil {
				return nil, err
			}
			changes = append(changes, found...)
		}
	}
	return changes, nil
}

// swaps gives what each operator is replaced by.
var swaps = map[string]string{
	"+": "-", "-": "+", "*": "/", "/": "*", "%": "*", "++": "--", "--": "++",
	"==": "!=", "!=": "==", "<": "<= >=", "<=": "< >", ">": ">= <=", ">=": "> <",
	"&": "|", "|": "&", "^": "&", "&^": "&", "<<": ">>", ">>": "<<", "&&": "||", "||": "&&",
	"+=": "-= =", "-=": "+= =", "*=": "/= =", "/=": "*= =", "%=": "=",
	"&=": "|= =", "|=": "&= =", "^=": "&= =", "&^=": "&= =", "<<=": ">>= =", ">>=": "<<= =",
	"break": "continue", "continue": "break",
}

// A mutator collects the mutants of one file. What is deleted stays behind a
// false condition, so that no name becomes unused.
type mutator struct {
	base  change
	files *token.FileSet
	found []change
}

func mutate(base change) ([]change, error) {
	m := mutator{base: base, files: token.NewFileSet()}
	parsed, err := parser.ParseFile(m.files, base.file, base.text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for node := range ast.Preorder(parsed) {
		m.swapOperator(node)
		m.removeChecks(node)
		for _, stmt := range statementsOf(node) {
			if deletable(stmt) {
				m.wrap(stmt, "statement deleted", "if false { %s }")
			}
		}
	}
	slices.SortStableFunc(m.found, func(a, b change) int { return a.at - b.at })
	return m.found, nil
}

func (m *mutator) add(from, to token.Pos, what, replacement string) {
	c, at := m.base, m.files.Position(from)
	c.name = fmt.Sprintf("%s:%d:%d %s", c.file, at.Line, at.Column, what)
	c.at, c.end, c.new = at.Offset, m.files.Position(to).Offset, replacement
	m.found = append(m.found, c)
}

func (m *mutator) wrap(node ast.Node, what, format string) {
	text := m.base.text[m.files.Position(node.Pos()).Offset:m.files.Position(node.End()).Offset]
	m.add(node.Pos(), node.End(), what, fmt.Sprintf(format, text))
}

func (m *mutator) swapOperator(node ast.Node) {
	var at token.Pos
	var op token.Token
	switch n := node.(type) {
	case *ast.BinaryExpr:
		at, op = n.OpPos, n.Op
	case *ast.AssignStmt:
		at, op = n.TokPos, n.Tok
	case *ast.IncDecStmt:
		at, op = n.TokPos, n.Tok
	case *ast.BranchStmt:
		at, op = n.TokPos, n.Tok
	}
	for other := range strings.FieldsSeq(swaps[op.String()]) {
		m.add(at, at+token.Pos(len(op.String())), fmt.Sprintf("%s to %s", op, other), other+" ")
	}
}

// removeChecks makes each condition false, and leaves out each of its terms.
func (m *mutator) removeChecks(node ast.Node) {
	const never, always = "(false && (%s))", "(true || (%s))"
	switch n := node.(type) {
	case *ast.IfStmt:
		m.wrap(n.Cond, "check removed", never)
	case *ast.SwitchStmt:
		for _, clause := range n.Body.List {
			for _, cond := range clause.(*ast.CaseClause).List {
				if n.Tag == nil {
					m.wrap(cond, "check removed", never)
				}
			}
		}
	case *ast.BinaryExpr:
		for _, term := range []ast.Expr{n.X, n.Y} {
			inner, _ := term.(*ast.BinaryExpr)
			format := map[token.Token]string{token.LOR: never, token.LAND: always}[n.Op]
			if format != "" && (inner == nil || inner.Op != n.Op) {
				m.wrap(term, "term of "+n.Op.String()+" removed", format)
			}
		}
	}
}

// deletable leaves out declarations and returns, without which little compiles.
// A return goes with the check that leads to it.
func deletable(stmt ast.Stmt) bool {
	switch s := stmt.(type) {
	case *ast.AssignStmt:
		return s.Tok != token.DEFINE
	case *ast.ExprStmt, *ast.IncDecStmt, *ast.DeferStmt, *ast.GoStmt, *ast.SendStmt:
		return true
	}
	return false
}

// statementsOf returns the statements of a block or a clause.
func statementsOf(node ast.Node) []ast.Stmt {
	switch n := node.(type) {
	case *ast.CaseClause:
		return n.Body
	case *ast.CommClause:
		return n.Body
	case *ast.BlockStmt:
		return slices.DeleteFunc(slices.Clone(n.List), func(s ast.Stmt) bool {
			switch s.(type) {
			case *ast.CaseClause, *ast.CommClause:
				return true
			}
			return false
		})
	}
	return nil
}
