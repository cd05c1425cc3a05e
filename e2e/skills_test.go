package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/internal/rig"
	"github.com/tidemark-run/tidemark/ontology"
)

func (h *home) writeSkills() string {
	h.write("skills/tide-tables/SKILL.md", `---
name: tide-tables
description: Look up the times of high and low water for a harbour.
tools: [rig/lookup]
allowed-tools: charge Bash
---
You read tide tables. {{ this is no expression }} See references/ports.md.`)
	h.write("skills/tide-tables/references/ports.md", "Dover is port 17.")
	h.write("skills/secret.txt", "outside the bundle")
	h.write("skills/knots/SKILL.md", "---\nname: knots\ndescription: Explain how to tie a bowline, hitch or other sailing knot.\n---\nYou teach knots. Run scripts/draw.py.")
	h.write("skills/voyage/SKILL.md", `---
name: voyage
description: Plan a coastal voyage from departure to arrival.
skill_type: workflow
---
### Step 1: tides [skill: tide-tables]
Find the tides. {{ inputs.nothing }}
### Step 2: navigator
Plot the course.`)
	h.write("skills/refit/SKILL.md", "---\nname: refit\ndescription: Refit a hull.\nskill_type: workflow\n---\n### Step 1: haul [mcp_tool: crane]\nLift it.")
	h.write("skills/broken/SKILL.md", "---\nname: broken\n---\n")
	return filepath.Join(h.work, "skills")
}

func TestIngestedSkillsRun(t *testing.T) {
	t.Parallel()
	root := newHome(t, "")
	folder := root.writeSkills()
	first := root.expect(2, "ingest", folder)
	for _, said := range []string{"broken/SKILL.md:", "scripts/draw.py", "plain agents in their roles: navigator", "haul (crane)"} {
		assert.Contains(t, first.stderr, said)
	}
	again := decode[catalog.Report](t, root.expect(2, "--json", "ingest", folder).stdout)
	assert.Equal(t, [3]int{0, 4, 1}, [3]int{again.Added + again.Updated, again.Unchanged, again.Refused})

	t.Run("a skill has its body, its tools and its bundle, and no more", func(t *testing.T) {
		h := root.in(t)
		envelope := h.envelope("ask", "--skill", "tide-tables", "--capture", rig.Token(
			rig.Calling("read_skill_file", `{"path": "./references/ports.md"}`), rig.Calling("read_skill_file", `{"path": "../secret.txt"}`),
			rig.Calling("lookup", `{}`), rig.Calling("note", `{}`), rig.Turn{EchoPrompt: true}))
		require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
		assert.Contains(t, envelope.Output, "You read tide tables. {{ this is no expression }}")
		transcript := h.ok("transcript", string(envelope.RunID))
		assert.Contains(t, transcript, "Dover is port 17.")
		assert.NotContains(t, transcript, "outside the bundle")
		assert.Equal(t, map[string]int{"lookup": 1}, h.rig.Counts().ByTool)
	})

	t.Run("allowed-tools does not widen the policy", func(t *testing.T) {
		h := root.in(t)
		envelope := h.envelope("ask", "--skill", "tide-tables", rig.Token(rig.Calling("charge", `{"order": "widened"}`)))
		assert.Equal(t, ontology.Waiting, envelope.Status)
		assert.Empty(t, h.calls("charge", "widened"))
	})

	t.Run("the contract is closed", func(t *testing.T) {
		h := root.in(t)
		contract := []string{"ask", "--skill", "tide-tables", "--server", "rig", "--allow", "echo,lookup", "--require", "echo"}
		script := rig.Token(rig.Calling("lookup", `{}`))
		assert.Equal(t, ontology.CodeRequiredTool, h.envelope(append(contract, script)...).Error.Code)
		for _, request := range h.rig.Log().Model {
			if request.Token == script {
				assert.ElementsMatch(t, []string{"rig__echo", "rig__lookup"}, request.Tools)
			}
		}
		assert.Equal(t, ontology.Completed, h.envelope(append(contract, rig.Token(rig.Calling("echo", `{}`)))...).Status)
		assert.Equal(t, ontology.CodeToolUnresolved, h.refused("ask", "x", "--skill", "tide-tables", "--allow", "rig/absent").Code)
		assert.Equal(t, ontology.CodeNotFound, h.refused("ask", "x", "--skill", "absent").Code)
	})

	t.Run("the gateway finds a skill, and starts no workflow on a weak match", func(t *testing.T) {
		h := root.in(t)
		found := h.envelope("ask", "When is high water in the harbour at Dover tomorrow?").Resolution
		assert.Equal(t, [3]string{"skill", "tide-tables", "kg_hybrid"}, [3]string{found.Kind, found.Name, found.Source})
		assert.Equal(t, "default", h.envelope("ask", "Write a short poem about the arrival of spring for my aunt").Resolution.Source)
	})

	t.Run("a workflow skill runs roles, and refuses a missing tool", func(t *testing.T) {
		h := root.in(t)
		envelope := h.envelope("run", "voyage", "--task", rig.Token(rig.Turn{EchoPrompt: true}))
		require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
		assert.Regexp(t, `(?s)Your role: navigator.*You read tide tables.*\{\{ inputs.nothing \}\}.*Plot the course`, envelope.Output)
		assert.Contains(t, h.refused("run", "refit").Message, "crane")
	})

	t.Run("validate-skills proves both paths, with no names", func(t *testing.T) {
		h := root.in(t)
		report := h.ok("--json", "validate-skills")
		proofs := decode[[]struct{ Passed bool }](t, report)
		assert.Len(t, proofs, 4)
		assert.NotContains(t, report, "tide")
		h.ok("ingest", h.write("unbound/SKILL.md", "---\nname: unbound\ndescription: Needs a tool that is not there.\ntools: [rig/absent]\n---\nText."))
		assert.Contains(t, h.expect(1, "validate-skills", "unbound").stdout, "tool_unresolved")
	})

	t.Run("each call has fed the reward once", func(t *testing.T) {
		h := root.in(t)
		for _, run := range cliJSON[[]ontology.RunListing](h, "runs") {
			h.ok("trace", string(run.RunID)) // which delivers what is in the outbox
		}
		stats := cliJSON[[]provenance.Stat](h, "stats")
		at := slices.IndexFunc(stats, func(stat provenance.Stat) bool { return stat.Name == "rig/lookup" })
		require.GreaterOrEqual(t, at, 0)
		assert.EqualValues(t, 2, stats[at].Count)
		assert.InDelta(t, 0.7*(0.7*0.5+0.3)+0.3, stats[at].Reward, 1e-6)
	})
}

func TestTheCorpusBlogPostGeneratorRuns(t *testing.T) {
	t.Parallel()
	corpus, h := rig.Corpus(t), newHome(t, "")
	report := cliJSON[catalog.Report](h, "ingest", filepath.Join(corpus, "universal_skills"))
	assert.Equal(t, 145, report.Added)
	envelope := h.envelope("run", "blog-post-generator", "--task", "A post about tides")
	require.Equal(t, ontology.Completed, envelope.Status, envelope.Error)
	for _, step := range cliJSON[provenance.Trace](h, "trace", string(envelope.RunID)).Steps {
		assert.Len(t, step.Skills, 1, step.Step)
	}
	assert.True(t, strings.HasPrefix(h.ok("show", "blog-post-generator", "--mermaid"), "flowchart"))
}
