package offline

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// scriptedModel answers each place's turns in order, so the order in which places ask does not matter.
type scriptedModel struct {
	replies map[string][]reply
	seen    *record
}

func (m scriptedModel) Window(context.Context, string) int { return 0 }

func (m scriptedModel) Chat(_ context.Context, request model.Request) (model.Reply, error) {
	turn := request.Turn
	for _, r := range at(m.replies, request.Place) {
		if turn -= max(r.Repeat, 1); turn < 0 {
			return r.give(request)
		}
	}
	return model.Reply{}, &model.Error{Failure: m.seen.offScript("`model` has no reply %d for %s", request.Turn+1, request.Place)}
}

func (r reply) give(request model.Request) (model.Reply, error) {
	if request.Timeout > 0 && r.Takes.Std() > request.Timeout {
		return model.Reply{}, &model.Error{Failure: ontology.Failf(ontology.CodeTimeout, "no reply within the %s left of the timeout", request.Timeout)}
	}
	given := model.Reply{Content: ontology.Text(r.Say), Usage: ontology.Usage{OutputTokens: r.Tokens}, Active: r.Takes.Std()}
	for _, call := range slices.Concat([]toolCall{r.toolCall}, r.Calls) {
		if call.Call != "" {
			given.Calls = append(given.Calls, model.Call{Name: call.Call, Arguments: cmp.Or(string(call.Args), "{}")})
		}
	}
	if given.Content == "" && given.Calls == nil {
		given.Defect = ontology.CodeNoAnswer
	}
	return given, nil
}
