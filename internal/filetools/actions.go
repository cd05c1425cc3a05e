package filetools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/tidemark-run/tidemark/ontology"
)

const (
	maxReadBytes = 2 << 20 // escaped as JSON, it still fits in a tool result
	maxLines     = 1000    // of a listing or a search
	maxExcerpt   = 300
)

// report collects the lines of a listing or a search.
type report struct {
	text  strings.Builder
	lines int
}

// add reports whether there is room for more.
func (r *report) add(line string) bool {
	if r.lines++; r.lines > maxLines {
		line = fmt.Sprintf("[cut at %d lines: narrow the request with search_files]", maxLines)
	}
	r.text.WriteString(line + "\n")
	return r.lines <= maxLines
}

func list(_ context.Context, root *os.Root, args arguments) (string, error) {
	if err := expect(root, args.Path, fs.ModeDir); err != nil {
		return "", err
	}
	entries, err := fs.ReadDir(root.FS(), args.Path)
	var out report
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if !out.add(name) {
			break
		}
	}
	return cmp.Or(out.text.String(), "[an empty folder]"), err
}

// expect checks a path's type before it is opened: opening a named pipe would block.
func expect(root *os.Root, name string, kind fs.FileMode) error {
	info, err := root.Stat(name)
	switch {
	case err != nil || info.Mode().Type() == kind:
		return err
	case kind.IsDir():
		return fmt.Errorf("%s is not a folder", name)
	}
	return fmt.Errorf("%s is not a regular file", name)
}

func read(_ context.Context, root *os.Root, args arguments) (string, error) {
	if err := expect(root, args.Path, 0); err != nil {
		return "", err
	}
	file, err := root.Open(args.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text []byte
	lines := bufio.NewReader(io.LimitReader(file, maxReadBytes+1))
	for n := 0; err == nil && (args.Head <= 0 || n < args.Head); n++ {
		var line []byte
		line, err = lines.ReadBytes('\n')
		text = append(text, line...)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case len(text) > maxReadBytes:
		return "", fmt.Errorf("%s is over the limit of 2 MiB: read its start with head", args.Path)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s is not UTF-8 text", args.Path)
	}
	return string(text), nil
}

func search(ctx context.Context, root *os.Root, args arguments) (string, error) {
	pattern := cmp.Or(args.Pattern, "*")
	if !doublestar.ValidatePattern(pattern) {
		return "", fmt.Errorf("%q is not a glob", args.Pattern)
	}
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	var out report
	unread, needle := 0, strings.ToLower(args.Text)
	err := fs.WalkDir(root.FS(), args.Path, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil || err != nil && name == args.Path:
			return cmp.Or(ctx.Err(), err)
		case err != nil:
			unread++
			return nil
		case entry.IsDir() && entry.Name() == ".git" && name != args.Path:
			return fs.SkipDir
		case !entry.Type().IsRegular() || !doublestar.MatchUnvalidated(pattern, strings.TrimPrefix(name, args.Path+"/")):
			return nil
		case needle == "":
			if !out.add(name) {
				return fs.SkipAll
			}
			return nil
		}
		text, err := read(ctx, root, arguments{Path: name})
		if err != nil {
			unread++
		}
		number := 0
		for line := range strings.Lines(text) {
			if number++; strings.Contains(strings.ToLower(line), needle) {
				excerpt, _ := ontology.Clip(strings.TrimSpace(line), maxExcerpt)
				if !out.add(fmt.Sprintf("%s:%d: %s", name, number, excerpt)) {
					return fs.SkipAll
				}
			}
		}
		return nil
	})
	text := cmp.Or(out.text.String(), "[no matches]\n")
	if unread > 0 {
		text += fmt.Sprintf("[not searched, being binary, over 2 MiB or unreadable: %d]\n", unread)
	}
	return text, err
}

// write replaces the file in one step, so that a crash leaves the old text or the new.
func write(_ context.Context, root *os.Root, args arguments) (string, error) {
	if args.Content == nil {
		return "", errors.New("the argument content is missing")
	}
	mode, replaces := fs.FileMode(0o644), false
	if info, err := root.Lstat(args.Path); err == nil {
		if mode, replaces = info.Mode(), true; !mode.IsRegular() {
			return "", fmt.Errorf("%s is not a regular file", args.Path)
		}
	}
	dir := path.Dir(args.Path)
	if err := root.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	draft := path.Join(dir, ".tidemark-"+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return "", err
	}
	if replaces {
		_ = file.Chmod(mode.Perm()) // undoes the umask, on a file system that has modes
	}
	_, err = file.WriteString(*args.Content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(draft, args.Path)
	}
	if err != nil {
		_ = root.Remove(draft) // the first error is the one to report
		return "", err
	}
	return fmt.Sprintf("wrote %d bytes to %s", len(*args.Content), args.Path), nil
}
