package ontology

import "encoding/json"

// Definition is a workflow as its author wrote it.
type Definition struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	// Inputs holds a JSON Schema for each input. One without a default is required.
	Inputs map[string]json.RawMessage `json:"inputs,omitempty"`
	// Defaults fills the bounds that a step leaves unset.
	Defaults Bounds `json:"defaults,omitzero"`
	// Budget bounds the whole run.
	Budget Budget `json:"budget,omitzero"`
	// Barrier makes each wave wait for the whole wave before it.
	Barrier bool `json:"barrier,omitempty"`
	// OnUnresolved is empty, "refuse" or FinalWave.
	OnUnresolved string `json:"on_unresolved,omitempty"`
	// Output is an expression, or a JSON value with {{ }} in its strings. Absent,
	// the run's output is that of its last steps.
	Output json.RawMessage `json:"output,omitempty"`
	Hook   *Hook           `json:"hook,omitempty"`
	// Realizes names the business process that the workflow carries out.
	Realizes string `json:"realizes,omitempty"`
	Steps    []Step `json:"steps"`
}

// Values of Definition.OnUnresolved, Step.Kind and Step.OnFailure.
const (
	FinalWave = "final_wave"
	KindGate  = "gate"
	Continue  = "continue"
)

// Hook lets a webhook start the workflow.
type Hook struct {
	// Key is an expression over inputs.event. Events with equal keys share a run.
	Key string `json:"key,omitempty"`
}

// Bounds are a step's route and limits. A zero field is unset.
type Bounds struct {
	Model    string `json:"model,omitempty"`
	MaxTurns int    `json:"max_turns,omitempty"`
	// Timeout bounds active time, not waits, queues or outages. On a gate it bounds the wait.
	Timeout Duration `json:"timeout,omitempty"`
	Retry   Retry    `json:"retry,omitzero"`
	Budget  Budget   `json:"budget,omitzero"`
}

// Retry bounds how often a step may really fail. Crashes and outages do not count.
type Retry struct {
	// Attempts includes the first. Zero means one.
	Attempts int `json:"attempts,omitempty"`
}

// Budget bounds the tokens, in and out, that models may use. Zero is no bound.
type Budget struct {
	Tokens int64 `json:"tokens,omitempty"`
}

// Step is one node of a definition: an agent, a gate, one tool call or a sub-workflow.
type Step struct {
	ID        string   `json:"id"`
	Title     string   `json:"title,omitempty"`
	Kind      string   `json:"kind,omitempty"`
	Task      string   `json:"task,omitempty"`
	DependsOn []string `json:"depends_on,omitempty"`
	// Literal keeps {{ }} in Task as text.
	Literal bool `json:"literal,omitempty"`
	Bounds

	Skill string `json:"skill,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Role names the skill of that name if there is one, and else a plain agent in that role.
	Role string `json:"role,omitempty"`
	// Tools holds "server/tool" or "server/*".
	Tools         []string `json:"tools,omitempty"`
	RequiredTools []string `json:"required_tools,omitempty"`
	// Output is a JSON Schema that the step's output must satisfy.
	Output json.RawMessage `json:"output,omitempty"`

	Tool string          `json:"tool,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`

	Workflow string          `json:"workflow,omitempty"`
	Inputs   json.RawMessage `json:"inputs,omitempty"`

	When          string `json:"when,omitempty"`
	OnFailure     string `json:"on_failure,omitempty"`
	ForEach       string `json:"for_each,omitempty"`
	Concurrency   int    `json:"concurrency,omitempty"`
	Until         string `json:"until,omitempty"`
	MaxIterations int    `json:"max_iterations,omitempty"`

	// Approvers may decide a gate: "user:X", "group:Y" or "token:Z".
	Approvers []string `json:"approvers,omitempty"`
}

// Template is a reusable agent: a route, a prompt, tools, skills and bounds.
// Its document says "kind: agent".
type Template struct {
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Role        string `json:"role,omitempty"`
	// Prompt names the skill whose body is the agent's system prompt.
	Prompt string   `json:"prompt,omitempty"`
	Skills []string `json:"skills,omitempty"`
	Tools  []string `json:"tools,omitempty"`
	Bounds
}
