package ontology

// The two shapes of a goal's run. A lean one is a single model call.
const (
	ShapeLean = "lean"
	ShapeFull = "full"
)

// RunShape is the content-free record of how a goal was planned.
type RunShape struct {
	ExecutionMode Mode   `json:"execution_mode"`
	Shape         string `json:"shape,omitempty"`
	// Class is the kind of task, by which outcomes are pooled.
	Class string `json:"class,omitempty"`
	// Origin is the stage of the cascade that chose the shape.
	Origin     string  `json:"origin,omitempty"`
	Confidence float64 `json:"confidence,omitempty"`
	PlanningMS float64 `json:"planning_ms,omitempty"`
	// Sampling names the sampling parameters that the run's agent was given.
	Sampling string           `json:"sampling,omitempty"`
	Profile  ExecutionProfile `json:"profile,omitzero"`
}

// ExecutionProfile is the contract from which a goal's plan is made. It names
// logical routes and servers, never an endpoint, a credential or a person.
type ExecutionProfile struct {
	// Name is chat for an interactive goal, and otherwise task.
	Name string `json:"name"`
	// DirectComplete answers with one model call and no tools.
	DirectComplete bool `json:"direct_complete"`
	// SkipUsageGuard leaves out the model's screening of the goal. The action policy always applies.
	SkipUsageGuard bool `json:"skip_usage_guard"`
	// ResolveAgent looks in the catalog for who should take the goal, and RunDiscovery for tools.
	ResolveAgent bool `json:"resolve_agent"`
	RunDiscovery bool `json:"run_discovery"`
	// RunVerifier has the answer checked, and repaired once.
	RunVerifier     bool `json:"run_verifier"`
	EnableReasoning bool `json:"enable_reasoning"`
	// ModelID is a route that replaces those of the run's agents.
	ModelID string `json:"model_id,omitempty"`
	// RouterTimeout bounds the guard and the router, each; VerifierTimeout bounds each check.
	RouterTimeout   Duration `json:"router_timeout"`
	VerifierTimeout Duration `json:"verifier_timeout"`
	// ToolServers are the servers that the goal names. The general agent gets their tools.
	ToolServers []string `json:"tool_servers,omitempty"`
}
