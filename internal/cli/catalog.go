package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark-run/tidemark/internal/apiclient"
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/ontology"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "list [KIND]",
		Short:     "List workflows, skills, agents or tools",
		Long:      "List workflows, skills, agents or tools. With no KIND, all but tools.\nTools come from the live MCP servers, each with its tier and repeatability.",
		ValidArgs: []string{"workflows", "skills", "agents", "tools"},
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			kind, err := catalog.ParseKind(optional(args))
			if err != nil {
				return err
			}
			if kind == catalog.KindTool {
				return a.listTools(ctx)
			}
			c, err := a.connect(ctx)
			if err != nil {
				return err
			}
			entries, err := apiclient.List[catalog.Entry](ctx, c, "/catalog", apiclient.Query("kind", string(kind)), 0)
			if err != nil {
				return err
			}
			empty := fmt.Sprintf("None is stored. %q stores them.", a.command("ingest PATH"))
			return printList(a, entries, empty, []string{"KIND", "NAME", "DESCRIPTION"}, func(entry catalog.Entry) []string {
				return []string{string(entry.Kind), oneLine(entry.Name), oneLine(entry.Description)}
			})
		},
	}
}

func (a *app) listTools(ctx context.Context) error {
	c, err := a.connectFresh(ctx) // the list is the config's
	if err != nil {
		return err
	}
	tools, err := apiclient.List[ontology.ToolListing](ctx, c, "/tools", nil, 0)
	if err != nil {
		return err
	}
	header := []string{"TOOL", "TIER", "REPEATABLE", "DESCRIPTION"}
	return printList(a, tools, "No tools. Add a server under mcpServers in the config.", header, func(tool ontology.ToolListing) []string {
		tier, repeatable := string(tool.Tier), "no"
		if tool.Conditional {
			tier += " (conditional)"
		}
		if tool.Repeatable {
			repeatable = "yes"
		}
		return []string{oneLine(tool.Name), tier, repeatable, oneLine(tool.Description)}
	})
}

func (a *app) searchCommand() *cobra.Command {
	var limit uint
	command := &cobra.Command{
		Use:   "search TEXT...",
		Short: "Search the catalog",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, words []string) error {
			text := strings.Join(words, " ")
			if strings.TrimSpace(text) == "" {
				return ontology.Failf(ontology.CodeInvalid, "search needs some words: %q lists everything", a.command("list"))
			}
			var page ontology.Page[catalog.Hit]
			if err := c.Get(ctx, "/catalog", apiclient.Query("q", text, "limit", fmt.Sprint(limit)), &page); err != nil {
				return err
			}
			return printList(a, page.Items, "Nothing matches.", []string{"SCORE", "KIND", "NAME", "DESCRIPTION"}, func(hit catalog.Hit) []string {
				return []string{fmt.Sprintf("%.2f", hit.Score), string(hit.Kind), oneLine(hit.Name), oneLine(hit.Description)}
			})
		}),
	}
	command.Flags().UintVarP(&limit, "limit", "n", 10, "at most `N` hits")
	return command
}

func (a *app) showCommand() *cobra.Command {
	var mermaid bool
	command := &cobra.Command{
		Use:   "show NAME",
		Short: "Show a workflow, a skill or an agent",
		Long:  "Show a workflow, a skill or an agent. Where kinds share a name, write\nworkflow:NAME, skill:NAME or agent:NAME.",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			var detail catalog.Detail
			if err := c.Get(ctx, apiclient.Path("catalog", args[0]), nil, &detail); err != nil {
				return err
			}
			if mermaid && detail.Mermaid == "" {
				return ontology.Failf(ontology.CodeInvalid, "%s is no workflow, so it has no diagram", detail.Name)
			}
			return a.print(detail, func(out *stream) {
				if mermaid {
					out.content(detail.Mermaid)
				} else {
					printDetail(out, &detail)
				}
			})
		}),
	}
	command.Flags().BoolVar(&mermaid, "mermaid", false, "print a workflow as a Mermaid flowchart")
	return command
}

func printDetail(out *stream, detail *catalog.Detail) {
	out.printf("%s  %s\n", out.paint(bold, oneLine(detail.Name)), out.paint(dim, fmt.Sprintf("%s, version %d", detail.Kind, detail.Version)))
	if detail.Description != "" {
		out.printf("%s\n", oneLine(detail.Description))
	}
	var facts [][]string
	fact := func(name string, values ...string) {
		if text := oneLine(strings.Join(values, ", ")); text != "" {
			facts = append(facts, []string{out.paint(dim, name), text})
		}
	}
	fact("tags", detail.Tags...)
	fact("server", detail.Server)
	fact("tools", detail.Tools...)
	fact("files", detail.Files...)
	if template := detail.Template; template != nil {
		fact("role", template.Role)
		fact("model", template.Model)
		fact("prompt", template.Prompt)
		fact("skills", template.Skills...)
	}
	if definition := detail.Definition; definition != nil {
		for _, name := range slices.Sorted(maps.Keys(definition.Inputs)) {
			fact("input", name+" "+string(definition.Inputs[name]))
		}
	}
	if facts != nil {
		out.printf("\n")
		out.table(nil, facts)
	}
	if len(detail.Steps) > 0 {
		var rows [][]string
		for _, step := range detail.Steps {
			rows = append(rows, []string{
				strconv.Itoa(step.Wave + 1), oneLine(step.ID), oneLine(step.Kind + " " + step.Target),
				oneLine(strings.Join(step.DependsOn, ", ")), oneLine(strings.Join(step.Tools, ", ")),
			})
		}
		out.printf("\n")
		out.table([]string{"WAVE", "STEP", "KIND", "AFTER", "TOOLS"}, rows)
	} else if detail.Body != "" {
		out.printf("\n")
		out.quote("", detail.Body)
	}
}

// removeCommand deletes one of a resource's entries. done is the answer, with %s for the name.
func (a *app) removeCommand(resource, short, done string) *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME",
		Short: short,
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			if err := c.Delete(ctx, apiclient.Path(resource, args[0])); err != nil {
				return err
			}
			return a.printf(map[string]any{"name": args[0], "removed": true}, done, args[0])
		}),
	}
}

func (a *app) exportCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:   "export NAME",
		Short: "Print a stored entry as YAML, JSON, SKILL.md or BPMN",
		RunE: a.withEngine(func(ctx context.Context, c *apiclient.Client, args []string) error {
			var exported catalog.Export
			if err := c.Get(ctx, apiclient.Path("catalog", args[0], "export"), apiclient.Query("format", format), &exported); err != nil {
				return err
			}
			return a.print(exported, func(out *stream) { out.content(exported.Content) })
		}),
	}
	command.Flags().StringVar(&format, "format", "yaml", "`FORMAT`: yaml, json, skill, bpmn or mermaid")
	return command
}
