package offline

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/tidemark-run/tidemark/ontology"
)

// maxSlips bounds the report of a for_each whose every item leaves the script.
const maxSlips = 5

// record is what was seen of one run.
type record struct {
	mu sync.Mutex
	// calls are counted at the servers, in order of arrival.
	calls []toolCall
	// slips say where the run went beyond its script.
	slips []string

	// asked counts the requests that each place opened.
	asked map[string]int
	// shown holds, by place, all that its model or its reviewers were told.
	shown    map[string]string
	envelope *ontology.Envelope
	// outputs are by step, and the run's own is under "".
	outputs map[string]json.RawMessage
}

func (r *record) called(tool string, args json.RawMessage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, toolCall{tool, args})
}

// offScript fails the test, whatever the run makes of the failure that it returns.
func (r *record) offScript(format string, args ...any) *ontology.Failure {
	failure := ontology.Failf(ontology.CodeModelRefused, format, args...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.slips) < maxSlips && !slices.Contains(r.slips, failure.Message) {
		r.slips = append(r.slips, failure.Message)
	}
	return failure
}
