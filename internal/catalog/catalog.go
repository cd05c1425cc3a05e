// Package catalog keeps capabilities in the graph: workflows, skills and agent
// templates, and the servers, tools and model routes that they use. It checks
// no permissions and validates nothing; its callers do both.
package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/graph"
	"github.com/tidemark-run/tidemark/ontology"
)

// Options are a catalog's optional parts. Without any, search uses full text alone.
type Options struct {
	// Embed makes vectors. EmbeddingModel tells its vectors from those of another model.
	Embed          func(ctx context.Context, texts []string) ([][]float32, error)
	EmbeddingModel string
	// Rewards returns the average reward of keys such as "skill:NAME".
	Rewards func(ctx context.Context, keys ...string) (map[string]float64, error)
	Log     *slog.Logger
}

// Catalog is safe for concurrent use. What it returns is shared, and must not be modified.
type Catalog struct {
	store   *stamped
	options Options
	// parsed holds definitions, templates and skills by digest.
	parsed *lru.Cache[string, any]
	// writing orders this process's writes, each of which reads what it replaces.
	writing sync.Mutex
}

// New returns the catalog in a store. It does no I/O.
func New(store graph.Store, options Options) *Catalog {
	parsed, _ := lru.New[string, any](256) // fails only for a size below 1
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	return &Catalog{store: &stamped{Store: store}, options: options, parsed: parsed}
}

// Skill is an atomic skill, ready to run.
type Skill struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	// Body is the system prompt.
	Body   string `json:"body"`
	Digest string `json:"digest,omitempty"`
	// Server is the MCP server that the skill's provider:// identity names.
	Server string `json:"server,omitempty"`
	// Tools holds "server/tool", "server/*" or bare names. Each must resolve for the skill to run.
	Tools []string `json:"tools,omitempty"`
	// AllowedTools serve where they resolve, and are ignored where they do not.
	AllowedTools []string `json:"allowed_tools,omitempty"`
	// Files holds the bundled text files, by slash-separated path from the skill's folder.
	Files map[string]string `json:"files,omitempty"`
	// Manual keeps the skill out of the gateway's choice.
	Manual bool `json:"manual,omitempty"`
}

// Listed reports whether a caller may list the entry with a name. The refusal of a name
// that is not stored suggests only such entries. Nil suggests none.
type Listed func(name string) bool

// Workflow returns a stored definition and its digest. The name must be exact.
func (c *Catalog) Workflow(ctx context.Context, name string, listed Listed) (*ontology.Definition, string, error) {
	def, digest, err := load[ontology.Definition](ctx, c, ontology.WorkflowNode(name))
	if err == nil && (def == nil || def.Name != name) {
		return nil, "", c.missing(ctx, ontology.CodeDefinitionMissing, KindWorkflow, name, listed)
	}
	return def, digest, err
}

// Template returns a stored agent template.
func (c *Catalog) Template(ctx context.Context, name string, listed Listed) (*ontology.Template, error) {
	template, _, err := load[ontology.Template](ctx, c, ontology.TemplateNode(name))
	if err == nil && template == nil {
		return nil, c.missing(ctx, ontology.CodeNotFound, KindAgent, name, listed)
	}
	return template, err
}

// Skill returns the skill whose name has the same slug. Check permissions against its own Name.
func (c *Catalog) Skill(ctx context.Context, name string, listed Listed) (*Skill, error) {
	skill, err := c.FindSkill(ctx, name)
	if err == nil && skill == nil {
		return nil, c.missing(ctx, ontology.CodeNotFound, KindSkill, name, listed)
	}
	return skill, err
}

// FindSkill is Skill for a name that may be only a role: it returns nil when there is none.
func (c *Catalog) FindSkill(ctx context.Context, name string) (*Skill, error) {
	skill, _, err := load[Skill](ctx, c, ontology.SkillResourceNode(name))
	return skill, err
}

// load returns the document that a node holds, or nil. A known digest spares reading and parsing it.
func load[T any](ctx context.Context, c *Catalog, id string) (*T, string, error) {
	nodes, err := c.store.Get(ctx, []string{id}, propDigest)
	digest := nodes[id].Props.String(propDigest)
	if err != nil || digest == "" {
		return nil, "", err
	}
	if cached, ok := c.parsed.Get(id + digest); ok {
		return cached.(*T), digest, nil
	}
	nodes, err = c.store.Get(ctx, []string{id}, propDigest, propDocument)
	if digest = nodes[id].Props.String(propDigest); err != nil || digest == "" {
		return nil, "", err
	}
	value := new(T)
	if err := json.Unmarshal([]byte(nodes[id].Props.String(propDocument)), value); err != nil {
		return nil, "", fmt.Errorf("catalog: node %s is damaged; ingest it again: %w", id, err)
	}
	c.parsed.Add(id+digest, value)
	return value, digest, nil
}

// suggestFrom bounds the names among which a misspelt one is looked for.
const suggestFrom = 500

// missing is the refusal of a name that is not stored. An empty kind stands for any.
func (c *Catalog) missing(ctx context.Context, code ontology.Code, kind Kind, name string, listed Listed) error {
	var names []string
	if listed != nil {
		page, _ := c.List(ctx, kind, "", suggestFrom) // the suggestion is optional
		for _, entry := range page.Items {
			if listed(entry.Name) {
				names = append(names, entry.Name)
			}
		}
	}
	if kind == "" {
		kind = "workflow, skill or agent"
	}
	return ontology.Failf(code, "no %s named %q is stored%s", kind, name, document.Suggest(name, names))
}
