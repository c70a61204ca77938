//go:build unix

package policy_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"github.com/grantwire/grantwire/dev/must"
	"github.com/grantwire/grantwire/fuzz/freetext"
	"github.com/grantwire/grantwire/grant/internal/nodetest"
	"github.com/grantwire/grantwire/grant/policy"
)

// newTree makes the directories site and wiki, each with links that stay inside and
// links to private, which is beside them.
func newTree(t testing.TB) string {
	root, err := filepath.EvalSymlinks(t.TempDir())
	errs := []error{err, os.Mkdir(root+"/private", 0o700), os.WriteFile(root+"/private/key", nil, 0o600)}
	for _, dir := range []string{root + "/site", root + "/wiki"} {
		errs = append(errs, os.MkdirAll(dir+"/docs/re\u0301sume\u0301", 0o700), os.WriteFile(dir+"/index.html", nil, 0o600))
		for name, target := range map[string]string{
			"out": "../private", "abs": root + "/private", "caf\u00e9": "../private", "docs/re\u0301sume\u0301/up": "../../../private",
			"dangling": "../private/new", "loop": "loop", "twin": dir + "-old", "via": "docs/top/..", "later": "new/../../private",
			"in": "docs", "absin": dir + "/docs", "docs/top": "..", "docs/home": dir, "soon": "docs/new",
			"here": ".", "notdir": "index.html/..",
		} {
			errs = append(errs, os.Symlink(target, dir+"/"+name))
		}
	}
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestUnder(t *testing.T) {
	site := newTree(t) + "/site"
	rule := policy.Under(site+"/", os.DirFS("/"))
	longest := "/new/" + strings.Repeat("a", 4096-len(site+"/new/"))
	for want, paths := range map[bool][]string{
		true: {
			"/C# notes.md", "/a #1.txt", "/what?.md", "/a;b/c", "/docs/#draft#", "/in#/a",
			"/index.html", "/INDEX.html", "/new/deep/file", "/my notes.txt", "/docs/résumé/Ünï 名前.md", "/.git", "/a..b", "/it's", "/100%.txt", "/100%face.txt", "/a%20b",
			"/а／б", "/in", "/in/a", "/absin/a", "/docs/top/index.html", "/soon", "/IN/a", "/outer", "/INDEX.html/a",
			strings.Repeat("/here", 511) + "/a", longest,
			strings.Repeat("/here", 511) + "/docs/a", // the most lookups that a path may take
		},
		false: {
			"/out#", "/out?", "/out;a", "/out#/a", "/out?a#b/c", "/out%23", "/out＃", "/out #", "/out;a/key", "/in;a/top;b/out",
			"/..#", "/..?", "/..;/private", "/docs/top/..#", "/in/top/out/#a",
			"-old", "x/a", "/", "//a", "/docs/", "/.", "/./a", "/..", "/docs/../index.html", "/../private", "/.. /private", "/.. ", `/.."`, "/...",
			"/a ", "/a\u00a0", "/a\ufeff", "/a'", "/a\x00", "/a\nb", `/..\private`, "/%2e%2e/private", "/\uff0e\uff0e/private", "/\u2025／private",
			"/out", "/out/key", "/out/new", "/abs/key", "/dangling", "/loop", "/twin", "/via", "/later", "/in/top/out", "/docs/home/out", "/index.html/a",
			"/OUT/key", "/ab\u017f", "/dangl\u0131ng", "/cafe\u0301/key", "/CAFÉ", "/o\u200cut", "/out./key", "/ out/key", "/%6fut", "/docs/résumé/up", "/IN/TOP/OUT",
			"/%2e%2e/%zz/%2e%2e/private", "/%252e%252e/private", "/%EF%BC%8E%EF%BC%8E/private", "/％2e％2e/private", "/.\u200c./private", `/".."/private`,
			"/%" + strings.Repeat("25", 20) + "61", "/notdir", strings.Repeat("/here", 512) + "/a", longest + "a",
			"/notdir/index.html",
			"/" + strings.Repeat("a", 1000), // a name that cannot be looked up
		},
	} {
		for _, path := range paths {
			if passes(rule, site+path) != want {
				t.Errorf("passing %.60q should be %t", path, want)
			}
		}
	}
	at := policy.AtOrUnder(site, os.DirFS("/"))
	for _, path := range []string{"", "/here", "/HERE", "/docs/top", "/docs/home", "/docs/home/in/top", "/#a", "/here?a"} {
		if passes(rule, site+path) || !passes(at, site+path) {
			t.Errorf("%q is the directory itself, which only AtOrUnder should pass", path)
		}
	}
	if passes(at, site+"/") || passes(at, site+"/..#") || passes(at, site+"/out") || !passes(at, site+"/a") {
		t.Error("AtOrUnder differs from Under in more than the directory itself")
	}
	for _, path := range []string{"", "index.html", "~/a", " " + site, `"` + site + `"`, "file://" + site, filepath.Dir(site), strings.ToUpper(site)} {
		if passes(rule, path) {
			t.Errorf("%q passed", path)
		}
	}
	if whole := policy.AtOrUnder("/", os.DirFS(site)); !passes(whole, "/") || !passes(whole, "/docs") || passes(whole, "") || passes(whole, "//docs") {
		t.Error("the root directory is judged wrongly")
	}
	if passes(policy.Under(site, os.DirFS(site)), site+"/out") || passes(policy.Under(site+"/index.html", os.DirFS("/")), site+"/index.html") {
		t.Error("a path passed though the file system lacks the directory")
	}
	if err := os.RemoveAll(site); err != nil || passes(rule, site+"/a") {
		t.Error("a path passed though links could not be looked up")
	}
}

var siteFS = fstest.MapFS{"site/index.html": {}}

func TestUnderTakesAnySpellingOfItsDirectory(t *testing.T) {
	for _, dir := range []string{"/site/", "//site", "/site/.", "/wiki/../site"} {
		if rule := policy.AtOrUnder(dir, siteFS); !passes(rule, "/site") || !passes(rule, "/site/a") {
			t.Errorf("%s is not taken for /site", dir)
		}
	}
}

// Such a rule would refuse every path, so the mistake must show before the first call.
func TestUnderNeedsADirectoryThatExists(t *testing.T) {
	for dir, want := range map[string]error{
		"/site": nil, "/wiki": policy.ErrBadRole, "/site/index.html": policy.ErrBadRole,
	} {
		tool := policy.Tool{Args: policy.Args{"path": policy.Under(dir, siteFS)}}
		must.Be(t, policy.Roles{"r": {Tools: policy.Tools{"t": tool}}}.Check(), want)
	}
}

// The model reads this when it is refused.
func TestUnderSaysWhetherTheDirectoryItselfPasses(t *testing.T) {
	const want = "an absolute, clean path that stays under /site"
	if got := policy.AtOrUnder("/site", siteFS).String(); got != want {
		t.Errorf("AtOrUnder wants %s", got)
	}
	if got := policy.Under("/site", siteFS).String(); got != want+", and is not that directory itself" {
		t.Errorf("Under wants %s", got)
	}
}

// Unlike os.DirFS, a MapFS reports ".." as missing, and not as an invalid path.
func TestUnderRefusesLinksThatItCannotFollow(t *testing.T) {
	rule := policy.Under("/", fstest.MapFS{
		"file":     {},
		"in":       {Mode: fs.ModeSymlink, Data: []byte("file")},
		"out":      {Mode: fs.ModeSymlink, Data: []byte("../private")},
		"junction": {Mode: fs.ModeIrregular},
	})
	for path, want := range map[string]bool{"/in": true, "/out": false, "/junction": false, "/junction/file": false} {
		if passes(rule, path) != want {
			t.Errorf("passing %q should be %t", path, want)
		}
	}
}

// The server may reach the whole tree, so only the rule keeps a path in its directory.
func TestUnderAgainstFilesystemServer(t *testing.T) {
	root := newTree(t)
	resolve := nodetest.Start(t, "testdata/node", fmt.Sprintf(`
		import { setAllowedDirectories, validatePath as read } from "@modelcontextprotocol/server-filesystem/dist/lib.js";
		setAllowedDirectories([%q]);`, root))
	freetext.Check(t, freetext.Codec[string]{
		Authority: rapid.SampledFrom([]string{"site", "wiki"}),
		Encode: func(dir, text string) ([]byte, error) {
			if dir = root + "/" + dir; !passes(policy.Under(dir, os.DirFS("/")), dir+"/"+text) {
				return nil, os.ErrPermission
			}
			return []byte(dir + "/" + text), nil
		},
		Decode: func(path []byte) (dirs []string) {
			for _, found := range resolve(path) {
				dir, _, _ := strings.Cut(strings.TrimPrefix(found, root+"/"), "/")
				dirs = append(dirs, dir)
			}
			return dirs
		},
		Words: []string{"private", "out", "abs", "cafe\u0301", "docs/r\u00e9sum\u00e9/up", "via", "in", "docs/top"},
		Tries: nodetest.Tries(),
	})
}

// The URLs are only parsed.
func TestHostsAgreesWithURLParsers(t *testing.T) {
	hosts := []string{"api.example", "cdn.example:8443", "192.0.2.1", "[2001:db8::1]"}
	var rules []policy.Rule
	var samples []string
	for _, host := range hosts {
		rules, samples = append(rules, policy.Hosts(host)), append(samples, "https://"+host+"/a?b=c#d")
	}
	agree := func(t *testing.T, parser func([]byte) []string) {
		freetext.Agree(t, freetext.Readers[string]{
			Samples: samples, Words: []string{"other.example", "@", "http://"}, Tries: nodetest.Tries(), Second: parser,
			First: func(wire []byte) []string {
				if i := slices.IndexFunc(rules, func(rule policy.Rule) bool { return passes(rule, string(wire)) }); i >= 0 {
					return []string{"https://@" + hosts[i]}
				}
				return nil
			},
		})
	}
	t.Run("Go", func(t *testing.T) {
		agree(t, func(wire []byte) []string {
			u, err := url.Parse(string(wire))
			if err != nil {
				return nil
			}
			return []string{u.Scheme + "://" + u.User.String() + "@" + u.Host}
		})
	})
	t.Run("Node", func(t *testing.T) {
		agree(t, nodetest.Start(t, "", `function read(text) { const u = new URL(text); return u.protocol + "//" + u.username + u.password + "@" + u.host; }`))
	})
}

// A path that passes must not resolve to outside, whatever its spelling.
func FuzzUnder(f *testing.F) {
	site := newTree(f) + "/site"
	rule := policy.Under(site, os.DirFS("/"))
	f.Add("in/top/out/key")
	f.Add("docs/home/index.html")
	f.Fuzz(func(t *testing.T, rest string) {
		real, err := filepath.EvalSymlinks(site + "/" + rest)
		if passes(rule, site+"/"+rest) && err == nil && !strings.HasPrefix(real+"/", site+"/") {
			t.Errorf("%q leads to %q", rest, real)
		}
	})
}
