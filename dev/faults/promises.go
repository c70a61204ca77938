package main

import "slices"

// A promise is a row of docs/threat-model.md. Its fault takes out the code that
// keeps it, and the test of that row must then fail.
type promise struct {
	fault
	test suite
}

func promises() ([]change, error) {
	var changes []change
	for _, p := range promised {
		c, err := p.plant(suite{p.test.pkg, "^" + p.test.tests + "$"})
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

var promised = slices.Concat(controlPromises, envelopePromises, httpPromises, grantPromises, bookPromises,
	teamPromises, approvalPromises, approverPromises, terminalPromises, deployPromises)
