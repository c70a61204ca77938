package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	gobuild "go/build"
	"go/scanner"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// Gremlins chooses the mutants, and this command runs them: gremlins itself
// would try only the mutated package's tests, skip case conditions and
// constants as uncovered, and count a mutant that does not compile as dead.
const gremlins = "github.com/go-gremlins/gremlins/cmd/gremlins@v0.6.0"

// mutated gives each package the properties and targets that reach it.
var mutated = map[string]string{
	"controlproto":  "Control|Grant|Lifetime|Exchange|Legacy|Reply|List|Text|Value",
	"envelope":      "Envelope|Verdict|Store|NonceFile|Value",
	"internal/wire": "Control|Grant|Reply|SealOpen",
	"seal":          "Seal|Value",
}

// swaps gives each of its operators as pairs of a token and what replaces it.
// INVERT_NEGATIVES is left out, as it only repeats ARITHMETIC_BASE.
var swaps = map[string]string{
	"ARITHMETIC_BASE":         "+ -  - +  * /  / *  % *",
	"CONDITIONALS_BOUNDARY":   "< <=  <= <  > >=  >= >",
	"CONDITIONALS_NEGATION":   "== !=  != ==  < >=  <= >  > <=  >= <",
	"INCREMENT_DECREMENT":     "++ --  -- ++",
	"INVERT_ASSIGNMENTS":      "+= -=  -= +=  *= /=  /= *=",
	"INVERT_BITWISE":          "& |  | &  ^ &  &^ &  << >>  >> <<",
	"INVERT_BWASSIGN":         "&= |=  |= &=  ^= &=  &^= &=  <<= >>=  >>= <<=",
	"INVERT_LOGICAL":          "&& ||  || &&",
	"INVERT_LOOPCTRL":         "break continue  continue break",
	"REMOVE_SELF_ASSIGNMENTS": "+= =  -= =  *= =  /= =  %= =  &= =  |= =  ^= =  &^= =  <<= =  >>= =",
}

type (
	mutation struct {
		Type         string
		Line, Column int
	}
	mutatedFile struct {
		Name      string `json:"file_name"`
		Mutations []mutation
	}
)

func mutants() ([]change, error) {
	var changes []change
	for _, pkg := range slices.Sorted(maps.Keys(mutated)) {
		files, err := askGremlins(pkg)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(files, func(a, b mutatedFile) int { return cmp.Compare(a.Name, b.Name) })
		for _, f := range files {
			if built, _ := gobuild.Default.MatchFile(pkg, f.Name); !built || path.Dir(f.Name) != "." {
				continue // for another system, or in a subpackage
			}
			file := path.Join(pkg, f.Name)
			text, err := os.ReadFile(file)
			if err != nil {
				return nil, err
			}
			slices.SortFunc(f.Mutations, func(a, b mutation) int {
				return cmp.Or(a.Line-b.Line, a.Column-b.Column, cmp.Compare(a.Type, b.Type))
			})
			for _, m := range f.Mutations {
				c, err := m.change(file, string(text))
				if err != nil {
					return nil, err
				}
				c.suites = []suite{{pkg, "."}, {"cmd/grantwire/internal/replay", "^TestCorpus$"}, {"fuzz", mutated[pkg]}}
				changes = append(changes, c)
			}
		}
	}
	return changes, nil
}

func askGremlins(pkg string) ([]mutatedFile, error) {
	list, err := os.CreateTemp("", "mutants")
	if err != nil {
		return nil, err
	}
	defer os.Remove(list.Name())
	defer list.Close()
	cmd := exec.Command("go", "run", gremlins, "unleash", "--dry-run", "--output", list.Name(), //nolint:gosec // the arguments are this program's own
		"--invert-assignments", "--invert-bitwise", "--invert-bwassign", "--invert-logical", "--invert-loopctrl",
		"--remove-self-assignments", "--invert-negatives=false", "./"+pkg)
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOFLAGS=-run=^$") // its coverage is not used
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("gremlins: %w\n%s", err, out)
	}
	var report struct{ Files []mutatedFile }
	err = json.NewDecoder(list).Decode(&report)
	return report.Files, err
}

func (m mutation) change(file, text string) (change, error) {
	at := len(strings.Join(strings.SplitAfter(text, "\n")[:m.Line-1], "")) + m.Column - 1
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(text)-at), []byte(text[at:]), nil, 0)
	_, old, _ := s.Scan()
	for pair := range slices.Chunk(strings.Fields(swaps[m.Type]), 2) {
		if pair[0] == old.String() {
			name := fmt.Sprintf("%s:%d:%d %s to %s", file, m.Line, m.Column, old, pair[1])
			return change{name: name, file: file, text: text, at: at, end: at + len(pair[0]), new: pair[1]}, nil
		}
	}
	return change{}, fmt.Errorf("%s:%d:%d: no %s for %s", file, m.Line, m.Column, m.Type, old)
}
