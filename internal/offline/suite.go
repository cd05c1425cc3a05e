// Package offline runs the tests that users write for their workflows. The
// workflow, the executor, the journal and the policy are the real ones; the
// model's replies, the tools' results and people's decisions come from a script,
// and Temporal's clock is skipped.
package offline

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/tidemark-run/tidemark/internal/config"
	"github.com/tidemark-run/tidemark/ontology"
)

// suite is a test file. Paths in it are relative to its folder.
type suite struct {
	// Workflow is the definition's file. Empty means the test file's name without ".test".
	Workflow string `json:"workflow"`
	// Include names files and folders of sub-workflows, templates and skills.
	Include []string `json:"include"`
	// Config is a config file, of which only the policy and skills are read. Policy comes before its rules.
	Config string        `json:"config"`
	Policy []config.Rule `json:"policy"`
	script
	Tests []test `json:"tests"`
}

// script is the world of one run. A test's entries replace the suite's, key by key.
type script struct {
	Task   string                     `json:"task"`
	Inputs map[string]json.RawMessage `json:"inputs"`
	// Tools is keyed by "server/tool"; Model and Decisions by place.
	Tools     map[string]tool       `json:"tools"`
	Model     map[string][]reply    `json:"model"`
	Decisions map[string][]decision `json:"decisions"`
}

type test struct {
	Name string `json:"name"`
	script
	Expect expectation `json:"expect"`
}

type tool struct {
	ReadOnly   bool            `json:"read_only"`
	Idempotent bool            `json:"idempotent"`
	Schema     json.RawMessage `json:"schema"`
	// Cases are tried in order. The tool's own answer serves the calls that none matches.
	Cases []toolCase `json:"cases"`
	answer
}

type toolCase struct {
	Args json.RawMessage `json:"args"`
	// Times is how many calls the case serves. Zero is any number.
	Times int `json:"times"`
	answer
}

// answer is how a call ends. Lost means that it takes effect and its reply never arrives.
type answer struct {
	Result json.RawMessage `json:"result"`
	Error  string          `json:"error"`
	Lost   bool            `json:"lost"`
}

// reply is one turn of the model: an answer, or calls.
type reply struct {
	Say json.RawMessage `json:"say"`
	toolCall
	Calls  []toolCall        `json:"calls"`
	Repeat int               `json:"repeat"`
	Tokens int64             `json:"tokens"`
	Takes  ontology.Duration `json:"takes"`
}

type toolCall struct {
	Call string          `json:"call"`
	Args json.RawMessage `json:"args"`
}

type decision struct {
	ontology.Decision
	// After is how long the request waits for it.
	After ontology.Duration `json:"after"`
}

// refused is the status of a run that was not admitted.
const refused ontology.Status = "refused"

// expectation holds what a test asserts. What it leaves out is not checked, except Status, which defaults to completed.
type expectation struct {
	Status   ontology.Status            `json:"status"`
	Error    ontology.Code              `json:"error"`
	Message  string                     `json:"message"`
	Degraded *bool                      `json:"degraded"`
	Output   json.RawMessage            `json:"output"`
	Steps    map[string]ontology.Status `json:"steps"`
	Outputs  map[string]json.RawMessage `json:"outputs"`
	Prompts  map[string][]string        `json:"prompts"`
	Asked    map[string]int             `json:"asked"`
	Calls    []expectedCall             `json:"calls"`
}

type expectedCall struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
	// Times defaults to one.
	Times *int `json:"times"`
}

func (s script) with(own script) script {
	return script{
		Task: cmp.Or(own.Task, s.Task), Inputs: overlay(s.Inputs, own.Inputs), Tools: overlay(s.Tools, own.Tools),
		Model: overlay(s.Model, own.Model), Decisions: overlay(s.Decisions, own.Decisions),
	}
}

func overlay[V any](under, over map[string]V) map[string]V {
	both := map[string]V{}
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}
