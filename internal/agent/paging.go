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

// offerPaging adds read_result to a step that has tools. It is there from the
// first request, since a tool that came later would void the server's prefix cache.
func (c *conversation) offerPaging(ctx context.Context) {
	if len(c.box.offered) > 0 && !c.task.Closed {
		c.box.add(Builtin{readResult, func(arguments json.RawMessage) (string, error) { return c.readOn(ctx, arguments) }})
	}
}

// show renders a result for the model. A long one is cut visibly.
func (c *conversation) show(ctx context.Context, call Call, result *Result) string {
	text := result.forModel()
	if text == "" && len(result.Images) == 0 {
		return "(the tool returned nothing)"
	}
	if len(text) <= minPage || call.builtin != nil && call.Tool.Name == readResult.Name {
		return text
	}
	return c.page(ctx, text, call.N, 0)
}

func (r *Result) forModel() string {
	if r.Code != "" {
		return "Error: " + r.content()
	}
	return r.content()
}

func (c *conversation) page(ctx context.Context, text string, n, offset int) string {
	size := maxPage
	if window := c.Models.Window(ctx, c.task.Route); window > 0 {
		size = min(max(window*3/4, minPage), maxPage)
	}
	skipped, _ := ontology.Clip(text, offset)
	shown, cut := ontology.Clip(text[len(skipped):], size)
	if !cut {
		return shown
	}
	return fmt.Sprintf("%s\n\n[Cut at character %d; %d more bytes follow.%s]", shown, offset+size, len(text)-len(skipped)-len(shown), c.recall(n, offset+size))
}

// recall is the sentence that tells the model how to read the nth call's result from an offset, if it can.
func (c *conversation) recall(n, offset int) string {
	if c.task.Closed {
		return ""
	}
	return fmt.Sprintf(` To read it, call %s with {"call_id":%q,"offset":%d}.`, readResult.Name, callID(n), offset)
}

func (c *conversation) readOn(ctx context.Context, arguments json.RawMessage) (string, error) {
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
	return c.page(ctx, result.forModel(), n, max(asked.Offset, 0)), err
}
