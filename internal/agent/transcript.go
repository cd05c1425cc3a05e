package agent

import (
	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// Transcript renders entries as messages, each place's together and in order.
func Transcript(entries []*journal.Entry) ([]ontology.TranscriptEntry, error) {
	var places []string
	byPlace := map[string][]ontology.TranscriptEntry{}
	for _, entry := range entries {
		messages, err := messagesOf(entry)
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Step = entry.Place; byPlace[entry.Place] == nil {
				places = append(places, entry.Place)
			}
			byPlace[entry.Place] = append(byPlace[entry.Place], message)
		}
	}
	transcript := []ontology.TranscriptEntry{}
	for _, place := range places {
		transcript = append(transcript, byPlace[place]...)
	}
	return transcript, nil
}

func messagesOf(entry *journal.Entry) (messages []ontology.TranscriptEntry, err error) {
	switch entry.Kind {
	case journal.KindPrompt:
		var o opening
		err = entry.Decode(&o)
		messages = []ontology.TranscriptEntry{{Role: "system", Content: o.System, At: o.At}, {Role: model.RoleUser, Content: o.Prompt, At: o.At}}
	case journal.KindTurn:
		var t turn
		if err = entry.Decode(&t); t.Told != "" {
			messages = append(messages, ontology.TranscriptEntry{Role: model.RoleUser, Content: t.Told, At: t.At.Add(-t.Spent.Active)})
		}
		said := ontology.TranscriptEntry{
			Role: model.RoleAssistant, Content: t.Content, Reasoning: t.Reasoning, Error: t.Defect,
			Usage: t.Spent.Usage, At: t.At, DurationMS: t.Spent.Active.Milliseconds(),
		}
		for _, call := range t.Calls {
			said.ToolCalls = append(said.ToolCalls, ontology.TranscriptCall(call))
		}
		messages = append(messages, said)
	case journal.KindResult:
		var r Result
		err = entry.Decode(&r)
		messages = []ontology.TranscriptEntry{{
			Role: model.RoleTool, Content: r.content(), CallID: callID(entry.N), Error: r.Code, At: r.At, DurationMS: r.Active.Milliseconds(),
		}}
	default:
	}
	return messages, err
}
