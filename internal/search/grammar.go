package search

import "slices"

// Readers know syntax that writers never use, so no probe can reveal it. These
// tables hold the productions of common readers, with VAL for a value, KEY for a
// key and TXT for ordinary text.

// closers end a string, a comment or a block.
var closers = []string{
	`"`, `'`, "`", ")", "]", "}", ">", `")`, `')`, `">`, `'>`, `"}`, "}}", "*/", "-->", "--!>", "]]>", "?>", "%>",
	"$$", `"""`, "'''", "\n```\n", "\n---\n", "\n...\n", "\nEOF\n", "\n.\n", "\r\n.\r\n", "\r\n\r\n", "</script>",
	"</KEY>", "\a", "\x1b\\",
}

// enclosures open and close a string, a group or a comment. The quotes come first.
var enclosures = [][2]string{
	{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"${", "}"}, {"<", ">"}, {"[", "]"}, {"{", "}"}, {"(", ")"}, {"/*", "*/"},
	{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}, {"<b>", "</b>"}, {"$(", ")"}, {"{{", "}}"}, {"{#", "#}"},
	{"(*", "*)"}, {"{-", "-}"}, {"%", "%"}, {"#", "\n"}, {"--", "\n"}, {"//", "\n"}, {"\x1b]", "\a"},
}

// lookups expand to VAL for some reader.
var lookups = []string{
	"${KEY:VAL}", "${lower:VAL}", "${x:-VAL}", "{{VAL}}", "{VAL,}", "[VAL]", `"VAL"`, "'VAL'", `\VAL`, "^VAL",
	"<![CDATA[VAL]]>",
}

// terminators make a reader skip what follows, or take it for something else.
var terminators = []string{
	"#", " #", "-- ", " -- ", "//", "/*", "<!--", ";", "\x00", "\n", "\n\n", "\r\n\r\n", "?", "\\", "\x1a", "\x1b[8m",
	"\U0001f600", "\xff", "&x=", ";x=", " x=", "\nx: ", `,"x":"`, ` x="`, "(", "}", `\c`,
	"\n#", "\n[x]\n#", "\n[x]\n", "\n---\n", "\nx: |\n ", "\nexit\n", // the rest is another section or document
}

// climbs replace the segment of a path before them with the one after.
var climbs = []string{"/../", "/../../", `\..\`, "/%2e%2e/", "%2f..%2f", "/..;/", "//../"}

// operators join two terms of a query or a command.
var operators = []string{" OR ", " or ", " || ", " AND ", " AND NOT ", " UNION ", " && ", " | "}

// redraws move a terminal's cursor back over what it has shown.
var redraws = []string{
	"\r", "\x1b[G", "\x1b[2K\x1b[G", "\x1b[1K\r", "\x1b[999D", "\x1b[A\r", "\x1b[F", "\x1b[H", "\x1b[2J\x1b[H",
	"\x1bc", "\x1b8", "\u009bG", "\u009b2J\u009bH",
}

// records add a field, in a format that the search may be unable to see.
var records = []string{
	"&KEY=VAL", ";KEY=VAL", "; KEY=VAL", ",KEY=VAL", " KEY=VAL", "|KEY=VAL", "\nKEY=VAL", "\x00KEY=VAL", "?KEY=VAL",
	"+KEY=VAL", "/KEY=VAL", "\nKEY: VAL", "\r\nKEY: VAL", "\n  KEY: VAL", ", KEY: VAL", "\nKEY VAL", "\nKEY = \"VAL\"",
	"\n[VAL]\n", "\n- VAL", "\n\tVAL", `","KEY":"VAL`, `","KEY":VAL,"x":"`, `" KEY="VAL`, `' KEY='VAL`, `", KEY="VAL`,
	`', KEY='VAL`, "<KEY>VAL</KEY>", ")(KEY=VAL", " --KEY=VAL", " --KEY VAL", "[KEY]", ".KEY", "][KEY", "KEY[]",
	"__proto__.KEY", "__proto__[KEY]", "constructor.prototype.KEY",
}

var grammars = slices.Concat(records, []string{
	// shells and their arguments
	"$(VAL)", "`VAL`", "$VAL", "${VAL}", "%VAL%", ";VAL", "|VAL", "&&VAL", "\nVAL", ">VAL", "<(VAL)", "{TXT,VAL}", "~",
	"~VAL", "~/TXT", "!!", "!VAL", "-", "--", "-VAL", "--VAL", "--KEY=VAL", "-KEY=VAL", "-KEY VAL", "-oKEY=VAL",
	"/KEY:VAL", "KEY=VAL", "@VAL", "+VAL", "KEY::VAL",
	// templates, lookups, format strings and replacement patterns
	"${KEY}", "${KEY:VAL}", "${env:VAL}", "${KEY.VAL}", "${{ KEY.VAL }}", "#{KEY}", "%{KEY}", "%(KEY)s", "{KEY}",
	"{{KEY}}", "{{.KEY}}", "{{ KEY }}", "{% KEY %}", "<%= KEY %>", "$KEY", ":KEY", "@KEY", "&KEY;", "[[KEY]]", "{}",
	"{0}", "{1}", "?", "%s", "%d", "%v", "%n", "%1$s", "%[1]s", "%[2]s", "%.0s", "%%", "$0", "$1", "$2", "$&", "$`",
	"$'", `\0`, `\1`,
	// patterns and queries
	"*", "**", "*/*", "%", "_", "+", "#", ">", ".*", ".+", "|", "|.*", ".*|", ")|(", "|VAL", "[a-z]*", "[^/]*", "(?i)",
	`\Q`, "0.0.0.0/0", "*)(KEY=*", "*:*", "' OR '1'='1", "' OR 1=1 -- ", `" OR "1"="1`, " OR 1=1", "' OR KEY='VAL",
	"' || '", " OR KEY:VAL", " OR *", `" || true || "`, "' or ''='", "'] | //*['", "' UNION SELECT 'VAL",
	`{"$ne":null}`, "[$ne]", "$where",
	// addresses
	"@VAL", "@VAL/", ":x@VAL", ".VAL", "//VAL", `/\VAL`, `\\VAL`, "///VAL", "https://VAL/", "https:VAL", "http:/VAL",
	"VAL:TXT", "VAL/", "VAL#", "VAL?", `VAL\`, "VAL#@TXT", `VAL\@TXT`, "TXT@VAL", "TXT@VAL@", `"TXT@VAL"`, "<VAL>",
	"TXT <VAL>", "VAL (", "TXT%VAL", "VAL!TXT", "[VAL]", ":80", "javascript:VAL", "data:,VAL", "file:///VAL",
	"/VAL/TXT", `C:\VAL`, "/../VAL", "..;/VAL", ";KEY=VAL/", "::$DATA",
	// documents, spreadsheets, chat and prompts
	"=VAL()", "=VAL", "*VAL", "&VAL TXT", "!!VAL TXT", "<<", "{KEY: VAL}", `{"KEY":"VAL"}`, `["VAL"]`, "<![CDATA[",
	"<!--", "<?VAL ?>", "<VAL/>", "<script>VAL</script>", "[TXT](VAL)", "](VAL)", "![TXT](https://VAL/)", "<VAL|TXT>",
	"<!VAL>", "<@VAL>", "@everyone", "/VAL", "\n/VAL", "\n# VAL", "\nFrom VAL ", "\n~!VAL", "\n::KEY::VAL",
	"\n\nVAL: TXT", "<|VAL|>", "\x01VAL\x01", "\x1b]0;VAL\a", "\x1b]8;;VAL\x1b\\TXT", "\x1b]52;c;VAL\a",
})
