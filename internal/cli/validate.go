package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/provenance"
	"github.com/tidemark-run/tidemark/ontology"
)

// syntheticTask is kept short, so that a delegated goal is found by the skill's own description.
const syntheticTask = "This is a check: say briefly what you can do. Call a tool first if you have one."

// proof is one validation run. It holds no name and no content.
type proof struct {
	// Case counts the skills from 1, in the order given or listed.
	Case int `json:"case"`
	// Path is direct, for a skill that is named, or delegated, for one that the gateway must find.
	Path      string `json:"path"`
	Passed    bool   `json:"passed"`
	SkillRef  string `json:"skill_ref,omitempty"`
	TraceRef  string `json:"trace_ref,omitempty"`
	ToolCalls int    `json:"tool_call_count"`
	// Failed holds the checks that did not hold, or the code with which the run failed.
	Failed []string `json:"failed,omitempty"`
}

func (a *app) validateSkillsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate-skills [SKILL...]",
		Short: "Prove that skills run: a read-only task for each, checked against its provenance",
		Long: "Run a synthetic task on each skill, or on those named: once by name, and once through the\n" +
			"gateway. The agents get only read-only tools. The report holds opaque references alone.",
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			c, err := a.connectFresh(ctx)
			if err != nil {
				return err
			}
			skills, err := chosenSkills(ctx, c, names)
			if err != nil {
				return err
			}
			var proofs []proof
			for i, skill := range skills {
				a.notef("case %d: %s", i+1, oneLine(skill.Name))
				proofs = append(proofs, prove(ctx, c, skill, proof{Case: i + 1, Path: "direct"}, syntheticTask, skill.Name))
				if !skill.Manual {
					proofs = append(proofs, prove(ctx, c, skill, proof{Case: i + 1, Path: "delegated"}, skill.Description+"\n"+syntheticTask, ""))
				}
				if ctx.Err() != nil {
					return ctx.Err()
				}
			}
			return a.printProofs(proofs)
		},
	}
}

func chosenSkills(ctx context.Context, c *apiclient.Client, names []string) (chosen []catalog.Entry, _ error) {
	skills, err := apiclient.List[catalog.Entry](ctx, c, "/catalog", apiclient.Query("kind", string(catalog.KindSkill)), 0)
	switch {
	case err != nil:
		return nil, err
	case len(skills) == 0:
		return nil, ontology.Failf(ontology.CodeNotFound, "no skill is stored: ingest some first")
	case len(names) == 0:
		return skills, nil
	}
	for _, name := range names {
		at := slices.IndexFunc(skills, func(skill catalog.Entry) bool { return skill.Name == name })
		if at < 0 {
			return nil, ontology.Failf(ontology.CodeNotFound, "no skill named %q is stored", name)
		}
		chosen = append(chosen, skills[at])
	}
	return chosen, nil
}

func prove(ctx context.Context, c *apiclient.Client, skill catalog.Entry, p proof, task, named string) proof {
	envelope, err := c.Start(ctx, ontology.RunRequest{Task: task, Goal: &ontology.Goal{SkillName: named, ReadOnly: true, MaxSteps: 8}})
	var trace provenance.Trace
	var seals provenance.Verification
	if err == nil {
		err = c.Watch(ctx, envelope.RunID, func(now *ontology.Envelope) bool { envelope = now; return now.Status == ontology.Running })
	}
	if err == nil {
		err = c.Get(ctx, apiclient.Path("runs", envelope.RunID, "trace"), nil, &trace)
	}
	if err == nil {
		err = c.Get(ctx, apiclient.Path("runs", envelope.RunID, "verify"), nil, &seals)
	}
	if err != nil {
		p.Failed = []string{string(ontology.CodeOf(err))}
		return p
	}
	p.SkillRef, p.TraceRef, p.ToolCalls = trace.SkillRef, trace.TraceID, len(trace.ToolCalls)
	if envelope.Error != nil {
		p.Failed = []string{string(envelope.Error.Code)}
	}
	for _, check := range []struct {
		failure string
		holds   bool
	}{
		{"not_completed", envelope.Status == ontology.Completed && trace.Status == ontology.Completed},
		{"another_skill_ran", trace.Kind == string(catalog.KindSkill) && trace.Name == skill.Name},
		{"no_model_answer", envelope.Output != "" && trace.OutputTokens > 0},
		{"record_differs", trace.ExecutionMode == envelope.ExecutionMode && p.ToolCalls == envelope.Provenance.ToolCallCount},
		{"write_sent", !slices.ContainsFunc(trace.ToolCalls, func(call provenance.ToolCall) bool { return call.Write && call.Sent })},
		{"seals_broken", seals.OK && seals.Closed},
	} {
		if !check.holds {
			p.Failed = append(p.Failed, check.failure)
		}
	}
	p.Passed = p.Failed == nil
	return p
}

func (a *app) printProofs(proofs []proof) error {
	_ = printList(a, proofs, "", []string{"CASE", "PATH", "RESULT", "CALLS", "TRACE"}, func(p proof) []string {
		result := "passed"
		if !p.Passed {
			result = strings.Join(p.Failed, ", ")
		}
		return []string{strconv.Itoa(p.Case), p.Path, result, strconv.Itoa(p.ToolCalls), p.TraceRef}
	})
	if slices.ContainsFunc(proofs, func(p proof) bool { return !p.Passed }) {
		return exitFailed
	}
	return nil
}
