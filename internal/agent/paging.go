package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// A result is shown up to a page, in characters: about a quarter of the model's window, within these bounds.
const (
	minPage = 2000
	maxPage = 32_000
)

var readResult = model.Tool{
	Name:        "read_result",
	Description: "Read more of a tool result that was cut.",
	Schema: json.RawMessage(`{"type":"object","required":["call_id","offset"],"properties":{` +
		`"call_id":{"type":"string"},"offset":{"type":"integer","description":"characters to skip"}}}`),
}

// show renders a result for the model. A long one is cut visibly, and the model gets a tool to read on.
func (c *conversation) show(ctx context.Context, call Call, result *Result) string {
	text := result.forModel()
	if text == "" && len(result.Images) == 0 {
		return "(the tool returned nothing)"
	}
	if len(text) <= minPage || call.builtin != nil && call.Tool.Name == readResult.Name {
		return text
	}
	size := maxPage
	if window := c.Models.Window(ctx, c.task.Route); window > 0 {
		size = min(max(window*3/4, minPage), maxPage)
	}
	shown, cut := c.page(text, call.N, 0, size)
	if cut && !c.task.Closed && c.box.add(Builtin{readResult, func(arguments json.RawMessage) (string, error) { return c.readOn(arguments, size) }}) {
		c.messages.SetTools(c.box.offered)
	}
	return shown
}

func (r *Result) forModel() string {
	if r.Code != "" {
		return "Error: " + r.content()
	}
	return r.content()
}

func (c *conversation) page(text string, n, offset, size int) (shown string, cut bool) {
	skipped, _ := ontology.Clip(text, offset)
	if shown, cut = ontology.Clip(text[len(skipped):], size); !cut {
		return shown, false
	}
	shown += fmt.Sprintf("\n\n[Cut at character %d; %d more bytes follow.", offset+size, len(text)-len(skipped)-len(shown))
	if !c.task.Closed {
		shown += fmt.Sprintf(` To read on, call %s with {"call_id":%q,"offset":%d}.`, readResult.Name, callID(n), offset+size)
	}
	return shown + "]", true
}

func (c *conversation) readOn(arguments json.RawMessage, size int) (string, error) {
	var asked struct {
		CallID string `json:"call_id"`
		Offset int    `json:"offset"`
	}
	if err := json.Unmarshal(arguments, &asked); err != nil {
		return "", err
	}
	n, malformed := strconv.Atoi(strings.TrimPrefix(asked.CallID, "call"))
	result, entry, err := load[Result](c.Place, journal.KindResult, n, 0)
	if malformed != nil || entry == nil {
		return "", fmt.Errorf("no call has the id %q", asked.CallID)
	}
	shown, _ := c.page(result.forModel(), n, max(asked.Offset, 0), size)
	return shown, err
}
