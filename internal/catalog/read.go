package catalog

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark-run/tidemark/internal/catalog/skillmd"
	"github.com/tidemark-run/tidemark/ontology"
)

// ReadSkill turns a SKILL.md into a skill or a workflow, which is yet to be
// validated. The item is empty for a file that is neither, or has a fault that
// is not a warning.
func ReadSkill(file File) (Item, []ontology.Fault) {
	doc, faults := skillmd.Parse(file.Path, cmp.Or(file.Folder, path.Dir(file.Path)), file.Content)
	if problem := checkBundle(file.Bundle); problem != "" {
		faults = append(faults, ontology.Fault{File: file.Path, Message: problem})
	}
	if doc.Kind == skillmd.KindGraph || ontology.Refusal(ontology.CodeInvalidDefinition, faults) != nil {
		return Item{}, faults
	}
	if scripts := scriptsOf(doc.Body); len(scripts) > 0 {
		faults = append(faults, ontology.Fault{File: file.Path, Warning: true,
			Message: "it relies on scripts, which will not run unless one of its tools runs them: " + some(scripts)})
	}
	if doc.Kind == skillmd.KindWorkflow {
		return Item{Workflow: doc.Definition(), Source: doc}, faults
	}
	if len(file.LeftOut) > 0 {
		faults = append(faults, ontology.Fault{File: file.Path, Warning: true,
			Message: "the skill cannot read these files, which are links, not text or past the limits of a bundle: " + some(file.LeftOut)})
	}
	return Item{Skill: &Skill{Name: doc.Name, Description: doc.Description, Tags: doc.Tags, Body: doc.Body, Server: doc.Server,
		Tools: doc.Tools, AllowedTools: doc.AllowedTools, Files: file.Bundle, Manual: doc.Manual}}, faults
}

// checkBundle holds any client to the limits that Collect keeps.
func checkBundle(bundle map[string]string) string {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(bundle)) {
		size += len(bundle[name])
		if !fs.ValidPath(name) || len(name) > 1024 {
			return fmt.Sprintf("the bundled file %.200q needs a relative path inside the skill's folder", name)
		}
		if len(bundle[name]) > MaxBundleFileBytes {
			return fmt.Sprintf("the bundled file %s is larger than the limit of %d KiB", name, MaxBundleFileBytes>>10)
		}
	}
	if len(bundle) > MaxBundleFiles || size > MaxBundleBytes {
		return fmt.Sprintf("the bundle is past the limit of %d files and %d MiB", MaxBundleFiles, MaxBundleBytes>>20)
	}
	return ""
}

var scriptPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bscripts/[\w./-]*\w|\b(?:python3?|bash|sh|node|uv run) +([\w./-]+\.(?:py|sh|m?js))\b`)
})

// scriptsOf returns the scripts that instructions name.
func scriptsOf(body string) []string {
	var scripts []string
	for line := range strings.Lines(body) {
		if !slices.ContainsFunc([]string{"scripts/", ".py", ".sh", "js"}, func(hint string) bool { return strings.Contains(line, hint) }) {
			continue // the pattern is slow, and few lines can match
		}
		for _, match := range scriptPath().FindAllStringSubmatch(line, -1) {
			scripts = append(scripts, strings.TrimPrefix(cmp.Or(match[1], match[0]), "./"))
		}
	}
	slices.Sort(scripts)
	return slices.Compact(scripts)
}

// some lists the first few names.
func some(names []string) string {
	const shown = 4
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
