package catalog_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

func TestCollectGathersDocumentsWithTheirBundles(t *testing.T) {
	root := filepath.Join(t.TempDir(), "pack")
	for name, content := range map[string]string{
		"a-workflows/flow/SKILL.md":  "### Step 1: go",
		"pdf/SKILL.md":               "Run scripts/fill.py.",
		"pdf/references/forms.yaml":  "steps: []",
		"pdf/assets/sample/SKILL.md": "An asset.",
		"pdf/logo.png":               "\x89PNG\x00",
		"pdf/huge.txt":               strings.Repeat("x", catalog.MaxBundleFileBytes+1),
		"pdf/.env":                   "KEY=1",
		"pdf/inner/skill.md":         "\xff\xfeH\x00i\x00",
		"latin/SKILL.md":             "caf\xe9",
		"release.yaml":               "name: release\nsteps: []",
		"terse.yaml":                 "{name: terse, steps: []}",
		"clerk.json":                 `{"kind": "agent"}`,
		"package.json":               `{"name": "x"}`,
		".github/ci.yml":             "steps: []",
		"node_modules/x/SKILL.md":    "Not ours.",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o600))
	}
	require.NoError(t, os.Symlink(filepath.Join(root, "package.json"), filepath.Join(root, "pdf/link.json")))
	require.NoError(t, os.Symlink(root, filepath.Join(root, "loop")))

	files, err := catalog.Collect(root)
	require.NoError(t, err)
	pdf := catalog.File{Path: "pack/pdf/SKILL.md", Content: "Run scripts/fill.py.", Folder: "pack/pdf", LeftOut: []string{"huge.txt", "link.json", "logo.png"},
		Bundle: map[string]string{"references/forms.yaml": "steps: []", "assets/sample/SKILL.md": "An asset."}}
	assert.Equal(t, []catalog.File{
		{Path: "pack/latin/SKILL.md", Folder: "pack/latin", Unreadable: "the file is not UTF-8 text; save it as UTF-8"},
		pdf,
		{Path: "pack/pdf/inner/skill.md", Folder: "pdf/inner", Content: "Hi"},
		{Path: "pack/a-workflows/flow/SKILL.md", Folder: "a-workflows/flow", Content: "### Step 1: go"},
		{Path: "pack/clerk.json", Content: `{"kind": "agent"}`},
		{Path: "pack/release.yaml", Content: "name: release\nsteps: []"},
		{Path: "pack/terse.yaml", Content: "{name: terse, steps: []}"},
	}, files)

	_, faults := catalog.ReadSkill(pdf)
	assert.Contains(t, string(ontology.JSON(faults)), "will not run unless one of its tools runs them: scripts/fill.py")
	_, err = catalog.Collect(filepath.Join(root, ".github", "none"))
	assert.Equal(t, ontology.CodeInvalid, ontology.CodeOf(err))
}

func TestABundleStaysInsideItsFolder(t *testing.T) {
	item, faults := catalog.ReadSkill(catalog.File{Path: "a/SKILL.md", Content: "Body", Bundle: map[string]string{"../b": ""}})
	assert.Nil(t, item.Skill)
	assert.ErrorContains(t, ontology.Refusal(ontology.CodeInvalid, faults), "inside the skill's folder")
}

func TestBatchesBoundCountAndSize(t *testing.T) {
	files := make([]catalog.File, 1003)
	files[1001].Content = strings.Repeat("x", 4<<20)
	files[1002].Content = files[1001].Content
	var sizes []int
	for batch := range slices.Values(catalog.Batches(files)) {
		sizes = append(sizes, len(batch))
	}
	assert.Equal(t, []int{1000, 2, 1}, sizes)
}
