package readers

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML reads a stream of documents. A string is one token in any style, and
// !!binary is a string. A key may vanish or move.
//
// Versions 1.1 and 1.2 differ. A bare scalar has another type only if both say so,
// as for "true" but not "yes", and output is unreadable only if both refuse it.
// U+0085, U+2028 and U+2029 end a line, as they do for PyYAML, libyaml and go-yaml.
var YAML = Reader{
	Name: "yaml", Read: readYAML,
	Words: []string{
		"true", "False", "null", "NULL", "~", "1", "-1", "+1", "01", "0x1",
		"1.5", "1.", ".5", "1.0e+1", ".inf", "-.inf", ".nan",
		": ", " #", "- ", "? ", "---", "...", "!!a ", "&a ", "*a",
	},
}

var (
	// Each group has the name of the type that both versions give it.
	yamlTypes = regexp.MustCompile(`^(?:(?P<null>|~|null|Null|NULL)|(?P<boolean>true|True|TRUE|false|False|FALSE)|` +
		`(?P<number>[-+]?(?:0[0-7]*|[1-9][0-9]*)|0x[0-9a-fA-F]+|(?:[-+]?[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+][0-9]+)?|` +
		`[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)))$`)

	surrogateEscape = regexp.MustCompile(`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)
	indentedTab     = regexp.MustCompile(`(?m)^( +)\t`) // it may start a block scalar
)

// onlyInQuotes stands for a character that version 1.2 allows in a quoted string alone.
const onlyInQuotes = '\uf8ff'

func readYAML(output string) ([]Token, error) {
	// Only this parser takes \' for an escape. It refuses \q, and elsewhere q is text.
	output = strings.ReplaceAll(output, `\'`, `\q'`)
	tokens, err := yamlDocuments(output, false)
	if err == nil {
		return tokens, nil
	}
	// The parser follows libyaml and version 1.1, so hide from it what only others allow.
	output = indentedTab.ReplaceAllString(output, "${1}x")
	output = strings.Map(func(r rune) rune {
		switch {
		case r == 0x85, r == 0x2028, r == 0x2029, r == onlyInQuotes:
			return '\ufffd'
		case 0x7f <= r && r <= 0x9f, r == 0xfffe, r == 0xffff:
			return onlyInQuotes
		}
		return r
	}, surrogateEscape.ReplaceAllLiteralString(output, `\ufffd`))
	return yamlDocuments(output, true)
}

func yamlDocuments(output string, hidden bool) (tokens []Token, err error) {
	d := yaml.NewDecoder(strings.NewReader(output))
	for {
		var document yaml.Node
		if err := d.Decode(&document); errors.Is(err, io.EOF) {
			return tokens, nil
		} else if err != nil {
			return nil, err
		}
		if hidden && hasBareControl(&document) {
			return nil, errors.New("yaml: a control character outside quotes")
		}
		tokens = append(tokens, yamlToken(&document))
	}
}

func hasBareControl(n *yaml.Node) bool {
	inQuotes := n.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	return !inQuotes && strings.ContainsRune(n.Value, onlyInQuotes) || slices.ContainsFunc(n.Content, hasBareControl)
}

func yamlToken(n *yaml.Node) Token {
	t := Token{Value: n.Value}
	for _, child := range n.Content {
		t.Parts = append(t.Parts, yamlToken(child))
	}
	switch n.Kind {
	case yaml.DocumentNode:
		t.Kind = "document"
	case yaml.SequenceNode:
		t.Kind = "sequence"
	case yaml.AliasNode:
		t.Kind = "alias"
	case yaml.ScalarNode:
		t.Kind = scalarType(n)
	case yaml.MappingNode:
		var pairs []Token
		for i := 0; i+1 < len(t.Parts); i += 2 {
			key, value := t.Parts[i], t.Parts[i+1]
			kind := strings.TrimPrefix(key.Kind+" key", "string ")
			pairs = append(pairs, pair(kind, key.Value, append(key.Parts, value)...))
		}
		t.Kind, t.Parts = "mapping", pairs
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" && n.Tag != "!!binary" {
		t.Kind = "tagged " + t.Kind
		t.Parts = append(t.Parts, leaf("tag", n.Tag))
	}
	if n.Anchor != "" {
		t.Parts = append(t.Parts, leaf("anchor", n.Anchor))
	}
	return t
}

func scalarType(n *yaml.Node) string {
	if n.Style == 0 {
		groups := yamlTypes.FindStringSubmatchIndex(n.Value)
		for i := 1; 2*i < len(groups); i++ {
			if groups[2*i] >= 0 {
				return yamlTypes.SubexpNames()[i]
			}
		}
	}
	return "string"
}
