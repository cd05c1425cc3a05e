package ontology

import (
	"encoding/json"
	"strings"
)

// RunRequest asks for a run of a stored workflow or, when Goal is set, of a goal.
type RunRequest struct {
	Workflow string `json:"workflow,omitempty"`
	// Task is shown to every agent of the run. For a goal, it is the goal.
	Task   string                     `json:"task,omitempty"`
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// Key makes the request idempotent: one principal's equal keys share a run.
	Key string `json:"key,omitempty"`
	// Capture keeps the transcripts of a completed run.
	Capture  bool     `json:"capture,omitempty"`
	Priority Priority `json:"priority,omitempty"`
	Goal     *Goal    `json:"goal,omitempty"`
}

// Goal holds the gateway's parameters. All are optional.
type Goal struct {
	AgentName       string   `json:"agent_name,omitempty"`
	SkillName       string   `json:"skill_name,omitempty"`
	ToolServer      string   `json:"tool_server,omitempty"`
	ExecutionMode   string   `json:"execution_mode,omitempty"`
	AllowedTools    NameList `json:"allowed_tools,omitempty"`
	RequiredTools   NameList `json:"required_tools,omitempty"`
	MaxSteps        int      `json:"max_steps,omitempty"`
	BudgetTokens    int64    `json:"budget_tokens,omitempty"`
	Context         string   `json:"context,omitempty"`
	ContextRef      string   `json:"context_ref,omitempty"`
	CredRef         string   `json:"cred_ref,omitempty"`
	OpenChannel     bool     `json:"open_channel,omitempty"`
	ReasoningEffort string   `json:"reasoning_effort,omitempty"`
	ModelClass      string   `json:"model_class,omitempty"`
	ResponseFormat  string   `json:"response_format,omitempty"`
	Grounding       string   `json:"grounding,omitempty"`
	// ReadOnly leaves the agent only the read-only tools that need no approval, and starts no workflow.
	ReadOnly bool `json:"read_only,omitempty"`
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
