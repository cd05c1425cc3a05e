package offline

import (
	"cmp"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/plan"
	"github.com/tidemark-run/tidemark/internal/policy"
	"github.com/tidemark-run/tidemark/ontology"
)

// project is a test file with all that it refers to.
type project struct {
	suite
	file string
	doc  *document.Doc

	root      *ontology.Definition
	workflows map[string]*ontology.Definition
	items     []catalog.Item
	// settings holds the policy, the skills' settings and the routes' names.
	settings config.Config
	// named holds the "server/tool" and "server/*" that the items name.
	named map[string]bool
}

func load(file string) (*project, error) {
	p := &project{file: file, workflows: map[string]*ontology.Definition{}, named: map[string]bool{}}
	var err error
	if p.doc, err = parse(file); err != nil {
		return nil, err
	}
	if p.doc.Has("steps") && !p.doc.Has("tests") {
		extension := filepath.Ext(file)
		return nil, ontology.Failf(ontology.CodeNotFound, "%s has no tests: write them in %s", file, strings.TrimSuffix(file, extension)+testMark+extension)
	}
	if err := ontology.Refusal(ontology.CodeInvalid, p.doc.Decode(&p.suite)); err != nil {
		return nil, err
	}
	for _, step := range []func() error{p.readSettings, p.readItems, p.check} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func parse(path string) (*document.Doc, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, ontology.MaxDefinitionBytes+1))
	if err != nil {
		return nil, err
	}
	doc, faults := document.Parse(path, data)
	return doc, ontology.Refusal(ontology.CodeInvalid, faults)
}

// path resolves a path that the test file gives.
func (p *project) path(given string) string {
	if filepath.IsAbs(given) {
		return given
	}
	return filepath.Join(filepath.Dir(p.file), given)
}

// readSettings takes from the config only what a test uses, so that the rest needs none of its secrets.
func (p *project) readSettings() error {
	if p.Config != "" {
		doc, err := parse(p.path(p.Config))
		if err != nil {
			return err
		}
		var used struct {
			Policy json.RawMessage `json:"policy,omitempty"`
			Skills json.RawMessage `json:"skills,omitempty"`
		}
		if json.Unmarshal(doc.JSON(), &used) != nil {
			return ontology.Failf(ontology.CodeInvalid, "%s is not a config: it must be a mapping", p.path(p.Config))
		}
		if err := p.addSettings(p.path(p.Config), used); err != nil {
			return err
		}
	}
	if err := p.addSettings(p.file, config.Config{Policy: p.Policy}); err != nil {
		return err
	}
	p.settings.Models = map[string]config.Route{}
	p.noteRoute(config.DefaultRoute)
	p.noteTools(p.settings.Skills.DefaultTools...)
	return nil
}

// addSettings checks a part of a config, and puts its rules first.
func (p *project) addSettings(file string, part any) error {
	cfg, err := config.Parse(file, ontology.JSON(part))
	if err == nil {
		_, err = policy.New(cfg.Policy, nil)
	}
	if err != nil {
		return ontology.Failf(ontology.CodeInvalid, "%s: %s", file, strings.ReplaceAll(err.Error(), file+":1: ", ""))
	}
	cfg.Policy = append(cfg.Policy, p.settings.Policy...)
	cfg.Skills.DefaultTools = append(cfg.Skills.DefaultTools, p.settings.Skills.DefaultTools...)
	p.settings = *cfg
	return nil
}

func (p *project) readItems() error {
	workflow := subject(p.file)
	if p.Workflow != "" {
		workflow = p.path(p.Workflow)
	} else if workflow == "" {
		return ontology.Failf(ontology.CodeInvalid, "%s: add `workflow: FILE`, or name this file after the definition, as NAME%s.yaml", p.file, testMark)
	}
	if err := p.read(workflow); err != nil {
		return err
	}
	if len(p.items) != 1 || p.items[0].Workflow == nil {
		return ontology.Failf(ontology.CodeInvalid, "%s: %s is not one workflow", p.file, workflow)
	}
	p.root = p.items[0].Workflow
	for _, included := range p.Include {
		if err := p.read(p.path(included)); err != nil {
			return err
		}
	}
	return nil
}

func (p *project) read(path string) error {
	files, err := catalog.Collect(path)
	if err != nil {
		return err
	}
	for _, file := range files {
		item, faults := plan.Read(file, nil)
		if err := ontology.Refusal(ontology.CodeInvalidDefinition, faults); err != nil {
			return err
		}
		again := item.Workflow != nil && p.root != nil && item.Workflow.Name == p.root.Name // an included folder may hold it
		if item != (catalog.Item{}) && !again {
			p.items = append(p.items, item)
			p.note(item)
		}
	}
	return nil
}

// note learns the routes and tools that an item names, so that a test need not declare them.
func (p *project) note(item catalog.Item) {
	if def := item.Workflow; def != nil {
		p.workflows[def.Name] = def
		p.noteRoute(def.Defaults.Model)
		for _, step := range def.Steps {
			p.noteRoute(step.Model)
			p.noteTools(step.Tool)
			p.noteTools(step.Tools...)
			p.noteTools(step.RequiredTools...)
		}
	}
	if template := item.Template; template != nil {
		p.noteRoute(template.Model)
		p.noteTools(template.Tools...)
	}
	if skill := item.Skill; skill != nil {
		if p.noteTools(skill.Tools...); skill.Server != "" {
			p.noteTools(skill.Server + "/*")
		}
	}
}

// noteRoute makes a route exist. No request goes to its address.
func (p *project) noteRoute(name string) {
	p.settings.Models[cmp.Or(name, config.DefaultRoute)] = config.Route{BaseURL: "http://scripted.invalid/v1"}
}

func (p *project) noteTools(names ...string) {
	for _, name := range names {
		if strings.Contains(name, "/") {
			p.named[name] = true
		}
	}
}
