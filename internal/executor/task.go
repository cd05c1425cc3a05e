package executor

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/agent"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// task gathers what the site's agent is told and may use.
func (s *site) task(ctx context.Context, prompt string) (task agent.Task, err error) {
	b := &s.binding
	task = agent.Task{
		Closed: b.Closed, Output: s.spec.Output, Schema: s.spec.Source.Output,
		Route: b.Model, ReasoningEffort: b.ReasoningEffort, Extra: b.Extra, MaxTurns: b.MaxTurns,
	}
	task.Prompt, s.asked = prompt, prompt
	if task.Tools, err = s.Tools(ctx, b.Tools); err != nil {
		return task, err
	}
	if task.Required, err = s.Tools(ctx, b.RequiredTools); err != nil {
		return task, err
	}
	var instructions []string
	if b.Role != "" {
		instructions = append(instructions, "Your role: "+b.Role)
	}
	files := map[string]string{}
	for _, name := range b.Skills {
		skill := s.attempt.run.Plan.Skills[name]
		instructions = append(instructions, skill.Body)
		for file, text := range skill.Files {
			if len(b.Skills) > 1 {
				file = name + "/" + file
			}
			files[file] = text
		}
	}
	task.Instructions = agent.Paragraphs(append(instructions, b.Instructions)...)
	if len(files) > 0 && !b.Closed {
		task.Builtins = append(task.Builtins, bundleReader(files))
	}
	err = s.asNode(ctx, &task)
	return task, err
}

// prompt is the run's task, the outputs of the step's dependencies, and the step's own task.
func (s *site) prompt(ctx context.Context) (string, error) {
	own, err := s.text("task", s.spec.Task)
	if err != nil {
		return "", err
	}
	parts := []string{s.attempt.run.Request.Task}
	if parts[0] != "" && own != "" {
		parts[0] = "The whole run's task:\n" + parts[0]
	}
	for _, id := range s.spec.Shown {
		if s.frame.Bindings[id].Node.Advisory {
			continue
		}
		result, err := s.frame.result(ctx, id)
		if err != nil {
			return "", err
		}
		output := ontology.Text(result.Output.JSON())
		if result.Status == ontology.Completed {
			parts = append(parts, fmt.Sprintf("Output of step %s:\n%s", id, output))
		} else {
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("Step %s has the status %s.\n%s", id, result.Status, output)))
		}
	}
	if own != "" && (parts[0] != "" || len(parts) > 1) {
		own = "Your task:\n" + own
	}
	if prompt := agent.Paragraphs(append(parts, own)...); prompt != "" {
		return prompt, nil
	}
	return "Follow your instructions.", nil
}

// bundleReader reads the files that were ingested with a skill, and nothing on any disk.
func bundleReader(files map[string]string) agent.Builtin {
	names := strings.Join(slices.Sorted(maps.Keys(files)), ", ")
	return agent.Builtin{
		Tool: model.Tool{
			Name: "read_skill_file", Description: "Read a file that came with your instructions: " + names,
			Schema: json.RawMessage(`{"type":"object","required":["path"],"properties":{"path":{"type":"string"}}}`),
		},
		Run: func(arguments json.RawMessage) (string, error) {
			var asked struct {
				Path string `json:"path"`
			}
			if err := json.Unmarshal(arguments, &asked); err != nil {
				return "", err
			}
			text, ok := files[path.Clean(asked.Path)]
			if !ok {
				return "", fmt.Errorf("there is no file %q; the files are %s", asked.Path, names)
			}
			return text, nil
		},
	}
}
