package skillmd_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tidemark-run/tidemark/internal/catalog/skillmd"
	"github.com/tidemark-run/tidemark/ontology"
)

const workflowHead = "---\nname: flow\ndescription: A flow.\nskill_type: workflow\n---\n"

func parse(t *testing.T, text string) *skillmd.Document {
	t.Helper()
	doc, faults := skillmd.Parse("SKILL.md", "skills/folder", text)
	require.NoError(t, ontology.Refusal(ontology.CodeInvalidDefinition, faults))
	return doc
}

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for name, c := range map[string]struct{ text, name, description string }{
		"byte order mark and CRLF": {"\ufeff---\r\nname: a\r\ndescription: b\r\n---\r\nBody", "a", "b"},
		"blank lines and spaces":   {"\n\n--- \nname: a\ndescription: b\n---\t\nBody", "a", "b"},
		"colon in prose":           {"---\nname: a\ndescription: Use when: asked\n  or: told\n---\nBody", "a", "Use when: asked or: told"},
		"quote at the start":       {"---\nname: 'a'\ndescription: \"Go\" and more\n---\nBody", "a", `"Go" and more`},
		"two bracketed hints":      {"---\nname: a\ndescription: b\nargument-hint: [x] [y]\n---\nBody", "a", "b"},
		"folded, with a rule":      {"---\nname: a\ndescription: >\n  b\n  ---\n  c\n---\nBody", "a", "b --- c"},
		"number and capitals":      {"---\nName: 2048\nDescription: b\n...\nBody", "2048", "b"},
		"no name":                  {"---\ndescription: b\n---\nBody", "folder", "b"},
		"no front matter":          {"Body", "folder", "Body"},
		"team_config as a string":  {"---\nname: a\ndescription: b\nteam_config: c\nmetadata: [d]\n---\nBody", "a", "b"},
	} {
		t.Run(name, func(t *testing.T) {
			doc := parse(t, c.text)
			assert.Equal(t, []string{c.name, c.description, "Body"}, []string{doc.Name, doc.Description, doc.Body})
		})
	}
}

func TestToolsAndProvider(t *testing.T) {
	doc := parse(t, "---\ndescription: d\ntools: [git/log, status]\nallowed-tools: Read Bash(git add:*, x), mcp__files__read mcp__time\n"+
		"metadata: {provider: 'provider://git'}\ndisable-model-invocation: true\n---\nBody")
	assert.Equal(t, []string{"git/log", "status"}, doc.Tools)
	assert.Equal(t, []string{"Bash(git add:*, x)", "Read", "files/read", "time/*"}, doc.AllowedTools)
	assert.Equal(t, "git", doc.Server)
	assert.True(t, doc.Manual)
}

func TestKind(t *testing.T) {
	for _, c := range []struct {
		folder, key string
		want        skillmd.Kind
	}{
		{"ops/a", "", skillmd.KindSkill},
		{"ops-workflows/a", "", skillmd.KindWorkflow},
		{"ops-workflows/a/b", "", skillmd.KindSkill},
		{"ops-workflows/a", "skill_type: skill", skillmd.KindSkill},
		{"ops/a", "skill_type: graph", skillmd.KindGraph},
	} {
		doc, faults := skillmd.Parse("f", c.folder, "---\ndescription: d\n"+c.key+"\n---\n### Step 1: go\n")
		assert.Empty(t, faults)
		assert.Equal(t, c.want, doc.Kind, c)
	}
}

const sample = workflowHead + "### Step 1: Daily Loss\n**Agent:** `analyst`\n- **Tools**: `a, s/b` and `c`\n\nSum {{ inputs.x }}.\n" +
	"```\n### Step 9: no\n**Skill**: `no`\n```\n#### Detail\nMore.\n\n---\n" +
	"### Step 2: drain [mcp_tool: k8s.drain] [depends_on: none]\n" +
	"### Step 3: Send [depends_on: daily-loss] [skill: mailer]\nDepends On: 2\nSend it.\n## Output\nIgnored.\n"

func TestAWorkflowBecomesADefinition(t *testing.T) {
	assert.Equal(t, []ontology.Step{
		{ID: "daily_loss", Title: "Daily Loss", Literal: true, Role: "analyst", Tools: []string{"a", "c", "s/b"},
			Task: "Sum {{ inputs.x }}.\n```\n### Step 9: no\n**Skill**: `no`\n```\n#### Detail\nMore."},
		{ID: "drain", Title: "drain", Literal: true, Tools: []string{"k8s"}, RequiredTools: []string{"k8s"}, Task: "drain\n\nCall k8s with the action drain."},
		{ID: "send", Title: "Send", Literal: true, Role: "mailer", DependsOn: []string{"daily_loss", "drain"}, Task: "Send it."},
	}, parse(t, sample).Definition().Steps)
}

func TestNoBreakSpacesDropNoStep(t *testing.T) {
	const steps = "### Step 1: a\nFirst.\n### Step 2: b [depends_on: Step 1]\nSecond.\n"
	pasted := parse(t, workflowHead+strings.ReplaceAll(steps, " ", "\u00a0"))
	assert.Equal(t, parse(t, workflowHead+steps).Definition(), pasted.Definition())
}

