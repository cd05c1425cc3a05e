package service

import (
	"context"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// Ingest checks and stores definitions, templates and skills. A refused file does not hold up the others.
// Only admins may: whoever can replace a definition acts with the rights of all who run it.
func (s *Service) Ingest(ctx context.Context, p ontology.Principal, files []catalog.File) (catalog.Report, error) {
	report := catalog.Report{Files: []catalog.FileReport{}}
	if err := policy.CheckScope(p, ontology.ScopeAdmin); err != nil {
		return report, err
	}
	read, outcomes := s.readFiles(files)
	var items []catalog.Item
	var sources []int
	for i, item := range read {
		if item != (catalog.Item{}) {
			items, sources = append(items, item), append(sources, i)
		}
	}
	stored, err := s.Catalog.Put(ctx, items)
	if err != nil {
		return report, err
	}
	unknown := &unknownTargets{Service: s, who: p}
	for at, i := range sources {
		outcome := &outcomes[i]
		if outcome.Stored = stored[at]; outcome.Status == catalog.Refused {
			outcome.Faults = append(outcome.Faults, ontology.Fault{File: outcome.File, Message: outcome.Conflict})
			continue
		}
		warnings, err := s.unstoredReferences(ctx, outcome.File, read[i])
		if err == nil && read[i].Source != nil {
			warnings, err = unknown.of(ctx, outcome.File, read[i].Workflow)
		}
		if err != nil {
			return report, err
		}
		outcome.Faults = append(outcome.Faults, warnings...)
	}
	report.Add(outcomes...)
	return report, nil
}

// readFiles checks files on every core. An outcome is final where its item is empty.
func (s *Service) readFiles(files []catalog.File) ([]catalog.Item, []catalog.FileReport) {
	items, outcomes := make([]catalog.Item, len(files)), make([]catalog.FileReport, len(files))
	var readers errgroup.Group
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		readers.Go(func() error {
			outcome := &outcomes[i]
			outcome.File, outcome.Status = file.Path, catalog.Skipped
			if items[i], outcome.Faults = plan.Read(file, s.Config); ontology.Refusal(ontology.CodeInvalidDefinition, outcome.Faults) != nil {
				outcome.Status = catalog.Refused
			}
			return nil
		})
	}
	_ = readers.Wait() // none returns an error
	return items, outcomes
}

// unstoredReferences warns of what an item names and the catalog lacks. Files may come in any order, so this refuses nothing.
func (s *Service) unstoredReferences(ctx context.Context, file string, item catalog.Item) (warnings []ontology.Fault, _ error) {
	named := references(item)
	for _, kind := range []catalog.Kind{catalog.KindWorkflow, catalog.KindSkill, catalog.KindAgent} {
		if len(named[kind]) == 0 {
			continue
		}
		stored, err := s.Catalog.Stored(ctx, kind, named[kind])
		if err != nil {
			return nil, err
		}
		for _, name := range named[kind] {
			if !stored[name] {
				stored[name] = true // one warning a name
				warnings = append(warnings, ontology.Fault{File: file, Warning: true,
					Message: fmt.Sprintf("no %s named %q is stored yet: runs are refused until it is", kind, name)})
			}
		}
	}
	return warnings, nil
}

func references(item catalog.Item) map[catalog.Kind][]string {
	named := map[catalog.Kind][]string{}
	add := func(kind catalog.Kind, names ...string) {
		for _, name := range names {
			if name != "" {
				named[kind] = append(named[kind], name)
			}
		}
	}
	if item.Template != nil {
		add(catalog.KindSkill, item.Template.Prompt)
		add(catalog.KindSkill, item.Template.Skills...)
	}
	if item.Workflow != nil {
		for _, step := range item.Workflow.Steps {
			add(catalog.KindWorkflow, step.Workflow)
			add(catalog.KindSkill, step.Skill)
			add(catalog.KindAgent, step.Agent)
		}
	}
	return named
}
