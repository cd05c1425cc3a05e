package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidemark-run/tidemark/ontology"
)

// Collect reads files, and searches folders for SKILL.md files, definitions and
// templates. Each skill comes with the text files of its folder. No path in the
// result is absolute. Plain skills come first, so that what refers to them comes
// in the same or a later batch; see Batches.
func Collect(paths ...string) ([]File, error) {
	c := collector{visited: map[string]bool{}}
	for _, given := range paths {
		info, err := os.Stat(given)
		if err != nil {
			return nil, ontology.Failf(ontology.CodeInvalid, "cannot read %s: %v", given, cause(err))
		}
		location, err := filepath.Abs(given)
		if err != nil {
			return nil, err
		}
		shown := filepath.ToSlash(filepath.Clean(given))
		if !filepath.IsLocal(given) {
			if shown = filepath.Base(location); isSkillFile(shown) {
				shown = path.Join(filepath.Base(filepath.Dir(location)), shown)
			}
		}
		if info.IsDir() {
			c.folder(location, shown, false)
		} else {
			c.document(location, shown)
		}
	}
	if len(c.files) == 0 {
		return nil, ontology.Failf(ontology.CodeInvalid, "found no SKILL.md, definition or template in %s", strings.Join(paths, ", "))
	}
	var skills, others []File
	for _, file := range c.files {
		if file.IsSkill() && !strings.Contains(file.Content, "### Step") {
			skills = append(skills, file)
		} else {
			others = append(others, file)
		}
	}
	return append(skills, others...), nil
}

type collector struct {
	files []File
	// visited holds the real paths of the folders seen, since links may form a loop.
	visited map[string]bool
}

func isSkillFile(name string) bool { return strings.EqualFold(name, "SKILL.md") }

func holdsSkill(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isSkillFile(entry.Name()) && !entry.IsDir() })
}

// clutter holds the folders that tools fill, and nobody authors.
var clutter = []string{".git", ".venv", "node_modules", "__pycache__", "__MACOSX"}

// looksAuthored tells definitions and templates from the other YAML and JSON files of a folder.
var looksAuthored = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^["']?(?:steps["']?\s*:|kind["']?\s*:\s*["']?agent\b)|^(?: {0,4}|\t|\s*\{.*)"(?:steps"\s*:\s*\[|kind"\s*:\s*"agent")` +
		`|^\{(?:.*,)? *(?:steps: *\[|kind: *agent\b)`) // YAML in flow style
})

// folder gathers what is in and below a folder. Inside a skill, only nested skills count.
func (c *collector) folder(location, shown string, insideSkill bool) {
	real, err := filepath.EvalSymlinks(location)
	if err != nil || c.visited[real] {
		return
	}
	c.visited[real] = true
	entries, err := os.ReadDir(location)
	if err != nil {
		c.files = append(c.files, File{Path: shown, Unreadable: cause(err).Error()})
	}
	insideSkill = insideSkill || holdsSkill(entries)
	for _, entry := range entries {
		name := entry.Name()
		inner, innerShown := filepath.Join(location, name), path.Join(shown, name)
		mode := entry.Type()
		if mode&fs.ModeSymlink != 0 {
			if target, err := os.Stat(inner); err == nil {
				mode = target.Mode()
			}
		}
		switch {
		case mode.IsDir():
			if !slices.Contains(clutter, name) && (name != "assets" || !insideSkill) {
				// A repository may keep its skills in .claude/skills and the like, but YAML in a hidden folder is some tool's own.
				c.folder(inner, innerShown, insideSkill || name[0] == '.')
			}
		case !mode.IsRegular():
		case isSkillFile(name):
			c.document(inner, innerShown)
		case !insideSkill && name[0] != '.' && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))):
			if text, err := readText(inner, ontology.MaxDefinitionBytes); err != nil || looksAuthored().MatchString(text) {
				c.document(inner, innerShown)
			}
		}
	}
}

func (c *collector) document(location, shown string) {
	file := File{Path: shown}
	var err error
	if file.Content, err = readText(location, ontology.MaxDefinitionBytes); err != nil {
		file.Unreadable = err.Error()
	}
	name, folder := filepath.Base(location), filepath.Dir(location)
	if isSkillFile(name) {
		file.Folder = path.Join(filepath.Base(filepath.Dir(folder)), filepath.Base(folder))
		(&bundler{file: &file}).gather(folder, "")
	} else if file.IsSkill() {
		file.Folder = path.Join(filepath.Base(folder), strings.TrimSuffix(name, path.Ext(name)))
	}
	c.files = append(c.files, file)
}

// bundler gathers one skill's files. It takes no hidden file and follows no
// link, so nothing from outside the folder, and no .env, reaches a model.
type bundler struct {
	file *File
	size int
}

func (b *bundler) gather(location, prefix string) {
	entries, err := os.ReadDir(location)
	if err != nil {
		b.leaveOut(cmp.Or(prefix, "."))
	}
	if prefix != "" && holdsSkill(entries) && !slices.Contains(strings.Split(prefix, "/"), "assets") {
		return // a nested skill has its own bundle
	}
	for _, entry := range entries {
		name := path.Join(prefix, entry.Name())
		switch {
		case entry.Name()[0] == '.' || isSkillFile(name) || slices.Contains(clutter, entry.Name()):
		case entry.IsDir():
			b.gather(filepath.Join(location, entry.Name()), name)
		case !entry.Type().IsRegular() || len(b.file.Bundle) == MaxBundleFiles:
			b.leaveOut(name)
		default:
			b.add(filepath.Join(location, entry.Name()), name)
		}
	}
}

func (b *bundler) add(location, name string) {
	text, err := readText(location, min(MaxBundleFileBytes, MaxBundleBytes-b.size))
	if err != nil {
		b.leaveOut(name)
		return
	}
	if b.file.Bundle == nil {
		b.file.Bundle = map[string]string{}
	}
	b.file.Bundle[name] = text
	b.size += len(text)
}

func (b *bundler) leaveOut(name string) {
	if len(b.file.LeftOut) < MaxBundleFiles {
		b.file.LeftOut = append(b.file.LeftOut, name)
	}
}

// readText reads UTF-8, or what a byte order mark announces. Its errors hold no path.
func readText(location string, limit int) (string, error) {
	file, err := os.Open(location)
	if err != nil {
		return "", cause(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	switch {
	case err != nil:
		return "", cause(err)
	case len(data) > limit:
		return "", fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	return string(data), nil
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
