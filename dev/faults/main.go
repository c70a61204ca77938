// Faults measures the tests. It plants realistic faults, takes out the code
// behind each promise of the threat model, and makes mechanical mutants, one at a
// time, and reports which of them the tests notice. Changes reach the compiler as
// overlays, so the tree is never edited. From the root:
//
//	go run ./dev/faults [-run REGEXP] [-missed REPORT] [-p N] [planted|promises|mutants]
//
// It fails if a fault or a broken promise is missed, or under 97% of the mutants die.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

var (
	workers = flag.Int("p", runtime.NumCPU(), "the `number` of changes to try at a time")
	earlier string
)

func main() {
	only := regexp.MustCompile("")
	flag.TextVar(only, "run", only, "try only the changes whose names match this `regexp`")
	flag.Func("missed", "try only the changes that this earlier `report` missed", func(file string) error {
		report, err := os.ReadFile(file)
		earlier = string(report)
		return err
	})
	flag.Parse()
	var err error
	switch part := flag.Arg(0); {
	case part == "":
		err = errors.Join(
			measure("planted", planted, only, 100),
			measure("promises", promises, only, 100),
			measure("mutants", mutants, only, 97),
		)
	case part == "planted" && flag.NArg() == 1:
		err = measure(part, planted, only, 100)
	case part == "promises" && flag.NArg() == 1:
		err = measure(part, promises, only, 100)
	case part == "mutants" && flag.NArg() == 1:
		err = measure(part, mutants, only, 97)
	default:
		err = errors.New("usage: go run ./dev/faults [-run REGEXP] [-missed REPORT] [-p N] [planted|promises|mutants]")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func measure(kind string, list func() ([]change, error), only *regexp.Regexp, percent int) error {
	changes, err := list()
	if err != nil {
		return err
	}
	if changes = slices.DeleteFunc(changes, func(c change) bool {
		missedEarlier := strings.Contains(earlier, fmt.Sprintf("%-7s  %s  (", missed, c.name))
		return !only.MatchString(c.name) || earlier != "" && !missedEarlier
	}); len(changes) == 0 {
		return fmt.Errorf("%s: no name matches -run", kind)
	}
	count := map[outcome]int{}
	err = tryAll(changes, max(1, *workers), func(c change, result outcome, detail string) {
		count[result]++
		fmt.Printf("%-7s  %s  (%s)\n", result, c.name, detail)
	})
	if err != nil {
		return err
	}
	dead, tried := count[caught]+count[hung], len(changes)
	if percent < 100 { // a mutant need not compile, but a planted fault must
		tried -= count[invalid]
	}
	fmt.Printf("%s: %d of %d caught (%.1f%%), %d of them by a hang; %d do not compile\n",
		kind, dead, tried, 100*float64(dead)/float64(max(1, tried)), count[hung], count[invalid])
	if 100*dead < percent*tried {
		return fmt.Errorf("%s: want at least %d%% caught", kind, percent)
	}
	return nil
}
