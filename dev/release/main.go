// Release builds archives of both commands and the manual, and their checksums,
// into dist or the directory given:
//
//	go run ./dev/release [DIR]
//
// It builds the last commit, not the working tree, and names the version after
// that commit's tag. The same commit and Go version give the same bytes.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"
	"time"
)

type target struct{ os, arch string }

var targets = []target{
	{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"},
}

func main() {
	log.SetFlags(0)
	out := "dist"
	if len(os.Args) > 2 || len(os.Args) == 2 && strings.HasPrefix(os.Args[1], "-") {
		log.Fatal("usage: go run ./dev/release [DIR]")
	} else if len(os.Args) == 2 {
		out = os.Args[1]
	}
	if err := release(out); err != nil {
		log.Fatal(err)
	}
}

func release(out string) error {
	scratch, err := os.MkdirTemp("", "release")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	src, err := checkOut(scratch)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o750); err != nil {
		return err
	}
	var sums []byte
	for _, t := range targets {
		name, data, err := src.archive(t)
		if err != nil {
			return err
		}
		//nolint:gosec // made to be published
		if err := os.WriteFile(filepath.Join(out, name), data, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(data), name)
		fmt.Println(name)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644) //nolint:gosec // made to be published
}

// A source is a clean copy of one commit.
type source struct {
	dir, version string
	time         time.Time
}

func checkOut(dir string) (source, error) {
	version, versionErr := run(".", nil, "git", "describe", "--tags", "--match=v*", "--always", "--abbrev=12")
	stamp, stampErr := run(".", nil, "git", "log", "-1", "--no-show-signature", "--format=%ct")
	zipped, zipErr := run(".", nil, "git", "archive", "--format=zip", "HEAD")
	if err := errors.Join(versionErr, stampErr, zipErr); err != nil {
		return source{}, err
	}
	seconds, timeErr := strconv.ParseInt(strings.TrimSpace(stamp), 10, 64)
	files, zipErr := zip.NewReader(strings.NewReader(zipped), int64(len(zipped)))
	if err := errors.Join(timeErr, zipErr); err != nil {
		return source{}, err
	}
	return source{dir, strings.TrimSpace(version), time.Unix(seconds, 0).UTC()}, os.CopyFS(dir, files)
}

func (s source) archive(t target) (name string, data []byte, err error) {
	name = fmt.Sprintf("grantwire_%s_%s_%s", s.version, t.os, t.arch)
	dir := &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: s.time}
	files := fstest.MapFS{name: dir, name + "/docs": dir, name + "/approval": dir}
	add := func(path string, mode fs.FileMode) error {
		data, err := os.ReadFile(filepath.Join(s.dir, path))
		files[name+"/"+path] = &fstest.MapFile{Data: data, Mode: mode, ModTime: s.time}
		return err
	}
	// Whatever the builder has set must not change the bytes.
	env := []string{"GOOS=" + t.os, "GOARCH=" + t.arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0",
		"GOWORK=off", "GOFLAGS=-mod=readonly", "GOFIPS140=off", "GOEXPERIMENT="}
	for module, command := range map[string]string{".": "grantwire", "grant": "grantshell"} {
		binary := command
		if t.os == "windows" {
			binary += ".exe"
		}
		_, err := run(filepath.Join(s.dir, module), env, "go", "build", "-trimpath", "-buildvcs=false",
			"-o", filepath.Join(s.dir, binary),
			"-ldflags=-s -w -X github.com/grantwire/grantwire/internal/cli.version="+s.version, "./cmd/"+command)
		if err != nil {
			return "", nil, err
		}
		if err := add(binary, 0o755); err != nil {
			return "", nil, err
		}
	}
	pages, _ := fs.Glob(os.DirFS(s.dir), "*.md") // only a bad pattern is an error
	manual, _ := fs.Glob(os.DirFS(s.dir), "docs/*.md")
	for _, document := range slices.Concat(pages, manual, []string{"approval/LICENSE-UNICODE"}) {
		if err := add(document, 0o644); err != nil {
			return "", nil, err
		}
	}

	var b bytes.Buffer
	if t.os == "windows" {
		w := zip.NewWriter(&b)
		err = errors.Join(w.AddFS(files), w.Close())
		return name + ".zip", b.Bytes(), err
	}
	gz := gzip.NewWriter(&b)
	w := tar.NewWriter(gz)
	err = errors.Join(w.AddFS(files), w.Close(), gz.Close())
	return name + ".tar.gz", b.Bytes(), err
}

func run(dir string, env []string, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...) //nolint:gosec // git and go, with our own arguments
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	return string(out), nil
}
