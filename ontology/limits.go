package ontology

// Limits on what a caller may submit. Input past one is refused at once.
const (
	MaxSteps           = 1000
	MaxDefinitionBytes = 4 << 20  // with YAML aliases expanded
	MaxItems           = 10_000   // per for_each
	MaxDepth           = 8        // of sub-workflows
	MaxValueBytes      = 16 << 20 // per run input and per tool result
)

// Bounds of the envelope, in characters or entries.
const (
	MaxEnvelopeOutput  = 12_000
	MaxEnvelopeMermaid = 8000
	MaxEnvelopeError   = 4000
	MaxEnvelopeReason  = 500
	MaxEnvelopeCalls   = 32
)

// Defaults of a step that sets no bound of its own.
const (
	DefaultMaxTurns      = 30
	DefaultMaxIterations = 5
	DefaultConcurrency   = 8
)

// Clip cuts text to limit characters, and reports whether anything was cut.
func Clip(text string, limit int) (string, bool) {
	if len(text) <= limit {
		return text, false
	}
	for at := range text {
		if limit == 0 {
			return text[:at], true
		}
		limit--
	}
	return text, false
}
