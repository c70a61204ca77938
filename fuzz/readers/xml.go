package readers

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
)

// XML reads XML 1.0. Text is one token, through any CDATA sections and references.
// Text, an attribute, or an element that holds the text may vanish. XML cannot
// spell most control characters, so those excuse unreadable output.
var XML = Reader{
	Name: "xml", Read: readXML, CanSpell: isXMLText,
	Words: []string{
		"<a/>", "]]>", "]]>]]>", "<![CDATA[", "<!--", "-->", "--", "---", "?>",
		"&a;", "&#0;", "&#x0;", "&nbsp;", "&lt;",
	},
}

// maxDepth bounds the recursion of the reader, as the other parsers bound theirs.
const maxDepth = 10_000

func isXMLText(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xfffe || r == 0xffff
	})
}

func readXML(output string) ([]Token, error) {
	if !isXMLText(output) { // the decoder does not look in comments
		return nil, errors.New("a character that XML does not allow")
	}
	d := xml.NewDecoder(strings.NewReader(output))
	// The writer gave a string, whatever its declaration says.
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return xmlContent(d, nil, 0)
}

// xmlContent appends tokens up to the end of the element or the document.
func xmlContent(d *xml.Decoder, tokens []Token, depth int) ([]Token, error) {
	if depth > maxDepth {
		return nil, errors.New("elements nest too deeply")
	}
	for {
		next, err := d.Token()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		switch t := next.(type) {
		case nil, xml.EndElement:
			return slices.DeleteFunc(tokens, isBlank), nil
		case xml.StartElement:
			var parts []Token
			for _, a := range t.Attr {
				parts = append(parts, pair("attribute", xmlName(a.Name), leaf("value", a.Value)))
			}
			if parts, err = xmlContent(d, parts, depth+1); err != nil {
				return nil, err
			}
			tokens = append(tokens, pair("element", xmlName(t.Name), parts...))
		case xml.CharData:
			tokens = appendText(tokens, string(t))
		case xml.Comment:
			tokens = append(tokens, Token{Kind: "comment", Value: string(t), Optional: true})
		case xml.ProcInst:
			tokens = append(tokens, leaf("instruction", t.Target+" "+string(t.Inst)))
		case xml.Directive:
			tokens = append(tokens, leaf("directive", string(t)))
		}
	}
}

func xmlName(n xml.Name) string { return strings.TrimPrefix(n.Space+":"+n.Local, ":") }
