package readers_test

import (
	"fmt"
	"strings"

	"github.com/grantwire/grantwire/fuzz/readers"
)

// A reader of your own goes to freetext.Inert as the built-in ones do. This one reads
// lines of columns, as in /etc/passwd.
func ExampleReader() {
	passwd := readers.Reader{Name: "passwd", Read: func(output string) (lines []readers.Token, _ error) {
		for text := range strings.Lines(output) {
			line := readers.Token{Kind: "line"}
			for column := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), ":") {
				line.Parts = append(line.Parts, readers.Token{Kind: "column", Value: column})
			}
			lines = append(lines, line)
		}
		return lines, nil
	}}
	lines, _ := passwd.Read("ann:Ann Smith:/bin/sh\n")
	for _, column := range lines[0].Parts {
		fmt.Println(column.Kind, column.Value)
	}
	// Output:
	// column ann
	// column Ann Smith
	// column /bin/sh
}
