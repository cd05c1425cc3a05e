package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/internal/tools"
	"github.com/tidemark-run/tidemark/ontology"
)

// CallTool makes a tool step's one call, with no model. Its output is the tool's
// structured content, else its text. A call that ended in an error before the
// place's last failure, or in the run that this one retries, is followed by a new one.
// granted is a batch decision that covers these arguments, or nil.
func (p *Place) CallTool(ctx context.Context, tool *tools.Tool, arguments json.RawMessage, granted *journal.Request) (json.RawMessage, error) {
	var spent Spent
	for n := 0; ; n++ {
		// The call is kept as a turn: an open one must be settled with the arguments that it was sent with.
		t, entry, err := load[turn](p, journal.KindTurn, n, 0)
		if err != nil {
			return nil, err
		}
		if entry == nil {
			t = turn{Calls: []model.Call{{ID: callID(n), Name: tool.Qualified(), Arguments: string(arguments)}}, At: time.Now(), Failures: p.Failures}
			p.hold(journal.KindTurn, n, t, ontology.Usage{})
		}
		if entry != nil && entry.Inherited() {
			t.Failures = 0 // failures are counted per run
		}
		call := Call{N: n, Tool: tool, Arguments: json.RawMessage(t.Calls[0].Arguments)}
		if p.Failures == 0 && t.Calls[0].Arguments == string(arguments) {
			call.Granted = granted
		}
		result, err := p.Invoke(ctx, call)
		if err != nil {
			return nil, err
		}
		if !result.inherited {
			spent.Active += result.Active
			p.Meter.Reach(spent)
		}
		switch {
		case result.Code == "" && result.Structured != nil:
			return result.Structured, nil
		case result.Code == "":
			return ontology.JSON(result.Text), nil
		case !result.inherited && t.Failures >= p.Failures:
			return nil, ontology.Failf(result.Code, "%s: %s", tool.Qualified(), result.content())
		}
	}
}

// Untouched reports whether a tool step's place has sent no call, beyond those that failed in an earlier run.
func (p *Place) Untouched() (bool, error) {
	for n := 0; ; n++ {
		result, entry, err := load[Result](p, journal.KindResult, n, 0)
		if entry == nil {
			return p.Attempt.Entry(p.key(journal.KindIntent, n, 0)) == nil, nil
		}
		if err != nil || result.Code == "" || !entry.Inherited() {
			return false, err
		}
	}
}