func TestTerminalColoursChangeNothing(t *testing.T) {
	for _, codes := range [][2]string{{"\x1b[1;32m", "\x1b[0m"}, {"\x1b[01;31m\x1b[K", "\x1b[m\x1b[K"}, {"\x1b[38:5:12m", "\x1b(B\x1b[m"}} {
		coloured := codes[0] + strings.ReplaceAll(sample, "\n", codes[1]+"\n"+codes[0]) + codes[1]
		assert.Equal(t, parse(t, sample), parse(t, coloured), "%q", codes)
	}
}

func TestAStepHeadingThatMarkdownDoesNotSeeIsReported(t *testing.T) {
	for between, want := range map[string]string{
		"\u200b### Step 2: b":               `f:7: warning: this line is not read as a step, because it holds the invisible character \u200b`,
		"\x1b]0;x\a### Step 2: b":           `f:7: warning: this line is not read as a step, because it holds the invisible character \u001b`,
		"###Step 2: b":                      "f:7: warning: this line is not read as a step: write it as",
		"<details>\n### Step 2: b":          "f:8: warning: this line is not read as a step, because it belongs to the HTML above it",
		"- item\n  ### Step 2: b":           "f:8: warning: this line is not read as a step, because it is indented",
		"```sh\nls\n### Step 2: b":          "f:9: warning: this line is not read as a step, because the code fence above it is never closed",
		"```\n### Step 2: b\n```":           "",
		"<!--\n### Step 2: b\n-->":          "",
		"\n    ### Step 2: b":               "",
		"> ### Step 2: b\n#### Step 2: own": "",
	} {
		_, faults := skillmd.Parse("f", "s/a", workflowHead+"### Step 1: a\n"+between+"\n")
		if want == "" {
			assert.Empty(t, faults, between)
		} else if assert.Len(t, faults, 1, between) {
			assert.Contains(t, faults[0].String(), want)
		}
	}
}

func TestYesKeepsASkillOutOfTheGateway(t *testing.T) {
	for value, want := range map[string]bool{"True": true, "yes": true, "on": true, "no": false, "false": false} {
		assert.Equal(t, want, parse(t, "---\ndescription: d\ndisable-model-invocation: "+value+"\n---\nBody").Manual, value)
	}
}

func TestRejectionSkipsAllButItsOwnBranch(t *testing.T) {
	def := parse(t, strings.Replace(workflowHead, "name:", "team_config: {execution_mode: sequential}\nname:", 1)+
		"### Step 1: ask\n**Kind**: approval\n**OnReject**: Step 3\n### Step 2: ship\n### Step 3: tell\n### Step 4: close\n### Step 5: file [depends_on: tell]\n").Definition()
	var conditions []string
	for _, step := range def.Steps {
		conditions = append(conditions, step.When)
	}
	assert.Equal(t, ontology.Continue, def.Steps[0].OnFailure)
	assert.Equal(t, []string{"", `steps["ask"].status == "completed"`, `steps["ask"].status == "rejected"`,
		`steps["ask"].status == "completed"`, `steps["tell"].status == "completed"`}, conditions)
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"---\nname: a\nBody":                                                         "f:1: the front matter has no closing",
		"\n---\nname: a\ntags: {\n---\nBody":                                         "f:",
		"---\n- a\n---\nBody":                                                        "f:1: the front matter must hold keys",
		"---\nname: a\ndescription: b\n---\n":                                        "f:5: the skill has no instructions",
		workflowHead + "Prose.":                                                      "has no \"### Step N: title\" heading",
		workflowHead + "\n### Step 1: a [depends_on: Step 7]":                        `f:7: step 1 depends on "Step 7"`,
		workflowHead + "### Step 1: a\n### Step 1b: c":                               "f:7: warning: this heading is not read as a step",
		workflowHead + "### Step 1: a\n**Kind**: aproval":                            `f:6: step 1 has the kind "aproval"`,
		workflowHead + strings.Repeat("### Step 1: a\n", 1001):                       "limit of 1000 steps",
		workflowHead + strings.Repeat("- ", 5000) + "x":                              "nested by more than the limit",
		workflowHead + "### Step 1: a\n### Step 2: a\n### Step 3: b [depends_on: a]": "matches no single step",
	} {
		_, faults := skillmd.Parse("f", "s/a", text)
		require.NotEmpty(t, faults, want)
		assert.Contains(t, faults[0].String(), want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add(workflowHead + "### Step 0: a\n**Kind**: gate\n**OnReject**: b\n### Step 1: b\n**Condition**: on_reject\n")
	f.Add("---\nname: a\ndescription: Use when: x\nallowed-tools: Bash(a b) c\n---\nBody")
	f.Fuzz(func(t *testing.T, text string) {
		doc, faults := skillmd.Parse("f", "s/a", text)
		if ontology.Refusal(ontology.CodeInvalidDefinition, faults) != nil || doc.Kind != skillmd.KindWorkflow {
			return
		}
		ids := map[string]bool{}
		steps := doc.Definition().Steps
		for _, step := range steps {
			require.False(t, ids[step.ID], "the id %q repeats", step.ID)
			require.True(t, step.Literal)
			require.Regexp(t, `^(steps\["[a-z0-9_]+"\]\.status == "[a-z]+"( && | \|\| )?)*$`, step.When)
			ids[step.ID] = true
		}
		for _, step := range steps {
			for _, need := range step.DependsOn {
				require.True(t, ids[need])
			}
		}
	})
}
