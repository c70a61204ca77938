package readers

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// HTML reads a page or a part of one, as a browser does. A text node or an attribute
// may vanish. In an attribute that holds a URL, "javascript:", "vbscript:" and
// "data:" are structure. Scripts and on… attributes are split into strings and
// code, and srcdoc is read as HTML. A style sheet is only text.
var HTML = Reader{
	Name: "html", Read: readHTML,
	Words: []string{
		"<a>", "<!--", "-->", "--!>", "<!--<script>", "</script>", "</script ", "</SCRIPT>",
		"</style>", "</textarea>", "</title>",
		"javascript:", "data:", "JavaScript:", "java\tscript:", "\x01javascript:",
		"&#106;avascript:", "javascript&colon;", "&#39;", "&quot;", "&lt;a&gt;", "%27", "${a}", "onclick",
	},
}

var urlAttributes = []string{
	"action", "background", "cite", "data", "formaction", "href", "poster", "src", "xlink:href",
}

func readHTML(output string) (tokens []Token, err error) {
	z := html.NewTokenizer(strings.NewReader(output))
	foreign := 0 // how deep in SVG or MathML, where no element holds raw text
	inScript := false
	for z.Next() != html.ErrorToken {
		t := z.Token()
		var parts []Token
		switch t.Type {
		case html.TextToken:
			if !inScript {
				tokens = appendText(tokens, t.Data)
			} else if parts, err = readScript(t.Data); err == nil {
				tokens = append(tokens, parts...)
			}
		case html.StartTagToken, html.SelfClosingTagToken:
			if foreign > 0 {
				z.NextIsNotRawText()
			}
			if t.Type == html.StartTagToken {
				foreign += foreignDepth(t.Data)
			}
			parts, err = htmlAttributes(t.Attr)
			tokens = append(tokens, Token{Kind: "tag", Value: t.Data, Parts: parts})
		case html.EndTagToken:
			foreign = max(0, foreign-foreignDepth(t.Data))
			tokens = append(tokens, leaf("end tag", t.Data))
		case html.CommentToken:
			tokens = append(tokens, Token{Kind: "comment", Value: t.Data, Optional: true})
		case html.DoctypeToken:
			tokens = append(tokens, leaf("doctype", t.Data))
		}
		if err != nil {
			return nil, err
		}
		inScript = t.Type == html.StartTagToken && t.Data == "script" && !slices.ContainsFunc(t.Attr, isTemplateType)
		z.AllowCDATA(foreign > 0)
	}
	return slices.DeleteFunc(tokens, isBlank), nil
}

// isBlank is true of the white space that lays out a document.
func isBlank(t Token) bool { return t.Kind == "text" && strings.Trim(t.Value, " \t\r\n") == "" }

func foreignDepth(tag string) int {
	switch tag {
	case "svg", "math":
		return 1
	case "foreignobject":
		return -1
	}
	return 0
}

// isTemplateType is true of a type of script that holds neither code nor JSON.
func isTemplateType(a html.Attribute) bool {
	return a.Key == "type" && strings.HasPrefix(a.Val, "text/") && !strings.HasSuffix(a.Val, "script")
}

func htmlAttributes(attributes []html.Attribute) (tokens []Token, err error) {
	for _, a := range attributes {
		value := []Token{leaf("value", a.Val)}
		switch {
		case strings.HasPrefix(a.Key, "on"):
			value, err = readScript(a.Val)
		case a.Key == "srcdoc":
			value, err = readHTML(a.Val)
		case slices.Contains(urlAttributes, a.Key):
			value, err = link(a.Val)
		}
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, pair("attribute", a.Key, value...))
	}
	return tokens, nil
}

func link(address string) ([]Token, error) {
	switch scheme, rest := cutScheme(trimURL(address)); scheme {
	case "javascript":
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		code, err := readScript(rest)
		return append([]Token{{Kind: "javascript: URL"}}, code...), err
	case "data", "vbscript":
		return []Token{leaf(scheme+": URL", rest)}, nil
	}
	return []Token{leaf("value", address)}, nil
}
