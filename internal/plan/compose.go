package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidemark-run/tidemark/internal/catalog/export"
	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/internal/document"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

const (
	// maxDrafts is the first draft and its repairs.
	maxDrafts    = 3
	draftTimeout = 300 * time.Second
	maxGoalBytes = 64 << 10
	// DefaultDraftSteps bounds the steps of a draft whose brief sets no bound.
	DefaultDraftSteps = 30
)

// Brief says what to compose.
type Brief struct {
	Goal string
	// Name replaces the name that the model gives.
	Name string
	// Tools are the live ones that the caller may use.
	Tools []ontology.ToolListing
	// Inputs are declared for the draft, whatever the model declares.
	Inputs map[string]json.RawMessage
	// MaxAgents, when set, bounds the agents that a run of the draft starts.
	MaxSteps, MaxAgents int
	// Numbered allows only the step ids step1, step2 and so on, and those in KeptIDs. Ids reach
	// Temporal, the graph and the logs, and one that a model chose could quote the goal.
	Numbered bool
	KeptIDs  []string
	// Route drafts. Empty is the default.
	Route    string
	Priority ontology.Priority
}

// Draft is a definition that a model wrote, and that the caller could run as it is.
type Draft struct {
	Definition *ontology.Definition `json:"definition"`
	YAML       string               `json:"yaml"`
	Mermaid    string               `json:"mermaid"`
	// Drafts counts the model's tries.
	Drafts   int              `json:"drafts"`
	Usage    ontology.Usage   `json:"usage"`
	Warnings []ontology.Fault `json:"warnings,omitempty"`
}

// composer drafts one definition.
type composer struct {
	*Planner
	Brief
	ctx context.Context
	who ontology.Principal
}

// Compose has a model draft a definition from what who may run, and repair it until
// it would be admitted. It stores nothing and calls no tool.
func (p *Planner) Compose(ctx context.Context, models *model.Router, who ontology.Principal, brief Brief) (*Draft, error) {
	c := &composer{Planner: p, Brief: brief, ctx: ctx, who: who}
	c.MaxSteps, c.Route = cmp.Or(c.MaxSteps, DefaultDraftSteps), cmp.Or(c.Route, config.DefaultRoute)
	if err := c.checkBrief(); err != nil {
		return nil, err
	}
	stock, err := c.gather()
	if err != nil {
		return nil, err
	}
	request := model.Request{
		Route: c.Route, Conversation: model.NewConversation(composeInstructions+stock.describe()+c.example(), nil),
		Format: stock.schema(c.MaxSteps, c.idPattern()), Priority: c.Priority, Timeout: draftTimeout,
	}
	draft, told := &Draft{}, "Goal: "+c.Goal
	for {
		request.Conversation.Append(model.Message{Role: model.RoleUser, Content: told})
		reply, err := models.Chat(ctx, request)
		if request.DropRefusedFormat(err) {
			reply, err = models.Chat(ctx, request)
		}
		if err != nil {
			return nil, err
		}
		draft.Drafts, draft.Usage = draft.Drafts+1, draft.Usage.Plus(reply.Usage)
		if err = c.accept(reply, draft); !ruledOut(err) {
			return draft, err
		}
		if draft.Drafts == maxDrafts {
			last, _ := ontology.Clip(reply.Content, ontology.MaxEnvelopeError)
			return nil, ontology.Failf(ontology.CodeOutputInvalid, "the model wrote no usable definition in %d drafts:\n%v\nIts last draft:\n%s", maxDrafts, err, last)
		}
		request.Conversation.Append(model.Message{Role: model.RoleAssistant, Content: cmp.Or(reply.Content, "(no usable reply)")})
		told = fmt.Sprintf("That cannot run:\n%v\nFix it, and answer with the whole workflow.", err)
	}
}

func (c *composer) example() string {
	if !c.Numbered {
		return composeExample
	}
	return "\n\n" + numberSteps + strings.NewReplacer(`"fetch"`, `"step1"`, `"send"`, `"step2"`).Replace(composeExample)
}

const numberSteps = "Give the steps the ids step1, step2 and so on."

// idPattern matches the step ids that the model may write.
func (c *composer) idPattern() string {
	if !c.Numbered {
		return namePattern
	}
	return "^(" + strings.Join(append([]string{"step[0-9]{1,4}"}, c.KeptIDs...), "|") + ")$"
}

