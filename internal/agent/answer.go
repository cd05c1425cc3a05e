package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tidemark-run/tidemark/internal/journal"
	"github.com/tidemark-run/tidemark/ontology"
)

// maxStrikes bounds the unusable answers in a row: the first, and two corrected ones.
const maxStrikes = 3

// steered is the correction of an answer that was given before a steering message could be heard.
const steered = "Before you finish, take this into account."

var defects = map[ontology.Code]struct{ failure, correction string }{
	ontology.CodeTruncated: {
		"the model's reply was cut off at its token limit",
		"Your reply was cut off at the token limit, and nothing in it was run. Try again, more briefly.",
	},
	ontology.CodeLeakedCall: {
		"the model wrote a tool call as text, and its server did not parse it",
		"Your reply held a tool call as text, so nothing was run. Make it a real tool call, or give your answer.",
	},
	ontology.CodeNoAnswer: {
		"the model gave neither an answer nor a tool call",
		"Your reply was empty. Call a tool or give your answer.",
	},
}

// judge takes a turn without calls as the step's output, or sets the correction for the next turn.
func (c *conversation) judge(ctx context.Context, t *turn) (output json.RawMessage, done bool, err error) {
	output, failure, correction := c.inspect(t)
	if failure == nil {
		if c.replaying() {
			return nil, false, nil
		}
		unheard, err := c.Attempt.Steering(ctx, c.steers)
		if err != nil || len(unheard) == 0 || c.own >= c.task.MaxTurns {
			return output, err == nil, err
		}
		correction = steered
	} else if !t.inherited && t.Failures == c.Failures {
		if c.strikes++; c.strikes >= maxStrikes || c.own >= c.task.MaxTurns {
			return nil, false, failure
		}
	}
	c.correction = correction
	return nil, false, c.Commit(ctx, journal.Batch{})
}

// inspect returns a turn's output, or what is wrong with it and what to tell the model.
func (c *conversation) inspect(t *turn) (output json.RawMessage, failure *ontology.Failure, correction string) {
	if t.Defect != "" {
		defect := defects[t.Defect]
		return nil, ontology.Failf(t.Defect, "%s", strings.TrimSuffix(defect.failure+": "+t.Advice, ": ")), defect.correction
	}
	var missing []string
	for _, tool := range c.task.Required {
		if !c.succeeded[tool.Qualified()] {
			missing = append(missing, tool.Qualified())
		}
	}
	if names := strings.Join(missing, ", "); names != "" {
		return nil, ontology.Failf(ontology.CodeRequiredTool, "the agent answered without a successful call to %s", names),
			"Before you answer, you must call these tools successfully: " + names
	}
	if c.task.Output == nil {
		return ontology.JSON(t.Content), nil, ""
	}
	output, err := c.parse(t.Content)
	if err != nil {
		c.constrain = true
		return nil, ontology.Failf(ontology.CodeOutputInvalid, "the answer does not satisfy the step's output schema: %v", err),
			"Your answer does not satisfy the JSON Schema: " + err.Error() + "\nAnswer again with only the JSON value."
	}
	return output, nil, ""
}

// parse reads an answer as JSON, bare or in one code fence, or else as a plain string if the schema allows one.
func (c *conversation) parse(answer string) (json.RawMessage, error) {
	text := strings.TrimSpace(answer)
	if fenced := strings.Split(text, "```"); len(fenced) == 3 && !json.Valid([]byte(text)) {
		text = strings.TrimPrefix(fenced[1], "json")
	}
	var compact bytes.Buffer
	err := errors.New("it is not JSON")
	if json.Compact(&compact, []byte(text)) == nil {
		if err = c.task.Output.Validate(compact.Bytes()); err == nil {
			return compact.Bytes(), nil
		}
	}
	if plain := ontology.JSON(strings.TrimSpace(answer)); c.task.Output.Validate(plain) == nil {
		return plain, nil
	}
	return nil, err
}
