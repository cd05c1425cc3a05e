package ontology

import (
	"strconv"
	"strings"
	"unicode"
)

// Label is the kind of a node in the graph.
type Label string

// Labels of the catalog.
const (
	LabelWorkflow Label = "WorkflowDefinition"
	LabelStep     Label = "WorkflowStep"
	LabelSkill    Label = "Skill"
	LabelResource Label = "CallableResource"
	LabelTemplate Label = "AgentTemplate"
	LabelServer   Label = "Server"
	LabelTool     Label = "Tool"
	LabelProcess  Label = "BusinessProcess"
	LabelModel    Label = "LanguageModel"
)

// Labels of provenance.
const (
	LabelTrace   Label = "RunTrace"
	LabelOutcome Label = "OutcomeEvaluation"
	LabelCall    Label = "ToolCall"
	LabelReward  Label = "Reward"
)

// Relation is the type of an edge in the graph.
type Relation string

// Edges of the catalog.
const (
	HasStep       Relation = "HAS_STEP"       // WorkflowDefinition to WorkflowStep
	TransitionTo  Relation = "TRANSITION_TO"  // earlier step to later step
	UsesSkill     Relation = "USES_SKILL"     // WorkflowStep to Skill; RunTrace to CallableResource
	RequiresTool  Relation = "REQUIRES_TOOL"  // WorkflowStep to CallableResource
	Realizes      Relation = "REALIZES"       // WorkflowDefinition to BusinessProcess
	BindsRunnable Relation = "BINDS_RUNNABLE" // Skill to CallableResource
	UsesTool      Relation = "USES_TOOL"      // CallableResource to Tool
	UsesModel     Relation = "USES_MODEL"     // AgentTemplate or WorkflowStep to LanguageModel
	Provides      Relation = "PROVIDES"       // Server to CallableResource
	Serves        Relation = "SERVES"         // Server to Tool
)

// Edges of provenance.
const (
	HasRun          Relation = "HAS_RUN"          // a run's RunTrace to a step's
	UsedTool        Relation = "USED_TOOL"        // RunTrace to ToolCall
	ProducedOutcome Relation = "PRODUCED_OUTCOME" // RunTrace to OutcomeEvaluation
	ExecutedOn      Relation = "EXECUTED_ON"      // RunTrace to Server
	ExecutedProcess Relation = "EXECUTED_PROCESS" // RunTrace to BusinessProcess
	ActedOn         Relation = "ACTED_ON"         // ToolCall to the node that it touched
)

// Values of a CallableResource's resource_type.
const (
	ResourceSkill = "AGENT_SKILL"
	ResourceTool  = "MCP_TOOL"
)

// Slug is the name in lower case, with each run of characters other than
// letters and digits collapsed to "_", and none at either end.
func Slug(name string) string { return slug(name, "_") }

// SkillSlug is Slug with "-", as skills are named.
func SkillSlug(name string) string { return slug(name, "-") }

func slug(name, separator string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
	})
	return strings.Join(words, separator)
}

// WorkflowNode is the id of a WorkflowDefinition.
func WorkflowNode(name string) string { return "skill_workflow:" + Slug(name) }

// StepNode is the id of a workflow's nth WorkflowStep.
func StepNode(workflowNode string, n int) string { return workflowNode + ":step:" + strconv.Itoa(n) }

// SkillNode is the id of a Skill.
func SkillNode(name string) string { return "skill:" + SkillSlug(name) }

// SkillResourceNode is the id of the CallableResource that makes a skill runnable.
func SkillResourceNode(name string) string { return "resource:" + SkillNode(name) }

// ToolNode is the id of a Tool, named server/tool or, where its server is not known, bare.
func ToolNode(name string) string { return "tool:" + name }

// ToolResourceNode is the id of a tool's CallableResource.
func ToolResourceNode(name string) string { return "res:" + name }

// TemplateNode is the id of an AgentTemplate.
func TemplateNode(name string) string { return "at:" + name }

// ServerNode is the id of a Server.
func ServerNode(name string) string { return "srv:" + name }

// ProcessNode is the id of a BusinessProcess.
func ProcessNode(id string) string { return "bpmn_process:" + id }

// ModelNode is the id of a route's LanguageModel.
func ModelNode(route string) string { return "model:" + route }

// RewardNode is the id of the node that holds a reward key's average and counters.
func RewardNode(key string) string { return "reward:" + key }