func (c *composer) checkBrief() error {
	switch {
	case strings.TrimSpace(c.Goal) == "":
		return ontology.Failf(ontology.CodeInvalid, "state the goal")
	case len(c.Goal) > maxGoalBytes:
		return ontology.Failf(ontology.CodeLimit, "the goal is longer than the limit of %d KiB", maxGoalBytes>>10)
	case c.MaxSteps < 1 || c.MaxSteps > ontology.MaxSteps:
		return ontology.Failf(ontology.CodeInvalid, "max_steps must be between 1 and %d", ontology.MaxSteps)
	}
	err := checkRoute(c.cfg, c.Route)
	if err == nil && c.Name != "" {
		err = ontology.CheckName(c.Name)
	}
	if err != nil {
		return ontology.Failf(ontology.CodeInvalid, "%v", err)
	}
	return nil
}

// accept fills in the draft from a reply that passes the compiler and admit's checks.
func (c *composer) accept(reply model.Reply, draft *Draft) (err error) {
	if reply.Defect != "" {
		return invalid(fmt.Errorf("the reply is unusable (%s)", reply.Defect))
	}
	def, err := c.read(reply.Content)
	if err != nil {
		return err
	}
	mended := mend(def)
	faults := slices.Concat(mended, Validate(def, c.cfg), c.overreach(def))
	if err := ontology.Refusal(ontology.CodeInvalidDefinition, faults); err != nil {
		return err
	}
	if _, err := c.bindLive(c.ctx, c.who, def); err != nil {
		return err
	}
	draft.Definition, draft.Mermaid, draft.Warnings = def, export.Mermaid(def, nil), faults
	draft.YAML, err = export.YAML(ontology.JSON(def))
	return err
}

// read takes a definition out of a reply, as JSON or YAML, bare or in a code fence.
func (c *composer) read(reply string) (*ontology.Definition, error) {
	if fenced := strings.Split(reply, "```"); len(fenced) == 3 && !json.Valid([]byte(reply)) {
		_, reply, _ = strings.Cut(fenced[1], "\n")
	}
	def := &ontology.Definition{}
	doc, faults := document.Parse("draft", []byte(reply))
	if doc != nil {
		faults = doc.Decode(def)
	}
	if err := ontology.Refusal(ontology.CodeInvalidDefinition, faults); err != nil {
		return nil, err
	}
	dropNulls(def)
	def.Name, def.Hook, def.Realizes = cmp.Or(c.Name, ontology.SkillSlug(def.Name)), nil, ""
	if c.Inputs != nil {
		def.Inputs = c.Inputs
	}
	return def, nil
}

// mend drops the first step's dependencies on steps that do not exist, and warns of
// each. Small models fill that list whatever they are told, and nothing comes before the step.
func mend(def *ontology.Definition) (warnings []ontology.Fault) {
	if len(def.Steps) < 2 {
		return nil
	}
	first := &def.Steps[0]
	first.DependsOn = slices.DeleteFunc(first.DependsOn, func(id string) bool {
		unknown := !slices.ContainsFunc(def.Steps[1:], func(step ontology.Step) bool { return step.ID == id })
		if unknown {
			warnings = append(warnings, ontology.Fault{Warning: true, Message: fmt.Sprintf("step %q: dropped the dependency %q, which is no other step", first.ID, id)})
		}
		return unknown
	})
	return warnings
}

// overreach finds what the compiler allows a person to write, but the brief does not allow the model.
func (c *composer) overreach(def *ontology.Definition) []ontology.Fault {
	top, agents := place{report: &report{}}, 0
	numbered := regexp.MustCompile(c.idPattern())
	if c.Numbered && slices.ContainsFunc(def.Steps, func(step ontology.Step) bool { return !numbered.MatchString(step.ID) }) {
		top.errorf("%s", numberSteps)
	}
	for i := range def.Steps {
		step := &def.Steps[i]
		p := top.key(fmt.Sprintf("step %q", step.ID))
		if len(step.Approvers) > 0 {
			p.errorf("leave out approvers")
		}
		if c.MaxAgents > 0 && step.ForEach+step.Until+step.Workflow != "" {
			p.errorf("leave out for_each, until and workflow")
		}
		if kindOf(step) == agentStep {
			agents += max(1, cmp.Or(step.Retry, def.Defaults.Retry).Attempts)
		}
	}
	if len(def.Steps) > c.MaxSteps || c.MaxAgents > 0 && agents > c.MaxAgents {
		top.errorf("use at most %d steps, without retries", min(c.MaxSteps, cmp.Or(c.MaxAgents, c.MaxSteps)))
	}
	return top.faults
}
