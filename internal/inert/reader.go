// Package inert decides whether text stayed text in a writer's output. It is
// apart from package readers so that package freetext compiles none of their parsers.
package inert

// A Token is one piece of what a reader found. Package readers documents it.
type Token struct {
	Kind     string
	Value    string
	Parts    []Token
	Optional bool
}

// A Reader parses one language. Package readers documents it.
type Reader struct {
	Name     string
	Read     func(output string) ([]Token, error)
	CanSpell func(text string) bool
	Words    []string
}
