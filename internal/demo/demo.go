// Package demo holds what `tidemark demo` runs: a small project, a workflow that
// writes its release notes, and a scripted model that can carry the workflow out.
package demo

import (
	"embed"
	"io/fs"
	"os"
)

// Paths below the folder given to Unpack. Notes, below Project, is what the workflow writes.
const (
	Definition = "release-notes.yaml"
	Project    = "project"
	Notes      = "NOTES.md"
)

//go:embed files
var files embed.FS

// Unpack writes the workflow and the project into dir.
func Unpack(dir string) error {
	contents, err := fs.Sub(files, "files")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, contents)
}
