package agent

import (
	"context"
	"hash/maphash"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/internal/model"
	"github.com/tidemark-run/tidemark/ontology"
)

// A turn that repeats an earlier one's calls and gets the same results is warned, and in the end stopped.
const (
	warnAtRepeat = 3
	stopAtRepeat = 10
)

var repeatSeed = maphash.MakeSeed()

// act makes a turn's calls and shows the model their results.
func (c *conversation) act(ctx context.Context, t *turn) error {
	calls := make([]Call, len(t.Calls))
	for i, asked := range t.Calls {
		calls[i] = c.box.call(c.calls+i, asked)
	}
	results, err := c.invokeAll(ctx, calls)
	if err != nil {
		return err
	}
	c.calls += len(calls)
	c.strikes, c.constrain = 0, false
	repeats := c.countRepeat(t, results)
	for i, result := range results {
		if !result.inherited {
			c.spend(Spent{Active: result.Active})
		}
		if result.Code == "" && calls[i].Tool != nil {
			c.succeeded[calls[i].Tool.Qualified()] = true
		}
		if result.Code == "" && calls[i].builtin != nil && calls[i].Tool.Name == findToolsName {
			c.box.load(result.Text)
			c.messages.SetTools(c.box.offered)
		}
		shown := c.show(ctx, calls[i], &result)
		if repeats >= warnAtRepeat {
			shown += "\n\n[You have made this same call before, with this same result. Do something else, or give your answer.]"
		}
		c.messages.Append(model.Message{Role: model.RoleTool, CallID: t.Calls[i].ID, Content: shown, Images: result.Images, Recall: c.recall(calls[i].N, 0)})
	}
	if repeats >= stopAtRepeat && !t.inherited && !c.replaying() {
		return ontology.Failf(ontology.CodeLoop, "the model is in a loop: its last %d turns only repeated earlier calls, with the same results", repeats-1)
	}
	return nil
}

// countRepeat returns the turn's place in a row of turns that brought nothing new, from 1. One call between new ones is no loop.
func (c *conversation) countRepeat(t *turn, results []Result) int {
	var hash maphash.Hash
	hash.SetSeed(repeatSeed)
	for i, call := range t.Calls {
		for _, part := range []string{call.Name, call.Arguments, results[i].content()} {
			hash.WriteString(part)
			hash.WriteByte(0)
		}
	}
	c.stale++
	if c.repeats[hash.Sum64()]++; c.repeats[hash.Sum64()] == 1 {
		c.stale = 0
	}
	return c.stale + 1
}

// replaying reports whether the journal holds a further turn.
func (c *conversation) replaying() bool {
	return c.Attempt.Entry(c.key(journal.KindTurn, c.turns, 0)) != nil
}
