package plan

import (
	"github.com/tidemark-run/tidemark/internal/catalog"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// Read checks any file that ingest takes. The item is empty if the file has a
// fault that is not a warning, or holds nothing to store. A SKILL.md is written
// for no deployment in particular, so it is not checked against cfg.
func Read(file catalog.File, cfg *config.Config) (catalog.Item, []ontology.Fault) {
	if file.Unreadable != "" {
		return catalog.Item{}, []ontology.Fault{{File: file.Path, Message: file.Unreadable}}
	}
	if !file.IsSkill() {
		doc, faults := Check(file.Path, []byte(file.Content), cfg)
		if doc == nil {
			return catalog.Item{}, faults
		}
		return catalog.Item{Workflow: doc.Definition, Template: doc.Template}, faults
	}
	item, faults := catalog.ReadSkill(file)
	if item.Workflow == nil {
		return item, faults
	}
	for _, fault := range Validate(item.Workflow, nil) {
		if fault.File = file.Path; !fault.Warning { // warnings advise on keys that a SKILL.md does not have
			item, faults = catalog.Item{}, append(faults, fault)
		}
	}
	return item, faults
}
