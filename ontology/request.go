package ontology

import (
	"encoding/json"
	"strings"
)

// RunRequest asks for a run of a stored workflow or, when one is set, of a goal or a dispatch.
type RunRequest struct {
	Workflow string `json:"workflow,omitempty"`
	// Task is shown to every agent of the run. For a goal, it is the goal.
	Task   string                     `json:"task,omitempty"`
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// Key makes the request idempotent: one principal's equal keys share a run.
	Key string `json:"key,omitempty"`
	// KeyAlone lets the key share a run whatever the task and inputs, as a hook's does.
	KeyAlone bool `json:"-"`
	// Capture keeps the transcripts of a completed run.
	Capture  bool             `json:"capture,omitempty"`
	Priority Priority         `json:"priority,omitempty"`
	Goal     *Goal            `json:"goal,omitempty"`
	Dispatch *DispatchRequest `json:"dispatch,omitempty"`
	// Draft is a composed definition, which runs without being stored.
	Draft *Definition `json:"-"`
}

// Goal holds the gateway's parameters. All are optional.
type Goal struct {
	AgentName       string   `json:"agent_name,omitempty" doc:"A stored workflow, skill or agent, an MCP server, or one server/tool, to use in place of Tidemark's own choice."`
	SkillName       string   `json:"skill_name,omitempty" doc:"A stored skill to run. If it cannot run, nothing stands in for it. Not with agent_name."`
	ToolServer      string   `json:"tool_server,omitempty" doc:"With skill_name: the one MCP server whose tools the skill gets."`
	ExecutionMode   string   `json:"execution_mode,omitempty" enum:"auto,pydantic_graph,parallel_engine" doc:"Default: auto. pydantic_graph needs skill_name, tool_server and allowed_tools. parallel_engine splits the goal into parts that run at once."`
	AllowedTools    NameList `json:"allowed_tools,omitempty" doc:"The only tools that the agent may call, as server/tool or server/*."`
	RequiredTools   NameList `json:"required_tools,omitempty" doc:"Tools that the agent must call successfully, or the run fails."`
	MaxSteps        int      `json:"max_steps,omitempty" minimum:"0" doc:"The most model turns that a step may take. Default: 30."`
	BudgetTokens    int64    `json:"budget_tokens,omitempty" minimum:"0" doc:"The most tokens, in and out, that the run may use. Default: no bound."`
	TimeoutSeconds  int      `json:"timeout_seconds,omitempty" minimum:"0" doc:"The most time that an agent may spend in model and tool calls. Default: 300."`
	Context         string   `json:"context,omitempty" doc:"Background that the agent is shown with the task."`
	ContextRef      string   `json:"context_ref,omitempty" hidden:"true"`
	CredRef         string   `json:"cred_ref,omitempty" hidden:"true"`
	OpenChannel     bool     `json:"open_channel,omitempty" doc:"Adds channel_id to the envelope, by which the run is followed and steered."`
	ReasoningEffort string   `json:"reasoning_effort,omitempty" enum:"low,medium,high"`
	ModelClass      string   `json:"model_class,omitempty" enum:"standard,economy" doc:"economy takes the model route of that name. Default: standard."`
	ResponseFormat  string   `json:"response_format,omitempty" enum:"text,json" doc:"json makes the output a JSON value. Default: text."`
	Grounding       string   `json:"grounding,omitempty" hidden:"true"`
	// ReadOnly leaves the agent only the read-only tools that need no approval, and starts no workflow.
	ReadOnly bool `json:"read_only,omitempty" doc:"Leaves the agent only the read-only tools that need no approval."`
}

// NameList is written as a list or as one comma-separated string.
type NameList []string

// UnmarshalJSON reads either form.
func (l *NameList) UnmarshalJSON(data []byte) error {
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = nil
	for name := range strings.SplitSeq(joined, ",") {
		if name = strings.TrimSpace(name); name != "" {
			*l = append(*l, name)
		}
	}
	return nil
}
