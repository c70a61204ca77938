package readers

import (
	"errors"
	"strconv"
	"strings"
)

var (
	// CSV reads comma-separated values as RFC 4180 has them, but a bare CR or LF also
	// ends a record. A cell may not vanish, as it does on a blank line.
	CSV = Reader{Name: "csv", Read: func(output string) ([]Token, error) { return readCSV(output, false) }}

	// Spreadsheet is [CSV] that a spreadsheet opens, so a formula is structure too: a
	// cell that starts with =, +, - or @, even after a tab or CR, and is not a number.
	Spreadsheet = Reader{
		Name: "spreadsheet", Read: func(output string) ([]Token, error) { return readCSV(output, true) },
		Words: []string{"=a", "+a", "-a", "@a", "\t=a", "\r=a", "=a\na", "-1+a"},
	}
)

func readCSV(s string, formulas bool) (records []Token, err error) {
	if rest := strings.TrimPrefix(s, "\ufeff"); until(rest, "\r\n") > 0 {
		s = rest // a byte order mark, unless it is all that its record has
	}
	for s != "" {
		record := Token{Kind: "record"}
		for more := until(s, "\r\n") > 0; more; s, more = strings.CutPrefix(s, ",") {
			cell := Token{Kind: "cell"}
			if cell.Value, s, err = cutCell(s); err != nil {
				return nil, err
			}
			if formulas && isFormula(cell.Value) {
				cell.Kind = "formula"
			}
			record.Parts = append(record.Parts, cell)
		}
		_, s = cutLine(s)
		records = append(records, record)
	}
	return records, nil
}

func cutCell(s string) (cell, rest string, err error) {
	n := until(s, ",\r\n\"")
	cell = s[:n]
	if strings.HasPrefix(s, `"`) {
		if n, err = quoted(s, doubling); err != nil {
			return "", "", err
		}
		cell = strings.ReplaceAll(s[1:n-1], `""`, `"`)
	}
	if rest = s[n:]; rest != "" && !strings.ContainsAny(rest[:1], ",\r\n") {
		return "", "", errors.New("a quote stands within a cell")
	}
	return cell, rest, nil
}

func isFormula(cell string) bool {
	cell = strings.TrimLeft(cell, "\t\r")
	if len(cell) < 2 || !strings.ContainsAny(cell[:1], "=+-@") {
		return false
	}
	_, err := strconv.ParseFloat(cell, 64)
	return errors.Is(err, strconv.ErrSyntax)
}
