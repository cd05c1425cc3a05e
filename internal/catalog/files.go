package catalog

import (
	"path"
	"strings"

	"github.com/tidemark-run/tidemark/ontology"
)

// File is one document to ingest: a definition, a template or a SKILL.md.
type File struct {
	// Path names the file in the report, and is never stored. One that ends in .md is read as a SKILL.md.
	Path    string `json:"path"`
	Content string `json:"content"`
	// Folder is the last two elements of a SKILL.md's folder, which give its default
	// name and kind. Empty takes them from Path.
	Folder string `json:"folder,omitempty"`
	// Bundle holds the text files beside a SKILL.md, by slash-separated path from its folder.
	Bundle map[string]string `json:"bundle,omitempty"`
	// LeftOut names the files beside a SKILL.md that are not text, or are past the bundle's limits.
	LeftOut []string `json:"left_out,omitempty"`
	// Unreadable says why Content is missing. The file is then reported as refused.
	Unreadable string `json:"unreadable,omitempty"`
}

// Limits of one skill's bundle.
const (
	MaxBundleFiles     = 200
	MaxBundleFileBytes = 256 << 10
	MaxBundleBytes     = 2 << 20
)

// IsSkill reports whether the file is read as a SKILL.md.
func (f File) IsSkill() bool { return strings.EqualFold(path.Ext(f.Path), ".md") }

func (f File) size() int {
	size := len(f.Content)
	for name, content := range f.Bundle {
		size += len(name) + len(content)
	}
	return size
}

// Limits of one of Batches' batches, well inside those of a request.
const (
	batchFiles = 1000
	batchBytes = 6 << 20
)

// Batches cuts files, in order, into groups that each fit one ingest request.
func Batches(files []File) [][]File {
	var batches [][]File
	start, size := 0, 0
	for i, file := range files {
		if i > start && (i-start == batchFiles || size+file.size() > batchBytes) {
			batches, start, size = append(batches, files[start:i]), i, 0
		}
		size += file.size()
	}
	if start < len(files) {
		batches = append(batches, files[start:])
	}
	return batches
}

// Report says what an ingest did with each file, in the order given.
type Report struct {
	Files     []FileReport `json:"files"`
	Added     int          `json:"added"`
	Updated   int          `json:"updated"`
	Unchanged int          `json:"unchanged"`
	Skipped   int          `json:"skipped"`
	Refused   int          `json:"refused"`
}

// FileReport is one file's outcome. Faults holds warnings too.
type FileReport struct {
	File string `json:"file"`
	Stored
	Faults []ontology.Fault `json:"faults,omitempty"`
}

// Add appends outcomes and counts them. It also merges the reports of several batches.
func (r *Report) Add(files ...FileReport) {
	for _, file := range files {
		r.Files = append(r.Files, file)
		switch file.Status {
		case Added:
			r.Added++
		case Updated:
			r.Updated++
		case Unchanged:
			r.Unchanged++
		case Skipped:
			r.Skipped++
		case Refused:
			r.Refused++
		}
	}
}
