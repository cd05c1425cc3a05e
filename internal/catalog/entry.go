package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Kind is a kind of entry.
type Kind string

// The kinds. A tool is only searched for: the live servers list them.
const (
	KindWorkflow Kind = "workflow"
	KindSkill    Kind = "skill"
	KindAgent    Kind = "agent"
	KindTool     Kind = "tool"
)

// storedKinds are in the order in which they answer to a name that they share.
var storedKinds = []Kind{KindWorkflow, KindSkill, KindAgent}

// ParseKind reads a kind, singular or plural. Empty stays empty.
func ParseKind(text string) (Kind, error) {
	kind := Kind(strings.TrimSuffix(text, "s"))
	if text != "" && kind != KindTool && !slices.Contains(storedKinds, kind) {
		return "", ontology.Failf(ontology.CodeInvalid, "unknown kind %q: use skills, workflows, agents or tools", text)
	}
	return kind, nil
}

func (k Kind) label() ontology.Label {
	switch k {
	case KindWorkflow:
		return ontology.LabelWorkflow
	case KindSkill:
		return ontology.LabelSkill
	case KindAgent:
		return ontology.LabelTemplate
	default:
		return ontology.LabelTool
	}
}

func (k Kind) node(name string) string {
	switch k {
	case KindWorkflow:
		return ontology.WorkflowNode(name)
	case KindSkill:
		return ontology.SkillNode(name)
	case KindAgent:
		return ontology.TemplateNode(name)
	default:
		return ontology.ToolNode(name)
	}
}

// Properties that several labels share. Only a stored entry has propKind: a
// node without it stands for a name that something refers to.
const (
	propKind        = "entry_kind"
	propName        = "name"
	propDescription = "description"
	propTags        = "tags"
	propDigest      = "content_hash"
	propVersion     = "version"
	propSteps       = "step_count"
	propManual      = "manual"
	propDocument    = "document_json"
	propSource      = "nl_spec"
	propEmbedding   = "embedding_model"
)

var entryProperties = []string{propKind, propName, propDescription, propTags, propDigest, propVersion, propSteps, propManual}

// Entry is one item of a list.
type Entry struct {
	Kind        Kind     `json:"kind"`
	Name        string   `json:"name"`
	ID          string   `json:"id"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Digest      string   `json:"digest,omitempty"`
	// Version counts the different contents that the name has had, from 1.
	Version   int `json:"version,omitempty"`
	StepCount int `json:"step_count,omitempty"`
	// Manual is set when the gateway never chooses the entry by itself.
	Manual bool `json:"manual,omitempty"`
}

func entryOf(node graph.Node) Entry {
	props := node.Props
	return Entry{
		Kind: Kind(props.String(propKind)), Name: props.String(propName), ID: node.ID,
		Description: props.String(propDescription), Tags: props.Strings(propTags), Digest: props.String(propDigest),
		Version: int(props.Int(propVersion)), StepCount: int(props.Int(propSteps)), Manual: props.Bool(propManual),
	}
}

// MaxPage bounds one page of a list or a search.
const MaxPage = 1000

// List returns a page of one kind's entries, by name. With no kind it lists workflows, skills and then agents.
func (c *Catalog) List(ctx context.Context, kind Kind, cursor string, limit int) (ontology.Page[Entry], error) {
	page := ontology.Page[Entry]{Items: []Entry{}}
	kinds := storedKinds
	if kind != "" {
		kinds = []Kind{kind}
	}
	if cursor != "" {
		from, rest, _ := strings.Cut(cursor, ".")
		at := slices.Index(kinds, Kind(from))
		if at < 0 {
			return page, ontology.Failf(ontology.CodeInvalid, "%q is not a cursor of this list", cursor)
		}
		kinds, cursor = kinds[at:], rest
	}
	if limit <= 0 {
		limit = graph.DefaultLimit
	}
	limit = min(limit, MaxPage)
	for _, kind := range kinds {
		if len(page.Items) == limit {
			page.Next = string(kind) + "."
			break
		}
		nodes, next, err := c.store.Find(ctx, graph.Query{Label: kind.label(), Where: graph.Props{propKind: string(kind)},
			Cursor: cursor, Limit: limit - len(page.Items), Properties: entryProperties})
		if err != nil {
			return page, err
		}
		for _, node := range nodes {
			page.Items = append(page.Items, entryOf(node))
		}
		if cursor = ""; next != "" {
			page.Next = string(kind) + "." + next
			break
		}
	}
	return page, nil
}

// SplitName takes a prefix such as "skill:" off a name. The kind is empty if there is none.
func SplitName(name string) (Kind, string) {
	if prefix, rest, found := strings.Cut(name, ":"); found && slices.Contains(storedKinds, Kind(prefix)) {
		return Kind(prefix), rest
	}
	return "", name
}

// Lookup returns the entry with a name. Where kinds share it, a prefix such as "skill:" picks one.
func (c *Catalog) Lookup(ctx context.Context, name string, listed Listed) (Entry, error) {
	kinds := storedKinds
	only, name := SplitName(name)
	if only != "" {
		kinds = []Kind{only}
	}
	ids := make([]string, len(kinds))
	for i, kind := range kinds {
		ids[i] = kind.node(name)
	}
	nodes, err := c.store.Get(ctx, ids, entryProperties...)
	if err != nil {
		return Entry{}, err
	}
	for _, id := range ids {
		if entry := entryOf(nodes[id]); entry.Kind == KindSkill || entry.Kind != "" && entry.Name == name {
			return entry, nil
		}
	}
	return Entry{}, c.missing(ctx, ontology.CodeNotFound, only, name, listed)
}

// Stored reports which of some names of one kind are stored.
func (c *Catalog) Stored(ctx context.Context, kind Kind, names []string) (map[string]bool, error) {
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = kind.node(name)
	}
	nodes, err := c.store.Get(ctx, ids, propKind)
	stored := make(map[string]bool, len(names))
	for i, name := range names {
		stored[name] = nodes[ids[i]].Props.String(propKind) != ""
	}
	return stored, err
}
