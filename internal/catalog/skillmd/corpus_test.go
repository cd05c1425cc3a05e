package skillmd_test

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog/skillmd"
	"github.com/tidemark-run/tidemark/internal/rig"
)

type expectedStep struct {
	Step       int      `json:"step"`
	DependsOn  []int    `json:"depends_on"`
	Implied    bool     `json:"implied"`
	Target     string   `json:"target"`
	TargetFrom string   `json:"target_from"`
	Tools      []string `json:"tools"`
}

type expectedFile struct {
	Kind  string         `json:"kind"`
	Name  string         `json:"name"`
	Steps []expectedStep `json:"steps"`
}

func TestTheCorpusParsesAsExpected(t *testing.T) {
	root := rig.Corpus(t)
	data, err := os.ReadFile(filepath.Join(root, "expected.json"))
	require.NoError(t, err)
	var expected struct{ Files map[string]expectedFile }
	require.NoError(t, json.Unmarshal(data, &expected))
	require.NotEmpty(t, expected.Files)

	for file, want := range expected.Files {
		text, err := os.ReadFile(filepath.Join(root, file))
		require.NoError(t, err)
		doc, faults := skillmd.Parse(file, path.Dir(file), string(text))
		assert.Empty(t, faults, file)
		got := expectedFile{Kind: string(doc.Kind), Name: doc.Name}
		for _, step := range doc.Steps {
			needs := []int{}
			for _, need := range step.Needs {
				needs = append(needs, doc.Steps[need].Number)
			}
			slices.Sort(needs)
			got.Steps = append(got.Steps, expectedStep{step.Number, needs, step.Implied, step.Target, string(step.TargetFrom), append([]string{}, step.Tools...)})
		}
		assert.Equal(t, want, got, file)
	}
}
