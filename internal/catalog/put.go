package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/tidemark-run/tidemark/internal/catalog/skillmd"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Item is something to store. Exactly one of Workflow, Skill and Template is set.
type Item struct {
	Workflow *ontology.Definition
	Skill    *Skill
	Template *ontology.Template
	// Source is the SKILL.md that a workflow came from, if any.
	Source *skillmd.Document

	// onlyNew refuses the item if its name is taken.
	onlyNew bool
}

// Outcome is what storing did with an item or a file.
type Outcome string

// The outcomes. A skipped file is not for Tidemark; a refused one has faults.
const (
	Added     Outcome = "added"
	Updated   Outcome = "updated"
	Unchanged Outcome = "unchanged"
	Skipped   Outcome = "skipped"
	Refused   Outcome = "refused"
)

// Stored is the result of storing one item.
type Stored struct {
	Kind    Kind    `json:"kind,omitempty"`
	Name    string  `json:"name,omitempty"`
	ID      string  `json:"id,omitempty"`
	Status  Outcome `json:"status"`
	Digest  string  `json:"digest,omitempty"`
	Version int     `json:"version,omitempty"`
	// Conflict says why the item was refused: its id belongs to something else.
	Conflict string `json:"-"`
}

// AddWorkflow stores a definition under a name that is free. A name that is taken is a conflict.
func (c *Catalog) AddWorkflow(ctx context.Context, def *ontology.Definition) (Stored, error) {
	stored, err := c.Put(ctx, []Item{{Workflow: def, onlyNew: true}})
	if err != nil {
		return Stored{}, err
	}
	if stored[0].Status == Refused {
		return Stored{}, ontology.Failf(ontology.CodeConflict, "%s", stored[0].Conflict)
	}
	return stored[0], nil
}

// NameTaken is the refusal of a new workflow whose name is stored.
func NameTaken(name string) *ontology.Failure {
	return ontology.Failf(ontology.CodeConflict, "a workflow named %q is stored: remove it, or give another name", name)
}

// commitSize bounds the items of one transaction, so that a large ingest does not hold up provenance.
const commitSize = 200

// Put stores items and says, in their order, what became of each. An item with
// the digest that its name already has writes nothing.
func (c *Catalog) Put(ctx context.Context, items []Item) ([]Stored, error) {
	results := make([]Stored, len(items))
	first := make(map[string]string, len(items))
	var pending []pendingItem
	for i, item := range items {
		result := &results[i]
		*result = item.identify()
		switch digest, seen := first[result.ID]; {
		case !seen:
			first[result.ID] = result.Digest
			pending = append(pending, pendingItem{item, result})
		case digest == result.Digest:
			result.Status = Unchanged
		default:
			result.Status, result.Conflict = Refused, "an earlier file holds another "+string(result.Kind)+" named "+result.Name
		}
	}
	for chunk := range slices.Chunk(pending, commitSize) {
		if err := c.commit(ctx, chunk); err != nil {
			return nil, err
		}
	}
	return results, nil
}

type pendingItem struct {
	Item
	result *Stored
}

func (item Item) identify() Stored {
	var stored Stored
	switch {
	case item.Skill != nil:
		stored = Stored{Kind: KindSkill, Name: item.Skill.Name, Digest: digestOf(item.Skill)}
	case item.Template != nil:
		stored = Stored{Kind: KindAgent, Name: item.Template.Name, Digest: digestOf(item.Template)}
	case item.Source != nil:
		stored = Stored{Kind: KindWorkflow, Name: item.Workflow.Name, Digest: digestOf([]any{item.Workflow, item.Source.Text})}
	default:
		stored = Stored{Kind: KindWorkflow, Name: item.Workflow.Name, Digest: digestOf(item.Workflow)}
	}
	stored.ID = stored.Kind.node(stored.Name)
	return stored
}

func digestOf(value any) string {
	sum := sha256.Sum256(ontology.JSON(value))
	return hex.EncodeToString(sum[:])
}

func (c *Catalog) commit(ctx context.Context, items []pendingItem) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	ids := make([]string, len(items))
	for i, item := range items {
		ids[i] = item.result.ID
	}
	before, err := c.store.Get(ctx, ids, propName, propDigest, propVersion, propSteps)
	if err != nil {
		return err
	}
	var batch builder
	var entries []graph.Node
	for _, item := range items {
		result, old := item.result, entryOf(before[item.result.ID])
		result.Status, result.Version = Added, old.Version+1
		switch {
		case item.onlyNew && old.Digest != "" && old.Name == result.Name:
			result.Status, result.Conflict = Refused, NameTaken(result.Name).Message
			continue
		case old.Digest == result.Digest:
			result.Status, result.Version = Unchanged, old.Version
			continue
		case old.Digest != "" && result.Kind == KindWorkflow && old.Name != result.Name:
			result.Status, result.Conflict = Refused, "the name "+result.Name+" is too like that of the stored workflow "+old.Name+": remove that, or choose another"
			continue
		case old.Digest != "":
			result.Status = Updated
			if err := c.clear(ctx, &batch, result.Kind, result.Name); err != nil {
				return err
			}
		}
		entries = append(entries, batch.add(item.Item, result))
	}
	if len(entries) == 0 {
		return nil
	}
	c.embed(ctx, entries)
	batch.Put = append(batch.Put, entries...)
	return c.store.Commit(ctx, batch.Batch)
}

// clear adds the removal of an entry's steps and of the edges that it declared.
func (c *Catalog) clear(ctx context.Context, batch *builder, kind Kind, name string) error {
	id := kind.node(name)
	switch kind {
	case KindWorkflow:
		steps, err := c.store.Neighbours(ctx, graph.Walk{IDs: []string{id}, Types: []ontology.Relation{ontology.HasStep}, Properties: []string{"step_id"}})
		for _, step := range steps {
			batch.Delete = append(batch.Delete, step.Node.ID)
		}
		batch.unlink(id, ontology.Realizes)
		return err
	case KindSkill:
		batch.unlink(ontology.SkillResourceNode(name), ontology.UsesTool)
		providers, err := c.store.Neighbours(ctx, graph.Walk{IDs: []string{ontology.SkillResourceNode(name)},
			Types: []ontology.Relation{ontology.Provides}, Incoming: true, Properties: []string{propName}})
		for _, provider := range providers {
			batch.Unlink = append(batch.Unlink, provider.Edge)
		}
		return err
	default:
		batch.unlink(id, ontology.UsesSkill, ontology.UsesModel, ontology.RequiresTool)
		return nil
	}
}

// Remove deletes an entry. Runs under way keep their own copy.
func (c *Catalog) Remove(ctx context.Context, entry Entry) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	var batch builder
	if err := c.clear(ctx, &batch, entry.Kind, entry.Name); err != nil {
		return err
	}
	if entry.Kind == KindSkill {
		// The bare node stays, so that steps which name the skill are linked to it when it returns.
		batch.Delete = append(batch.Delete, ontology.SkillResourceNode(entry.Name))
		batch.Put = append(batch.Put, graph.Node{ID: entry.ID, Label: ontology.LabelSkill, Props: graph.Props{propName: entry.Name}})
	} else {
		batch.Delete = append(batch.Delete, entry.ID)
	}
	return c.store.Commit(ctx, batch.Batch)
}
