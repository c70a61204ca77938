package inert

import "slices"

// A template is the tokens of a writer's ordinary output, with the text's own marked.
type template []slot

type slot struct {
	Token // without its parts
	parts template
	own   bool // its value differs from one ordinary output to another
}

func newTemplate(tokens []Token) template {
	t := make(template, len(tokens))
	for i, token := range tokens {
		t[i].parts, token.Parts = newTemplate(token.Parts), nil
		t[i].Token = token
	}
	return t
}

// learn marks the slots whose values differ in another ordinary output. It leaves
// the template alone if the kinds differ, and reports whether they were the same.
func (t template) learn(tokens []Token) bool {
	if !t.hasKinds(tokens) {
		return false
	}
	for i := range t {
		t[i].own = t[i].own || t[i].Value != tokens[i].Value
		t[i].parts.learn(tokens[i].Parts)
	}
	return true
}

func (t template) hasKinds(tokens []Token) bool {
	return slices.EqualFunc(t, tokens, func(s slot, token Token) bool {
		return s.Kind == token.Kind && s.parts.hasKinds(token.Parts)
	})
}

func (s *slot) mayVanish() bool {
	return s.Optional && (s.own || slices.ContainsFunc(s.parts, func(part slot) bool { return part.own }))
}

func (s *slot) mayMove() bool { return s.Optional && s.own && len(s.parts) > 0 }

func (s *slot) matches(token Token) bool {
	return s.Kind == token.Kind && (s.own || s.Value == token.Value) && s.parts.matches(token.Parts)
}

// matches reports whether the tokens are the template's, with only the text changed.
func (t template) matches(tokens []Token) bool {
	var moving template
	for i := range t {
		if t[i].mayMove() {
			moving = append(moving, t[i])
		}
	}
	return t.align(tokens, moving)
}

// align finds a slot for each token: the next of t, or one of those that may move.
func (t template) align(tokens []Token, moving template) bool {
	switch {
	case len(tokens) > len(t)+len(moving):
		return false
	case len(t) == 0 && len(tokens) == 0:
		return true
	case len(t) == 0:
	case t[0].mayMove():
		return t[1:].align(tokens, moving)
	case len(tokens) > 0 && t[0].matches(tokens[0]) && t[1:].align(tokens[1:], moving):
		return true
	case t[0].mayVanish() && t[1:].align(tokens, moving):
		return true
	}
	for i := 0; i < len(moving) && len(tokens) > 0; i++ {
		if moving[i].matches(tokens[0]) && t.align(tokens[1:], slices.Delete(slices.Clone(moving), i, i+1)) {
			return true
		}
	}
	return false
}
