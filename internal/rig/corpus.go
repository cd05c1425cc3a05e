package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// Corpus returns the folder of the skill corpus, which is not part of the
// repository, and skips the test if there is none. It is $TIDEMARK_CORPUS, or
// else shared/corpus in any folder above the test's.
func Corpus(t testing.TB) string {
	t.Helper()
	if root := os.Getenv("TIDEMARK_CORPUS"); root != "" {
		return root
	}
	for dir, _ := os.Getwd(); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		root := filepath.Join(dir, "shared", "corpus")
		if _, err := os.Stat(filepath.Join(root, "expected.json")); err == nil {
			return root
		}
	}
	t.Skip("no skill corpus: set TIDEMARK_CORPUS")
	return ""
}
