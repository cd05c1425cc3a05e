package ontology

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSlugs(t *testing.T) {
	for name, want := range map[string]string{
		"Daily Loss": "daily_loss", " --daily__loss!! ": "daily_loss", "Résumé 2": "résumé_2", "हिन्दी": "हिन्दी", "?!": "",
	} {
		assert.Equal(t, want, Slug(name), name)
	}
	assert.Equal(t, "resource:skill:code-review", SkillResourceNode("Code_Review"))
	assert.Equal(t, "skill_workflow:release_notes:step:2", StepNode(WorkflowNode("release-notes"), 2))
}
