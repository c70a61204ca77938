package policy

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxPath    = 4096
	maxLookups = 1024 // for one spelling of a path; ends a loop of links
)

// Under passes the absolute, clean path of anything below dir, whether or not that
// exists. Links are looked up in fsys, which is the whole file system as the server
// sees it, such as os.DirFS("/").
//
// It does not pass dir itself, or a link to it. To write, move or remove a path is to
// change the directory above it, where servers also put their temporary files.
//
// Servers follow links, trim spaces and quotes, decode percent signs, cut a path where
// a URL's would end, and match names under case folding or Unicode normalisation. A
// path passes only if none of that leads outside. A link that is swapped between this
// check and the call is beyond any guard: a server stops that by opening its files
// through [os.Root].
func Under(dir string, fsys fs.FS) Rule { return pathRule(dir, fsys, false) }

// AtOrUnder is [Under], but also passes dir itself. Use it for a tool that only reads,
// such as one that lists or searches a directory.
func AtOrUnder(dir string, fsys fs.FS) Rule { return pathRule(dir, fsys, true) }

func pathRule(dir string, fsys fs.FS, itself bool) Rule {
	_, showsLinks := fsys.(fs.ReadLinkFS)
	if !showsLinks || !filepath.IsAbs(dir) {
		return badRule(`Under needs an absolute path, and a file system that shows links, such as os.DirFS("/")`)
	}
	dir = filepath.Clean(dir)
	inside, err := fs.Sub(fsys, path.Join(".", filepath.ToSlash(dir[len(filepath.VolumeName(dir)):])))
	if err == nil {
		_, err = fs.ReadDir(inside, ".")
	}
	if err != nil {
		return badRule(`Under: %s is no directory in the file system, `+
			`which must be a whole one, such as os.DirFS("/"): %w`, dir, err)
	}
	want := "an absolute, clean path that stays under " + dir
	if !itself {
		want += ", and is not that directory itself"
	}
	return stringRule(want, directory{dir, inside, itself}.holds)
}

type directory struct {
	path   string
	fsys   fs.FS // of what is in it
	itself bool  // whether a path may lead to the directory itself
}

// relative cuts the directory from the front of an absolute path.
func (d directory) relative(name string) (rest string, ok bool) {
	if name == d.path {
		return "", true
	}
	rest, ok = strings.CutPrefix(name, strings.TrimSuffix(d.path, string(filepath.Separator)))
	return strings.TrimPrefix(filepath.ToSlash(rest), "/"), ok && rest != "" && rest[0] == filepath.Separator
}

func (d directory) holds(name string) bool {
	rest, ok := d.relative(name)
	if !ok || len(name) > maxPath || rest == "" && name != d.path || strings.TrimRightFunc(rest, trimmed) != rest {
		return false
	}
	return everyReading(rest, func(rest string) bool {
		if rest == "" {
			return d.itself
		}
		names, lookups := strings.Split(rest, "/"), maxLookups
		return filepath.IsLocal(rest) && !slices.ContainsFunc(names, unclean) && d.staysInside(".", names, &lookups)
	})
}

// staysInside follows one or more names from at, a directory with no link in its
// path. A name that is missing stands for every entry that a server could match.
func (d directory) staysInside(at string, names []string, lookups *int) bool {
	name, rest := names[0], names[1:]
	if *lookups--; *lookups < 0 || name == ".." && at == "." {
		return false
	}
	next := path.Join(at, name)
	info, err := fs.Lstat(d.fsys, next)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		entries, err := fs.ReadDir(d.fsys, at)
		key := matchKey(name)
		leadsOut := func(entry fs.DirEntry) bool {
			return !entry.Type().IsRegular() && matchKey(entry.Name()) == key &&
				!d.staysInside(at, append([]string{entry.Name()}, rest...), lookups)
		}
		// A link's target could climb back out of a directory that is made later.
		return err == nil && !slices.Contains(rest, "..") && !slices.ContainsFunc(entries, leadsOut)
	case err != nil:
		return false
	case info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0: // a junction on Windows is irregular
		if len(rest) == 0 {
			return next != "." || d.itself
		}
		return info.IsDir() && d.staysInside(next, rest, lookups)
	}
	target, err := fs.ReadLink(d.fsys, next)
	// On Windows, C:a and \a are not absolute, yet neither starts at the link.
	inside := filepath.VolumeName(target) == "" && !strings.HasPrefix(filepath.ToSlash(target), "/")
	if !inside {
		at = "."
		target, inside = d.relative(target)
	}
	names = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	return err == nil && inside && d.staysInside(at, names, lookups)
}
